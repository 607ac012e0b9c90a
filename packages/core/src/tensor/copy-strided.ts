// Copies a box between two strided layouts in memory.
import { kernelFor } from '../kernel/select.js';
import { cellShape, origin, positionOf } from './box.js';
import { fillResult } from './concat.js';
import type { DType, TypedArray } from './dtype.js';
import { allocateResult } from './memory.js';
import { isNewMemoryCold } from './pool.js';
import { denseStrides, elementCount } from './shape.js';
import type { Tensor } from '../types.js';

/** A run shorter than this, in elements, is quicker in a loop than through a view and `set`. */
const SHORT_RUN = 32;
/** Runs of fewer words than this use too little of a cache line to be copied in order. */
const TINY_RUN = 8;
/** Fewer elements than this are copied before the tables of `copyBlocks` would be ready. */
const FEW_ELEMENTS = 2 ** 12;
/** Those tables hold 32-bit positions. */
const MOST_TABLED_BYTES = 2 ** 31;
/** A block is this long where it is read, and wider where it is written, which costs more. */
const READ_WORDS = 32;
const BLOCK_WORDS = 2048;
/** Runs of this many bytes are worth a view each, for the kernel and its threads to copy. */
const LONG_RUN_BYTES = 2 ** 12;
/** A copy into new memory bypasses the cache from this size on, if its runs are of several lines. */
const STREAMED_BYTES = 2 ** 16;
const STREAMED_RUN_BYTES = 1024;

/** Where a box lies in an array, in elements. Strides may be 0 or negative. */
export interface View {
  data: TypedArray;
  start: number;
  strides: readonly number[];
}

type Runs = Omit<View, 'strides'> & { stride: number };

/** Both arrays have one type. The caller has checked the bounds. */
export function copyStrided(shape: readonly number[], from: View, to: View): void {
  const count = elementCount(shape);
  if (count === 0) return;
  // The inner dimensions that are adjacent on both sides are one run.
  let [rank, run] = [shape.length, 1];
  for (; rank > 0; run *= shape[--rank]!) {
    const adjacent = from.strides[rank - 1] === run && to.strides[rank - 1] === run;
    if (!adjacent && shape[rank - 1]! > 1) break;
  }
  const bytes = from.data.BYTES_PER_ELEMENT;
  const huge = Math.max(from.data.byteLength, to.data.byteLength) >= MOST_TABLED_BYTES;
  if (count < FEW_ELEMENTS || run * bytes >= 4 * SHORT_RUN || huge) {
    return copyInOrder(shape, rank, run, from, to);
  }
  const steps = [from, to].flatMap(({ data, start, strides }) => [
    data.byteOffset / bytes,
    start,
    ...strides.filter((_, dim) => dim < rank && shape[dim]! > 1),
  ]);
  const size = [4, 2].find((width) => [run, ...steps].every((n) => (n * bytes) % width === 0)) ?? 1;
  const inWords = ({ data, start, strides }: View): View => ({
    data: wordsOf(data, size),
    start: (start * bytes) / size,
    strides: [...strides.slice(0, rank).map((stride) => (stride * bytes) / size), 1],
  });
  const words = (run * bytes) / size;
  if (words < TINY_RUN) copyBlocks([...shape.slice(0, rank), words], inWords(from), inWords(to));
  else copyInOrder(shape, rank, words, inWords(from), inWords(to));
}

/** Integers, because a JS number can change a NaN's bits, and a bigint is slow. */
function wordsOf({ buffer, byteOffset, byteLength }: TypedArray, size: number): Int32Array {
  const type = size === 4 ? Int32Array : size === 2 ? Uint16Array : Uint8Array;
  return new type(buffer as ArrayBuffer, byteOffset, Math.floor(byteLength / size)) as Int32Array;
}

/** Copies `run` elements for each index of the first `rank` dimensions, in order. */
function copyInOrder(
  shape: readonly number[],
  rank: number,
  run: number,
  from: View,
  to: View,
): void {
  function copy(dim: number, read: number, write: number): void {
    const [fromStride, toStride] = [from.strides[dim] ?? 0, to.strides[dim] ?? 0];
    if (dim >= rank - 1) {
      const source = { data: from.data, start: read, stride: fromStride };
      const target = { data: to.data, start: write, stride: toStride };
      return copyRuns(source, target, run, rank > 0 ? shape[dim]! : 1);
    }
    for (let index = 0; index < shape[dim]!; index++) {
      copy(dim + 1, read + index * fromStride, write + index * toStride);
    }
  }
  copy(0, from.start, to.start);
}

/** The inner loop. Small windows call it directly: `copyStrided` makes them 1.2 to 1.5x slower. */
export function copyRuns(from: Runs, to: Runs, length: number, count: number): void {
  let [source, target] = [from.data as Int32Array, to.data as Int32Array];
  if (length >= SHORT_RUN || count === 1) {
    for (let run = 0; run < count; run++) {
      const start = from.start + run * from.stride;
      const part = length === source.length ? source : source.subarray(start, start + length);
      target.set(part, to.start + run * to.stride);
    }
    return;
  }
  if (source.BYTES_PER_ELEMENT >= 4) [source, target] = [wordsOf(source, 4), wordsOf(target, 4)];
  const scale = from.data.BYTES_PER_ELEMENT === 8 ? 2 : 1;
  for (let run = 0; run < count; run++) {
    const read = (from.start + run * from.stride) * scale;
    const write = (to.start + run * to.stride) * scale;
    for (let word = 0; word < length * scale; word++) target[write + word] = source[read + word]!;
  }
}

