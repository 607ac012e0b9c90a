// Decides, without touching the device, which copies and dispatches make a concatenation. Each
// byte of the output belongs to exactly one of them.
import { blocksOf, createRangeMap, inputRanges, tilesOf } from '@tensorcat/core/internal';
import { roundDown, roundUp } from '../align.js';
import { USAGE, type Context } from './context.js';
import { INPUT_SLOTS, MOST_PIECES, type Unit } from './shaders.js';

/**
 * Below this, a copy command for each row costs more than a shader does. A command takes the host
 * a microsecond or more, in which a GPU's shader would have moved some hundred KiB.
 */
const LONG_RUN_BYTES = { hardware: 2 ** 20, software: 2 ** 14 };
/** Keeps the shaders' 32-bit indices, and their sums, from overflowing. */
const MOST_TILE_BYTES = 2 ** 29;

/** An input in bytes: rows of `width`, one after the other from `offset` of `buffer`. */
export interface BufferRows {
  buffer: GPUBuffer;
  offset: number;
  width: number;
}

export interface Copy extends BufferRows {
  rows: number;
  outputOffset: number;
}

/** The part of a buffer that one binding shows. */
export interface Window {
  buffer: GPUBuffer;
  from: number;
  to: number;
}

/** Fills `span` adjacent bytes in each of `rows` rows, the first at `outputOffset`. */
export interface Dispatch {
  rows: number;
  outputOffset: number;
  span: number;
  unit: Unit;
  windows: Window[];
  pieces: { slot: number; offset: number; width: number }[];
}

export interface Schedule {
  rowBytes: number;
  copies: Copy[];
  dispatches: Dispatch[];
}

function widestUnit(most: Unit, ...byteCounts: number[]): Unit {
  let unit = most;
  for (const bytes of byteCounts)
    while (bytes % unit !== 0) unit = unit === 4 ? 1 : ((unit / 2) as Unit);
  return unit;
}

/** A binding starts and ends on a boundary, so it may be longer than the bytes that it is for. */
function tileBytes(limits: GPUSupportedLimits): number {
  const most = limits.maxStorageBufferBindingSize - 2 * limits.minStorageBufferOffsetAlignment;
  return roundDown(Math.min(MOST_TILE_BYTES, most), 16);
}

/** The least binding that shows `length` bytes from `offset`. The alignment is 32 or more. */
export function windowOn(
  buffer: GPUBuffer,
  offset: number,
  length: number,
  { minStorageBufferOffsetAlignment: alignment }: GPUSupportedLimits,
): Window {
  return { buffer, from: roundDown(offset, alignment), to: roundUp(offset + length, 4) };
}

/** Adds a part to a dispatch that has room in its table and a binding for it. */
function admit(dispatch: Dispatch, part: BufferRows, limits: GPUSupportedLimits): boolean {
  const { windows, pieces, rows } = dispatch;
  if (pieces.length === MOST_PIECES) return false;
  const { buffer, offset, width } = part;
  const { from, to } = windowOn(buffer, offset, rows * width, limits);
  const reach = Math.min(limits.maxStorageBufferBindingSize, 2 * MOST_TILE_BYTES);
  let slot = windows.findIndex(
    (shown) =>
      shown.buffer === buffer && Math.max(shown.to, to) - Math.min(shown.from, from) <= reach,
  );
  if (slot < 0) {
    if (windows.length === INPUT_SLOTS) return false;
    slot = windows.push({ buffer, from, to }) - 1;
  }
  const shown = windows[slot]!;
  shown.from = Math.min(shown.from, from);
  shown.to = Math.max(shown.to, to);
  pieces.push({ slot, offset, width });
  dispatch.span += width;
  dispatch.unit = widestUnit(dispatch.unit, offset, width);
  return true;
}

export function scheduleConcat(
  parts: readonly BufferRows[],
  rows: number,
  context: Context,
): Schedule {
  const { adapter, limits } = context;
  const longRun = LONG_RUN_BYTES[adapter.software ? 'software' : 'hardware'];
  const filled = parts.filter(({ width }) => width > 0);
  // The rows of a lone input follow each other in the output: they are one long run.
  if (filled.length === 1 && rows > 1) {
    return scheduleConcat([{ ...filled[0]!, width: filled[0]!.width * rows }], 1, context);
  }
  const map = createRangeMap({ widths: filled.map(({ width }) => width) });
  const schedule: Schedule = { rowBytes: map.rowBytes, copies: [], dispatches: [] };
  for (const tile of tilesOf(map, 0, rows * map.rowBytes, tileBytes(limits))) {
    const stride = tile.rows > 1 ? map.rowBytes : 0;
    let outputOffset = tile.offset;
    let open: Dispatch | undefined;
    for (const range of inputRanges(map, tile.offset, tile.length)) {
      const { buffer, offset } = filled[range.input]!;
      const part = { buffer, offset: offset + range.byteOffset, width: range.length / tile.rows };
      const copyable =
        (tile.rows === 1 || part.width >= longRun) &&
        widestUnit(4, part.offset, part.width, outputOffset, stride) === 4 &&
        (buffer.usage & USAGE.copySource) !== 0;
      if (copyable) {
        schedule.copies.push({ ...part, rows: tile.rows, outputOffset });
        open = undefined;
      } else if (!open || !admit(open, part, limits)) {
        const unit = widestUnit(16, outputOffset, stride);
        open = { rows: tile.rows, outputOffset, span: 0, unit, windows: [], pieces: [] };
        admit(open, part, limits);
        schedule.dispatches.push(open);
      }
      outputOffset += part.width;
    }
  }
  return schedule;
}

/** Rows that start `stride` bytes apart, the first at `offset` of `buffer`. */
export interface StridedRows {
  buffer: GPUBuffer;
  offset: number;
  stride: number;
}

/** Copies `span` bytes of each of `rows` rows, and leaves the bytes between them as they are. */
export function scheduleStridedCopy(
  from: StridedRows,
  to: StridedRows,
  { rows, span }: { rows: number; span: number },
  { adapter, limits }: Context,
): Schedule {
  const { buffer } = from;
  const longRun = LONG_RUN_BYTES[adapter.software ? 'software' : 'hardware'];
  const most = tileBytes(limits);
  const tileRows =
    span >= longRun ? 1 : Math.max(1, Math.floor(most / Math.max(from.stride, to.stride)));
  const schedule: Schedule = { rowBytes: to.stride, copies: [], dispatches: [] };
  for (const { offset: row, length: count } of blocksOf(0, span > 0 ? rows : 0, tileRows)) {
    for (const { offset: column, length } of blocksOf(0, span, most)) {
      const offset = from.offset + row * from.stride + column;
      const outputOffset = to.offset + row * to.stride + column;
      const [width, stride] = count > 1 ? [from.stride, to.stride] : [length, length];
      const unit = widestUnit(16, offset, outputOffset, length, width, stride);
      if (count === 1 && unit > 1 && (buffer.usage & USAGE.copySource) !== 0) {
        schedule.copies.push({ buffer, offset, width, rows: 1, outputOffset });
        continue;
      }
      const windows = [windowOn(buffer, offset, (count - 1) * width + length, limits)];
      const pieces = [{ slot: 0, offset, width }];
      schedule.dispatches.push({ rows: count, outputOffset, span: length, unit, windows, pieces });
    }
  }
  return schedule;
}
