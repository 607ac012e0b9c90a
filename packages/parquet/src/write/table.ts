// A table as the pieces of a Parquet file, by its plan.
import {
  holdTable,
  planDictionaries,
  type Field,
  type HeldPiece,
  type TableDataset,
} from '@tensorcat/arrow/internal';
import type { ReadOptions } from '@tensorcat/core';
import { contextOf, mapAhead } from '@tensorcat/core/internal';
import { MAGIC, RowGroup } from '../format/structs.js';
import { decode } from '../format/thrift.js';
import { windowOn, type Chunk, type Fetch } from '../read/chunks.js';
import type { ParquetFile } from '../read/types.js';
import { constantChunk, hasRange, mayHaveDictionary } from './chunk.js';
import { loadCompressor, UNCOMPRESSED } from './compressors.js';
import { copyChunk, readStoredChunk, recompressChunk, type StoredChunk } from './copy.js';
import { storedRows } from './cut.js';
import { createFileWriter, type Piece, type Step } from './file.js';
import {
  COMPRESSIONS,
  CREATED_BY,
  groupLimits,
  type EncodeParquetOptions,
  type GroupLimits,
  type ParquetCompression,
} from './options.js';
import { chunksIn, READS_AT_ONCE, type Plan, type Segment } from './plan.js';
import { createRowEncoder, type RowEncoder } from './rows.js';
import { footerSchema, leafPaths, leavesIn, withFreeSize, type Leaf } from './schema.js';

const PIECE_BYTES = 2 ** 20;
/** Each column of a piece has a cost of its own, so a wide table's pieces are larger. */
const COLUMN_PIECE_BYTES = 2 ** 12;

/** Some rows and columns of a table. It is a part only if the table is one. */
function viewOf(dataset: TableDataset, columns: readonly number[], rows: Segment): TableDataset {
  const { table } = dataset;
  const fields = columns.map((index) => table.schema.fields[index]!);
  return {
    ...dataset,
    table: {
      schema: { ...table.schema, fields },
      context: table.context,
      isPart: table.isPart,
      spans: [{ dataset, from: rows.from, to: rows.to, columns }],
      countRows: async () => rows.to - rows.from,
      read: (indices, { from, to }, options) =>
        table.read(
          indices.map((index) => columns[index]!),
          { from: rows.from + from, to: rows.from + to },
          options,
        ),
    },
  };
}

/** Whether its type depends on the values of all its dictionaries together. */
function needsMerging({ dictionary, children }: Field): boolean {
  const isNarrow = dictionary && Number(dictionary.indexType.parameters[0]) < 32;
  return isNarrow || dictionary?.ordered || children.some(needsMerging);
}

/**
 * The fields for `ARROW:schema`. Indices are widened to fit the values of all row groups, which
 * readers merge, and orders that disagree are refused.
 */
async function recordedFields(
  dataset: TableDataset,
  { columns, segments }: Plan,
  options: ReadOptions,
): Promise<Field[]> {
  const fields = columns.map(({ field }) => field);
  const chosen = [...fields.keys()].filter((index) => needsMerging(fields[index]!));
  if (chosen.length === 0) return fields;
  const view = viewOf(dataset, chosen, { from: 0, to: await dataset.table.countRows() });
  const { read } = view.table;
  view.table.read = async function* (indices, _all, reading) {
    for (const { from, to, source } of segments) {
      // A stored chunk has one dictionary, which its first row brings. A part counts the used values.
      const isCopied = source && chosen.every((index) => source.actions[index] !== undefined);
      const end = isCopied && !view.table.isPart ? from + 1 : to;
      yield* read(indices, { from, to: end }, reading);
    }
  };
  const merged = (await planDictionaries(view, false, options)).fields;
  return fields.map((field, index) => merged[chosen.indexOf(index)] ?? field);
}

function keepsCodec({ codec }: Chunk, { compression }: EncodeParquetOptions): boolean {
  return !compression || codec === COMPRESSIONS[compression];
}

