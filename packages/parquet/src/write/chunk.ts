// One leaf's items as the pages of its column chunks.
import { packBits, Type, type HeldArray } from '@tensorcat/arrow/internal';
import { bytesOf } from '@tensorcat/core/internal';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import type { ColumnMetaData } from '../format/structs.js';
import { UNCOMPRESSED, type Compressor, type PackedPage, type PlainPage } from './compressors.js';
import { createDictionary, type Dictionary } from './dictionary.js';
import { pageStep, sizesOf, type Step } from './file.js';
import { addLevels, createPage, packIndices, pageBody, sizeOf, type Page } from './page.js';
import type { Leaf } from './schema.js';
import { leafArray, shred } from './shred.js';

/** A page ends with the rows that take it past this, or past its bytes. */
const PAGE_ITEMS = 2 ** 20;
/** Readers expand a page's runs, so a constant column has pages too. */
const CONSTANT_PAGE_ROWS = 2 ** 16;

type Encoding = 'PLAIN' | 'RLE_DICTIONARY';

interface Totals {
  items: number;
  nulls: number;
  /** Of each data page. */
  rows: number[];
  /** Some row crosses the edge of a page, so the pages cannot be indexed. */
  splitsRows?: boolean;
  min?: number | bigint;
  max?: number | bigint;
}

/** A PLAIN page of an input, to be copied. */
export interface StoredPage extends PackedPage {
  items: number;
  nulls: number;
  rows: number;
}

interface ChunkEnd {
  /** It comes before all the other pages of the chunk. */
  dictionary?: PlainPage;
  /** The pages that `add` has not given. */
  pages: PlainPage[];
  step: Step;
}

export interface ChunkWriter {
  dictionary?: Dictionary;
  /** Gives the pages that are now full. */
  add(columns: readonly HeldArray[], rows: { from: number; to: number }): PlainPage[];
  /** Counts pages that together hold whole rows. Gives the page that must go before them. */
  addStored(pages: readonly StoredPage[]): PlainPage[];
  /** Ends the chunk, and starts the next. */
  finish(): ChunkEnd;
}

function dictionaryPage(body: Uint8Array, num_values: number): PlainPage {
  const dictionary_page_header = { num_values, encoding: 'PLAIN' } as const;
  return { header: { type: 'DICTIONARY_PAGE', dictionary_page_header }, body };
}

export function dataHeader(num_values: number, encoding: Encoding): PlainPage['header'] {
  const levels = { definition_level_encoding: 'RLE', repetition_level_encoding: 'RLE' } as const;
  return { type: 'DATA_PAGE', data_page_header: { num_values, encoding, ...levels } };
}

function dataPage(page: Page, encoding: Encoding, values: Uint8Array): PlainPage {
  return { header: dataHeader(page.items, encoding), body: pageBody(page, values) };
}

/** DuckDB cannot skip the PLAIN pages of a column of the null type, so it gets an empty dictionary. */
function isNullType({ steps }: Leaf): boolean {
  return steps.at(-1)!.field.type.id === Type.Null;
}

export function mayHaveDictionary(leaf: Leaf): boolean {
  return isNullType(leaf) || leaf.steps.at(-1)!.field.dictionary !== undefined;
}

/** Readers skip row groups by the range of ids and times. */
export function hasRange({ storage, steps }: Leaf): boolean {
  const { field, repetition } = steps.at(-1)!;
  if (repetition > 0 || (field.type.id === Type.Int && !field.type.parameters[1])) return false;
  return storage.element.type === 'INT32' || storage.element.type === 'INT64';
}

function widenRange(totals: Totals, leaf: Leaf, plain: ByteWriter): void {
  if (!hasRange(leaf)) return;
  const values =
    leaf.storage.element.type === 'INT32'
      ? new Int32Array(plain.buffer, 0, plain.offset / 4)
      : new BigInt64Array(plain.buffer, 0, plain.offset / 8);
  if (values.length === 0) return;
  let { min = values[0]!, max = values[0]! } = totals;
  for (let at = 0; at < values.length; at++) {
    const value = values[at]!;
    if (value < min) min = value;
    if (value > max) max = value;
  }
  [totals.min, totals.max] = [min, max];
}

function plainBound(value: number | bigint | undefined): Uint8Array | undefined {
  if (value === undefined) return undefined;
  return bytesOf(typeof value === 'bigint' ? BigInt64Array.of(value) : Int32Array.of(value));
}

