// Tables that have the same rows, as one table. Tensor columns of one name are joined, and other
// shared columns must be equal row by row, which proves that the rows line up.
import {
  concatSources,
  isTensorcatError,
  TensorcatError,
  type Context,
  type Dataset,
  type Entry,
  type TensorSource,
} from '@tensorcat/core';
import {
  collectMismatches,
  confirmShape,
  describeValue,
  invalidOption,
  offsetsOf,
  type MetadataOptions,
} from '@tensorcat/core/internal';
import { describeField, type Field, type Metadata } from '../ipc/schema.js';
import { mergeFieldMetadata } from '../metadata/fields.js';
import { joinSchemaMetadata } from '../metadata/schema.js';
import { rebuiltField } from '../metadata/tensor.js';
import { hasFixedSize, isTensorField } from '../tensor/select.js';
import { rowOf } from '../tensor/write/column.js';
import { matchColumns, membersOf, type Member } from './columns.js';
import { compareColumn, isComparable, readInStep, type Side } from './compare.js';
import { deriveTable, tableDataset, type DerivedColumn } from './derive.js';
import { tableOfDataset } from './of-dataset.js';
import { storedSpans } from './spans.js';
import { tableOf, type Range, type Table, type TableDataset } from './table.js';
import type { Match } from './widen-type.js';
import { inCommonDType } from './widen.js';

export interface SideBySideOptions extends MetadataOptions {
  /** The axis on which tensor columns of one name are joined. Default 1. */
  axis?: number;
  /** Shared columns that must be the same although they are tensors, or are copied from the first input. */
  rules?: Readonly<Record<string, 'same' | 'copy'>>;
  context?: Context;
}

/** A column in one of the inputs. `column` is its index there, and `index` that among all inputs'. */
interface Place extends Side {
  name: string;
  value: Field;
  index: number;
  entry: Entry;
}

/** What is done with one column of the output. `tensor` is set if it is joined, and otherwise its places are compared. */
interface Step {
  match: Match;
  places: Place[];
  tensor?: TensorSource;
}

function checkRowCounts(members: readonly Member[]): void {
  if (members.every(({ rows }) => rows === members[0]!.rows)) return;
  const counts = members.map(({ dataset, name, rows }, at) => {
    const isJoined = (storedSpans(dataset)?.length ?? 0) > 1;
    return `${isJoined ? 'the side that begins with ' : ''}${name ?? `input ${at}`} has ${rows}`;
  });
  const message =
    `Tables side by side must have as many rows as each other, but ${counts.join(', and ')}. ` +
    'Rows are matched by position. A join by key is a job for DuckDB.';
  throw new TensorcatError('SHAPE_MISMATCH', message);
}

function placesOf(members: readonly Member[], match: Match, starts: readonly number[]): Place[] {
  return members.flatMap(({ dataset, name = 'an input' }, at) => {
    const column = match.places[at];
    if (column === undefined) return [];
    const [table, entry] = [tableOf(dataset), dataset.entries[column]!];
    return { name, table, column, entry, index: starts[at]! + column, value: match.twins[at]! };
  });
}

async function joinTensors(
  places: readonly Place[],
  axis: number,
  opened: TensorSource[],
): Promise<TensorSource> {
  for (const { entry, value } of places) {
    opened.push(await entry.open());
    if (!hasFixedSize(value)) await confirmShape(opened.at(-1)!);
  }
  const tensors = opened.slice(-places.length);
  const joined = concatSources(inCommonDType(tensors) ?? tensors, { axis, limits: false });
  if (joined.plan.axis !== 0) return joined;
  throw invalidOption('axis', axis, 'Side by side, tensors are joined on an axis within the rows.');
}

function checkComparable({ name }: Match, places: readonly Place[]): void {
  if (isComparable(places.map(({ value }) => value))) return;
  const types = places.map((place) => `${describeField(place.value)} in ${place.name}`);
  const message = `The column ${describeValue(name)} must be the same in tables side by side, but it is ${types.join(', and ')}.`;
  throw new TensorcatError('SCHEMA_MISMATCH', message, { column: name });
}

async function planStep(
  match: Match,
  places: Place[],
  { axis = 1, rules = {} }: SideBySideOptions,
  opened: TensorSource[],
): Promise<Step> {
  const rule = Object.hasOwn(rules, match.name) ? rules[match.name] : undefined;
  if (rule === 'copy' || places.length === 1) return { match, places: places.slice(0, 1) };
  try {
    if (!rule && places.every(({ value }) => isTensorField(value)))
      return { match, places, tensor: await joinTensors(places, axis, opened) };
  } catch (error) {
    // Lists of several lengths, such as token ids, are no tensor.
    if (!isTensorcatError(error, 'RAGGED_ROWS')) throw error;
  }
  checkComparable(match, places);
  return { match, places };
}

