import type { Dataset } from '@tensorcat/core';
import { meanRowBytes } from './batches.js';
import {
  releasing,
  tableOf,
  type Range,
  type Table,
  type TableDataset,
  type TableSpan,
} from './table.js';

/**
 * Follows joins and slices down to the stored tables whose rows, in order, are this one's.
 * Undefined for a table that is not derived.
 */
export function storedSpans(dataset: Dataset): TableSpan[] | undefined {
  return (dataset as Partial<TableDataset>).table?.spans?.flatMap((span) => {
    const inner = storedSpans(span.dataset);
    if (!inner) return [span];
    return spansWithin(inner, span).map((stored) => ({
      ...stored,
      columns: span.columns.map((index) =>
        typeof index === 'number' ? stored.columns[index] : index,
      ),
    }));
  });
}

function spansWithin(spans: readonly TableSpan[], rows: Range): TableSpan[] {
  let start = 0;
  return spans.flatMap((span) => {
    const shift = span.from - start;
    start += span.to - span.from;
    const from = Math.max(span.from, rows.from + shift);
    const to = Math.min(span.to, rows.to + shift);
    return from < to ? [{ ...span, from, to }] : [];
  });
}

async function bytesOfBatches(table: Table, columns: number[], rows: Range): Promise<number> {
  let bytes = 0;
  if (columns.length === 0) return 0;
  for await (const batch of releasing(table.read(columns, rows, { sizesOnly: true }))) {
    if (batch.rows > 0) bytes += batch.rows * (await meanRowBytes(batch.columns));
  }
  return bytes;
}

async function bytesOfColumns(table: Table, columns: number[], rows: Range): Promise<number> {
  if (table.estimateBytes) return table.estimateBytes(columns, rows);
  if (!table.spans) return bytesOfBatches(table, columns, rows);
  let [bytes, from] = [0, rows.from];
  for (const span of spansWithin(table.spans, rows)) {
    const to = from + span.to - span.from;
    const stored = columns
      .map((column) => span.columns[column])
      .filter((own) => typeof own === 'number');
    const computed = columns.filter((column) => typeof span.columns[column] !== 'number');
    bytes += await bytesOfColumns(tableOf(span.dataset), stored, span);
    bytes += await bytesOfBatches(table, computed, { from, to });
    from = to;
  }
  return bytes;
}

/** About how many bytes all columns hold in these rows, uncompressed, by each batch's mean row. */
export function estimateTableBytes(dataset: Dataset, from: number, to: number): Promise<number> {
  const table = tableOf(dataset);
  return bytesOfColumns(table, [...table.schema.fields.keys()], { from, to });
}
