// The geometry of strided data. Everything here counts bytes: the last dimension of a box is a run
// of adjacent bytes, so no code that uses it needs a dtype.
import { elementCount } from '../shape.js';

export interface Box {
  start: readonly number[];
  shape: readonly number[];
}

/** The position of an index, under some strides. */
export function offsetOf(index: readonly number[], strides: readonly number[]): number {
  return index.reduce((sum, at, dim) => sum + at * strides[dim]!, 0);
}

/** The position of every index of a shape, in row-major order. */
export function offsetTable(shape: readonly number[], strides: readonly number[]): Int32Array {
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

/** The dimensions from the shortest stride to the longest, with the run of bytes first. */
export function innermostFirst(strides: readonly number[]): number[] {
  const last = strides.length - 1;
  const others = strides.slice(0, last).map((_, dim) => dim);
  return [last, ...others.sort((a, b) => strides[a]! - strides[b]! || b - a)];
}

/**
 * A shape to cut `shape` into. Each step widens it, from the innermost dimension under that step's
 * strides outwards, up to that step's volume: so its runs are long under all of them.
 */
export function cellShape(
  shape: readonly number[],
  ...steps: { strides: readonly number[]; volume: number }[]
): number[] {
  const cell = shape.map(() => 1);
  for (const { strides, volume } of steps) {
    for (const dim of innermostFirst(strides)) {
      const room = Math.floor((volume * cell[dim]!) / elementCount(cell));
      cell[dim] = Math.min(shape[dim]!, Math.max(cell[dim]!, room));
      if (cell[dim] < shape[dim]!) break;
    }
  }
  return cell;
}

/** The pieces into which a grid that starts at index 0 cuts a box, in row-major order. */
export function* cellsOf(box: Box, cell: readonly number[]): Generator<Box> {
  const start = [...box.start];
  const end = start.map((at, dim) => at + box.shape[dim]!);
  for (let dim = 0; dim >= 0;) {
    const shape = start.map((at, d) => Math.min(end[d]! - at, cell[d]! - (at % cell[d]!)));
    yield { start: [...start], shape };
    for (dim = start.length - 1; dim >= 0 && (start[dim]! += shape[dim]!) === end[dim]; dim--) {
      start[dim] = box.start[dim]!;
    }
  }
}