/** Every column of every input, in one table. */
function allColumns(members: readonly Member[], compared: ReadonlySet<number>): TableDataset {
  const inputs = members.map(({ dataset }) => dataset);
  const tables = inputs.map(tableOf);
  const sides = tables.flatMap((table) =>
    table.schema.fields.map((_, column) => ({ table, column })),
  );
  const { dataset, rows, schema } = members[0]!;
  // A writer may copy the first input's columns, but must read those that are compared.
  const columns = sides.map((_, at) =>
    at < schema.fields.length && !compared.has(at) ? at : undefined,
  );
  const table: Table = {
    schema: { ...schema, fields: members.flatMap((member) => member.schema.fields) },
    context: tables[0]!.context,
    spans: [{ dataset, from: 0, to: rows, columns }],
    tensors: tables.flatMap(({ tensors }) => tensors ?? []),
    isPart: tables.some(({ isPart }) => isPart),
    isUnbatched: tables.every(({ isUnbatched }) => isUnbatched),
    countRows: async () => rows,
    read(wanted, range, options) {
      const chosen = wanted.map((at) => sides[at]!);
      return readInStep(chosen, range, options);
    },
  };
  const entries = inputs.flatMap((input) => input.entries);
  return tableDataset(inputs, table, rows, entries);
}

/** Compares the shared columns in these rows, unless that was done before. */
function createCheck(steps: readonly Step[], context?: Context): (rows: Range) => Promise<void> {
  const checks: (Range & { done: Promise<void> })[] = [];
  async function compare(rows: Range): Promise<void> {
    for (const { match, places } of steps)
      await compareColumn(match.name, places, rows, { signal: context?.signal });
  }
  return (rows) => {
    const earlier = checks.findLast(({ from, to }) => from <= rows.from && rows.to <= to);
    if (!earlier) checks.push({ ...rows, done: compare(rows) });
    return (earlier ?? checks.at(-1)!).done;
  };
}

function joinSchemas(
  members: readonly Member[],
  steps: readonly Step[],
  given: MetadataOptions,
): { columns: DerivedColumn[]; metadata: Metadata } {
  return collectMismatches(given, (options) => {
    const columns = steps.map(({ match: { name }, places, tensor }): DerivedColumn => {
      if (tensor)
        return { field: rebuiltField(places, rowOf(tensor), { ...options, column: name }), tensor };
      const { value, index, entry } = places[0]!;
      const subject = `metadata of column ${describeValue(name)}`;
      const metadata = mergeFieldMetadata(places, { ...options, subject });
      return { field: { ...value, metadata }, index, entry };
    });
    const outputs = steps.map(({ match, places }, at) => ({
      field: columns[at]!.field,
      twins: match.twins.map((twin) => places.find(({ value }) => value === twin)?.value),
    }));
    const metadata = joinSchemaMetadata(members, outputs, { ...options, sideBySide: true });
    return { columns, metadata };
  });
}

/**
 * The inputs' columns side by side. An input may be a dataset of tensors. Shared columns are
 * compared before their rows are given, and before an entry is opened: the first row that differs is
 * a ROW_MISMATCH. Closing the result leaves the inputs open.
 */
export async function joinSideBySide(
  inputs: readonly Dataset[],
  options: SideBySideOptions = {},
): Promise<TableDataset> {
  const { context } = options;
  const tables: TableDataset[] = [];
  for (const input of inputs) tables.push(await tableOfDataset(input, { plainRank: 2, context }));
  const members = await membersOf(tables);
  checkRowCounts(members);
  const { rows } = members[0]!;
  const starts = offsetsOf(members.map(({ schema }) => schema.fields.length));
  const opened: TensorSource[] = [];
  const steps: Step[] = [];
  for (const match of matchColumns(members, 'all'))
    steps.push(await planStep(match, placesOf(members, match, starts), options, opened));
  const compared = steps.filter(({ places, tensor }) => !tensor && places.length > 1);
  const check = createCheck(compared, context);
  const base = allColumns(members, new Set(compared.map(({ places }) => places[0]!.index)));
  const derived = deriveTable(base, { ...joinSchemas(members, steps, options), rows, context });
  const table: Table = {
    ...derived.table,
    async *read(columns, range, readOptions) {
      if (!readOptions?.sizesOnly) await check(range);
      yield* derived.table.read(columns, range, readOptions);
    },
  };
  const entries = derived.entries.map((entry) => ({
    ...entry,
    open: () => check({ from: 0, to: rows }).then(entry.open),
    openRows: undefined,
  }));
  return {
    ...tableDataset(inputs, table, rows, entries),
    async close() {
      for (const made of [derived, ...tables, ...opened.splice(0)]) await made.close?.();
    },
  };
}
