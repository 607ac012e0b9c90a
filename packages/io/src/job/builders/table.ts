// A plan's table: each input's columns, joined row after row within a side, then side by side.
import {
  addConstantColumns,
  estimateTableBytes,
  joinSideBySide,
  joinTables,
  renameColumn,
  selectColumns,
  setColumn,
  sliceTable,
  tableOfDataset,
  type TableDataset,
} from '@tensorcat/arrow/internal';
import {
  byteSize,
  fitEmpty,
  planConcat,
  regionSource,
  selectEntry,
  type Dataset,
  type TensorSource,
} from '@tensorcat/core';
import { findEntry, offsetsOf, resolveAxis } from '@tensorcat/core/internal';
import type { DecodedDataset } from '../../formats/driver.js';
import { driverFor } from '../../formats/registry.js';
import { partSizes, sizesOnAxis } from '../cut.js';
import { bySide, keptEntries, type Plan, type PlannedInput } from '../plan.js';
import { boxOfSlice, hasInnerRanges, rowsOfSlice } from '../slice.js';
import { castTo } from './operands.js';
import { cutInOnePass } from './tensors.js';
import type { Joined, Owner } from './types.js';

/** An input as a table, with the target under its common name and the keys of its Hive folders. */
async function tableOfInput(
  { target }: Plan,
  { select, partition }: PlannedInput,
  input: DecodedDataset,
  { context, own }: Owner,
): Promise<Dataset> {
  if (!input.table) {
    const entries = [{ ...selectEntry(input, select), name: target! }];
    return own(await tableOfDataset({ ...input, entries }, { plainList: true, context }));
  }
  const table = partition ? own(await addConstantColumns(input, partition)) : input;
  return select === undefined || select === target
    ? table
    : own(await renameColumn(table, select, target!));
}

/** Casts the target and takes the slice's inner ranges of it, in each table that has it. */
async function changeTarget(plan: Plan, tables: Dataset[], { own }: Owner): Promise<Dataset[]> {
  const { target, as, cast, slice, dropMetadata } = plan;
  const isSliced = slice !== undefined && hasInnerRanges(slice);
  if (!as && !cast && !isSliced) return tables;
  const holders = tables.filter((table) => findEntry(table, target!));
  const opened: TensorSource[] = [];
  for (const table of holders) opened.push(await selectEntry(table, target).open());
  const sources = fitEmpty(opened);
  // The whole rows must fit together, however little of them the slice takes.
  const specs = sources.map(({ name, shape }) => ({ name, shape, dtype: sources[0]!.dtype }));
  const box = isSliced && boxOfSlice(slice, planConcat(specs, { axis: 0, limits: false }).shape);

  const changed = new Map<Dataset, Dataset>();
  for (const [at, source] of sources.entries()) {
    const cut = box
      ? regionSource(source, box.offset.with(0, 0), box.shape.with(0, source.shape[0]!))
      : source;
    // Each is cast by itself, so that inputs of several dtypes can meet.
    const values = castTo(cut, cast, plan);
    if (values === source && !as) continue;
    const table = holders[at]!;
    const options = { replaces: target, dropMetadata };
    changed.set(table, own(await setColumn(table, target!, values, options)));
  }
  return tables.map((table) => changed.get(table) ?? table);
}

/** One side's inputs, row after row. */
async function joinSide(
  plan: Plan,
  tables: Dataset[],
  side: number,
  { context, own }: Owner,
): Promise<TableDataset> {
  const { operation, axis, target, union, dropMetadata, encoding } = plan;
  const isOnlySide = plan.inputs[0]!.side === undefined;
  const kept = keptEntries(plan).map(({ name }) => name);
  const keepsAll = isOnlySide && kept.length === plan.entries.length;
  // The tables of `keepFrom` do not supply the target.
  const supplies = (name: string): boolean =>
    (name !== target || side === 0 || axis !== 0) && tables.some((table) => findEntry(table, name));
  // A pandas index stays a range only where one table is written to another as it is.
  const keepsRange =
    keepsAll && tables.length === 1 && operation !== 'append' && driverFor(encoding.format).table;
  const keep = keepsAll ? 'all' : kept.filter(supplies);
  const options = { union, dropMetadata, context, storeIndex: !keepsRange };
  const table = own(await joinTables(tables, { ...options, keep }));
  // The join adds the index unasked.
  const skipped = new Set(plan.entries.flatMap(({ name, rule }) => (rule === 'skip' ? name : [])));
  const names = table.entries.flatMap(({ name }) => (skipped.has(name) ? [] : name));
  return names.length < table.entries.length ? own(await selectColumns(table, names)) : table;
}