/** Spreads the `count` rows of an array over a result that was allocated a short while ago. */
export function fillRuns(from: TypedArray, to: Runs, count: number): void {
  const { length, byteLength, BYTES_PER_ELEMENT: size } = from;
  const isLarge = byteLength >= Math.max(STREAMED_BYTES, count * STREAMED_RUN_BYTES);
  const stream = isLarge && isNewMemoryCold() && kernelFor(from).streamRows;
  if (stream) stream(to.data.subarray(to.start), from, count, to.stride * size);
  else copyRuns({ data: from, start: 0, stride: length / count }, to, length / count, count);
}

/** The position of every index of a shape, in row-major order. */
function positionTable(shape: readonly number[], strides: readonly number[]): Int32Array {
  const table = new Int32Array(elementCount(shape));
  let filled = 1;
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    const stride = strides[dim]!;
    const end = filled * shape[dim]!;
    for (let at = filled; at < end; at++) table[at] = table[at - filled]! + stride;
    filled = end;
  }
  return table;
}

/**
 * Blocks cover whole cache lines on both sides, and one table of row starts serves every block: so
 * a single inner loop is as quick for a million 2x3 matrices as for one large one.
 */
function copyBlocks(shape: readonly number[], from: View, to: View): void {
  const block = cellShape(
    shape,
    { strides: from.strides, volume: READ_WORDS },
    { strides: to.strides, volume: BLOCK_WORDS },
  );
  // What whole blocks leave over is peeled off, one dimension at a time.
  const whole = [...shape];
  shape.forEach((extent, dim) => {
    const rest = extent % block[dim]!;
    if (rest === 0) return;
    whole[dim] = extent - rest;
    const moved = (view: View): View => ({
      ...view,
      start: view.start + whole[dim]! * view.strides[dim]!,
    });
    copyBlocks(whole.with(dim, rest), moved(from), moved(to));
  });
  const grid = whole.map((extent, dim) => extent / block[dim]!);
  const cornersOf = ({ strides }: View): Int32Array =>
    positionTable(
      grid,
      strides.map((stride, dim) => stride * block[dim]!),
    );
  const [fromCorners, toCorners] = [cornersOf(from), cornersOf(to)];
  const along = block.lastIndexOf(Math.max(...block));
  const rowsOf = ({ strides }: View): Int32Array => positionTable(block.with(along, 1), strides);
  const [fromRows, toRows] = [rowsOf(from), rowsOf(to)];
  // Through an Int32Array, so that the engine knows them to be integers.
  const [count, fromStart, fromStep, toStart, toStep] = Int32Array.of(
    block[along]!,
    from.start,
    from.strides[along]!,
    to.start,
    to.strides[along]!,
  );
  const [source, target] = [from.data as Int32Array, to.data as Int32Array];
  for (let corner = 0; corner < toCorners.length; corner++) {
    const read = fromStart! + fromCorners[corner]!;
    const write = toStart! + toCorners[corner]!;
    for (let row = 0; row < toRows.length; row++) {
      copyRow(
        count!,
        source,
        read + fromRows[row]!,
        fromStep!,
        target,
        write + toRows[row]!,
        toStep!,
      );
    }
  }
}

function copyRow(
  count: number,
  from: Int32Array,
  source: number,
  fromStep: number,
  to: Int32Array,
  target: number,
  toStep: number,
): void {
  // Unrolled, because the engine checks both arrays again on every turn of a loop.
  for (; count >= 4; count -= 4, source += fromStep, target += toStep) {
    to[target] = from[source]!;
    to[(target += toStep)] = from[(source += fromStep)]!;
    to[(target += toStep)] = from[(source += fromStep)]!;
    to[(target += toStep)] = from[(source += fromStep)]!;
  }
  for (; count > 0; count--, source += fromStep, target += toStep) to[target] = from[source]!;
}

function viewAt({ data, shape }: Tensor, offset: readonly number[]): View {
  const strides = denseStrides(shape);
  return { data, start: positionOf(offset, strides), strides };
}

/** Copies a box between tensors of one dtype and rank. The caller has checked the bounds. */
export function copyBox(
  from: Tensor,
  fromOffset: readonly number[],
  to: Tensor,
  toOffset: readonly number[],
  shape: readonly number[],
): void {
  copyStrided(shape, viewAt(from, fromOffset), viewAt(to, toOffset));
}

/** Copies a box into new memory. */
export function cutBox<D extends DType>(
  from: Tensor<D>,
  offset: readonly number[],
  shape: readonly number[],
): Tensor<D> {
  const part = allocateResult({ dtype: from.dtype, shape });
  const cut = Math.max(
    0,
    shape.findLastIndex((extent, dim) => extent !== from.shape[dim]),
  );
  const run = elementCount(shape, cut);
  if (run * from.data.BYTES_PER_ELEMENT < LONG_RUN_BYTES) {
    copyBox(from, offset, part, origin(shape), shape);
    return part;
  }
  const { start, strides } = viewAt(from, offset);
  const runs: TypedArray[] = [];
  function addRuns(dim: number, at: number): void {
    if (dim === cut) return void runs.push(from.data.subarray(at, at + run));
    for (let index = 0; index < shape[dim]!; index++) addRuns(dim + 1, at + index * strides[dim]!);
  }
  addRuns(0, start);
  fillResult(part.data, runs, 1);
  return part;
}
