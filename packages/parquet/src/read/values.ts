// The values of a page, from each encoding. Bad bytes throw errors of any kind: see `parsing`.
import { joinBytes, NO_BYTES, Type, viewOf } from '@tensorcat/arrow/internal';
import { bytesOf } from '@tensorcat/core/internal';
import { deltaBinaryUnpack, deltaByteArray, deltaLengthByteArray } from 'hyparquet/src/delta.js';
import type { Encoding } from 'hyparquet/src/types.js';
import type { Leaf } from './columns.js';
import { TIME_UNITS } from './leaf-types.js';
import { expandRuns, flagsOf } from './runs.js';

/** Values of one width end to end, or else a view of each. */
export type Values = Uint8Array | Uint8Array[];

export const JULIAN_1970 = 2_440_588n;
export const DAY_NANOSECONDS = 86_400_000_000_000n;

export function joinValues(parts: Values[]): Values {
  if (parts.length === 1) return parts[0]!;
  return Array.isArray(parts[0])
    ? (parts as Uint8Array[][]).flat()
    : joinBytes(parts as Uint8Array[]);
}

export function take(bytes: Uint8Array, at: number, length: number): Uint8Array {
  if (!(at + length <= bytes.length)) throw new RangeError('The page ends early.');
  return bytes.subarray(at, at + length);
}

/** The bytes that follow their own length at `at`. */
export function takePrefixed(bytes: Uint8Array, at: number): Uint8Array {
  return take(bytes, at + 4, viewOf(bytes).getUint32(at, true));
}

function plain({ element, width }: Leaf, bytes: Uint8Array, count: number): Values {
  if (element.type === 'BOOLEAN') return flagsOf(bytes, count);
  if (width) return take(bytes, 0, count * width);
  const view = viewOf(bytes);
  const values: Uint8Array[] = [];
  for (let at = 0; values.length < count; at += 4 + values.at(-1)!.length) {
    values.push(take(bytes, at + 4, view.getUint32(at, true)));
  }
  return values;
}

function joinStreams(bytes: Uint8Array, count: number, width: number): Uint8Array {
  if (bytes.length !== count * width) throw new RangeError('The streams have another length.');
  const values = new Uint8Array(bytes.length);
  for (let stream = 0, from = 0; stream < width; stream++) {
    for (let to = stream; to < values.length; to += width) values[to] = bytes[from++]!;
  }
  return values;
}

function deltas({ width }: Leaf, encoding: Encoding, bytes: Uint8Array, count: number): Values {
  const reader = { view: viewOf(bytes), offset: 0 };
  if (encoding === 'DELTA_BINARY_PACKED') {
    const numbers = width === 4 ? new Int32Array(count) : new BigInt64Array(count);
    deltaBinaryUnpack(reader, count, numbers);
    return bytesOf(numbers);
  }
  const values: Uint8Array[] = [];
  (encoding === 'DELTA_BYTE_ARRAY' ? deltaByteArray : deltaLengthByteArray)(reader, count, values);
  take(bytes, 0, reader.offset);
  if (!width) return values;
  if (values.some(({ length }) => length !== width)) throw new RangeError('A width is wrong.');
  return joinBytes(values);
}

function physical(
  leaf: Leaf,
  encoding: Encoding,
  bytes: Uint8Array,
  count: number,
): Values | undefined {
  const type = leaf.element.type!;
  if (encoding === 'PLAIN') return plain(leaf, bytes, count);
  if (encoding === 'BYTE_STREAM_SPLIT' && leaf.width) return joinStreams(bytes, count, leaf.width);
  if (encoding === 'RLE' && type === 'BOOLEAN') {
    const flags = expandRuns(
      { bytes: takePrefixed(bytes, 0), bits: 1, count },
      new Uint8Array(count),
    );
    if (flags.some((flag) => flag > 1)) throw new RangeError('A boolean is neither 0 nor 1.');
    return flags;
  }
  const isDelta =
    encoding === 'DELTA_BINARY_PACKED'
      ? type === 'INT32' || type === 'INT64'
      : encoding?.startsWith('DELTA') && type.endsWith('BYTE_ARRAY');
  return isDelta ? deltas(leaf, encoding, bytes, count) : undefined;
}

