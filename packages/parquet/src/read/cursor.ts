// Reads a column chunk in order, some rows at a time, holding one page.
import { joinBytes } from '@tensorcat/arrow/internal';
import { invalidFile } from '@tensorcat/core/internal';
import { pageAt, type Chunk, type Fetch, type Page } from './chunks.js';
import {
  decodeDictionary,
  entryValues,
  expandLevels,
  inPage,
  noteRows,
  splitPage,
  usesDictionary,
  valuesOf,
  type PageParts,
} from './pages.js';
import { areAll } from './runs.js';
import { SPAN_BYTES, type Strings } from './strings.js';
import { sliceValues, type Values } from './values.js';

export const INDEX_BYTES = 4;

/** Levels, and a value, for each entry. */
export interface Entries {
  repetitions: Uint8Array;
  definitions: Uint8Array;
  /** One for each page that they come from. */
  values: Values[];
  /** Set only if no entry is a null or an empty list. */
  isFull: boolean;
}

/** One call at a time. After a failure it is of no more use. */
export interface Cursor {
  /** The chunk's dictionary page, if it has one. */
  dictionary(fetch: Fetch): Promise<Values | undefined>;
  /** Whole rows. It is quickest where the call before ended. */
  read(from: number, to: number, fetch: Fetch): Promise<Entries>;
  /** About what its page and the dictionary take. */
  heldBytes(): number;
}

/** A page's values are decoded only once they are wanted. */
interface Loaded {
  page: Page;
  repetitions: Uint8Array;
  content: PageParts | Entries;
}

/** Turns a chunk's values into indices, as the bytes of int32 values. */
export interface Categories {
  /** The index of each value of the dictionary page. */
  listed: Uint8Array;
  /** For the values of a page that does not use the dictionary page. A null gets any index. */
  indicesOf(values: Strings): Uint8Array;
}

const constants = new Map<number, WeakRef<ArrayBuffer>>();

/** Levels that are all alike. Nothing changes them, so the columns of a wide table share them. */
function constantLevels(level: number, count: number): Uint8Array {
  const known = constants.get(level)?.deref();
  if (known && known.byteLength >= count) return new Uint8Array(known, 0, count);
  const levels = new Uint8Array(count).fill(level);
  constants.set(level, new WeakRef(levels.buffer));
  return levels;
}

/** With `categories`, the values are indices into them. */
export function openCursor(chunk: Chunk, categories?: Categories): Cursor {
  const { bytes, leaf } = chunk;
  const unit = categories ? INDEX_BYTES : leaf.valueWidth;
  /** The next entry, and the rows that start before it. */
  let [entry, started] = [0, 0];
  let held: Loaded | undefined;
  let listed: Values | undefined;

  async function dictionary(fetch: Fetch): Promise<Values | undefined> {
    await pageAt(chunk, 0, fetch);
    const page = chunk.dictionary;
    return (listed ??=
      page && (await decodeDictionary(chunk, await fetch(page.at, page.storedBytes))));
  }

  async function load(page: Page, fetch: Fetch): Promise<Loaded> {
    const parts = await splitPage(chunk, page, await fetch(page.at, page.storedBytes));
    noteRows(chunk, page, parts);
    const repetitions =
      leaf.depth === 0
        ? constantLevels(0, page.count)
        : expandLevels(chunk, page, parts.repetition, leaf.depth);
    return { page, repetitions, content: parts };
  }

  async function decode(
    { page, repetitions, content: parts }: Loaded,
    fetch: Fetch,
  ): Promise<Entries> {
    if ('values' in parts) return parts;
    const known = usesDictionary(page)
      ? (categories?.listed ?? (await dictionary(fetch)))
      : undefined;
    const typed = known && categories ? { ...chunk, leaf: { ...leaf, valueWidth: unit } } : chunk;
    const isFull = inPage(chunk, page, () => areAll(parts.definition, leaf.defined));
    const definitions = isFull
      ? constantLevels(leaf.defined, page.count)
      : expandLevels(chunk, page, parts.definition, leaf.defined);
    const own = isFull
      ? valuesOf(typed, page, parts.encoded, page.count, known)
      : entryValues(typed, page, parts.encoded, definitions, known);
    const values = categories && !known ? categories.indicesOf(own as Strings) : own;
    if (page.first + page.count === chunk.count) listed = undefined;
    return { repetitions, definitions, values: [values], isFull };
  }

  function miscounted(): Error {
    return invalidFile(bytes, `${leaf.label} has another number of rows than its footer says`);
  }

  /** Moves to the start of a row, and adds the entries on the way to `parts`. */
  async function advance(row: number, fetch: Fetch, parts?: Entries[]): Promise<void> {
    while (entry < chunk.count && (leaf.depth > 0 || started < row)) {
      const page = await pageAt(chunk, entry, fetch);
      const { rows } = page;
      if (!parts && entry === page.first && rows !== undefined && started + rows <= row) {
        entry += page.count;
        started += rows;
        continue;
      }
      if (held?.page !== page) held = await load(page, fetch);
      const { repetitions } = held;
      const from = entry - page.first;
      // Outside lists, each entry is a row.
      const known = leaf.depth === 0 ? Math.min(row - started, page.count - from) : 0;
      started += known;
      let to = repetitions.indexOf(0, from + known);
      for (; to >= 0 && started < row; started++) to = repetitions.indexOf(0, to + 1);
      if (to < 0) to = page.count;
      if (parts && to > from) {
        const { definitions, values, isFull } = (held.content = await decode(held, fetch));
        parts.push({
          isFull,
          repetitions: repetitions.subarray(from, to),
          definitions: definitions.subarray(from, to),
          values: values.map((own) => sliceValues(own, unit, from, to)),
        });
      }
      entry = page.first + to;
      if (to < page.count) break;
    }
    if (started !== row || (row === chunk.rows) !== (entry === chunk.count)) throw miscounted();
  }

  const bytesIn = (page?: Page): number =>
    page ? page.decodedBytes + page.count * (leaf.valueWidth || SPAN_BYTES) : 0;

  return {
    dictionary,
    heldBytes: () => bytesIn(held?.page) + bytesIn(listed && chunk.dictionary),
    async read(from, to, fetch) {
      const parts: Entries[] = [];
      if (from < started) [entry, started] = [0, 0];
      if (from > started) await advance(from, fetch);
      await advance(to, fetch, parts);
      if (parts.length === 1) return parts[0]!;
      const isFull = parts.every((part) => part.isFull);
      const repetitions = joinBytes(parts.map((part) => part.repetitions));
      const definitions = isFull
        ? constantLevels(leaf.defined, repetitions.length)
        : joinBytes(parts.map((part) => part.definitions));
      return { isFull, repetitions, definitions, values: parts.flatMap((part) => part.values) };
    },
  };
}
