// The chunks of tensors whose shapes are known in advance: storage order, `outputShape` on all.
import {
  allocateResult,
  bytesOf,
  createRangeMap,
  defaultAxisOf,
  denseStrides,
  elementCount,
  fillResult,
  inputRanges,
  isSource,
  positionOf,
  readPortions,
  sourceFromBytes,
  storageBoxes,
  tensorFromBytes,
  type Box,
} from '@tensorcat/core/internal';
import {
  allocate,
  byteSize,
  concatSources,
  elementSize,
  readTensor,
  toSource,
  type Tensor,
  type TensorChunk,
  type TensorSource,
  type TensorSpec,
  type TypedArray,
} from '@tensorcat/core';
import {
  ASYNC_JOIN_BYTES,
  chunkLimit,
  joinParts,
  onHost,
  readAhead,
  toChunk,
  type ChunkOptions,
  type Joined,
  type JoinOptions,
} from './chunks.js';

export interface ConcatFromOptions extends ChunkOptions, JoinOptions {
  /** Default `max(0, rank - 3)`, or 0 for tensors read from a table. A negative axis counts from the end. */
  axis?: number;
}

function startOf({ dtype, shape }: TensorSpec, box: Box): number {
  return positionOf(box.offset, denseStrides(shape)) * elementSize(dtype);
}

function chunksOf(
  whole: TensorSpec,
  options: ChunkOptions & JoinOptions,
  read: (box: Box, signal: AbortSignal) => Promise<Joined>,
  signal: AbortSignal,
): AsyncIterable<TensorChunk> {
  const limit = chunkLimit(whole.dtype, options);
  const outputShape = [...whole.shape];
  return readAhead(
    storageBoxes(whole, limit),
    limit,
    async (box, stop) => toChunk(await read(box, stop), { offset: box.offset, outputShape }),
    signal,
  );
}

export function sourceChunks(
  input: Tensor | TensorSource,
  options: ChunkOptions & Pick<JoinOptions, 'limits'>,
  signal: AbortSignal,
): AsyncIterable<TensorChunk> {
  const source = toSource(input);
  const read = (box: Box, stop: AbortSignal): Promise<Tensor> =>
    readTensor(
      sourceFromBytes({ dtype: source.dtype, shape: box.shape }, source, startOf(source, box)),
      { signal: stop },
    );
  return chunksOf(source, options, read, signal);
}

export function concatChunks(
  inputs: readonly (Tensor | TensorSource)[],
  options: ConcatFromOptions,
  signal: AbortSignal,
): AsyncIterable<TensorChunk> {
  const whole = concatSources(inputs, {
    axis: options.axis ?? defaultAxisOf(inputs?.[0]),
    limits: options.limits === true,
  });
  const { dtype, axis } = whole.plan;
  const limit = chunkLimit(dtype, options);
  const isQuick = !inputs.some(isSource) && limit < ASYNC_JOIN_BYTES;
  if (!options.backend && !isQuick) return sourceChunks(whole, options, signal);
  const map = createRangeMap(whole.plan);
  const rangesOf = (box: Box): ReturnType<typeof inputRanges> =>
    inputRanges(map, startOf(whole, box), byteSize({ dtype, shape: box.shape }));

  /** There is nothing to wait for, so a chunk is made only when it is wanted, straight from the inputs. */
  async function* joinTensors(arrays: TypedArray[]): AsyncGenerator<TensorChunk> {
    const outputShape = [...whole.shape];
    for (const box of storageBoxes(whole, limit)) {
      const chunk = allocateResult({ dtype, shape: box.shape });
      const shares = rangesOf(box).map(({ input, byteOffset, length }) =>
        bytesOf(arrays[input]!, byteOffset, length),
      );
      fillResult(bytesOf(chunk.data), shares, elementCount(box.shape, 0, axis));
      yield toChunk(chunk, { offset: box.offset, outputShape });
    }
  }
  if (!options.backend) return joinTensors((inputs as Tensor[]).map(({ data }) => data));

  const sources = inputs.map((input) => toSource(input));
  async function join(box: Box, stop: AbortSignal): Promise<Joined> {
    const chunk = allocate({ dtype, shape: box.shape });
    const portions = await readPortions(sources, rangesOf(box), chunk.data, { signal: stop });
    if (portions.length < 2) return onHost(chunk, options);
    const indexBytes = byteSize({ dtype, shape: box.shape.with(axis, 1) });
    const parts = portions.map((bytes) =>
      tensorFromBytes({ dtype, shape: box.shape.with(axis, bytes.length / indexBytes) }, bytes),
    );
    return joinParts(parts, axis, options, stop);
  }
  return chunksOf(whole, options, join, signal);
}
