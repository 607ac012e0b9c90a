// A box is a block of a tensor: a start and an extent in each dimension.
import { elementSize, type DType, type TypedArray } from '../dtype.js';
import { allocate } from '../memory.js';
import { denseStrides, elementCount } from '../shape.js';
import { blocksOf } from '../source/source.js';
import type { Tensor, TensorSpec } from '../types.js';

/** A run shorter than this, in elements, is quicker in a loop than through a view and `set`. */
const SHORT_RUN = 32;

export interface Box {
  offset: readonly number[];
  shape: readonly number[];
}

/** Equally spaced runs of an array, in elements. */
export interface Runs {
  data: TypedArray;
  start: number;
  stride: number;
}

export function origin(shape: readonly number[]): number[] {
  return shape.map(() => 0);
}

/** Where an index lies in the row-major data of `shape`, in elements. */
export function flatIndex(index: readonly number[], shape: readonly number[]): number {
  return shape.reduce((flat, extent, dim) => flat * extent + index[dim]!, 0);
}

/** Wide elements as 32-bit words: a JS number can change a NaN's bits, and a bigint is slow. */
function wordsOf(data: TypedArray): Int32Array {
  if (data.BYTES_PER_ELEMENT < 4) return data as Int32Array;
  return new Int32Array(data.buffer, data.byteOffset, data.byteLength / 4);
}

export function copyRuns(from: Runs, to: Runs, length: number, count: number): void {
  if (length >= SHORT_RUN || count === 1) {
    const [source, target] = [from.data as Uint8Array, to.data as Uint8Array];
    for (let run = 0; run < count; run++) {
      const start = from.start + run * from.stride;
      const part = length === source.length ? source : source.subarray(start, start + length);
      target.set(part, to.start + run * to.stride);
    }
    return;
  }
  const [source, target] = [wordsOf(from.data), wordsOf(to.data)];
  const scale = from.data.BYTES_PER_ELEMENT === 8 ? 2 : 1;
  for (let run = 0; run < count; run++) {
    const read = (from.start + run * from.stride) * scale;
    const write = (to.start + run * to.stride) * scale;
    for (let word = 0; word < length * scale; word++) target[write + word] = source[read + word]!;
  }
}

/** Copies a box between tensors of one dtype and rank. The caller has checked the bounds. */
export function copyBox(
  from: Tensor,
  fromOffset: readonly number[],
  to: Tensor,
  toOffset: readonly number[],
  shape: readonly number[],
): void {
  if (elementCount(shape) === 0) return;
  const cut = shape.findLastIndex((n, dim) => n !== from.shape[dim] || n !== to.shape[dim]);
  const length = elementCount(shape, Math.max(0, cut));
  const [fromStrides, toStrides] = [denseStrides(from.shape), denseStrides(to.shape)];
  function copy(dim: number, read: number, write: number): void {
    const [fromStride, toStride] = [fromStrides[dim] ?? 0, toStrides[dim] ?? 0];
    if (dim >= cut - 1) {
      const source = { data: from.data, start: read, stride: fromStride };
      const target = { data: to.data, start: write, stride: toStride };
      return copyRuns(source, target, length, cut > 0 ? shape[dim]! : 1);
    }
    for (let index = 0; index < shape[dim]!; index++) {
      copy(dim + 1, read + index * fromStride, write + index * toStride);
    }
  }
  copy(0, flatIndex(fromOffset, from.shape), flatIndex(toOffset, to.shape));
}

/** Copies a box into new memory. */
export function cutBox<D extends DType>(
  from: Tensor<D>,
  offset: readonly number[],
  shape: readonly number[],
): Tensor<D> {
  const part = allocate({ dtype: from.dtype, shape });
  copyBox(from, offset, part, origin(shape), shape);
  return part;
}

/** Cuts a tensor into boxes of at most `bytes`, each one run of its data, in storage order. */
export function* storageBoxes({ dtype, shape }: TensorSpec, bytes: number): Generator<Box> {
  const most = Math.floor(bytes / elementSize(dtype));
  if (elementCount(shape) <= most) return yield { offset: origin(shape), shape: [...shape] };
  const cut = shape.findIndex((_, dim) => elementCount(shape, dim + 1) <= most);
  const step = Math.floor(most / elementCount(shape, cut + 1));
  for (let row = 0; row < elementCount(shape, 0, cut); row++) {
    const start = shape.map((extent, dim) =>
      dim < cut ? Math.floor(row / elementCount(shape, dim + 1, cut)) % extent : 0,
    );
    for (const { offset, length } of blocksOf(0, shape[cut]!, step)) {
      yield {
        offset: start.with(cut, offset),
        shape: shape.map((extent, dim) => (dim < cut ? 1 : dim === cut ? length : extent)),
      };
    }
  }
}
