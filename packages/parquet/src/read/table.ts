// A Parquet file as a Table. Each row group is cut into batches of a few megabytes.
import { Type, type RowBatch, type Table } from '@tensorcat/arrow/internal';
import type { ReadOptions } from '@tensorcat/core';
import { contextOf, indexAt } from '@tensorcat/core/internal';
import { assemble, type Decoded } from './assemble.js';
import { forOnePass, WINDOW_BYTES, windowOn, type Chunk, type Fetch } from './chunks.js';
import { leavesOf, type ColumnNode, type Leaf } from './columns.js';
import { INDEX_BYTES, openCursor, type Cursor } from './cursor.js';
import { dictionaryOf, type Dictionary } from './dictionaries.js';
import { chunksFor } from './footer.js';
import type { Strings } from './strings.js';
import type { ParquetFile } from './types.js';

const MOST_BATCH_BYTES = 2 ** 22;
const LEAST_BATCH_BYTES = 2 ** 18;
/** Of the memory budget, for one batch. */
const BATCH_SHARE = 1 / 24;
/** Of the memory budget, for the pages that are kept between two reads. */
const KEPT_SHARE = 1 / 4;
/** What one string takes beyond its bytes, at most, while its batch is made. */
const STRING_BYTES = 100;
/** More leaves than this share one window on the file. */
const MOST_WINDOWS = 64;

interface Reading {
  stored: Chunk;
  cursor: Cursor;
  dictionary?: Dictionary;
  /** About what a row takes once it is decoded. */
  rowBytes: number;
}

/** Each leaf's node, with the items that a row has there if all its lists are of a fixed size. */
function leafNodes(node: ColumnNode, items = 1): [ColumnNode, number][] {
  const { id, parameters } = node.field.type;
  const inner = id === Type.FixedSizeList ? items * Number(parameters[0]) : items;
  const below = node.children.flatMap((child) => leafNodes(child, inner));
  return below.length > 0 ? below : [[node, items]];
}

/** A dictionary or nulls may hide it from the footer. */
async function rowBytesOf(
  { stored, cursor, dictionary }: Omit<Reading, 'rowBytes'>,
  items: number,
  fetch: Fetch,
): Promise<number> {
  const { leaf, plainBytes, count, rows } = stored;
  const width = dictionary ? INDEX_BYTES : leaf.valueWidth;
  if (width > 0) return Math.max(count / rows, items) * width;
  const listed = (await cursor.dictionary(fetch)) as Strings | undefined;
  const mean = listed?.spans.length ? (2 * listed.data.length) / listed.spans.length : 0;
  return (Math.max(plainBytes, mean * count) + STRING_BYTES * Math.max(count, items * rows)) / rows;
}

/** About what a chunk takes in Arrow's layout, by the footer alone. */
export function decodedBytes({ leaf, plainBytes, count }: Chunk): number {
  return count * leaf.valueWidth || plainBytes;
}

/** Each row group that has some of the rows, and which of its own rows those are. */
export function* groupsWithin(
  { starts }: ParquetFile,
  { from, to }: { from: number; to: number },
): Generator<{ group: number; from: number; to: number }> {
  for (let group = indexAt(starts, from); from < to && starts[group]! < to; group++) {
    const [first, next] = [starts[group]!, starts[group + 1] ?? 0];
    if (next > from)
      yield { group, from: Math.max(0, from - first), to: Math.min(next, to) - first };
  }
}

