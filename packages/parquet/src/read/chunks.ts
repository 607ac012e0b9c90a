// A leaf's column chunks, and the pages in each, which are found by going from header to header.
import type { ByteSource, ReadHints, ReadOptions } from '@tensorcat/core';
import { indexAt, invalidFile, isCount, limitExceeded, readBytes } from '@tensorcat/core/internal';
import type { CompressionCodec, Encoding } from 'hyparquet/src/types.js';
import { MAX_PAGE_BYTES, MAX_PAGE_HEADER_BYTES, MAX_PAGE_VALUES } from '../format/limits.js';
import { PageHeader } from '../format/structs.js';
import { EndsEarly, type Codec } from '../format/thrift.js';
import type { Leaf } from './columns.js';
import { parsing } from './errors.js';
import { upcomingAt, type Span } from './plan.js';

const HEADER_BYTES = 2 ** 10;
export const WINDOW_BYTES = 2 ** 16;

export interface Page {
  headerAt: number;
  /** Where its body is. */
  at: number;
  storedBytes: number;
  decodedBytes: number;
  crc?: number;
  /** Its first entry's number in the chunk. */
  first: number;
  count: number;
  encoding?: Encoding;
  /** Version 1 has the levels in the compressed body, in these encodings. */
  levelEncodings?: [repetition?: Encoding, definition?: Encoding];
  /** Version 2 has this many bytes of levels in front of it. */
  levelBytes?: [repetition: number, definition: number];
  isCompressed: boolean;
  /** The rows that start in it, and whether its first entry starts one, once that is known. */
  rows?: number;
  startsRow?: boolean;
}

export interface Chunk {
  bytes: ByteSource;
  leaf: Leaf;
  codec: CompressionCodec;
  /** Where its pages are in the file. */
  start: number;
  end: number;
  /** Its size before compression. */
  plainBytes: number;
  /** Set only if the footer says so. */
  hasNulls: boolean;
  firstRow: number;
  rows: number;
  /** Its first entry's number in the leaf. */
  first: number;
  count: number;
  /** Known once any page is. */
  dictionary?: Page;
  walk?: Walk;
}

/** The data pages found so far, the first entry of each and of the next, and where that is. */
interface Walk {
  pages: Page[];
  firsts: number[];
  nextAt: number;
  running: Promise<unknown>;
}

/** For one pass over a chunk: the pages that it finds are not remembered afterwards. */
export function forOnePass(chunk: Chunk): Chunk {
  return { ...chunk, dictionary: undefined, walk: undefined };
}

/** Gives bytes that stay valid. */
export type Fetch = (at: number, length: number) => Promise<Uint8Array>;

/** Small reads that follow one another share a larger one. */
export function windowOn(bytes: ByteSource, options: ReadOptions, plan: Span[] = []): Fetch {
  let window = { at: 0, end: 0, held: Promise.resolve<Uint8Array>(new Uint8Array(0)) };
  return async (at, length) => {
    options.signal?.throwIfAborted();
    if (at < window.at || Math.min(at + length, bytes.size) > window.end) {
      const upcoming = upcomingAt(plan, at);
      const ahead = Math.min(WINDOW_BYTES, upcoming[0]?.to ?? Infinity);
      const end = Math.min(bytes.size, at + Math.max(length, ahead));
      const planned: ReadHints = { ...options, upcoming };
      window = { at, end, held: readBytes(bytes, at, end - at, planned) };
    }
    const start = at - window.at;
    return (await window.held).subarray(start, start + length);
  };
}

/** Reads a struct whose length is not known, and gives where it ends. */
export async function fetchStruct<T>(
  bytes: ByteSource,
  what: string,
  codec: Codec<T>,
  at: number,
  fetch: Fetch,
): Promise<{ value: T; end: number }> {
  for (let wanted = HEADER_BYTES; wanted <= MAX_PAGE_HEADER_BYTES; wanted *= 4) {
    const reader = { bytes: await fetch(at, Math.min(wanted, bytes.size - at)), at: 0 };
    const value = parsing(bytes, what, () => {
      try {
        return codec.read(reader, codec.type);
      } catch (error) {
        if (error instanceof EndsEarly && reader.bytes.length === wanted) return undefined;
        throw error;
      }
    });
    if (value !== undefined) return { value, end: at + reader.at };
  }
  throw limitExceeded(bytes, `${what} of too many bytes`, MAX_PAGE_HEADER_BYTES);
}

