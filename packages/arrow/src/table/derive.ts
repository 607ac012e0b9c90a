// A table made from another: some of its columns, perhaps renamed, and new ones beside them.
// Selecting, renaming, setting a column and writing tensors as a table are all this.
import {
  concatSources,
  TensorcatError,
  type Context,
  type Dataset,
  type Entry,
  type TensorSource,
} from '@tensorcat/core';
import { describeValue, fileError, type MetadataOptions } from '@tensorcat/core/internal';
import type { ByteQueue } from '../ipc/buffers/queue.js';
import { describeField, textMetadata, type Field, type Metadata } from '../ipc/schema.js';
import { columnMetadata } from '../metadata/fields.js';
import { joinSchemaMetadata } from '../metadata/schema.js';
import { rebuiltField, type RebuildOptions } from '../metadata/tensor.js';
import { columnIndex, selectIndex } from '../tensor/select.js';
import { rowOf, tensorField } from '../tensor/write/column.js';
import { tensorArray } from './array-bytes.js';
import { conformArray } from './conform.js';
import { tableOf, type ArrayData, type Table, type TableDataset } from './table.js';

/** A column of the base table, by its `index`; or a `tensor`; or an `array` that is computed. */
export interface DerivedColumn {
  field: Field;
  index?: number;
  tensor?: TensorSource;
  array?: ArrayData;
  /** Whether the array has one value in all rows. */
  isConstant?: boolean;
  /** For any but a tensor. */
  entry?: Entry;
}

interface Derivation {
  columns: readonly DerivedColumn[];
  rows: number;
  metadata: Metadata;
  context?: Context;
}

/** The dataset of a table that is read from `inputs`, of which the first gives its name. */
export function tableDataset(
  inputs: readonly Dataset[],
  table: Table,
  rows: number,
  entries: readonly Entry[],
): TableDataset {
  const { format, name } = inputs[0]!;
  return {
    format,
    name,
    entries,
    metadata: textMetadata(table.schema.metadata),
    rows,
    inputs,
    table,
    select: (selection) => entries[selectIndex({ name }, table.schema, selection)]!,
    close: async () => undefined,
  };
}

export function describeColumn(field: Field): Omit<Entry, 'open'> {
  return { name: field.name, storedType: describeField(field), ...columnMetadata(field) };
}

function entryOf(column: DerivedColumn): Entry {
  const { field, tensor } = column;
  if (!tensor) return { ...column.entry!, name: field.name };
  return {
    ...describeColumn(field),
    spec: { dtype: tensor.dtype, shape: tensor.shape },
    // The caller closes what it opens, and the tensor is not its to close.
    open: async () => concatSources([tensor], { axis: 0, limits: false }),
  };
}

/** Closing the result stops its reads, and leaves `base` and the tensors open. */
export function deriveTable(base: Dataset, derivation: Derivation): TableDataset {
  const { columns, rows, metadata } = derivation;
  const tensors = columns.flatMap(({ tensor }) => tensor ?? []);
  const isAllTensors = tensors.length > 0 && tensors.length === columns.length;
  const stored = isAllTensors ? undefined : (base as Partial<TableDataset>).table;
  const unfinished = new Set<ByteQueue>();
  const table: Table = {
    schema: {
      fields: columns.map(({ field }) => field),
      metadata,
      bigEndian: stored?.schema.bigEndian ?? false,
    },
    context: derivation.context ?? stored?.context ?? tensors[0]?.context,
    spans: stored && [
      {
        dataset: base,
        from: 0,
        to: rows,
        columns: columns.map(({ index, isConstant }) => (isConstant ? 'constant' : index)),
      },
    ],
    isPart: stored?.isPart,
    isUnbatched: stored ? stored.isUnbatched : true,
    tensors: [...(stored?.tensors ?? []), ...tensors],
    countRows: async () => rows,
    async *read(wanted, range, options) {
      const chosen = wanted.map((at): number | ArrayData => {
        const { index, tensor, array, field } = columns[at]!;
        if (!tensor) return array ?? index!;
        return conformArray(tensorArray(tensor, field, range.to, unfinished), field);
      });
      const indices = chosen.filter((column) => typeof column === 'number');
      const batches =
        stored && indices.length > 0
          ? stored.read(indices, range, options)
          : [{ rows: range.to - range.from, columns: [] }];
      let from = range.from;
      for await (const batch of batches) {
        const to = from + batch.rows;
        let next = 0;
        const slices = chosen.map((array) =>
          typeof array === 'number' ? batch.columns[next++]! : { array, from, to },
        );
        from = to;
        yield { ...batch, columns: slices };
      }
    },
  };
  return {
    ...tableDataset([base], table, rows, columns.map(entryOf)),
    async close() {
      for (const queue of unfinished) await queue.close();
      unfinished.clear();
    },
  };
}