export function createTable(file: ParquetFile): Table {
  const { bytes, starts, layout } = file;
  const memory = contextOf(bytes).memory.bytes;
  const batchBytes = Math.min(MOST_BATCH_BYTES, Math.max(LEAST_BATCH_BYTES, BATCH_SHARE * memory));

  /** For a row group that is read in parts, what the next part need not decode again. */
  const unfinished = new Map<Leaf, { dictionary?: Dictionary; reading?: Reading; bytes: number }>();
  let keptBytes = 0;

  function takeReading(leaf: Leaf): Reading | undefined {
    const kept = unfinished.get(leaf);
    unfinished.delete(leaf);
    keptBytes -= kept?.bytes ?? 0;
    return kept?.reading;
  }

  function keepReading(leaf: Leaf, reading: Reading): void {
    takeReading(leaf);
    const { dictionary, cursor } = reading;
    const bytes = cursor.heldBytes();
    const fits = keptBytes + bytes <= KEPT_SHARE * memory;
    unfinished.set(leaf, fits ? { reading, bytes } : { dictionary, bytes: 0 });
    if (fits) keptBytes += bytes;
  }

  async function* readGroup(
    columns: readonly ColumnNode[],
    group: number,
    from: number,
    to: number,
    options: ReadOptions,
    shared: Fetch,
  ): AsyncGenerator<RowBatch> {
    const readings = new Map<Leaf, [Reading, Fetch]>();
    const groupRows = starts[group + 1]! - starts[group]!;
    let perRow = 1;
    const nodes = columns.flatMap((column) => leafNodes(column));
    for (const [{ leaf, field }, items] of nodes) {
      const stored = chunksFor(file, leaf)[group]!;
      const shares = nodes.length > MOST_WINDOWS || stored.end - stored.start < WINDOW_BYTES;
      const fetch = shares ? shared : windowOn(bytes, options);
      const dictionary = field.dictionary && (await dictionaryOf(stored, field, options));
      let reading = takeReading(leaf);
      if (reading?.stored !== stored) {
        // The pages of a group that is read in parts are remembered, so that each part finds its own.
        const cursor = openCursor(
          to - from === groupRows ? forOnePass(stored) : stored,
          dictionary,
        );
        const opened = { stored, cursor, dictionary };
        reading = { ...opened, rowBytes: await rowBytesOf(opened, items, fetch) };
      }
      readings.set(leaf, [reading, fetch]);
      perRow += reading.rowBytes;
    }
    // A multiple of 8, so that the bitmaps of batches join without a shift.
    const most = Math.floor(batchBytes / perRow);
    const step = most - (most % 8) || most || 1;
    for (let start = from; start < to; start += step) {
      options.signal?.throwIfAborted();
      const rows = Math.min(step, to - start);
      const decoded: Decoded = { name: bytes.name, leaves: new Map(), heldBytes: 0 };
      for (const [leaf, [{ cursor, dictionary }, fetch]] of readings) {
        decoded.leaves.set(leaf, {
          ...(await cursor.read(start, start + rows, fetch)),
          dictionary,
        });
      }
      const slices = columns.map((node) => ({
        array: assemble(decoded, node, rows),
        from: 0,
        to: rows,
      }));
      yield { rows, columns: slices, heldBytes: decoded.heldBytes };
    }
    // A join looks at the first row of every file, and must not keep a page of each.
    if (from > 0 && to < groupRows)
      readings.forEach(([reading], leaf) => keepReading(leaf, reading));
  }

  return {
    schema: layout.schema,
    context: bytes.context,
    countRows: async () => starts.at(-1)!,
    async estimateBytes(indices, rows) {
      const leaves = indices.flatMap((index) => leavesOf(layout.columns[index]!));
      let total = 0;
      for (const { group, from, to } of groupsWithin(file, rows)) {
        for (const leaf of leaves) {
          const chunk = chunksFor(file, leaf)[group]!;
          total += (decodedBytes(chunk) * (to - from)) / chunk.rows;
        }
      }
      return total;
    },
    async *read(indices, rows, options = {}) {
      const columns = indices.map((index) => layout.columns[index]!);
      // Small chunks lie side by side, so one read brings several.
      const shared = windowOn(bytes, options);
      for (const { group, from, to } of groupsWithin(file, rows)) {
        yield* readGroup(columns, group, from, to, options, shared);
      }
    },
  };
}