/**
 * The stored chunk of a column, if its pages could stand among new ones, and their codec. A column
 * with a range or a dictionary needs all its values decoded.
 */
function cutChunk(
  [leaf, ...others]: Leaf[],
  column: number,
  { source }: Segment,
  options: EncodeParquetOptions,
): { chunk: Chunk; codec: ParquetCompression } | undefined {
  const place = source?.whole[column];
  if (typeof place !== 'number' || others.length > 0) return undefined;
  if (hasRange(leaf!) || mayHaveDictionary(leaf!)) return undefined;
  const chunk = chunksIn(source!.file, source!.group, place)[0]!;
  const names = Object.keys(COMPRESSIONS) as ParquetCompression[];
  const codec = names.find((name) => COMPRESSIONS[name] === chunk.codec);
  return codec && keepsCodec(chunk, options) ? { chunk, codec } : undefined;
}

/** Whether some page is encoded or compressed. Otherwise the file's size is known beforehand. */
export function makesPages({ segments }: Plan, options: EncodeParquetOptions): boolean {
  return segments.some(
    ({ source }) =>
      source?.actions.some((action) => {
        if (typeof action !== 'number') return action === undefined;
        return !chunksIn(source.file, source.group, action).every((one) =>
          keepsCodec(one, options),
        );
      }) ?? true,
  );
}

