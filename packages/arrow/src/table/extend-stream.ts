// More rows for a stream with any columns. Its schema is written already, so they must fit that.
import { selectEntry, type ByteSource, type Dataset, type ReadOptions } from '@tensorcat/core';
import { coalesceChunks, describeValue, fileError, type Named } from '@tensorcat/core/internal';
import { listNames } from '../errors.js';
import { Type } from '../ipc/generated.js';
import { openArrowDataset } from '../ipc/read/open.js';
import { scanTableStream, type StreamEnd } from '../ipc/scan.js';
import { describeField, textMetadata, type Field } from '../ipc/schema.js';
import { withoutBounds } from '../metadata/geo.js';
import { jsonAt, objectOf } from '../metadata/json.js';
import { countsRows, rangeIndexOf, withoutUnnamedRange } from '../metadata/pandas.js';
import { hasTensorExtension } from '../tensor/extensions.js';
import { countNulls } from './bitmaps.js';
import { conformField } from './conform.js';
import { renameColumn, selectColumns, setColumn } from './derive.js';
import { planDictionaries } from './dictionaries.js';
import { tableMessages } from './encode.js';
import { haveSameChildren, sameLayout, someField } from './fields.js';
import { joinTables, type JoinTablesOptions } from './join.js';
import { createMessageWriter } from './messages.js';
import { tensorColumns } from './of-dataset.js';
import {
  releasing,
  tableOf,
  wholeSlice,
  type Slice,
  type Table,
  type TableDataset,
} from './table.js';
import { isNull } from './widen-type.js';

export interface StreamExtension extends StreamEnd {
  /** Those that the stream holds so far. */
  rows: number;
  newRows: number;
  columns: string[];
  /** The dictionaries and batches that go at `end`. Each chunk is valid until the next. */
  messages: AsyncIterable<Uint8Array>;
  marker: Uint8Array;
  close(): Promise<void>;
}

function misfit(stream: Named, problem: string, union = false): Error {
  const remedy = `Join the old and the new into another file with concat${union ? ' and `union: true`' : ''}.`;
  return fileError('SCHEMA_MISMATCH', stream, `${problem} ${remedy}`);
}

/** The schema says where a pandas range index stops, and pandas ignores one that is too short. */
function checkIndex(stream: Dataset, rows: number): void {
  const range = rangeIndexOf(tableOf(stream).schema.metadata, rows);
  if (!range || countsRows(range)) return;
  const name =
    range.name === null ? 'a pandas index' : `the pandas index ${describeValue(range.name)}`;
  throw misfit(stream, `has ${name} as a range, which cannot grow.`);
}

/** The table to start a stream with. Later rows would outdate GeoParquet bounds and pandas row numbers. */
export function asGrowingTable(dataset: Dataset): TableDataset {
  const table = tableOf(dataset);
  const schema = {
    ...table.schema,
    metadata: withoutUnnamedRange(withoutBounds(table.schema.metadata)),
  };
  return { ...dataset, metadata: textMetadata(schema.metadata), table: { ...table, schema } };
}

function checkBounds(stream: Dataset, joined: Dataset): void {
  const [held, needed] = [stream, joined].map((dataset) => {
    const columns = objectOf(jsonAt(tableOf(dataset).schema.metadata, 'geo')?.columns);
    const bounds = Object.values(columns).map(objectOf);
    return JSON.stringify(bounds.map(({ bbox, geometry_types: types = [] }) => [bbox, types]));
  });
  if (held === needed || held === '[]') return;
  throw misfit(stream, 'has GeoParquet bounds or geometry types that the new rows would outdate.');
}

/**
 * The new rows with the stream's columns. A tensor may come from a file that gives it no name, so if
 * it is the only column without a match, it takes the name of the stream's column that has none.
 */
async function matchColumns(stream: Dataset, rows: Dataset, union: boolean): Promise<Dataset> {
  const [held, given] = [stream, rows].map(({ entries }) => entries.map(({ name }) => name));
  const missing = held!.filter((name) => !given!.includes(name));
  const extra = given!.filter((name) => !held!.includes(name));
  // The name of a column that is stored among others says what it holds.
  const isUnnamed = given!.length === 1 || Boolean(tableOf(rows).tensors?.length);
  const isTensor = extra.length === 1 && tensorColumns(rows).includes(extra[0]!);
  const places =
    missing.length > 1 ? tensorColumns(stream).filter((name) => missing.includes(name)) : missing;
  const takesName = isUnnamed && isTensor && places.length === 1;
  const lists = `has the columns ${listNames(held!)}, and the new rows have ${listNames(given!)}.`;
  if (extra.length > Number(takesName)) {
    const problem = `${lists} An append cannot add a column. Name only the file's in \`keep\`, or join the old and the new into another file with concat and \`union: true\`.`;
    throw fileError('SCHEMA_MISMATCH', stream, problem);
  }
  if (missing.length > Number(takesName) && !union) {
    const problem = `${lists} Give them the same ones with \`keep\` or \`keepFrom\`, or to fill the rest with nulls, pass \`union: true\`.`;
    throw fileError('SCHEMA_MISMATCH', stream, problem);
  }
  let matched = takesName ? await renameColumn(rows, extra[0]!, places[0]!) : rows;
  // A tensor is stored as the stream has it: as an extension, or as a plain list.
  const fieldOf = (table: Dataset, name: string): Field =>
    tableOf(table).schema.fields.find((field) => field.name === name)!;
  for (const name of tensorColumns(matched)) {
    const own = fieldOf(stream, name);
    const plainList = !hasTensorExtension(own);
    if (plainList !== hasTensorExtension(fieldOf(matched, name))) continue;
    if (plainList || own.type.id === Type.FixedSizeList) {
      const tensor = await selectEntry(matched, name).open();
      const others = matched.entries.map((entry) => entry.name).filter((other) => other !== name);
      matched = await setColumn(await selectColumns(matched, others), name, tensor, { plainList });
    }
  }
  return matched;
}

