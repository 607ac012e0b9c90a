// How each row group of the output is made. Rows that come from Parquet keep their row groups, and
// a chunk is copied if its group is whole and its column is unchanged. The rest is encoded.
import {
  estimateTableBytes,
  storedSpans,
  type TableDataset,
  type TableSpan,
} from '@tensorcat/arrow/internal';
import type { ReadOptions } from '@tensorcat/core';
import { forEachConcurrently } from '@tensorcat/core/internal';
import { MAX_CHUNKS, MAX_FOOTER_BYTES } from '../format/limits.js';
import { SchemaElement } from '../format/structs.js';
import { encode } from '../format/thrift.js';
import type { Chunk } from '../read/chunks.js';
import { leavesOf, type Column } from '../read/columns.js';
import { holdsUnusedValues } from '../read/dictionaries.js';
import { chunksFor, isOlderParquetMr } from '../read/footer.js';
import { decodedBytes, groupsWithin } from '../read/table.js';
import type { ParquetDataset, ParquetFile } from '../read/types.js';
import { tooManyChunks } from './file.js';
import { groupLimits, hasBatchOptions, type EncodeParquetOptions } from './options.js';
import { parquetColumns, storedLike, TYPE_ORDER, type OutputColumn } from './schema.js';

/** Neighbouring row groups below this size are merged when they must be encoded. */
const SMALL_GROUP_BYTES = 2 ** 22;
/** Offsets take more digits in a larger file, so a footer grows when it is copied. */
const MOST_COPIED_FOOTER_BYTES = 0.75 * MAX_FOOTER_BYTES;
/** A read of rows holds a page of each leaf, so more than this many are read one by one. */
const WIDE_LEAVES = 64;
export const READS_AT_ONCE = 8;

/** A column is copied from this column of the file, is one value throughout, or is encoded. */
export type Action = number | 'constant' | undefined;

/** Rows of the output. */
export interface Segment {
  from: number;
  to: number;
  /** They are one row group, made column by column. Otherwise they are encoded row by row. */
  isOneGroup?: boolean;
  source?: {
    file: ParquetFile;
    group: number;
    actions: readonly Action[];
    /** The segment's first row in the group, and the actions that the whole group would have. */
    first: number;
    whole: readonly Action[];
  };
}

export interface Plan {
  columns: OutputColumn[];
  segments: Segment[];
  /** The Parquet files that the rows come from. */
  files: ParquetFile[];
  /** Every column has the Parquet type that it has in those files. */
  isStoredAlike: boolean;
  /** For each column, whether some rows have one value put in, such as the nulls of a union. */
  isFilledIn: boolean[];
}

function fileOf({ dataset }: TableSpan): ParquetFile | undefined {
  return (dataset as Partial<ParquetDataset>).parquet;
}

export function chunksIn(file: ParquetFile, group: number, column: number): Chunk[] {
  return leavesOf(file.layout.columns[column]!).map((leaf) => chunksFor(file, leaf)[group]!);
}

interface Stored {
  column: Column;
  orders: Uint8Array[];
}

/** The column as the files store it, if they all do that in one way. */
function storedColumn(spans: readonly TableSpan[], index: number): Stored | undefined {
  let first: (Stored & { signature: string }) | undefined;
  for (const span of spans) {
    const [file, place] = [fileOf(span), span.columns[index]];
    if (place === 'constant') continue;
    if (!file || place === undefined) return undefined;
    const column = file.layout.columns[place]!;
    if (column === first?.column) continue;
    const [top, ...inner] = column.elements;
    const orders = leavesOf(column).map(
      (leaf) => file.layout.footer.column_orders?.[leaf.index] ?? TYPE_ORDER,
    );
    const elements = [{ ...top, name: '' }, ...inner].map((own) => encode(SchemaElement, own));
    const signature = [...elements, ...orders].join();
    first ??= { column, orders, signature };
    if (signature !== first.signature) return undefined;
  }
  return first;
}

/** parquet-mr before 1.8 has faults that readers work around only if the footer names it. */
function canCopyFrom({ layout: { footer } }: ParquetFile): boolean {
  return !footer.encryption_algorithm && !isOlderParquetMr(footer, '1.8.0');
}

function segmentsOf(spans: readonly TableSpan[], isStored: readonly boolean[]): Segment[] {
  const segments: Segment[] = [];
  let row = 0;
  const next = (rows: number): Segment => ({ from: row, to: (row += rows) });
  for (const span of spans) {
    const file = fileOf(span);
    if (!file) {
      segments.push(next(span.to - span.from));
      continue;
    }
    const whole = span.columns.map((place, index): Action => {
      if (place === 'constant') return place;
      return isStored[index] && canCopyFrom(file) ? place : undefined;
    });
    const cut = whole.map((action) => (action === 'constant' ? action : undefined));
    for (const { group, from, to } of groupsWithin(file, span)) {
      const isWhole = to - from === file.starts[group + 1]! - file.starts[group]!;
      segments.push({
        ...next(to - from),
        isOneGroup: true,
        source: { file, group, actions: isWhole ? whole : cut, first: from, whole },
      });
    }
  }
  return segments;
}