function pageOf(header: PageHeader, headerAt: number, at: number, first: number): Page {
  const { data_page_header: v1, data_page_header_v2: v2, dictionary_page_header } = header;
  const own = v1 ?? v2 ?? dictionary_page_header;
  return {
    headerAt,
    at,
    decodedBytes: header.uncompressed_page_size,
    storedBytes: header.compressed_page_size,
    crc: header.crc,
    first,
    count: own?.num_values ?? 0,
    encoding: own?.encoding,
    levelEncodings: v1 && [v1.repetition_level_encoding, v1.definition_level_encoding],
    levelBytes: v2 && [v2.repetition_levels_byte_length, v2.definition_levels_byte_length],
    isCompressed: v2?.is_compressed !== false,
  };
}

async function findNextPage(chunk: Chunk, walk: Walk, fetch: Fetch): Promise<void> {
  const { bytes, leaf, end } = chunk;
  const { nextAt } = walk;
  const what = `a page of ${leaf.label}`;
  const first = walk.firsts.at(-1)!;
  if (!(nextAt < end)) throw invalidFile(bytes, `${leaf.label} has fewer values than it claims`);
  const header = await fetchStruct(bytes, `the header of ${what}`, PageHeader, nextAt, fetch);
  const { type } = header.value;
  const page = pageOf(header.value, nextAt, header.end, first);
  const { storedBytes, decodedBytes, count, levelBytes = [0, 0] } = page;
  const isData = type.startsWith('DATA_PAGE');
  const isSound =
    [storedBytes, decodedBytes, count, ...levelBytes].every(isCount) &&
    page.at + storedBytes <= end &&
    levelBytes[0] + levelBytes[1] <= Math.min(storedBytes, decodedBytes) &&
    (!isData || (first + count <= chunk.count && (page.levelBytes ?? page.levelEncodings)));
  if (!isSound) throw invalidFile(bytes, `${what} has impossible sizes`);
  const size = Math.max(storedBytes, decodedBytes, count * (leaf.width ?? 0));
  const remedy = 'Write it again with smaller pages or row groups.';
  if (size > MAX_PAGE_BYTES) {
    throw limitExceeded(bytes, `a page of ${size} bytes`, MAX_PAGE_BYTES, remedy);
  }
  if (count > MAX_PAGE_VALUES) {
    throw limitExceeded(bytes, `a page of ${count} values`, MAX_PAGE_VALUES, remedy);
  }
  if (type === 'DICTIONARY_PAGE') {
    if (chunk.dictionary || first > 0) throw invalidFile(bytes, `${what} is out of place`);
    chunk.dictionary = page;
  } else if (isData && count > 0) {
    // Outside lists, each entry is a row.
    if (leaf.depth === 0) [page.rows, page.startsRow] = [count, true];
    walk.pages.push(page);
    walk.firsts.push(first + count);
  }
  walk.nextAt = page.at + storedBytes;
}

/** The page that holds an entry of the chunk. */
export async function pageAt(chunk: Chunk, entry: number, fetch: Fetch): Promise<Page> {
  chunk.walk ??= { pages: [], firsts: [0], nextAt: chunk.start, running: Promise.resolve() };
  const { walk } = chunk;
  const isFound = (): boolean => entry < walk.firsts.at(-1)!;
  if (!isFound()) {
    const running = walk.running.then(async () => {
      while (!isFound()) await findNextPage(chunk, walk, fetch);
    });
    // One reader's abort is no failure of the next.
    walk.running = running.catch(() => undefined);
    await running;
  }
  return walk.pages[indexAt(walk.firsts, entry)]!;
}

/** The pages that hold the chunk's entries from `from` up to `to`. */
export async function* pagesOf(
  chunk: Chunk,
  fetch: Fetch,
  from = 0,
  to = chunk.count,
): AsyncGenerator<Page, void> {
  for (let entry = from; entry < to;) {
    const page = await pageAt(chunk, entry, fetch);
    yield page;
    entry = page.first + page.count;
  }
}
