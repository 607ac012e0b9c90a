import { regionSource, TensorcatError, type Dataset, type Entry } from '@tensorcat/core';
import { describeValue, isCount } from '@tensorcat/core/internal';
import { sliceSchemaMetadata } from '../metadata/schema.js';
import { expectCuts, liesInArrow } from './batches.js';
import { tableDataset } from './derive.js';
import { partReader } from './part.js';
import { tableOf, type Table, type TableDataset } from './table.js';

/**
 * Rows `from` up to `to`, of which no value is read yet. They hold no value of any other row, but
 * for those of an ordered dictionary. The result needs no closing.
 */
export async function sliceTable(
  dataset: Dataset,
  from: number,
  to: number,
): Promise<TableDataset> {
  const whole = tableOf(dataset);
  const total = await whole.countRows();
  if (!isCount(from) || !isCount(to) || from > to || to > total) {
    const span = `Rows ${describeValue(from)} up to ${describeValue(to)}`;
    const message = `${span} are not in a table of ${total} rows. Give a span from 0 to ${total}.`;
    throw new TensorcatError('INVALID_OPTION', message);
  }
  const rows = to - from;
  for (const row of rows > 0 && liesInArrow(dataset) ? [from, to - 1] : [])
    await expectCuts(whole, { from: row, to: row + 1 });
  const entries = dataset.entries.map((entry): Entry => ({
    ...entry,
    spec: entry.spec && { dtype: entry.spec.dtype, shape: entry.spec.shape.with(0, rows) },
    async open() {
      const source = await entry.open();
      const offset = source.shape.map(() => 0).with(0, from);
      return regionSource(source, offset, source.shape.with(0, rows));
    },
    openRows: undefined,
  }));
  const metadata = sliceSchemaMetadata(whole.schema.metadata, total, from, to);
  const part = rows < total ? partReader(whole, { from, to }, !liesInArrow(dataset)) : undefined;
  const table: Table = {
    schema: { ...whole.schema, metadata },
    context: whole.context,
    spans: [{ dataset, from, to, columns: [...entries.keys()] }],
    isPart: whole.isPart || rows < total,
    tensors: whole.tensors,
    isUnbatched: whole.isUnbatched,
    countRows: async () => rows,
    read: part ?? whole.read,
  };
  return tableDataset([dataset], table, rows, entries);
}
