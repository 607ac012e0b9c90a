// A table's batches, or those of an Arrow stream, as rows.
import {
  isTensorcatError,
  type Column,
  type Dataset,
  type Rows,
  type Tensor,
  type TensorcatError,
} from '@tensorcat/core';
import {
  describeValue,
  fileError,
  formatShape,
  optionText,
  sameShape,
} from '@tensorcat/core/internal';
import { STORED_TYPES } from '../ipc/data-type.js';
import type { Field } from '../ipc/schema.js';
import {
  indexColumnName,
  statedRange,
  withIndexInColumn,
  type RangeIndex,
} from '../metadata/pandas.js';
import type { ArrowOptions } from '../options.js';
import { meanRowBytes } from '../table/batches.js';
import { checkByteOrder } from '../table/columns.js';
import { plainField } from '../table/fields.js';
import { loadSlice, type MemoryArray } from '../table/memory-array.js';
import { cutInto, releasing, tableOf, wholeSlice, type Slice } from '../table/table.js';
import { takeRanges } from '../table/take.js';
import { hasTensorExtension } from '../tensor/extensions.js';
import { columnIndex, hasFixedSize, isTensorField } from '../tensor/select.js';
import { rowOf } from '../tensor/write/column.js';
import { ArrowColumn, partOf, withOrigins, type Origin, type SourceTable } from './column.js';
import { arrayOfValues } from './from-values.js';
import { planField, planIfTensor, tensorOf } from './tensors.js';

const PIECE_BYTES = 4 * 2 ** 20;

export interface RowsOptions<T extends string = string> extends ArrowOptions {
  /** The columns to read. Default: all. */
  columns?: readonly string[];
  /**
   * The columns to give as tensors. Any other is a `Column`. Default: tensor extension types of a
   * fixed shape, and fixed-size lists of numbers.
   */
  tensors?: readonly T[];
}

/** Rows that were read. If `tensors` was given, those fields are tensors and all others are columns. */
export type ReadRows<T extends string = never> = [T] extends [never]
  ? Record<string, Tensor | Column>
  : Record<string, Column> & Record<T, Tensor>;

/** It follows from the schema alone, so a field has one kind in every piece. */
function isTensorByDefault(field: Field, name?: string): boolean {
  if (!isTensorField(field) || !(hasTensorExtension(field) || hasFixedSize(field))) return false;
  const plan = planIfTensor(field, name);
  return plan !== undefined && !plan.variable;
}

function rangeValues(
  { start, stop, step }: RangeIndex,
  firstRow: number,
  count: number,
): unknown[] {
  return Array.from({ length: count }, (_, at) => {
    const value = start + (firstRow + at) * step;
    return (stop - value) * step > 0 ? BigInt(value) : null;
  });
}

/** Makes pieces of rows out of the batches of one table. */
export interface RowReader {
  /** The indices in the schema of the columns that are wanted. */
  columns: number[];
  /** One array for each of `columns`. */
  fromArrays(arrays: readonly MemoryArray[]): Rows;
  fromSlices(slices: readonly Slice[]): Promise<Rows>;
  /** For a table with no rows, one empty piece, which tells a sink of its columns. */
  finish(): Rows[];
}

