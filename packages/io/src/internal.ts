// What the other tensorcat packages share. It promises nothing to users, and may change in any release.
export { isHidden } from './inputs/hive.js';
export { closeInputs, openInputs } from './inputs/open-inputs.js';
export { refsOf } from './inputs/refs.js';
export { build } from './job/build.js';
export { openJob, writeOptionsOf, type OpenJob } from './job/open-job.js';
export type { JobRequest } from './job/options.js';
export { isModelFolder, joinsOneTensor, type Plan, type PlannedInput } from './job/plan.js';
export { checkRequest } from './job/planner.js';
export { joinResultOf, mergeResultOf, type Job } from './job/result.js';
export { rankOf } from './job/rules/merge.js';
export {
  chunksOf,
  dataBytesOf,
  datasetOfTensor,
  type Encoded,
  type RangedFile,
} from './output/encode.js';
export { stagingLost } from './stores/write-errors.js';
export { lineageOf } from './output/lineage.js';
export { encodeFile, write } from './output/write.js';
export { layoutFor } from './formats/layout.js';
export { parseRawSpec } from './formats/raw/index.js';
export { driverFor, listFormats, listOutputFormats, resolveFormat } from './formats/registry.js';
export { formatBytes } from './output/format-bytes.js';
export { parseLocation } from './stores/location.js';
export { openBytes } from './stores/open-bytes.js';
export { anyOf, unlessAborted } from './stores/waiting.js';
