export type { Tensors } from './batch-fields.js';
export type { PadOptions } from './batch-packer.js';
export {
  checkBatchOptions,
  createBatchStage,
  type BatchInfo,
  type BatchOptions,
  type BatchResult,
} from './batch-stage.js';
export { copyBox, cutBox } from './box.js';
export { checkChunkOptions, type ChunkOptions, type JoinOptions } from './chunks.js';
export { createConcatStage } from './concat-stage.js';
export { createCoverage, type Coverage } from './coverage.js';
export { createCollectStage, createSinkStage } from './sink-stage.js';
export { concatChunks, sourceChunks, type ConcatFromOptions } from './source-chunks.js';
export { checkChoice, invalidOption, type Output, type Stage } from './stage.js';
export {
  checkWindowOptions,
  createWindowStage,
  type TensorWindow,
  type WindowOptions,
} from './window-stage.js';
export { checkZipperOptions, createZipper, type ZipperOptions } from './zipper.js';
