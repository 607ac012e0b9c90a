// Parquet's hybrid of runs and packed bits. It is read here because a tensor's levels are checked
// as runs, never spelt out, and because hyparquet's reader stops at 24 bits and trusts run lengths.
import { unpackBits, viewOf } from '@tensorcat/arrow/internal';
import { readVarInt } from 'hyparquet/src/thrift.js';

/** `count` numbers of `bits` each. */
export interface Runs {
  bytes: Uint8Array;
  bits: number;
  count: number;
}

/** A place among the runs, and the run from `from` up to `to` that was read last. */
interface Reader {
  view: DataView;
  offset: number;
  from: number;
  to: number;
  value: number;
  /** Where its numbers are packed, or -1 if they are all `value`. */
  packedAt: number;
}

export function bitsFor(most: number): number {
  return 32 - Math.clz32(most);
}

function readerOf({ bytes, bits }: Runs): Reader {
  if (!(bits <= 32)) throw new RangeError('The numbers are too wide.');
  return { view: viewOf(bytes), offset: 0, from: 0, to: 0, value: 0, packedAt: -1 };
}

/** False after the last. */
function nextRun({ bytes, bits, count }: Runs, run: Reader): boolean {
  const from = (run.from = run.to);
  if (from === count) return false;
  // Numbers of no bits are one run of zeros, which is not stored.
  const header = bits === 0 ? 2 * count : readVarInt(run) >>> 0;
  const length = header >>> 1;
  run.to = Math.min(count, from + (header & 1 ? 8 * length : length));
  run.packedAt = header & 1 ? run.offset : -1;
  if (header & 1) {
    const needed = run.offset + Math.ceil(((run.to - from) * bits) / 8);
    if (needed > bytes.length) throw new RangeError('The numbers end early.');
    run.offset += length * bits;
  } else {
    let value = 0;
    for (let bit = 0; bit < bits; bit += 8) value |= run.view.getUint8(run.offset++) << bit;
    run.value = value >>> 0;
  }
  return true;
}

/** The number that starts at a bit, counted from byte `start`. Bytes past the end read as 0. */
function numberAt(bytes: Uint8Array, start: number, bit: number, bits: number): number {
  const at = start + (bit >>> 3);
  const shift = bit & 7;
  const low = bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24);
  const high = shift + bits > 32 ? bytes[at + 4]! << (32 - shift) : 0;
  return (((low >>> shift) | high) & (-1 >>> (32 - bits))) >>> 0;
}

/** Visits stretches of equal numbers. */
export function forEachRun(
  runs: Runs,
  visit: (value: number, from: number, to: number) => void,
): void {
  const { bytes, bits } = runs;
  for (const run = readerOf(runs); nextRun(runs, run);) {
    const { from, to, packedAt } = run;
    if (packedAt < 0 && to > from) visit(run.value, from, to);
    for (let index = from; packedAt >= 0 && index < to; index++) {
      visit(numberAt(bytes, packedAt, (index - from) * bits, bits), index, index + 1);
    }
  }
}

export function countOf(runs: Runs, value: number): number {
  let count = 0;
  forEachRun(runs, (found, from, to) => void (count += found === value ? to - from : 0));
  return count;
}

export function areAll(runs: Runs, value: number): boolean {
  return countOf(runs, value) === runs.count;
}

/** Refuses a number above `most`. */
export function expandRuns<T extends Uint8Array | Uint32Array>(
  runs: Runs,
  into: T,
  most: number,
): T {
  const { bytes, bits } = runs;
  const mask = (1 << bits) - 1;
  for (const run = readerOf(runs); nextRun(runs, run);) {
    const { view, from, to, packedAt: at } = run;
    if (at < 0) {
      if (to > from && run.value > most) throw new RangeError('A number is too high.');
      into.fill(run.value, from, to);
      continue;
    }
    // One load holds a number of up to 25 bits, wherever in a byte it starts.
    const loadable = bits > 25 ? 0 : from + Math.floor((8 * (bytes.length - at - 4)) / bits);
    for (let index = from, bit = 0; index < to; index++, bit += bits) {
      const value =
        index < loadable
          ? (view.getInt32(at + (bit >>> 3), true) >>> (bit & 7)) & mask
          : numberAt(bytes, at, bit, bits);
      if (value > most) throw new RangeError('A number is too high.');
      into[index] = value;
    }
  }
  return into;
}

/** Plain bits, lowest first, as a byte each. */
export function flagsOf(bytes: Uint8Array, count: number): Uint8Array {
  if (8 * bytes.length < count) throw new RangeError('The bits end early.');
  const flags = new Uint8Array(count);
  unpackBits(bytes, 0, flags);
  return flags;
}
