import { withStaging } from '../context/staging.js';
import { elementSize, type DType } from '../tensor/dtype.js';
import type { Role } from '../errors/errors.js';
import { allocate, bytesOf } from '../tensor/memory.js';
import { byteSize } from '../tensor/shape.js';
import type {
  Derivation,
  NewTensor,
  RangeReader,
  ReadOptions,
  Tensor,
  TensorSource,
  TensorSpec,
} from '../types.js';
import { checkTensorOrSource, isSource } from '../tensor/validate.js';
import { byteSourceOf, sliceBytes } from './bytes.js';
import { forEachConcurrently } from './concurrency.js';
import { isDeep, noteDerived } from './nesting.js';

const READ_BYTES = 2 ** 24;
const READS_AT_ONCE = 3;

/** The tensor whose row-major little-endian data starts at `byteOffset` of a reader. */
export function sourceFromBytes<D extends DType>(
  { dtype, shape }: TensorSpec<D>,
  reader: RangeReader,
  byteOffset = 0,
): TensorSource<D> {
  const { name, origin, read, locate } = sliceBytes(reader, byteOffset, byteSize({ dtype, shape }));
  return { dtype, shape, name, origin, context: reader.context, read, locate };
}

/** Checks a value and, if it is a tensor, makes it a source without copying it. */
export function toSource<D extends DType>(
  input: Tensor<D> | TensorSource<D>,
  role: Role = 'The input',
): TensorSource<D> {
  checkTensorOrSource(input, role);
  return isSource(input) ? input : sourceFromBytes(input, byteSourceOf(input.data));
}

/** The same bytes under another shape with as many elements. */
export function reshapeSource<D extends DType>(
  source: TensorSource<D>,
  shape: readonly number[],
): TensorSource<D> {
  const spec = { dtype: source.dtype, shape };
  return deriveSource(source, 'reshape', { shape: shape.join() }, spec, source);
}

/** A source computed from another one, whose names it keeps. `reader` gives its bytes. */
export function deriveSource<D extends DType>(
  input: TensorSource,
  operation: string,
  options: Derivation['options'],
  spec: TensorSpec<D>,
  reader: RangeReader,
): TensorSource<D> {
  const { name, tensorName, context } = input;
  const derivedFrom = { operation, options, inputs: [input] };
  const source = sourceFromBytes(spec, isDeep(input) ? onFreshStack(reader) : reader);
  return noteDerived(
    Object.assign(source, { name, tensorName, context, origin: undefined, derivedFrom }),
  );
}

function onFreshStack(reader: RangeReader): RangeReader {
  return { read: (...request) => Promise.resolve().then(() => reader.read(...request)) };
}

/**
 * Reads a whole source into new memory.
 * @example
 * const { shape, data } = await readTensor(await openTensor('a.npy'));
 */
export async function readTensor<D extends DType>(
  input: Tensor<D> | TensorSource<D>,
  options?: ReadOptions,
): Promise<NewTensor<D>> {
  const source = toSource(input);
  const result = allocate({ dtype: source.dtype, shape: [...source.shape] });
  const size = result.data.byteLength;
  await forEachConcurrently(
    blocksOf(0, size, READ_BYTES),
    READS_AT_ONCE,
    async ({ offset, length }) => {
      options?.signal?.throwIfAborted();
      await source.read(offset, bytesOf(result.data, offset, length), options);
    },
  );
  return result;
}

/**
 * Serves a read that may start and end in mid-element, or be unaligned. `fill` is given aligned
 * room for up to `most` whole elements of `size` bytes, and the index of the first.
 */
export async function readByElements(
  { size, most }: { size: number; most: number },
  byteOffset: number,
  into: Uint8Array,
  fill: (first: number, room: Uint8Array) => Promise<void>,
): Promise<void> {
  if (into.length === 0) return;
  const end = Math.ceil((byteOffset + into.length) / size);
  for (const tile of blocksOf(Math.floor(byteOffset / size), end, most)) {
    const [at, length] = [tile.offset * size - byteOffset, tile.length * size];
    if (at >= 0 && at + length <= into.length && (into.byteOffset + at) % size === 0) {
      await fill(tile.offset, bytesOf(into, at, length));
      continue;
    }
    await withStaging(length, async (room) => {
      await fill(tile.offset, room);
      into.set(room.subarray(Math.max(0, -at), into.length - at), Math.max(0, at));
    });
  }
}

export interface Block {
  offset: number;
  length: number;
}

/** Cuts the span from `from` up to `to` into blocks. Only the last may be short. */
export function* blocksOf(from: number, to: number, blockLength: number): Generator<Block> {
  for (let offset = from; offset < to; offset += blockLength) {
    yield { offset, length: Math.min(blockLength, to - offset) };
  }
}

/**
 * For a caller that relies on a source's shape before it reads the values. A Parquet footer gives only
 * the mean length of a column's lists, so ragged rows can open as a tensor. One read checks a whole
 * page of them, and rejects with RAGGED_ROWS.
 */
export async function confirmShape(source: TensorSource, options?: ReadOptions): Promise<void> {
  if (byteSize(source) > 0)
    await source.read(0, new Uint8Array(elementSize(source.dtype)), options);
}
