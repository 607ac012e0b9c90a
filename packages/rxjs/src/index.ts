export type { AlignByTimeOptions, Aligned, Match, Skipped, Time } from './operators/aligner.js';
export type { ChunkOptions } from './operators/chunks.js';
export type { ConcatFromOptions } from './operators/source-chunks.js';
export { alignByTime, type AlignedValues } from './operators/align-by-time.js';
export type { Axes, DeclaredAxes } from './batching/axes.js';
export { batchRequests } from './batching/batch-requests.js';
export { createBatcher, type Batcher } from './batching/create-batcher.js';
export type { BatchResult } from './batching/group.js';
export type { BatchInfo, BatchOptions, BatchReport, PadOptions } from './batching/options.js';
export type { Answer, Batch, BatchRequest, RunBatch } from './batching/types.js';
export { pacedMap, type PacedMapOptions } from './operators/paced-map.js';
export { fromWebStream, toWebStream } from './bridges/web.js';
export { castTo, type Cast, type CastToOptions } from './operators/cast-to.js';
export { collect } from './operators/collect.js';
export { concatAlong, type ConcatAlongOptions } from './operators/concat-along.js';
export { concatFrom } from './operators/concat-from.js';
export { filterRows, type Row } from './operators/filter-rows.js';
export { fromPull } from './operators/from-pull.js';
export { fromSource } from './operators/from-source.js';
export type { BufferOptions, Dropped } from './pacing/cap.js';
export type { DelayOptions } from './pacing/deadline.js';
export { toAsyncIterable } from './operators/to-async-iterable.js';
export {
  windowAlong,
  windowRows,
  type NewWindow,
  type TensorWindow,
  type WindowAlongOptions,
  type WindowRowsOptions,
} from './operators/windows.js';
export { writeTo } from './operators/write-to.js';
export { zipConcat } from './operators/zip-concat.js';
export type { ZipConcatOptions } from './operators/zipper.js';