export function createRowReader(stored: SourceTable, options: RowsOptions): RowReader {
  const { name, schema } = stored;
  checkByteOrder(stored);
  if (schema.fields.length === 0) throw fileError('UNSUPPORTED_FORMAT', stored, 'has no columns.');
  const indexOf = (column: string): number => columnIndex(stored, schema, column);
  const columns = (options.columns ?? schema.fields.map((field) => field.name)).map(indexOf);
  const table: SourceTable = { ...stored };
  const origins = columns.map((column): Origin => ({ field: schema.fields[column]!, table }));
  // pandas stores a range index as three numbers, which no filter could keep true. A named one becomes a column.
  const range = options.columns ? undefined : statedRange(schema.metadata);
  let index: Origin | undefined;
  if (range && range.name !== null) {
    const field = plainField(indexColumnName(range, schema.fields), STORED_TYPES.int64);
    const metadata = withIndexInColumn(schema.metadata, range, field.name);
    table.schema = { ...schema, fields: [...schema.fields, field], metadata };
    index = { field, table };
  }
  const named = options.tensors?.map(indexOf);
  const tensors = origins.filter(
    ({ field }, at) => named?.includes(columns[at]!) ?? isTensorByDefault(field, name),
  );
  // This refuses a column that was named as a tensor and holds no numbers.
  for (const { field } of tensors) planField(field, name);
  let count = 0;

  function tensorField(origin: Origin, array: MemoryArray): Tensor {
    function refusal(code: 'NULL_VALUES' | 'RAGGED_ROWS', what: string): TensorcatError {
      const others = tensors.filter((own) => own !== origin).map(({ field }) => field.name);
      const problem = `has ${what} in column ${describeValue(origin.field.name)}, which a tensor cannot hold.`;
      const remedy = `To read it as a column, pass ${optionText('tensors', others)}.`;
      return fileError(code, stored, `${problem} ${remedy}`);
    }
    let tensor: Tensor;
    try {
      tensor = tensorOf(origin.field, [wholeSlice(array)]);
    } catch (error) {
      if (isTensorcatError(error, 'NULL_VALUES')) throw refusal(error.code, 'nulls');
      if (isTensorcatError(error, 'RAGGED_ROWS'))
        throw refusal(error.code, 'rows of several shapes');
      throw error;
    }
    const [first, row] = [(origin.row ??= rowOf(tensor)).shape, rowOf(tensor).shape];
    if (sameShape(first, row)) return withOrigins(tensor, [origin]);
    throw refusal('RAGGED_ROWS', `rows of shape ${formatShape(first)} and ${formatShape(row)}`);
  }

  function fromArrays(arrays: readonly MemoryArray[]): Rows {
    const { length } = arrays[0]!;
    const fields = origins.map((origin, at): [string, Rows[string]] => [
      origin.field.name,
      tensors.includes(origin)
        ? tensorField(origin, arrays[at]!)
        : new ArrowColumn([partOf(origin, arrays[at]!)]),
    ]);
    if (index) {
      const array = arrayOfValues(index.field, rangeValues(range!, count, length));
      fields.push([index.field.name, new ArrowColumn([partOf(index, array)])]);
    }
    count += length;
    return Object.fromEntries(fields);
  }

  return {
    columns,
    fromArrays,
    async fromSlices(slices) {
      const arrays: MemoryArray[] = [];
      for (const [at, slice] of slices.entries())
        arrays.push(await loadSlice(slice, options, origins[at]!.field));
      return fromArrays(arrays);
    },
    finish() {
      table.rows = count;
      return count > 0 ? [] : [fromArrays(origins.map(({ field }) => takeRanges(field, [])))];
    },
  };
}

/**
 * Pieces of about 4 MiB, or the table's own batches where those are smaller. The next is read while
 * the caller works on one. It leaves the dataset open.
 */
export async function* readTableRows(
  dataset: Dataset,
  options: RowsOptions,
): AsyncGenerator<Rows, void> {
  const pieces = piecesOf(dataset, options);
  try {
    for (let next = pieces.next(), step; !(step = await next).done;) {
      // Its failure is reported in turn, and must not count as unhandled until then.
      (next = pieces.next()).catch(() => undefined);
      yield step.value;
    }
  } finally {
    await pieces.return();
  }
}

async function* piecesOf(dataset: Dataset, options: RowsOptions): AsyncGenerator<Rows, void> {
  const table = tableOf(dataset);
  const rows = await table.countRows();
  const reader = createRowReader({ name: dataset.name, schema: table.schema, rows }, options);
  const batches = table.read(reader.columns, { from: 0, to: rows }, { signal: options.signal });
  for await (const batch of releasing(batches)) {
    const size = Math.ceil(PIECE_BYTES / (await meanRowBytes(batch.columns)));
    for (const { columns } of cutInto(batch, size)) {
      options.signal?.throwIfAborted();
      yield await reader.fromSlices(columns);
    }
  }
  yield* reader.finish();
}
