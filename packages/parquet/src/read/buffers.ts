// Decoded values as the buffers of an Arrow array.
import {
  flatLayout,
  offsetDType,
  packBits,
  Type,
  viewBuffers,
  type ArrayBytes,
  type DataType,
} from '@tensorcat/arrow/internal';
import { bytesOf, checkRange } from '@tensorcat/core/internal';
import { joinStrings, stringAt, type Strings } from './strings.js';
import { joinValues, type Values } from './values.js';

/** A buffer that is these parts end to end. They are not joined, which would copy them. */
export function inMemory(parts: Uint8Array | Uint8Array[]): ArrayBytes {
  const all = [parts].flat();
  const size = all.reduce((sum, { length }) => sum + length, 0);
  return {
    size: async () => size,
    *chunks(from, to) {
      checkRange({}, size, from, to - from);
      for (const part of all) {
        if (from < Math.min(to, part.length) && to > 0) yield part.subarray(Math.max(0, from), to);
        [from, to] = [from - part.length, to - part.length];
      }
    },
  };
}

/** Numbers from 0 to 2^31, as integers of `width` bytes. */
export function integerBytes(numbers: Int32Array, width: number): Uint8Array {
  if (width === 4) return bytesOf(numbers);
  if (width < 4) return bytesOf(width === 1 ? new Uint8Array(numbers) : new Uint16Array(numbers));
  const wide = new Int32Array(2 * numbers.length);
  numbers.forEach((number, index) => (wide[2 * index] = number));
  return bytesOf(wide);
}

export function offsetBytes(type: DataType, offsets: Int32Array): Uint8Array {
  return integerBytes(offsets, offsetDType(type) === 'int64' ? 8 : 4);
}

/** The buffers that follow the validity bitmap. */
export function valueBuffers(type: DataType, parts: Values[]): (Uint8Array | Uint8Array[])[] {
  if (type.id === Type.Bool) return [packBits(joinValues(parts) as Uint8Array)];
  if (!('spans' in parts[0]!)) return [parts as Uint8Array[]];
  const strings = joinStrings(parts as Strings[]);
  const { data, spans } = strings;
  const count = spans.length / 2;
  if (flatLayout(type)!.kind === 'views') {
    return viewBuffers(count, (put) => {
      for (let at = 0; at < count; at++) put(stringAt(strings, at), at);
    });
  }
  const offsets = new Int32Array(count + 1);
  for (let at = 1; at < offsets.length; at++) offsets[at] = spans[2 * at - 1]!;
  return [offsetBytes(type, offsets), data];
}
