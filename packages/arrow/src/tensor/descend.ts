// Follows rows down through one batch's lists to their values, checking for nulls and ragged rows.
// Fixed-size lists need only the batch's metadata. Other lists have their offsets read.
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import {
  blocksOf,
  fileError,
  invalidFile,
  limitExceeded,
  type Named,
} from '@tensorcat/core/internal';
import { scanBuffer } from '../ipc/buffers/decode.js';
import type { StoredArray } from '../ipc/arrays.js';
import { viewOf } from '../ipc/checked-buffer.js';
import type { StoredBuffer } from '../ipc/message.js';
import type { Level } from './plan.js';

/** Views can overlap, so a small batch can spell out any number of pieces. */
const MAX_PIECES = 2 ** 21;
const VIEWS_AT_ONCE = 2 ** 18;

export interface ColumnReading extends ReadOptions {
  bytes: ByteSource;
  label: string;
  bigEndian: boolean;
  /** The row to blame, once it is known. */
  row?: number;
}

/** Group i is the items of `array` from `bounds[i]` up to `bounds[i + 1]`. */
export interface Groups {
  array: StoredArray;
  bounds: number[];
  /** The number of its first group. A list view can break a group into several of these. */
  firstGroup?: number;
}

/** For each level, the length of the lists in each group. Undefined where a group has no list. */
export type Extents = (number | undefined)[][];

/** Rows count from 0. */
export function nullValues(file: Named, label: string, row?: number): Error {
  const where = row === undefined ? '' : ` at row ${row}`;
  const problem = `has nulls in ${label}${where}, and a tensor has none. Drop or fill them with pyarrow.`;
  return fileError('NULL_VALUES', file, problem, { row });
}

export function raggedRows(
  file: Named,
  label: string,
  a: unknown,
  b: unknown,
  row?: number,
): Error {
  const where = row === undefined ? '' : ` (${b} at row ${row})`;
  const problem = `has ragged rows in ${label}: sizes ${a} and ${b} both occur${where}, so it is not one tensor.`;
  const remedy = 'Pass `rows: true` to take each row as an input, or pad the rows.';
  return fileError('RAGGED_ROWS', file, `${problem} ${remedy}`, { row });
}

/** Visits `count` signed integers of 4 or 8 bytes, from number `first` on. */
export async function scanIntegers(
  { bytes, bigEndian, signal }: ColumnReading,
  buffer: StoredBuffer,
  { width, first, count }: { width: number; first: number; count: number },
  visit: (value: number) => void,
): Promise<void> {
  const [low, high] = bigEndian ? [4, 0] : [0, 4];
  const span = { at: first * width, length: count * width };
  for await (const block of scanBuffer(bytes, buffer, span, signal)) {
    const view = viewOf(block);
    for (let at = 0; at < block.length; at += width) {
      visit(
        width === 4
          ? view.getInt32(at, !bigEndian)
          : view.getInt32(at + high, !bigEndian) * 2 ** 32 + view.getUint32(at + low, !bigEndian),
      );
    }
  }
}

async function hasNulls(
  { bytes, signal }: ColumnReading,
  { length, nulls, buffers }: StoredArray,
  from: number,
  to: number,
): Promise<boolean> {
  if (nulls > 0 && to - from === length) return true;
  if (nulls < 0 && buffers[0]!.length === 0) return false;
  // The count covers items that no row uses, or the writer left it out.
  const at = Math.floor(from / 8);
  let item = at * 8;
  const span = { at, length: Math.ceil(to / 8) - at };
  for await (const block of scanBuffer(bytes, buffers[0]!, span, signal)) {
    for (const byte of block) {
      for (let bit = 0; bit < 8; bit++, item++) {
        if (item >= from && item < to && ((byte >> bit) & 1) === 0) return true;
      }
    }
  }
  return false;
}

export async function checkItems(reading: ColumnReading, { array, bounds }: Groups): Promise<void> {
  const { bytes, label, row } = reading;
  const [from, to] = [bounds[0]!, bounds.at(-1)!];
  if (to > array.length) throw invalidFile(bytes, `${label} has fewer values than its rows need`);
  if (array.nulls !== 0 && from < to && (await hasNulls(reading, array, from, to))) {
    throw nullValues(bytes, label, row);
  }
}