function haveSameIds(a: Field, b: Field): boolean {
  return a.dictionary?.id === b.dictionary?.id && haveSameChildren(a, b, haveSameIds);
}

/** A column is judged by its slice, and the arrays below it as a whole. */
async function hasForbiddenNulls(field: Field, slice: Slice): Promise<boolean> {
  const { array } = slice;
  // The null type has no bitmap to count in.
  if (
    !field.nullable &&
    array.nulls > 0 &&
    (isNull(array.field) || (await countNulls(slice, {})) > 0)
  )
    return true;
  for (const [at, child] of slice.array.children.entries()) {
    if (await hasForbiddenNulls(field.children[at]!, wholeSlice(child))) return true;
  }
  return false;
}

/** The first of the fields that allows no nulls where the table has some. */
async function findForbiddenNulls(fields: Field[], table: Table): Promise<Field | undefined> {
  const strict = [...fields.keys()].filter((at) => someField(fields[at]!, (own) => !own.nullable));
  if (strict.length === 0) return undefined;
  const batches = table.read(strict, { from: 0, to: await table.countRows() });
  for await (const { columns } of releasing(batches)) {
    for (const [at, index] of strict.entries())
      if (await hasForbiddenNulls(fields[index]!, columns[at]!)) return fields[index];
  }
  return undefined;
}

/** Checks that a stream can take the table `rows`. It changes nothing. */
export async function extendStream(
  bytes: ByteSource,
  rows: Dataset,
  options: ReadOptions & JoinTablesOptions = {},
): Promise<StreamExtension> {
  const { signal, dropMetadata, union = false } = options;
  const found = await scanTableStream(bytes, { signal });
  const { context } = tableOf(rows);
  const whole = { name: bytes.name, size: found.end, read: bytes.read };
  const opening = { signal, context, schemaOnly: true, allowUnfinished: true };
  const opened = await openArrowDataset(whole, opening);
  // A join ignores the metadata of a table with no rows, but this header stays whatever it holds.
  const oldRows = Math.max(1, found.rows);
  // The scan has counted the rows, which would otherwise take a second walk through the stream.
  const stream = { ...opened, table: { ...tableOf(opened), countRows: async () => oldRows } };
  const { fields } = stream.table.schema;
  checkIndex(stream, found.rows);
  const matched = await matchColumns(stream, rows, union);
  const joined = await joinTables([stream, matched], { dropMetadata, union });
  checkBounds(stream, joined);
  // This refuses ordered categories that contradict the stream's, for which it reads all of those.
  if (found.rows > 0 && fields.some((field) => someField(field, (own) => own.dictionary?.ordered)))
    await planDictionaries(joined, true, { signal });
  const newRows = joined.rows! - oldRows;
  const { schema } = joined.table;
  const conformed = schema.fields.map((field, at) => conformField(field, fields[at]));
  // Not a slice, which would drop the categories that no new row uses.
  const rest: Table = {
    ...joined.table,
    schema: { ...schema, fields: conformed },
    spans: undefined,
    countRows: async () => newRows,
    read: (columns, { from, to }, reading) =>
      joined.table.read(columns, { from: oldRows + from, to: oldRows + to }, reading),
  };
  const added = { ...joined, rows: newRows, table: rest };
  const planned = await planDictionaries(added, true, { signal });
  for (const [at, needed] of planned.fields.entries()) {
    const field = fields[at];
    if (field?.name === needed.name && sameLayout(field, needed) && haveSameIds(field, needed))
      continue;
    const has = field?.name === needed.name ? describeField(field) : 'nothing';
    const problem = `has ${has} in column ${describeValue(needed.name)}, and the new rows need ${describeField(needed)}.`;
    throw misfit(bytes, problem, union);
  }
  const strict = await findForbiddenNulls(fields, rest);
  if (strict) {
    const problem = `allows no nulls in column ${describeValue(strict.name)}, and the new rows have some.`;
    throw misfit(bytes, problem, union);
  }
  const writer = createMessageWriter(stream.table.schema, 'stream', { signal });
  const messages = tableMessages(added.table, planned, writer, { signal });
  return {
    ...found,
    newRows,
    columns: fields.map(({ name }) => name),
    messages: coalesceChunks(messages, { reuse: true }),
    marker: writer.tail(),
    close: () => joined.close().finally(() => stream.close()),
  };
}
