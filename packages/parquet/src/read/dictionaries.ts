// The Arrow dictionary of a chunk whose field is recorded as one: pandas' categories, say.
import { NO_BYTES, type ArrayData, type Field } from '@tensorcat/arrow/internal';
import type { ReadOptions } from '@tensorcat/core';
import { bytesOf, limitExceeded } from '@tensorcat/core/internal';
import { inMemory, valueBuffers } from './buffers.js';
import { forOnePass, pagesOf, windowOn, type Chunk } from './chunks.js';
import { openCursor, type Categories } from './cursor.js';
import { entryValues, expandLevels, inPage, splitPage, usesDictionary } from './pages.js';
import { countOf } from './runs.js';
import { joinStrings, stringAt, stringsOf, type Strings } from './strings.js';
import { gather, indicesIn } from './values.js';

const latin1 = new TextDecoder('latin1');

/** The array of values, as `ArrayData.dictionary` has it. */
export type Dictionary = readonly ArrayData[] & Categories;

/** Readers tell dictionaries apart by identity, so each lasts while anyone has it. */
const known = new WeakMap<Chunk, WeakRef<Dictionary>>();

function keysOf(values: Strings): string[] {
  return Array.from({ length: values.spans.length / 2 }, (_, at) =>
    latin1.decode(stringAt(values, at)),
  );
}

/** The dictionary page keeps the order of the categories, and those that no row uses. */
async function build(stored: Chunk, field: Field, options: ReadOptions): Promise<Dictionary> {
  const chunk = forOnePass(stored);
  const { bytes, leaf } = chunk;
  const fetch = windowOn(bytes, options);
  const first = ((await openCursor(chunk).dictionary(fetch)) ?? stringsOf([])) as Strings;
  const distinct = [first];
  let length = first.spans.length / 2;
  const listed = bytesOf(Int32Array.from({ length }, (_, index) => index));
  let places: Map<string, number> | undefined;
  for await (const page of pagesOf(chunk, fetch)) {
    if (usesDictionary(page)) continue;
    places ??= new Map(keysOf(first).map((key, index) => [key, index]));
    const parts = await splitPage(chunk, page, await fetch(page.at, page.storedBytes));
    const definitions = expandLevels(chunk, page, parts.definition, leaf.defined);
    const values = entryValues(chunk, page, parts.encoded, definitions) as Strings;
    const added: number[] = [];
    for (const [at, key] of keysOf(values).entries()) {
      if (definitions[at] !== leaf.defined || places.has(key)) continue;
      places.set(key, length++);
      added.push(at);
    }
    distinct.push(joinStrings([gather(values, 0, Int32Array.from(added)) as Strings]));
  }
  const [bits, isSigned] = field.dictionary!.indexType.parameters as [number, boolean];
  const most = 2 ** (bits - Number(isSigned));
  if (length > most) {
    const what = `${length} categories in one row group of ${leaf.label}`;
    throw limitExceeded(bytes, what, most, 'Write it again with wider indices.');
  }
  const array: ArrayData = {
    name: bytes.name,
    field: { ...field, dictionary: undefined },
    length,
    nulls: 0,
    buffers: [NO_BYTES, ...valueBuffers(field.type, distinct)].map(inMemory),
    children: [],
  };
  const indicesOf = (values: Strings): Uint8Array =>
    bytesOf(Int32Array.from(keysOf(values), (key) => places!.get(key) ?? 0));
  return Object.assign([array], { listed, indicesOf });
}

export async function dictionaryOf(
  chunk: Chunk,
  field: Field,
  options: ReadOptions,
): Promise<Dictionary> {
  const built = known.get(chunk)?.deref() ?? (await build(chunk, field, options));
  // Another read may have built it meanwhile.
  const dictionary = known.get(chunk)?.deref() ?? built;
  known.set(chunk, new WeakRef(dictionary));
  return dictionary;
}

/** Whether the chunk's dictionary page has a value that none of its rows has. */
export async function holdsUnusedValues(stored: Chunk, options: ReadOptions): Promise<boolean> {
  if (!stored.leaf.mayHoldUnused) return false;
  const chunk = forOnePass(stored);
  const fetch = windowOn(chunk.bytes, options);
  let isUsed: Uint8Array | undefined;
  for await (const page of pagesOf(chunk, fetch)) {
    const used = (isUsed ??= new Uint8Array(chunk.dictionary?.count ?? 0));
    if (usesDictionary(page)) {
      const parts = await splitPage(chunk, page, await fetch(page.at, page.storedBytes));
      inPage(chunk, page, () => {
        const count = countOf(parts.definition, chunk.leaf.defined);
        for (const index of indicesIn(parts.encoded, count, used.length)) used[index] = 1;
      });
    }
    if (!used.includes(0)) return false;
  }
  return true;
}
