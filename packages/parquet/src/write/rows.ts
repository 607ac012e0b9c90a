// Rows in memory as new row groups. A group's first chunk goes out as it is made, and the others
// wait in the spool until the group is complete.
import { createSpool, type HeldArray, type Spooled } from '@tensorcat/arrow/internal';
import type { Context } from '@tensorcat/core';
import { describeValue, fileError, invalidFile, type Named } from '@tensorcat/core/internal';
import { createChunkWriter, mayHaveDictionary, type ChunkWriter } from './chunk.js';
import {
  AHEAD,
  packPage,
  type Compressor,
  type PackedPage,
  type PlainPage,
} from './compressors.js';
import type { StoredRows } from './cut.js';
import { pageStep, type Step } from './file.js';
import type { GroupLimits } from './options.js';
import type { Leaf } from './schema.js';
import { Unrepresentable } from './values.js';

/** Each leaf fills a page at the same time, so a wide table's pages are smaller. */
const PAGE_BYTES = { least: 2 ** 12, most: 2 ** 19, together: 2 ** 23 };

type SpooledPage = Omit<PackedPage, 'body'> & { body: Spooled };

export interface RowEncoder {
  writers: ChunkWriter[];
  /** `bytes` is the size of the columns. They are not kept. */
  add(rows: number, bytes: number, columns: readonly HeldArray[]): AsyncGenerator<Step>;
  /** For an encoder of one leaf with no dictionary, whose pages go out as they are made. */
  addStored(rows: StoredRows): Step[];
  /** Gives the chunks of the rows so far, and ends their row group if there are limits. */
  flush(): AsyncGenerator<Step>;
  close(): Promise<void>;
}

interface RowEncoding {
  table: Named;
  context: Context;
  compressor: Compressor;
}

function packedStep(page: PackedPage): Step {
  return { kind: 'page', page: Promise.resolve(page), heldBytes: page.body.length };
}

function explain(error: unknown, table: Named, { column }: Leaf): unknown {
  const label = `column ${describeValue(column)}`;
  if (error instanceof RangeError) return invalidFile(table, `${label} points outside its values`);
  if (!(error instanceof Unrepresentable)) return error;
  const problem = `has ${error.message} in ${label}, which Parquet cannot hold. Write Arrow.`;
  return fileError('UNSUPPORTED_TYPE', table, problem, { column });
}

/** With no limits, all the rows go into one chunk for each leaf, in a row group of the caller's. */
export function createRowEncoder(
  leaves: readonly Leaf[],
  { table, context, compressor }: RowEncoding,
  limits?: GroupLimits,
): RowEncoder {
  const { least, most, together } = PAGE_BYTES;
  const pageBytes = Math.min(most, Math.max(least, together / leaves.length));
  const writers = leaves.map((leaf) => createChunkWriter(leaf, compressor.codec, pageBytes));
  const { rows: mostRows = Infinity, bytes: mostBytes = Infinity } = limits ?? {};
  const spool = createSpool(context);
  const spooled = leaves.map((): SpooledPage[] => []);
  const packing: { leaf: number; page: Promise<PackedPage> }[] = [];
  let group = { rows: 0, bytes: 0 };

  async function spoolAllBut(count: number): Promise<void> {
    while (packing.length > count) {
      const { leaf, page } = packing.shift()!;
      const packed = await page;
      spooled[leaf]!.push({ ...packed, body: await spool.add(packed.body) });
    }
  }

  async function* flush(): AsyncGenerator<Step> {
    if (group.rows === 0) return;
    await spoolAllBut(0);
    for (const [leaf, writer] of writers.entries()) {
      const { dictionary, pages, step } = writer.finish();
      if (dictionary) yield pageStep(dictionary, compressor);
      for (const page of spooled[leaf]!.splice(0)) {
        for await (const body of spool.read([page.body])) {
          yield packedStep({ ...page, body });
        }
      }
      yield* [...pages.map((page) => pageStep(page, compressor)), step];
    }
    if (limits) yield { kind: 'group', rows: group.rows };
    group = { rows: 0, bytes: 0 };
    await spool.clear();
  }

  function pagesOf(leaf: number, ...rows: Parameters<ChunkWriter['add']>): PlainPage[] {
    try {
      return writers[leaf]!.add(...rows);
    } catch (error) {
      throw explain(error, table, leaves[leaf]!);
    }
  }

  return {
    writers,
    flush,
    close: () => spool.clear(),
    addStored({ from, to, pages }) {
      group.rows += to - from;
      const before = writers[0]!.addStored(pages).map((page) => pageStep(page, compressor));
      return [...before, ...pages.map(packedStep)];
    },
    async *add(rows, bytes, columns) {
      const rowBytes = bytes / rows;
      const step = Math.max(1, Math.floor(Math.min(2 * most, mostBytes / 8) / rowBytes));
      for (let from = 0, to = 0; from < rows; from = to) {
        if (group.bytes + rowBytes * Math.min(step, rows - from) > mostBytes) yield* flush();
        to = Math.min(rows, from + step, from + mostRows - group.rows);
        for (const leaf of leaves.keys()) {
          for (const page of pagesOf(leaf, columns, { from, to })) {
            // A dictionary page comes first, and is known last.
            if (leaf === 0 && !mayHaveDictionary(leaves[0]!)) yield pageStep(page, compressor);
            else packing.push({ leaf, page: packPage(page, compressor) });
            await spoolAllBut(AHEAD.bytes / most / 2);
          }
        }
        group.rows += to - from;
        group.bytes += rowBytes * (to - from);
        if (group.rows === mostRows) yield* flush();
      }
    },
  };
}
