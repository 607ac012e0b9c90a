// Columns that a table implies and does not store: the keys of Hive folders, and pandas' range index.
import type { Dataset, TensorSource } from '@tensorcat/core';
import { describeValue, fileError, type Named } from '@tensorcat/core/internal';
import { STORED_TYPES, storedDType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import {
  frameOf,
  indexColumnName,
  rangeIndexOf,
  withIndexInColumn,
  type RangeIndex,
} from '../metadata/pandas.js';
import { integerSteps, repeated, sourceBytes, zeros } from './array-bytes.js';
import type { Member } from './columns.js';
import {
  columnsOf,
  deriveTable,
  describeColumn,
  withColumns,
  type DerivedColumn,
} from './derive.js';
import { plainField } from './fields.js';
import { tableOf, type ArrayData, type TableDataset } from './table.js';
import { nullArray } from './widen.js';

/** The types are those that pyarrow.dataset gives to partition keys. */
export interface ConstantColumn {
  name: string;
  type: 'int32' | 'string';
  value: number | string | null;
}

function integerColumn(name: string, tensor: TensorSource): DerivedColumn {
  const { dtype, shape } = tensor;
  const field = plainField(name, STORED_TYPES[storedDType(dtype)]);
  const buffers = [zeros(0), sourceBytes(tensor)];
  const array = { field, length: shape[0]!, nulls: 0, buffers, children: [] };
  const entry = { ...describeColumn(field), spec: { dtype, shape }, open: async () => tensor };
  return { field, entry, array };
}

function textArray(name: string, value: string, length: number): ArrayData {
  const text = new TextEncoder().encode(value);
  const offsets = sourceBytes(integerSteps(0, text.length, length + 1));
  const buffers = [zeros(0), offsets, repeated(text, text.length * length)];
  return { field: plainField(name, Type.LargeUtf8), length, nulls: 0, buffers, children: [] };
}

function constantColumn(
  file: Named,
  { name, type, value }: ConstantColumn,
  rows: number,
): DerivedColumn {
  if (typeof value === 'number') return integerColumn(name, integerSteps(value, 0, rows, 'int32'));
  const field = plainField(name, type === 'int32' ? STORED_TYPES.int32 : Type.Utf8);
  const problem = `has ${describeValue(value)} in column ${describeValue(name)}, and a tensor holds plain numbers or booleans.`;
  const code = value === null ? 'NULL_VALUES' : 'UNSUPPORTED_TYPE';
  const open = (): Promise<never> => Promise.reject(fileError(code, file, problem));
  const array = value === null ? nullArray(field, rows) : textArray(name, value, rows);
  return { field, entry: { ...describeColumn(field), open }, array };
}

/** The table with these columns at its end. One that it has already is left as it is. */
export async function addConstantColumns(
  dataset: Dataset,
  constants: readonly ConstantColumn[],
): Promise<TableDataset> {
  const rows = await tableOf(dataset).countRows();
  const added = constants
    .filter(({ name }) => !dataset.entries.some((entry) => entry.name === name))
    .map((constant) => ({ ...constantColumn(dataset, constant, rows), isConstant: true }));
  return withColumns(dataset, [...columnsOf(dataset), ...added]);
}

/** The name of the table's range index, if it has one. Such an index counts as a column. */
export async function rangeIndexName(dataset: Dataset): Promise<string | undefined> {
  const { schema, countRows } = tableOf(dataset);
  const range = frameOf(schema.metadata) && rangeIndexOf(schema.metadata, await countRows());
  return range && range.name !== null ? indexColumnName(range) : undefined;
}

function withColumn(member: Member, range: RangeIndex, column: string): Member {
  const { rows, schema } = member;
  const added = integerColumn(column, integerSteps(range.start, range.step, rows));
  const dataset = deriveTable(member.dataset, {
    columns: [...columnsOf(member.dataset), added],
    rows,
    metadata: withIndexInColumn(schema.metadata, range, column),
  });
  return { ...member, dataset, schema: dataset.table.schema };
}

/**
 * The ranges of several tables make no one range. This turns them into a column, if they have a name or another input has the index as a
 * column. All inputs that have rows must have that one index. `columns` has its name, if it did.
 */
export function indexAsColumn(members: Member[]): { members: Member[]; columns: string[] } {
  const unchanged = { members, columns: [] };
  const ranges = members.map(({ schema, rows }) => rangeIndexOf(schema.metadata, rows));
  const filled = [...members.keys()].filter((at) => members[at]!.rows > 0);
  const range = filled.map((at) => ranges[at]).find(Boolean);
  if (!range) return unchanged;
  if (range.name === null && filled.every((at) => ranges[at])) return unchanged;
  const fields = filled.flatMap((at) => (ranges[at] ? members[at]!.schema.fields : []));
  const column = indexColumnName(range, fields);
  const agree = filled.every((at) =>
    ranges[at]
      ? ranges[at].name === range.name
      : String(frameOf(members[at]!.schema.metadata)?.index_columns) === column,
  );
  if (!agree) return unchanged;
  return {
    members: members.map((own, at) => (ranges[at] ? withColumn(own, ranges[at], column) : own)),
    columns: [column],
  };
}
