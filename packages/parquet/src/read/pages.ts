// From a page's stored bytes to its levels and values.
import { fileError, invalidFile } from '@tensorcat/core/internal';
import type { Chunk, Page } from './chunks.js';
import { decompress } from './codecs.js';
import { crc32 } from './node.js';
import { parsing, unsupported } from './errors.js';
import { areAll, bitsFor, countOf, expandRuns, type Runs } from './runs.js';
import {
  decodeValues,
  gather,
  lookUp,
  take,
  takePrefixed,
  InexactTime,
  type Values,
} from './values.js';

/** Any part may be a view of the stored bytes. */
export interface PageParts {
  repetition: Runs;
  definition: Runs;
  encoded: Uint8Array;
}

function describePage({ leaf }: Chunk, { at }: Page): string {
  return `the page of ${leaf.label} at byte ${at}`;
}

/** Runs a step of decoding, and names the page if it fails. */
export function inPage<T>(chunk: Chunk, page: Page, step: () => T): T {
  return parsing(chunk.bytes, describePage(chunk, page), step);
}

/** Checks the CRC, and decompresses what follows the first `skip` bytes. */
export async function unpack(
  chunk: Chunk,
  page: Page,
  stored: Uint8Array,
  skip = 0,
  room?: Uint8Array,
): Promise<Uint8Array> {
  const what = describePage(chunk, page);
  if (page.crc !== undefined && page.crc !== crc32(stored)) {
    throw invalidFile(chunk.bytes, `${what} fails its checksum`);
  }
  const codec = page.isCompressed ? chunk.codec : 'UNCOMPRESSED';
  return decompress(
    chunk.bytes,
    what,
    codec,
    stored.subarray(skip),
    page.decodedBytes - skip,
    room,
  );
}

export async function splitPage(
  chunk: Chunk,
  page: Page,
  stored: Uint8Array,
  room?: Uint8Array,
): Promise<PageParts> {
  const { count, levelBytes: [first, second] = [0, 0], levelEncodings } = page;
  let encoded = await unpack(chunk, page, stored, first + second, room);

  function levels(nth: number, most: number): Runs {
    const bits = bitsFor(most);
    if (!levelEncodings || bits === 0) {
      return {
        bytes: nth === 0 ? take(stored, 0, first) : take(stored, first, second),
        bits,
        count,
      };
    }
    if (levelEncodings[nth] !== 'RLE') {
      throw unsupported(chunk.bytes, `levels in the encoding ${levelEncodings[nth]}`);
    }
    const bytes = takePrefixed(encoded, 0);
    encoded = encoded.subarray(4 + bytes.length);
    return { bytes, bits, count };
  }

  return inPage(chunk, page, () => {
    const repetition = levels(0, chunk.leaf.depth);
    const definition = levels(1, chunk.leaf.defined);
    return { repetition, definition, encoded };
  });
}

/** Records in the page which rows start in it. */
export function noteRows(chunk: Chunk, page: Page, { repetition }: PageParts): void {
  if (page.rows !== undefined) return;
  inPage(chunk, page, () => {
    page.startsRow = areAll({ ...repetition, count: 1 }, 0);
    if (page.first === 0 && !page.startsRow) throw new RangeError('It goes on with no row.');
    page.rows = countOf(repetition, 0);
  });
}

export function expandLevels(chunk: Chunk, page: Page, runs: Runs, most: number): Uint8Array {
  return inPage(chunk, page, () => expandRuns(runs, new Uint8Array(runs.count), most));
}

export function usesDictionary({ encoding }: Page): boolean {
  return encoding === 'RLE_DICTIONARY' || encoding === 'PLAIN_DICTIONARY';
}

/** The page's `count` values that are not null. A dictionary page is given no `dictionary`. */
export function valuesOf(
  chunk: Chunk,
  page: Page,
  encoded: Uint8Array,
  count: number,
  dictionary?: Values,
): Values {
  const { bytes, leaf } = chunk;
  const encoding = page === chunk.dictionary ? 'PLAIN' : page.encoding!;
  const values = inPage(chunk, page, () => {
    if (page !== chunk.dictionary && usesDictionary(page)) {
      return lookUp(leaf, dictionary ?? decodeValues(leaf, 'PLAIN', encoded, 0)!, encoded, count);
    }
    try {
      return decodeValues(leaf, encoding, encoded, count);
    } catch (error) {
      if (!(error instanceof InexactTime)) throw error;
      const problem =
        `has INT96 times in ${leaf.label} that no one unit holds: some need nanoseconds, and some ` +
        'are outside the years 1678 to 2261. Leave the column out with `keep`.';
      throw fileError('UNSUPPORTED_TYPE', bytes, problem);
    }
  });
  if (values) return values;
  throw unsupported(bytes, `${leaf.label} in the encoding ${encoding}`);
}

/** A value for every entry, with zeros where there is none. */
export function entryValues(
  chunk: Chunk,
  page: Page,
  encoded: Uint8Array,
  definitions: Uint8Array,
  dictionary?: Values,
): Values {
  const { leaf } = chunk;
  const picks = new Int32Array(page.count);
  let count = 0;
  for (let at = 0; at < page.count; at++)
    picks[at] = definitions[at] === leaf.defined ? count++ : -1;
  const values = valuesOf(chunk, page, encoded, count, dictionary);
  return count === page.count ? values : gather(values, leaf.valueWidth, picks);
}

/** `stored` is the body of the chunk's dictionary page. */
export async function decodeDictionary(chunk: Chunk, stored: Uint8Array): Promise<Values> {
  const page = chunk.dictionary!;
  return valuesOf(chunk, page, await unpack(chunk, page, stored), page.count);
}
