// The distinct values of several dictionaries, in the order in which they came.
import { cached } from '../cached.js';
import { itemsOf } from '../ipc/checked-buffer.js';
import type { Field } from '../ipc/schema.js';
import { valuesField } from './fields.js';
import { addRange } from './gather.js';
import { flatLayout } from './layouts.js';
import { validityOf, type MemoryArray, type MemoryRange } from './memory-array.js';
import { bytesReader, cellReader, type CellValue } from './values.js';

/** What a key in a Map costs in memory beyond its characters. */
export const KEY_BYTES = 64;
/** V8 hashes a longer string by its length alone, so a Map of such keys takes quadratic time. */
const MOST_KEY_LENGTH = 2 ** 13;

export interface Entries {
  /** The field of the values. */
  field: Field;
  /** By a key that is equal where the values are. */
  indices: Map<string | null, number>;
  /** The pieces of long keys, numbered. */
  pieces: Map<string, number>;
  /** Copies of the values, which take.ts makes. */
  parts: MemoryArray[];
  /** The memory that the keys take. */
  bytes: number;
  /** No dictionary contradicts their order, and each directly follows the one before it in some dictionary. */
  isInOrder: boolean;
}

export function createEntries(field: Field): Entries {
  const tables = { indices: new Map(), pieces: new Map() };
  return { field: valuesField(field), ...tables, parts: [], bytes: 0, isInOrder: true };
}

/** One character for each byte. */
function bytesKey(bytes: Uint8Array): string {
  let key = '';
  for (let at = 0; at < bytes.length; at += 4096) {
    key += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 4096));
  }
  return key;
}

function cellKey(cell: CellValue): string {
  if (Array.isArray(cell)) return JSON.stringify(cell.map(cellKey));
  return `${typeof cell} ${Object.is(cell, -0) ? '-0' : String(cell)}`;
}

function keyReader(field: Field, array: MemoryArray): (at: number) => string | null {
  if (!flatLayout(field.type)) {
    const cellAt = cellReader(field, array);
    return (at) => cellKey(cellAt(at));
  }
  const [isValid, bytesAt] = [validityOf(field, array), bytesReader(field, array)];
  return (at) => (isValid?.(at) === false ? null : bytesKey(bytesAt(at)));
}

/** The numbers of a long key's pieces, behind a character that no other key starts with. */
function shorten({ pieces }: Entries, key: string): string {
  const numbers = itemsOf(Math.ceil(key.length / MOST_KEY_LENGTH), (index) => {
    const piece = key.slice(index * MOST_KEY_LENGTH, (index + 1) * MOST_KEY_LENGTH);
    return cached(pieces, piece, () => pieces.size);
  });
  return `\u0100${numbers.join()}`;
}

/** Gives the index of each of the dictionary's values at `places`, and says which of them are new. */
export function numberValues(
  entries: Entries,
  dictionary: MemoryArray,
  places: Iterable<number> = new Uint8Array(dictionary.length).keys(),
): { indices: number[]; added: MemoryRange[] } {
  const keyAt = keyReader(entries.field, dictionary);
  const indices: number[] = [];
  const added: MemoryRange[] = [];
  for (const from of places) {
    const whole = keyAt(from);
    const key = whole && whole.length > MOST_KEY_LENGTH ? shorten(entries, whole) : whole;
    const [count, previous = -1] = [entries.indices.size, indices.at(-1)];
    const index = entries.indices.get(key) ?? count;
    entries.isInOrder &&= index === count ? previous === count - 1 : index > previous;
    indices.push(index);
    if (index < count) continue;
    entries.indices.set(key, index);
    entries.bytes += KEY_BYTES + (whole?.length ?? 0);
    addRange(added, dictionary, { from, to: from + 1 });
  }
  return { indices, added };
}