function chunkStep({ storage }: Leaf, codec: Compressor['codec'], totals: Totals): Step {
  return {
    kind: 'chunk',
    describe(start, pages) {
      const hasDictionary = pages.length > totals.rows.length;
      let row = 0;
      const page_locations = pages.slice(Number(hasDictionary)).map((page, at) => ({
        offset: page.offset,
        compressed_page_size: page.storedBytes,
        first_row_index: (row += totals.rows[at - 1] ?? 0),
      }));
      const meta: ColumnMetaData = {
        type: storage.element.type,
        encodings: hasDictionary ? ['PLAIN', 'RLE', 'RLE_DICTIONARY'] : ['PLAIN', 'RLE'],
        codec,
        num_values: totals.items,
        ...sizesOf(pages),
        data_page_offset: page_locations[0]!.offset,
        dictionary_page_offset: hasDictionary ? start : undefined,
        statistics: {
          null_count: totals.nulls,
          min_value: plainBound(totals.min),
          max_value: plainBound(totals.max),
        },
      };
      return { meta, offsetIndex: totals.splitsRows ? undefined : { page_locations } };
    },
  };
}

export function createChunkWriter(
  leaf: Leaf,
  codec: Compressor['codec'],
  pageBytes: number,
): ChunkWriter {
  const isBoolean = leaf.storage.element.type === 'BOOLEAN';
  const dictionary = leaf.steps.at(-1)!.field.dictionary && createDictionary(leaf);
  let page = createPage(leaf);
  let totals: Totals = { items: 0, nulls: 0, rows: [] };
  /** Undefined until the chunk has rows. Once a dictionary does not fit, the rest is PLAIN. */
  let encoding: Encoding | undefined;
  let hasDictionary = false;

  function pageValues(): Uint8Array {
    if (encoding === 'RLE_DICTIONARY') return packIndices(page, dictionary?.size() ?? 0);
    if (!hasDictionary) widenRange(totals, leaf, page.values);
    return isBoolean ? packBits(page.values.getBytes()) : page.values.getBytes();
  }

  function endPage(): PlainPage[] {
    if (page.rows === 0) return [];
    const full = dataPage(page, encoding!, pageValues());
    totals.items += page.items;
    totals.rows.push(page.rows);
    page = createPage(leaf, page);
    return [full];
  }

  return {
    dictionary,
    add(columns, rows) {
      const values = dictionary && leafArray(leaf, columns).dictionary!;
      const mayIndex = values && !isBoolean && encoding !== 'PLAIN';
      const indices = mayIndex ? dictionary.add(values, encoding === undefined) : undefined;
      const isIndexed = indices !== undefined || isNullType(leaf);
      const pages = encoding === 'RLE_DICTIONARY' && !isIndexed ? endPage() : [];
      encoding = isIndexed ? 'RLE_DICTIONARY' : 'PLAIN';
      hasDictionary ||= isIndexed;
      totals.nulls += shred(leaf, columns, rows, page, indices);
      if (sizeOf(page) >= pageBytes || page.items >= PAGE_ITEMS) pages.push(...endPage());
      return pages;
    },
    addStored(pages) {
      const before = endPage();
      for (const { items, nulls, rows } of pages) {
        totals.items += items;
        totals.nulls += nulls;
        totals.rows.push(rows);
      }
      totals.splitsRows ||= pages.length > 1;
      return before;
    },
    finish() {
      const end = {
        dictionary: hasDictionary
          ? dictionaryPage(dictionary?.bytes() ?? new Uint8Array(0), dictionary?.size() ?? 0)
          : undefined,
        pages: endPage(),
        step: chunkStep(leaf, codec, totals),
      };
      [totals, encoding, hasDictionary] = [{ items: 0, nulls: 0, rows: [] }, undefined, false];
      return end;
    },
  };
}

/** As a dictionary's indices of one bit. */
function runOfZeros(count: number): Uint8Array {
  const run = new ByteWriter(8);
  run.appendUint8(1);
  run.appendVarInt(2 * count);
  run.appendUint8(0);
  return run.getBytes();
}

/** `rows` times the first row of `columns`, which is a null or one value. */
export function constantChunk(leaf: Leaf, columns: readonly HeldArray[], rows: number): Step[] {
  const first = createPage(leaf);
  const nulls = shred(leaf, columns, { from: 0, to: 1 }, first);
  const totals: Totals = { items: rows, nulls: nulls * rows, rows: [] };
  widenRange(totals, leaf, first.values);
  const value = first.values.getBytes();
  const isIndexed = isNullType(leaf) || (nulls === 0 && leaf.storage.element.type !== 'BOOLEAN');
  const pages = isIndexed ? [dictionaryPage(value, 1 - nulls)] : [];
  for (let left = rows; left > 0; left -= CONSTANT_PAGE_ROWS) {
    const page = { ...createPage(leaf), items: Math.min(left, CONSTANT_PAGE_ROWS) };
    addLevels(page.repetitions, 0, page.items);
    addLevels(page.definitions, first.definitions.level, page.items);
    const values = isIndexed
      ? runOfZeros(nulls === 0 ? page.items : 0)
      : packBits(new Uint8Array(value.length * page.items).fill(value[0]!));
    pages.push(dataPage(page, isIndexed ? 'RLE_DICTIONARY' : 'PLAIN', values));
    totals.rows.push(page.items);
  }
  const steps = pages.map((page) => pageStep(page, UNCOMPRESSED));
  return [...steps, chunkStep(leaf, UNCOMPRESSED.codec, totals)];
}
