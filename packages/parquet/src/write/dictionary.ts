// The dictionary page of a chunk: the distinct values of the Arrow dictionaries that its rows bring.
// Values that no row uses stay, in their order, since they are a categorical column's type.
import type { HeldArray } from '@tensorcat/arrow/internal';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import type { Leaf } from './schema.js';
import { validity } from './shred.js';

/** Every row group repeats a dictionary, so a larger one's values are written out, unless ordered. */
const MOST_BYTES = 2 ** 22;
/** hyparquet-writer packs no wider indices. */
const MOST_VALUES = 2 ** 24;
/** Indices of 32 bits need no widening. */
const MOST_COUNTED = 2 ** 16 + 1;

const latin1 = new TextDecoder('latin1');

export interface Dictionary {
  /** Gives the page's index for each of the values, or undefined if they do not fit. */
  add(values: HeldArray, isNewChunk: boolean): Int32Array | undefined;
  size(): number;
  bytes(): Uint8Array;
  /** Over all chunks so far. It stops once indices of 16 bits are too narrow. */
  distinctCount(): number;
}

export function createDictionary({ storage, steps }: Leaf): Dictionary {
  const { ordered } = steps.at(-1)!.field.dictionary!;
  const distinct = new Set<string>();
  /** The values of dictionaries that did not fit, which are taken to be distinct. */
  let written = 0;
  let body = new ByteWriter();
  let places = new Map<string, number>();
  let last: { values: HeldArray; indices: Int32Array; isAlone: boolean } | undefined;

  function placeOf(append: (from: number, to: number) => void, index: number): number {
    const start = body.offset;
    append(index, index + 1);
    const key = latin1.decode(body.getBytes().subarray(start));
    if (places.has(key)) body.offset = body.index = start;
    else places.set(key, places.size);
    if (distinct.size < MOST_COUNTED) distinct.add(key);
    return places.get(key)!;
  }

  return {
    distinctCount: () => distinct.size + written,
    size: () => places.size,
    bytes: () => body.getBytes(),
    add(values, isNewChunk) {
      if (last?.values === values && (last.isAlone || !isNewChunk)) return last.indices;
      if (isNewChunk) [body, places, last] = [new ByteWriter(), new Map(), undefined];
      const bytes = values.buffers.reduce((sum, { length }) => sum + length, 0);
      const isLarge = !ordered && Math.max(bytes, body.offset) > MOST_BYTES;
      if (isLarge || places.size + values.length > MOST_VALUES) {
        written = Math.min(MOST_COUNTED, written + values.length);
        return undefined;
      }
      const [append, isValid] = [storage.append(body, values), validity(steps.at(-1)!, values)];
      const indices = Int32Array.from({ length: values.length }, (_, index) =>
        isValid?.(index) === false ? 0 : placeOf(append, index),
      );
      last = { values, indices, isAlone: isNewChunk };
      return indices;
    },
  };
}
