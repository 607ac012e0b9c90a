// The values of a page, from each encoding. Bad bytes throw errors of any kind: see `parsing`.
import { joinBytes, NO_BYTES, Type, viewOf } from '@tensorcat/arrow/internal';
import { bytesOf } from '@tensorcat/core/internal';
import { deltaBinaryUnpack, deltaByteArray, deltaLengthByteArray } from 'hyparquet/src/delta.js';
import type { Encoding } from 'hyparquet/src/types.js';
import type { Leaf } from './columns.js';
import { TIME_UNITS } from './leaf-types.js';
import { expandRuns, flagsOf } from './runs.js';
import { joinStrings, SPAN_BYTES, stringAt, stringsOf, type Strings } from './strings.js';

/** Values of one width end to end, or else of any lengths. */
export type Values = Uint8Array | Strings;

export const JULIAN_1970 = 2_440_588n;
export const DAY_NANOSECONDS = 86_400_000_000_000n;

export function joinValues(parts: Values[]): Values {
  if (parts.length === 1) return parts[0]!;
  return 'spans' in parts[0]! ? joinStrings(parts as Strings[]) : joinBytes(parts as Uint8Array[]);
}

export function sliceValues(values: Values, width: number, from: number, to: number): Values {
  if ('spans' in values) return { ...values, spans: values.spans.subarray(2 * from, 2 * to) };
  return values.subarray(from * width, to * width);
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
  // Each value follows its length, so this checks `count` before it is used.
  take(bytes, 0, 4 * count);
  const spans = new Int32Array(2 * count);
  let end = 0;
  for (let at = 0; at < spans.length; at += 2) {
    spans[at] = end + 4;
    spans[at + 1] = end += 4 + view.getUint32(end, true);
  }
  return { data: take(bytes, 0, end), spans };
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
  if (!width) return stringsOf(values);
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
    return expandRuns({ bytes: takePrefixed(bytes, 0), bits: 1, count }, new Uint8Array(count), 1);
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
      const own =
        'spans' in values ? stringAt(values, index) : take(values, index * stored, stored);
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
  if (count === 0) return leaf.valueWidth > 0 ? NO_BYTES : stringsOf([]);
  const values = physical(leaf, encoding, bytes, count);
  return values && convert(leaf, values, count);
}

/** Copies value `picks[i]` to place i. A negative pick leaves zeros, or no bytes. */
export function gather(values: Values, width: number, picks: Int32Array): Values {
  if ('spans' in values) {
    const { buffer } = gather(bytesOf(values.spans), SPAN_BYTES, picks) as Uint8Array;
    return { ...values, spans: new Int32Array(buffer) };
  }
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

/** The indices of a page into a dictionary of `size` values. */
export function indicesIn(bytes: Uint8Array, count: number, size: number): Uint32Array {
  const runs = { bytes: bytes.subarray(1), bits: bytes[0]!, count };
  return count > 0 ? expandRuns(runs, new Uint32Array(count), size - 1) : new Uint32Array(0);
}

export function lookUp(leaf: Leaf, dictionary: Values, bytes: Uint8Array, count: number): Values {
  const width = leaf.valueWidth;
  const size = 'spans' in dictionary ? dictionary.spans.length / 2 : dictionary.length / width;
  const indices = indicesIn(bytes, count, size);
  if (width !== 4) return gather(dictionary, width, new Int32Array(indices.buffer));
  // A value of four bytes takes the place of its index.
  const view = viewOf(dictionary as Uint8Array);
  for (let at = 0; at < count; at++) indices[at] = view.getInt32(4 * indices[at]!, true);
  return bytesOf(indices);
}