/** From Parquet's few physical types to Arrow's. */
function convert(leaf: Leaf, values: Values, count: number): Values {
  const { element, type, width: stored = 0 } = leaf;
  const width = leaf.valueWidth;
  const isBigEndian = type.id === Type.Decimal && element.type!.endsWith('BYTE_ARRAY');
  if (width === stored && !isBigEndian) return values;
  const result = new Uint8Array(count * width);
  if (type.id === Type.Decimal) {
    for (let index = 0; index < count; index++) {
      const own = Array.isArray(values) ? values[index]! : take(values, index * stored, stored);
      const digits = isBigEndian ? own.toReversed() : own;
      if (digits.at(-1)! > 127) result.fill(255, index * width, (index + 1) * width);
      result.set(digits.subarray(0, width), index * width);
    }
  } else if (element.type === 'INT96') {
    const [from, to] = [viewOf(values as Uint8Array), viewOf(result)];
    const tick = 1000n ** BigInt(TIME_UNITS.NANOS - Number(type.parameters[0]));
    for (let index = 0; index < count; index++) {
      const days = BigInt(from.getInt32(12 * index + 8, true)) - JULIAN_1970;
      const nanoseconds = days * DAY_NANOSECONDS + from.getBigInt64(12 * index, true);
      const time = BigInt.asIntN(64, nanoseconds / tick);
      if (time * tick !== nanoseconds) throw new InexactTime();
      to.setBigInt64(8 * index, time, true);
    }
  } else if (type.id === Type.Int) {
    const wide = values as Uint8Array;
    for (let byte = 0; byte < width; byte++) {
      for (let index = 0; index < count; index++)
        result[index * width + byte] = wide[4 * index + byte]!;
    }
  }
  return result;
}

/** An INT96 time that 64 bits cannot hold in the unit of its column. */
export class InexactTime extends RangeError {}

/** `count` values in their Arrow form. Undefined for an encoding that is not known for the type. */
export function decodeValues(
  leaf: Leaf,
  encoding: Encoding,
  bytes: Uint8Array,
  count: number,
): Values | undefined {
  if (count === 0) return leaf.valueWidth > 0 ? NO_BYTES : [];
  const values = physical(leaf, encoding, bytes, count);
  return values && convert(leaf, values, count);
}

/** Copies value `picks[i]` to place i. A negative pick leaves zeros, or no bytes. */
export function gather(values: Values, width: number, picks: Int32Array): Values {
  if (Array.isArray(values)) return Array.from(picks, (pick) => values[pick] ?? NO_BYTES);
  const result = new Uint8Array(picks.length * width);
  if (width % 4 === 0) {
    const [from, to] = [viewOf(values), new Int32Array(result.buffer)];
    for (let index = 0, at = 0; index < picks.length; index++) {
      const start = picks[index]! * width;
      if (start < 0) at += width >> 2;
      else for (let byte = 0; byte < width; byte += 4) to[at++] = from.getInt32(start + byte, true);
    }
    return result;
  }
  for (let index = 0; index < picks.length; index++) {
    const start = picks[index]! * width;
    if (start < 0) continue;
    for (let byte = 0; byte < width; byte++) result[index * width + byte] = values[start + byte]!;
  }
  return result;
}

export function lookUp(leaf: Leaf, dictionary: Values, bytes: Uint8Array, count: number): Values {
  const width = leaf.valueWidth;
  const size = dictionary.length / (width || 1);
  const indices = new Uint32Array(count);
  if (count > 0) expandRuns({ bytes: bytes.subarray(1), bits: bytes[0]!, count }, indices);
  const view = width === 4 ? viewOf(dictionary as Uint8Array) : undefined;
  for (let at = 0; at < count; at++) {
    const index = indices[at]!;
    if (index >= size) throw new RangeError('An index is outside the dictionary.');
    // A value of four bytes takes the place of its index.
    if (view) indices[at] = view.getInt32(4 * index, true);
  }
  return view ? bytesOf(indices) : gather(dictionary, width, new Int32Array(indices.buffer));
}
