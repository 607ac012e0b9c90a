// What the other tensorcat packages share. It promises nothing to users, and may change in any release.
export { checkDType } from './cast/cast.js';
export { contextOf, DEFAULT_MEMORY } from './context/context.js';
export { borrow, giveBack, withStaging } from './context/staging.js';
export {
  describeInput,
  describeValue,
  invalidOption,
  optionText,
  type Role,
} from './errors/errors.js';
export * from './errors/file-errors.js';
export { describeUrl, withoutSecrets } from './errors/secrets.js';
export { withFields } from './fields.js';
export type { DecodeProblem, FileKernel, FrameDecoder } from './kernel/kernel.js';
export { fileKernel, nativeCompress, nativeDecoder } from './kernel/select.js';
export * from './rows/origin.js';
export {
  checkRowsOptions,
  checkSameFields,
  createRowCutter,
  describeFields,
  isColumn,
  isRows,
  isTensorField,
  joinRows,
  mapFields,
  refuseRows,
  sliceRows,
  type RowField,
  type StoredColumn,
} from './rows/rows.js';
export * from './source/bytes.js';
export { coalesceChunks, coalesceWrites } from './source/coalesce.js';
export { forEachConcurrently, loadOnce, mapAhead } from './source/concurrency.js';
export { findEntry } from './source/dataset.js';
export { CALL_BYTES } from './source/decode/read-box.js';
export { stridedSource } from './source/decode/strided.js';
export { swapBytes } from './source/decode/swap.js';
export {
  extentAt,
  isOpaque,
  opaque,
  withExtents,
  type Extent,
  type LocalFile,
} from './source/extents.js';
export * from './source/layout.js';
export * from './source/metadata.js';
export { readPortions } from './source/portions.js';
export { readBlocks, type ReadBlocksOptions } from './source/read-blocks.js';
export {
  blocksOf,
  confirmShape,
  reshapeSource,
  sourceFromBytes,
  type Block,
} from './source/source.js';
export {
  boxesInRange,
  cellsOf,
  indexOf,
  origin,
  positionOf,
  storageBoxes,
  type Box,
} from './tensor/box.js';
export * from './tensor/buffer-extent.js';
export * from './tensor/copy-strided.js';
export { fillResult } from './tensor/concat.js';
export { createCoverage, invalidChunk } from './tensor/coverage.js';
export { allocateResult, bytesOf, tensorFromBytes } from './tensor/memory.js';
export { checkInputCount, checkJoinable, checkVolume } from './tensor/plan.js';
export {
  createRangeMap,
  indexAt,
  inputRanges,
  offsetsOf,
  sumOf,
  tilesOf,
  type InputRange,
  type RangeMap,
  type Tile,
} from './tensor/ranges.js';
export {
  denseStrides,
  elementCount,
  formatShape,
  isCount,
  isDense,
  resolveAxis,
  sameShape,
} from './tensor/shape.js';
export { liftForStack } from './tensor/stack.js';
export {
  checkChoice,
  checkCount,
  checkData,
  checkKnownOptions,
  checkSpec,
  checkTensor,
  isShape,
  isSource,
} from './tensor/validate.js';