/** Refuses a list in that group whose length is not that of the others. */
type CheckExtent = (group: number, found: number) => void;

async function followOffsets(
  reading: ColumnReading,
  { array, bounds, firstGroup = 0 }: Groups,
  width: number,
  checkExtent: CheckExtent,
): Promise<number[]> {
  const first = bounds[0]!;
  const count = bounds.at(-1)! - first + 1;
  if (count === 1) return bounds.map(() => 0);
  const inner: number[] = [];
  let index = first;
  let previous = 0;
  await scanIntegers(reading, array.buffers[1]!, { width, first, count }, (offset) => {
    if (offset < previous) throw invalidFile(reading.bytes, `offsets in ${reading.label} go back`);
    if (index > first) checkExtent(firstGroup + inner.length - 1, offset - previous);
    while (bounds[inner.length] === index) inner.push(offset);
    previous = offset;
    index++;
  });
  return inner;
}

/** A new piece starts wherever a list does not lie right behind the one before. */
async function followViews(
  reading: ColumnReading,
  { array, bounds, firstGroup = 0 }: Groups,
  width: number,
  checkExtent: CheckExtent,
): Promise<Groups[]> {
  const child = array.children[0]!;
  const pieces = [{ array: child, bounds: [] as number[], firstGroup }];
  let end = 0;
  let entered = 0;
  for (const block of blocksOf(bounds[0]!, bounds.at(-1)!, VIEWS_AT_ONCE)) {
    const span = { width, first: block.offset, count: block.length };
    const [starts, sizes]: [number[], number[]] = [[], []];
    await scanIntegers(reading, array.buffers[1]!, span, (start) => starts.push(start));
    await scanIntegers(reading, array.buffers[2]!, span, (size) => sizes.push(size));
    for (const [at, size] of sizes.entries()) {
      const start = size === 0 ? end : starts[at]!;
      if (start < 0 || size < 0)
        throw invalidFile(reading.bytes, `a list in ${reading.label} is negative`);
      for (; bounds[entered] === span.first + at; entered++) pieces.at(-1)!.bounds.push(end);
      const group = firstGroup + entered - 1;
      checkExtent(group, size);
      if (start !== end) {
        pieces.at(-1)!.bounds.push(end);
        checkPieces(reading, pieces.push({ array: child, bounds: [start], firstGroup: group }));
      }
      end = start + size;
    }
  }
  for (; entered < bounds.length; entered++) pieces.at(-1)!.bounds.push(end);
  return pieces;
}

function checkPieces({ bytes, label }: ColumnReading, count: number): void {
  if (count <= MAX_PIECES) return;
  const remedy = 'Write smaller batches, or cast the column to a list type.';
  throw limitExceeded(bytes, `too many scattered lists in a batch of ${label}`, MAX_PIECES, remedy);
}

async function follow(
  reading: ColumnReading,
  groups: Groups,
  { offsetBytes, isView, size }: Level,
  extents: (number | undefined)[],
): Promise<Groups[]> {
  const checkExtent: CheckExtent = (group, found) => {
    const extent = (extents[group] ??= found);
    if (extent !== found)
      throw raggedRows(reading.bytes, reading.label, extent, found, reading.row);
  };
  await checkItems(reading, groups);
  if (isView) return followViews(reading, groups, offsetBytes, checkExtent);
  const bounds =
    offsetBytes === 0
      ? groups.bounds.map((bound) => bound * size!)
      : await followOffsets(reading, groups, offsetBytes, checkExtent);
  return [{ ...groups, array: groups.array.children[0]!, bounds }];
}

/**
 * The groups among the values, in one piece unless a level is a list view. `extents` is filled in,
 * and what it already has must hold.
 */
export async function descend(
  reading: ColumnReading,
  outer: Groups,
  levels: readonly Level[],
  extents: Extents,
): Promise<Groups[]> {
  let pieces = [outer];
  for (const [depth, level] of levels.entries()) {
    const inner: Groups[] = [];
    for (const groups of pieces) {
      for (const piece of await follow(reading, groups, level, (extents[depth] ??= [])))
        inner.push(piece);
      checkPieces(reading, inner.length);
    }
    pieces = inner;
  }
  for (const groups of pieces) await checkItems(reading, groups);
  return pieces;
}
