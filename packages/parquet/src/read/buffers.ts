// Decoded values as the buffers of an Arrow array.
import {
  flatLayout,
  INLINE_BYTES,
  joinBytes,
  offsetDType,
  packBits,
  Type,
  VIEW_BYTES,
  viewOf,
  type ArrayBytes,
  type DataType,
} from '@tensorcat/arrow/internal';
import { bytesOf, checkRange } from '@tensorcat/core/internal';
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

function viewBuffers(values: readonly Uint8Array[]): Uint8Array[] {
  const views = new Uint8Array(values.length * VIEW_BYTES);
  const fields = viewOf(views);
  let offset = 0;
  values.forEach((value, index) => {
    const at = index * VIEW_BYTES;
    fields.setInt32(at, value.length, true);
    views.set(value.length > INLINE_BYTES ? value.subarray(0, 4) : value, at + 4);
    if (value.length <= INLINE_BYTES) return;
    fields.setInt32(at + 12, offset, true);
    offset += value.length;
  });
  return [views, joinBytes(values.filter(({ length }) => length > INLINE_BYTES))];
}

/** The buffers that follow the validity bitmap. */
export function valueBuffers(type: DataType, parts: Values[]): (Uint8Array | Uint8Array[])[] {
  if (!Array.isArray(parts[0]) && type.id !== Type.Bool) return [parts as Uint8Array[]];
  const values = joinValues(parts);
  if (!Array.isArray(values)) return [packBits(values)];
  if (flatLayout(type)!.kind === 'views') return viewBuffers(values);
  const offsets = new Int32Array(values.length + 1);
  values.forEach(({ length }, index) => (offsets[index + 1] = offsets[index]! + length));
  return [offsetBytes(type, offsets), joinBytes(values)];
}