/** A part must hold no value of other rows, and a stored dictionary page may. */
async function encodeWhereUnused({ source }: Segment, options: ReadOptions): Promise<void> {
  for (const [index, action] of source?.actions.entries() ?? []) {
    if (typeof action !== 'number') continue;
    for (const chunk of chunksIn(source!.file, source!.group, action)) {
      if (!(await holdsUnusedValues(chunk, options))) continue;
      source!.actions = source!.actions.with(index, undefined);
      break;
    }
  }
}

function isSmallAndEncoded({ file, group, actions }: NonNullable<Segment['source']>): boolean {
  if (!actions.includes(undefined)) return false;
  const chunks = file.layout.columns.flatMap((_, column) => chunksIn(file, group, column));
  return chunks.reduce((sum, chunk) => sum + decodedBytes(chunk), 0) < SMALL_GROUP_BYTES;
}

function mergeSmall(segments: readonly Segment[]): Segment[] {
  const merged: Segment[] = [];
  for (const segment of segments) {
    const { from, to, source } = segment;
    const last = merged.at(-1);
    if (source && !isSmallAndEncoded(source)) merged.push(segment);
    else if (last && !last.source) last.to = to;
    else if (from < to) merged.push({ from, to });
  }
  return merged;
}

function fitsInFooter(segments: readonly Segment[], leaves: number): boolean {
  let bytes = 0;
  for (const { file, group } of segments.flatMap(({ source }) => source ?? [])) {
    bytes += (file.encoded[group]!.length * leaves) / file.chunks.length;
  }
  return segments.length * leaves <= MAX_CHUNKS && bytes <= MOST_COPIED_FOOTER_BYTES;
}

/** Refuses a batch size that would make too many row groups, before any is written. */
async function newGroups(
  dataset: TableDataset,
  leaves: number,
  byColumn: boolean,
  options: EncodeParquetOptions,
): Promise<Segment[]> {
  const rows = await dataset.table.countRows();
  if (!byColumn && rows * leaves <= MAX_CHUNKS) return [{ from: 0, to: rows }];
  const limits = groupLimits(options);
  const isBySize = Number.isFinite(limits.bytes) && (byColumn || options.batchBytes);
  const bytes = isBySize ? await estimateTableBytes(dataset, 0, rows) : 0;
  const step = Math.max(
    1,
    Math.min(rows, limits.rows, Math.floor((limits.bytes / bytes) * rows) || 0),
  );
  const count = Math.ceil(rows / step);
  if (count * leaves > MAX_CHUNKS) throw tooManyChunks();
  if (!byColumn) return [{ from: 0, to: rows }];
  return Array.from({ length: count }, (_, nth) => ({
    from: nth * step,
    to: Math.min(rows, (nth + 1) * step),
    isOneGroup: true,
  }));
}

export async function planFile(
  dataset: TableDataset,
  options: EncodeParquetOptions,
): Promise<Plan> {
  const { table, name = 'The dataset' } = dataset;
  const rows = await table.countRows();
  const own = parquetColumns({ name }, table.schema.fields);
  const all = storedSpans(dataset) ?? [
    { dataset, from: 0, to: rows, columns: own.map(() => undefined) },
  ];
  const spans = all.filter(({ from, to }) => from < to || rows === 0);
  const files = [...new Set(spans.flatMap((span) => fileOf(span) ?? []))];
  const stored = own.map((_, index) => storedColumn(spans, index));
  const leaves = own.reduce((sum, column) => sum + column.leaves.length, 0);

  const whole = segmentsOf(spans, stored.map(Boolean));
  const keepsGroups = !hasBatchOptions(options) && fitsInFooter(whole, leaves);
  const isAllCopied =
    keepsGroups &&
    !table.isPart &&
    whole.every(({ source }) => source?.actions.every((action) => typeof action === 'number'));
  const alike = stored.map((found, at) => found && storedLike(own[at]!, found, isAllCopied));
  const columns = alike.map((column, at) => column ?? own[at]!);
  const isFilledIn = own.map((_, at) => spans.some((span) => span.columns[at] === 'constant'));
  const plan = { columns, files, isStoredAlike: alike.every(Boolean), isFilledIn };
  if (!keepsGroups) {
    const isWide = files.length > 0 && leaves > WIDE_LEAVES;
    return { ...plan, segments: await newGroups(dataset, leaves, isWide, options) };
  }
  const segments = isAllCopied ? whole : segmentsOf(spans, alike.map(Boolean));
  if (table.isPart) {
    await forEachConcurrently(segments, READS_AT_ONCE, (one) => encodeWhereUnused(one, options));
  }
  return { ...plan, segments: mergeSmall(segments) };
}