export function columnsOf(dataset: Dataset): DerivedColumn[] {
  const { fields } = tableOf(dataset).schema;
  return fields.map((field, index) => ({ field, index, entry: dataset.entries[index]! }));
}

/** Brings what the schema says of the columns up to date. `replaced` is what a tensor stands for. */
export async function withColumns(
  dataset: Dataset,
  columns: readonly DerivedColumn[],
  replaced?: Field,
  options: MetadataOptions = {},
): Promise<TableDataset> {
  const { schema, countRows } = tableOf(dataset);
  const rows = await countRows();
  const outputs = columns.map(({ field, index, tensor }) => ({
    field,
    twins: [tensor ? replaced : schema.fields[index ?? -1]],
  }));
  const metadata = joinSchemaMetadata([{ name: dataset.name, schema, rows }], outputs, options);
  return deriveTable(dataset, { columns, rows, metadata });
}

function checkNameIsFree(dataset: Dataset, name: string, own?: number): void {
  if (!dataset.entries.some((entry, index) => entry.name === name && index !== own)) return;
  const problem = `has a column ${describeValue(name)} already. Choose another name with \`column\`.`;
  throw fileError('INVALID_OPTION', dataset, problem, { option: 'column' });
}

/** Only these columns, in the table's own order. */
export async function selectColumns(
  dataset: Dataset,
  names: readonly string[],
): Promise<TableDataset> {
  const { schema } = tableOf(dataset);
  const wanted = new Set(names.map((name) => columnIndex(dataset, schema, name)));
  const columns = columnsOf(dataset).filter((_, index) => wanted.has(index));
  return withColumns(dataset, columns);
}

export async function renameColumn(
  dataset: Dataset,
  from: string,
  to: string,
): Promise<TableDataset> {
  const index = columnIndex(dataset, tableOf(dataset).schema, from);
  checkNameIsFree(dataset, to, index);
  const columns = columnsOf(dataset);
  columns[index]!.field = { ...columns[index]!.field, name: to };
  return withColumns(dataset, columns);
}

/** By default, only a new column of rank 1 or 2 is a plain list. */
export interface SetColumnOptions extends RebuildOptions {
  /** The column whose place, kind of type and metadata the tensor takes. Without it, it comes last. */
  replaces?: string;
}

/** The table with `tensor`, which has a row for each of its rows, as the column `name`. */
export async function setColumn(
  dataset: Dataset,
  name: string,
  tensor: TensorSource,
  options: SetColumnOptions = {},
): Promise<TableDataset> {
  const { replaces, plainList = tensor.shape.length <= 2 } = options;
  const { schema, countRows } = tableOf(dataset);
  const index = replaces === undefined ? undefined : columnIndex(dataset, schema, replaces);
  checkNameIsFree(dataset, name, index);
  const row = rowOf(tensor);
  const rows = await countRows();
  if (rows !== tensor.shape[0]) {
    const message =
      `${dataset.name ?? 'The table'} has ${rows} rows, but ${tensor.name ?? 'the tensor'}, which ` +
      `is to be its column ${describeValue(name)}, has ${tensor.shape[0]}.`;
    throw new TensorcatError('SHAPE_MISMATCH', message);
  }
  const columns = columnsOf(dataset);
  const old = index === undefined ? undefined : schema.fields[index]!;
  const field = old
    ? rebuiltField([{ name: dataset.name, value: old }], row, { ...options, column: name })
    : tensorField(row, { column: name, plainList });
  columns[index ?? columns.length] = { field, tensor };
  return withColumns(dataset, columns, old, options);
}
