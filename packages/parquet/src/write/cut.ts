// The pages of a stored chunk that can be copied when a cut falls inside its row group.
import type { ReadOptions } from '@tensorcat/core';
import { borrow, giveBack, withStaging } from '@tensorcat/core/internal';
import { PageHeader } from '../format/structs.js';
import { encode } from '../format/thrift.js';
import {
  pagesOf,
  WINDOW_BYTES,
  windowOn,
  type Chunk,
  type Fetch,
  type Page,
} from '../read/chunks.js';
import { wantsRoom } from '../read/codecs.js';
import { inPage, noteRows, splitPage } from '../read/pages.js';
import { countOf } from '../read/runs.js';
import { dataHeader, type StoredPage } from './chunk.js';
import { AHEAD } from './compressors.js';

/** Pages that hold these rows of their group, and no others. Several if rows cross their edges. */
export interface StoredRows {
  from: number;
  to: number;
  pages: StoredPage[];
}

/** The header is made anew, since not every writer's statistics describe only their own page. */
async function readPage(
  chunk: Chunk,
  page: Page,
  fetch: Fetch,
  options: ReadOptions,
): Promise<StoredPage> {
  const { count: items, storedBytes, decodedBytes: plainBytes, crc } = page;
  // New memory for every page would keep the garbage collector busier than the copy.
  const lent = storedBytes >= WINDOW_BYTES ? borrow(storedBytes, 2 * storedBytes) : undefined;
  const body = lent?.subarray(0, storedBytes) ?? (await fetch(page.at, storedBytes));
  if (lent) await chunk.bytes.read(page.at, body, options);
  const roomBytes = wantsRoom(chunk.codec, storedBytes, plainBytes) ? plainBytes : 0;
  const values = await withStaging(roomBytes, async (room) => {
    const parts = await splitPage(chunk, page, body, roomBytes > 0 ? room : undefined);
    noteRows(chunk, page, parts);
    return inPage(chunk, page, () => countOf(parts.definition, chunk.leaf.defined));
  });
  const sizes = { uncompressed_page_size: plainBytes, compressed_page_size: storedBytes };
  const header = encode(PageHeader, { ...dataHeader(items, 'PLAIN'), ...sizes, crc });
  const release = lent && (() => giveBack(lent));
  return { header, body, plainBytes, release, items, nulls: items - values, rows: page.rows! };
}

/**
 * The pages that lie wholly within the rows, in order. Only pages like our own are copied. One that
 * needs the dictionary page never is, as that holds the values of other rows too.
 */
export async function* storedRows(
  chunk: Chunk,
  { from, to }: { from: number; to: number },
  options: ReadOptions,
): AsyncGenerator<StoredRows> {
  const fetch = windowOn(chunk.bytes, options);
  let row = 0;
  let run: { from: number; pages: StoredPage[]; bytes: number } | undefined;
  for await (const page of pagesOf(chunk, fetch)) {
    const read = page.rows === undefined ? await readPage(chunk, page, fetch, options) : undefined;
    if (page.startsRow) {
      if (run) yield { ...run, to: row };
      run = row >= from ? { from: row, pages: [], bytes: 0 } : undefined;
    }
    if ((row += page.rows!) > to) return;
    const isLikeOurs = page.encoding === 'PLAIN' && page.levelEncodings;
    if (run && isLikeOurs && run.bytes <= AHEAD.bytes) {
      run.pages.push(read ?? (await readPage(chunk, page, fetch, options)));
      run.bytes += page.storedBytes;
    } else {
      run = undefined;
      read?.release?.();
    }
  }
  // With any other count, the rows are left to the decoder, which reports it.
  if (run && row === chunk.rows) yield { ...run, to: row };
}
