// Reading columns of several tables in step, and comparing them row by row.
import { TensorcatError, type ReadOptions } from '@tensorcat/core';
import { describeValue, sumOf } from '@tensorcat/core/internal';
import type { Field } from '../ipc/schema.js';
import { findDifference, type CellDifference } from './difference.js';
import {
  cutBatch,
  releasing,
  type Range,
  type RowBatch,
  type Table,
  type TableReadOptions,
} from './table.js';
import { logicalType, type CellValue } from './values.js';
import { canWiden } from './widen-type.js';

/** A column of one of the tables. */
export interface Side {
  table: Table;
  column: number;
}

/** One table's batches, and how many rows of the current one have been given. */
interface Cursor {
  batches: AsyncIterator<RowBatch>;
  batch: RowBatch;
  used: number;
}

/** The same rows of columns from several tables, cut wherever a batch of any of them ends. */
export async function* readInStep(
  sides: readonly Side[],
  rows: Range,
  options?: TableReadOptions,
): AsyncGenerator<RowBatch> {
  const tables = [...new Set(sides.map(({ table }) => table))];
  const cursors = tables.map((table): Cursor => {
    const columns = sides.filter((side) => side.table === table).map(({ column }) => column);
    const batches = table.read(columns, rows, options)[Symbol.asyncIterator]();
    return { batches, batch: { rows: 0, columns: [] }, used: 0 };
  });
  try {
    for (let left = rows.to - rows.from; left > 0;) {
      for (const cursor of cursors) {
        while (cursor.used === cursor.batch.rows) {
          cursor.batch = (await cursor.batches.next()).value as RowBatch;
          cursor.used = 0;
        }
      }
      const count = Math.min(left, ...cursors.map(({ batch, used }) => batch.rows - used));
      const pieces = cursors.map(({ batch, used }) => cutBatch(batch, used, used + count));
      for (const cursor of cursors) cursor.used += count;
      left -= count;
      const ended = cursors.flatMap(({ batch, used }) => (used === batch.rows ? batch : []));
      yield {
        rows: count,
        columns: sides.map(({ table }) => pieces[tables.indexOf(table)]!.columns.shift()!),
        heldBytes: sumOf(pieces.map(({ heldBytes }) => heldBytes ?? 0)),
        async release() {
          for (const batch of ended) await batch.release?.();
        },
      };
    }
  } finally {
    for (const { batches, batch, used } of cursors) {
      if (used < batch.rows) await batch.release?.();
      await batches.return?.();
    }
  }
}

/** Whether the columns' values are of one kind, however they are stored. */
export function isComparable(fields: readonly Field[]): boolean {
  return canWiden(fields) || new Set(fields.map(logicalType)).size === 1;
}

function describeCell(cell: CellValue): string {
  return typeof cell === 'bigint' ? String(cell) : describeValue(cell);
}

/** `firstRow` is the row from which the difference counts. */
function mismatch(
  column: string,
  firstRow: number,
  { row, a, b }: CellDifference,
  names: readonly string[],
): TensorcatError {
  const values = `${describeCell(a)} in ${names[0]}, but ${describeCell(b)} in ${names[1]}`;
  if (row === undefined) {
    const message = `The ordered categories of ${describeValue(column)} are ${values}. Give each side the same ones.`;
    return new TensorcatError('SCHEMA_MISMATCH', message, { column });
  }
  const message =
    `The rows do not line up: at row ${firstRow + row}, ${describeValue(column)} is ${values}. ` +
    'Side by side, rows are matched by position. A join by key is a job for DuckDB.';
  return new TensorcatError('ROW_MISMATCH', message, { column, row: firstRow + row });
}

/** Refuses the first of these rows in which the sides' values are not all equal. */
export async function compareColumn(
  column: string,
  sides: readonly (Side & { name: string })[],
  rows: Range,
  options: ReadOptions,
): Promise<void> {
  let row = rows.from;
  for await (const batch of releasing(readInStep(sides, rows, options))) {
    const [first, ...others] = batch.columns;
    const nameOf = (at: number): string => batch.columns[at]!.array.name ?? sides[at]!.name;
    for (const [at, other] of others.entries()) {
      const found = await findDifference(first!, other, batch.rows, options);
      if (found) throw mismatch(column, row, found, [nameOf(0), nameOf(at + 1)]);
    }
    row += batch.rows;
  }
}