async function joinSides(plan: Plan, tables: Dataset[], owner: Owner): Promise<TableDataset> {
  const { axis, dropMetadata } = plan;
  const sides: TableDataset[] = [];
  for (const [side, given] of bySide(plan, tables).entries()) {
    // A cast or slice on the rows' axis applies to each input, and otherwise to the joined column.
    const changed = axis === 0 && side === 0 ? await changeTarget(plan, given, owner) : given;
    sides.push(await joinSide(plan, changed, side, owner));
  }
  // A column of lists that turns out to be no tensor is compared, and not joined.
  const rules = Object.fromEntries(
    keptEntries(plan).flatMap(({ name, rule }) =>
      rule === 'same' || rule === 'copy' ? [[name, rule]] : [],
    ),
  );
  const options = { axis, rules, dropMetadata, context: owner.context };
  const joined = sides.length === 1 ? sides[0]! : owner.own(await joinSideBySide(sides, options));
  return axis === 0 ? joined : ((await changeTarget(plan, [joined], owner))[0] as TableDataset);
}

export async function buildTable(
  plan: Plan,
  inputs: readonly Dataset[],
  owner: Owner,
): Promise<Joined> {
  const { slice, target, column = target, cut, axis } = plan;
  const tables: Dataset[] = [];
  for (const [at, input] of inputs.entries()) {
    tables.push(await tableOfInput(plan, plan.inputs[at]!, input, owner));
  }
  let whole = await joinSides(plan, tables, owner);
  if (slice !== undefined) {
    const { from, to } = rowsOfSlice(slice, whole.rows!);
    if (to - from < whole.rows!) whole = owner.own(await sliceTable(whole, from, to));
  }
  if (column !== target) whole = owner.own(await renameColumn(whole, target!, column!));
  if (!cut) return { whole, parts: [whole] };
  return { whole, ...(await (axis === 0 ? cutRows : cutColumn)(plan, whole, owner)) };
}

async function cutRows(
  plan: Plan,
  whole: TableDataset,
  { own }: Owner,
): Promise<Omit<Joined, 'whole'>> {
  const bytes = (from: number, to: number): Promise<number> => estimateTableBytes(whole, from, to);
  const sizes = await partSizes(plan, { name: 'the table', extent: whole.rows!, bytes });
  const parts: Dataset[] = [];
  for (const [at, from] of offsetsOf(sizes).entries()) {
    parts.push(own(await sliceTable(whole, from, from + sizes[at]!)));
  }
  return { sizes, parts };
}

/** On an inner axis each part has a range of the tensor column, and all of the other columns. */
async function cutColumn(
  plan: Plan,
  whole: TableDataset,
  owner: Owner,
): Promise<Omit<Joined, 'whole'>> {
  const { target, column = target!, dropMetadata } = plan;
  const source = await selectEntry(whole, column).open();
  const { dtype, shape } = source;
  const axis = resolveAxis(plan.axis, shape.length);
  const total = plan.cut!.partSize ? await estimateTableBytes(whole, 0, whole.rows!) : 0;
  const sizes = await sizesOnAxis(plan, [{ dtype, shape, axis }], total - byteSize(source));
  const parts: Dataset[] = [];
  for (const part of cutInOnePass(source, axis, sizes, owner)) {
    parts.push(owner.own(await setColumn(whole, column, part, { replaces: column, dropMetadata })));
  }
  return { sizes, parts };
}
