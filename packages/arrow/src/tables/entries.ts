// The entries of a dictionary of flat values, as strings of one character for each byte. Those make
// keys for a Map whatever the type.
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import { bufferTooShort, decodeBuffer, decodedLength } from '../buffers/decode.js';
import type { StoredArray } from '../ipc/arrays.js';
import { itemsOf, viewOf } from '../ipc/checked-buffer.js';
import type { DataType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import { addBuffer, createBody, type Body } from './body.js';
import { INLINE_BYTES } from './widen.js';

export type Entry = string | null;

/** Values of one width; or offsets of that width and then data; or 16-byte views and then data. */
interface EntryLayout {
  kind: 'fixed' | 'offsets' | 'views';
  width: number;
}

/** What an entry costs in memory beyond its bytes. */
export const ENTRY_BYTES = 64;

export function entryLayout({ id, parameters }: DataType): EntryLayout | undefined {
  const [first = 0, second = 0, third = 0] = parameters.map(Number);
  if (id === Type.Utf8 || id === Type.Binary) return { kind: 'offsets', width: 4 };
  if (id === Type.LargeUtf8 || id === Type.LargeBinary) return { kind: 'offsets', width: 8 };
  if (id === Type.Utf8View || id === Type.BinaryView) return { kind: 'views', width: 16 };
  const widths: Partial<Record<Type, number>> = {
    [Type.Int]: first / 8,
    [Type.FloatingPoint]: 2 * 2 ** first,
    [Type.Decimal]: third / 8,
    [Type.Date]: 4 * 2 ** first,
    [Type.Time]: second / 8,
    [Type.Timestamp]: 8,
    [Type.Duration]: 8,
    [Type.Interval]: 4 * 2 ** first,
    [Type.FixedSizeBinary]: first,
  };
  const width = widths[id] ?? 0;
  return Number.isInteger(width) && width > 0 ? { kind: 'fixed', width } : undefined;
}

function keyOf(bytes: Uint8Array): string {
  let key = '';
  for (let at = 0; at < bytes.length; at += 4096) {
    key += String.fromCharCode(...bytes.subarray(at, at + 4096));
  }
  return key;
}

function putKey(key: string, target: Uint8Array, at: number): void {
  for (let index = 0; index < key.length; index++) target[at + index] = key.charCodeAt(index);
}

/** Undefined if they would take more than `mostBytes` of memory. */
export async function readEntries(
  bytes: ByteSource,
  { kind, width }: EntryLayout,
  array: StoredArray,
  { signal, mostBytes }: ReadOptions & { mostBytes: number },
): Promise<Entry[] | undefined> {
  let room = mostBytes - array.length * ENTRY_BYTES;
  const buffers: Uint8Array[] = [];
  for (const buffer of array.buffers) {
    const length = await decodedLength(bytes, buffer, signal);
    if ((room -= length) < 0) return undefined;
    const whole = new Uint8Array(length);
    let at = 0;
    for await (const chunk of decodeBuffer(bytes, buffer, { signal })) {
      whole.set(chunk, at);
      at += chunk.length;
    }
    buffers.push(whole);
  }
  const cut = (buffer: number, from: number, length: number): Uint8Array => {
    if (from >= 0 && length >= 0 && from + length <= (buffers[buffer]?.length ?? -1)) {
      return buffers[buffer]!.subarray(from, from + length);
    }
    throw bufferTooShort(bytes);
  };
  const valueAt = (index: number): Uint8Array => {
    const slot = cut(1, index * width, kind === 'offsets' ? 2 * width : width);
    if (kind === 'fixed') return slot;
    const word = (at: number): number => viewOf(slot).getInt32(at, true);
    // These buffers are small, so the high half of a 64-bit offset is zero.
    if (kind === 'offsets') return cut(2, word(0), word(width) - word(0));
    return word(0) <= INLINE_BYTES
      ? cut(1, index * width + 4, word(0))
      : cut(2 + word(8), word(12), word(0));
  };
  const hasNulls = array.nulls !== 0 && buffers[0]!.length > 0;
  // Views may all point at the same bytes, so the entries are counted apart from the buffers.
  room = mostBytes;
  const entries = itemsOf(array.length, (index) => {
    if (hasNulls && ((cut(0, index >> 3, 1)[0]! >> (index & 7)) & 1) === 0) return null;
    const value = valueAt(index);
    return (room -= value.length) < 0 ? null : keyOf(value);
  });
  return room < 0 ? undefined : entries;
}

export function entriesBody({ kind, width }: EntryLayout, entries: readonly Entry[]): Body {
  const { length } = entries;
  const apart = (key: string): boolean =>
    kind === 'offsets' || (kind === 'views' && key.length > INLINE_BYTES);
  const validity = new Uint8Array(Math.ceil(length / 8));
  const slots = new Uint8Array((kind === 'offsets' ? length + 1 : length) * width);
  const data = new Uint8Array(
    entries.reduce((sum, key) => sum + (key && apart(key) ? key.length : 0), 0),
  );
  const view = viewOf(slots);
  let used = 0;
  entries.forEach((entry, index) => {
    if (entry !== null) validity[index >> 3]! |= 1 << (index & 7);
    const key = entry ?? '';
    const at = index * width;
    if (kind === 'fixed') putKey(key, slots, at);
    if (kind === 'views') {
      view.setInt32(at, key.length, true);
      putKey(apart(key) ? key.slice(0, 4) : key, slots, at + 4);
      if (apart(key)) view.setInt32(at + 12, used, true);
    }
    if (apart(key)) putKey(key, data, (used += key.length) - key.length);
    if (kind === 'offsets') view.setInt32(at + width, used, true);
  });
  const body = createBody(length);
  body.nodes.push({ length, nulls: entries.includes(null) ? 1 : 0 });
  if (kind === 'views') body.variadicCounts.push(1);
  for (const buffer of kind === 'fixed' ? [validity, slots] : [validity, slots, data]) {
    addBuffer(body, buffer.length, [buffer]);
  }
  return body;
}
