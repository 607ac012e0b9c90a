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

interface Visitor {
  run(value: number, from: number, to: number): void;
  /** The numbers from `from` up to `to` are packed from byte `at` on. */
  packed(at: number, from: number, to: number): void;
}

export function bitsFor(most: number): number {
  return 32 - Math.clz32(most);
}

function walk({ bytes, bits, count }: Runs, visitor: Visitor): void {
  if (bits === 0) return visitor.run(0, 0, count);
  if (!(bits <= 32)) throw new RangeError('The numbers are too wide.');
  const reader = { view: viewOf(bytes), offset: 0 };
  for (let from = 0; from < count;) {
    const header = readVarInt(reader) >>> 0;
    const length = header >>> 1;
    const to = Math.min(count, from + (header & 1 ? 8 * length : length));
    if (header & 1) {
      const needed = reader.offset + Math.ceil(((to - from) * bits) / 8);
      if (needed > bytes.length) throw new RangeError('The numbers end early.');
      visitor.packed(reader.offset, from, to);
      reader.offset += length * bits;
    } else {
      let value = 0;
      for (let bit = 0; bit < bits; bit += 8) value |= reader.view.getUint8(reader.offset++) << bit;
      if (to > from) visitor.run(value >>> 0, from, to);
    }
    from = to;
  }
}

/** The number that starts at a bit, counted from byte `start`. Bytes past the end read as 0. */
function numberAt(bytes: Uint8Array, start: number, bit: number, bits: number): number {
  const at = start + (bit >>> 3);
  const shift = bit & 7;
  const low = bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24);
  const high = shift + bits > 32 ? bytes[at + 4]! << (32 - shift) : 0;
  return ((low >>> shift) | high) & (-1 >>> (32 - bits));
}

/** Visits stretches of equal numbers. */
export function forEachRun(runs: Runs, run: Visitor['run']): void {
  const { bytes, bits } = runs;
  walk(runs, {
    run,
    packed(at, from, to) {
      for (let index = from; index < to; index++) {
        run(numberAt(bytes, at, (index - from) * bits, bits), index, index + 1);
      }
    },
  });
}

export function countOf(runs: Runs, value: number): number {
  const { bytes, bits } = runs;
  let count = 0;
  walk(runs, {
    run: (found, from, to) => void (count += found === value ? to - from : 0),
    packed(at, from, to) {
      for (let bit = 0; bit < (to - from) * bits; bit += bits) {
        if (numberAt(bytes, at, bit, bits) === value) count++;
      }
    },
  });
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
  const [view, mask] = [viewOf(bytes), (1 << bits) - 1];
  const tooHigh = (): Error => new RangeError('A number is too high.');
  walk(runs, {
    run(value, from, to) {
      if (value > most) throw tooHigh();
      into.fill(value, from, to);
    },
    packed(at, from, to) {
      // One load holds a number of up to 25 bits, wherever in a byte it starts.
      const loadable = bits > 25 ? 0 : from + Math.floor((8 * (bytes.length - at - 4)) / bits);
      for (let index = from, bit = 0; index < to; index++, bit += bits) {
        const value =
          index < loadable
            ? (view.getInt32(at + (bit >>> 3), true) >>> (bit & 7)) & mask
            : numberAt(bytes, at, bit, bits) >>> 0;
        if (value > most) throw tooHigh();
        into[index] = value;
      }
    },
  });
  return into;
}

/** Plain bits, lowest first, as a byte each. */
export function flagsOf(bytes: Uint8Array, count: number): Uint8Array {
  if (8 * bytes.length < count) throw new RangeError('The bits end early.');
  const flags = new Uint8Array(count);
  unpackBits(bytes, 0, flags);
  return flags;
}
