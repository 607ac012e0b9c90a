export { checkDla, type DlaOptions, type DlaReport } from './check.js';
export { packedSize, type Chip, type FormatOptions, type PackedFormat } from './formats.js';
export {
  checkDlaModel,
  type ConcatNodeReport,
  type ModelOptions,
  type ModelReport,
} from './model/check-model.js';
export { toOnnx } from './onnx.js';
export { concatPacked, pack, unpack, type PackedTensor } from './pack.js';
export { planTrtexec, type TrtexecJob, type TrtexecTarget } from './trtexec-job.js';
export { createTrtexecBackend, type TrtexecBackend, type TrtexecOptions } from './trtexec.js';