/** Resolves once the types are checked. The pieces can be iterated once. */
export async function filePieces(
  dataset: TableDataset,
  plan: Plan,
  options: EncodeParquetOptions,
): Promise<AsyncIterable<Piece>> {
  const { columns, segments, files, isStoredAlike } = plan;
  const { signal, compression } = options;
  const compressor = makesPages(plan, options) ? await loadCompressor(compression) : UNCOMPRESSED;
  const encoding = { table: dataset, context: contextOf(dataset.table), compressor };
  const recorded = await recordedFields(dataset, plan, options);
  const fields = recorded.map((field, at) => (plan.isFilledIn[at] ? withFreeSize(field) : field));
  const hold = (chosen: readonly number[], rows: Segment): ReturnType<typeof holdTable> =>
    holdTable(viewOf(dataset, chosen, rows), options);
  // Rows that do not come from Parquet are checked now, and declare the scratch space they need.
  const early = files.length === 0 && segments[0] && (await hold([...columns.keys()], segments[0]));

  const isCopy = segments.every(({ source }) => source?.actions.every(Number.isInteger));
  const writers = new Set(files.map(({ layout }) => layout.footer.created_by));
  const keepsWriter = isCopy && writers.size === 1;
  const hasOrders = !isCopy || files.some(({ layout }) => layout.footer.column_orders);
  // Without one, each reader goes on taking the types that it took from the inputs.
  const hasArrowSchema = !isStoredAlike || files.some(({ layout }) => layout.hasArrowSchema);

  async function* heldPieces(chosen: readonly number[], rows: Segment): AsyncGenerator<HeldPiece> {
    const held = early || (await hold(chosen, rows));
    yield* held.pieces(Math.max(PIECE_BYTES, COLUMN_PIECE_BYTES * chosen.length));
  }

  async function* encodeRows(
    chosen: readonly number[],
    rows: Segment,
    limits?: GroupLimits,
  ): AsyncGenerator<Step> {
    const leaves = leavesIn(chosen.map((index) => columns[index]!));
    const encoder = createRowEncoder(leaves, encoding, limits);
    try {
      for await (const piece of heldPieces(chosen, rows)) {
        yield* encoder.add(piece.rows, piece.bytes, piece.columns);
      }
      yield* encoder.flush();
    } finally {
      await encoder.close();
    }
  }

  /** One column of one row group. Of a stored chunk, only the rows outside whole pages are encoded. */
  async function* encodeColumn(column: number, segment: Segment): AsyncGenerator<Step> {
    const leaves = leavesIn([columns[column]!]);
    const cut = cutChunk(leaves, column, segment, options);
    const shift = segment.from - (segment.source?.first ?? 0);
    let encoder: RowEncoder | undefined;
    let done = segment.from;
    async function* encodeUpTo(to: number): AsyncGenerator<Step> {
      if (done === to) return;
      for await (const piece of heldPieces([column], { from: done, to })) {
        yield* encoder!.add(piece.rows, piece.bytes, piece.columns);
      }
    }
    if (cut) {
      const rows = { from: segment.from - shift, to: segment.to - shift };
      for await (const stored of storedRows(cut.chunk, rows, { signal })) {
        encoder ??= createRowEncoder(leaves, {
          ...encoding,
          compressor: await loadCompressor(cut.codec),
        });
        yield* encodeUpTo(stored.from + shift);
        yield* encoder.addStored(stored);
        done = stored.to + shift;
      }
    }
    if (!encoder) return yield* encodeRows([column], segment);
    yield* encodeUpTo(segment.to);
    yield* encoder.flush();
  }

  async function* repeatFirstRow(column: number, { from, to }: Segment): AsyncGenerator<Step> {
    for await (const piece of heldPieces([column], { from, to: from + 1 })) {
      for (const leaf of leavesIn([columns[column]!])) {
        yield* constantChunk(leaf, piece.columns, to - from);
      }
    }
  }

  let reading: { file: ParquetFile; fetch: Fetch } | undefined;

  /** For each column, the chunks that are copied. */
  async function prepare(segment: Segment): Promise<[Segment, StoredChunk[][], Uint8Array?]> {
    if (!segment.source) return [segment, []];
    const { file, group, actions } = segment.source;
    if (reading?.file !== file) reading = { file, fetch: windowOn(file.bytes, { signal }) };
    const { fetch } = reading;
    const listed = decode(RowGroup, file.encoded[group]!);
    const unordered = hasOrders && !file.layout.footer.column_orders;
    const stale = { legacy: !keepsWriter, unordered };
    const stored: StoredChunk[][] = [];
    for (const action of actions) {
      stored.push([]);
      for (const chunk of typeof action === 'number' ? chunksIn(file, group, action) : []) {
        const own = listed.columns[chunk.leaf.index]!;
        stored.at(-1)!.push(await readStoredChunk(chunk, own, stale, fetch));
      }
    }
    // The sorting names its columns by their places.
    const isInPlace = file.layout.columns.every((_, index) => actions[index] === index);
    return [segment, stored, isInPlace ? listed.sorting_columns : undefined];
  }

  async function* steps(): AsyncGenerator<Step> {
    const prepared = mapAhead(segments, READS_AT_ONCE, prepare, signal);
    for await (const [segment, stored, sorting] of prepared) {
      if (!segment.isOneGroup) {
        yield* encodeRows([...columns.keys()], segment, groupLimits(options));
        continue;
      }
      for (const column of columns.keys()) {
        const action = segment.source?.actions[column];
        if (action === undefined) yield* encodeColumn(column, segment);
        else if (action === 'constant') yield* repeatFirstRow(column, segment);
        for (const chunk of stored[column] ?? []) {
          yield* keepsCodec(chunk.chunk, options)
            ? copyChunk(chunk)
            : recompressChunk(chunk, compressor, { signal });
        }
      }
      yield { kind: 'group', rows: segment.to - segment.from, sorting };
    }
  }

  async function* pieces(): AsyncGenerator<Piece> {
    const footer = footerSchema(columns, { ...dataset.table.schema, fields }, hasArrowSchema);
    const writer = createFileWriter(leafPaths(columns));
    yield MAGIC;
    yield* writer.add(steps());
    yield* writer.end({
      ...footer,
      created_by: keepsWriter ? [...writers][0] : CREATED_BY,
      column_orders: hasOrders ? footer.column_orders : undefined,
    });
  }
  return pieces();
}
