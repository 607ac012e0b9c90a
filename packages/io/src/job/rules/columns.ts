// The rules of a table's columns. Row after row, each is joined on axis 0. Side by side, tensor
// columns of one name are joined on the axis, and the rest are compared or copied.
import { selectEntry, TensorcatError, type Dataset } from '@tensorcat/core';
import {
  describeValue,
  fileError,
  findEntry,
  listSome,
  optionText,
} from '@tensorcat/core/internal';
import { loadArrow } from '../../formats/metadata/entry.js';
import { countRows, withSpec } from '../builders/specs.js';
import type { JobRequest } from '../options.js';
import { bySide, type PlannedEntry, type Rule } from '../plan.js';
import { hasInnerRanges } from '../slice.js';
import { capacityOf, checkRoom, findDimensions, keptNames, selectOne } from './choose.js';
import { namesOf, plannedInput, sidesOf, type JobInput, type Planned } from './inputs.js';
import { takesOneEntry } from './one-tensor.js';

/** Whether one column of each input can be written as it is stored, with no need to be a tensor. */
export function canStayColumn(request: JobRequest, inputs: JobInput[]): boolean {
  const { operation, rows, axis = 0, as } = request;
  if (operation === 'stack' || rows || as || axis !== 0) return false;
  return inputs.every(({ dataset }) => dataset.table) && capacityOf(request) === 'columns';
}

/** Whether the inputs' columns are joined as they are stored, and not read as tensors. */
export async function isTableJob(request: JobRequest, inputs: JobInput[]): Promise<boolean> {
  const { keepFrom, format, axis, union } = request;
  if (keepFrom) return true;
  if (!takesOneEntry(request, inputs)) return inputs.some(({ dataset }) => dataset.table);
  if (!inputs.every(({ dataset }) => dataset.table)) return false;

  const { tensorColumns } = await loadArrow();
  const names = inputs.map(({ dataset, select }) => select ?? dataset.entries[0]?.name);
  const areTensors = inputs.every(({ dataset }, at) => tensorColumns(dataset).includes(names[at]!));
  const { dataset, select } = inputs[0]!;
  const haveOtherNames = select === undefined && new Set(names).size > 1;
  if (!canStayColumn(request, inputs)) {
    // Lone columns, such as the vectors and their labels, go side by side.
    return !areTensors && haveOtherNames && Number(axis) > 0;
  }
  if (!areTensors) return true;
  // Bare tensors are joined whatever they are called.
  if (haveOtherNames) return union === true;
  // Parquet's pages can then be copied. A lone tensor in Arrow has a known size, and so resumes.
  if (format !== 'parquet') return false;
  if (axis === 0 || dataset.entries.length > 1) return true;
  // From rank 4 up, the default axis of a bare tensor is not 0.
  const { spec } = await withSpec(selectEntry(dataset, select));
  return !spec || spec.shape.length < 4;
}

interface Columns {
  /** Of all inputs, in the order in which they first appear. */
  names: string[];
  tensors: Set<string>;
  /** The output's name for the column that each input gives as its tensor. */
  selected?: string;
  /** For each input: its own name for that column. */
  chosen: (string | undefined)[];
  /** For each input: the output's names for its columns. */
  own: string[][];
}

async function findColumns({ keepFrom, column }: JobRequest, inputs: JobInput[]): Promise<Columns> {
  const { tensorColumns } = await loadArrow();
  const tensorsOf = inputs.map(({ dataset }) => tensorColumns(dataset));
  const chosen = inputs.map(({ ref, dataset, select }, at) => {
    if (ref.paired) return undefined;
    if (!keepFrom || select !== undefined) return select;
    if (dataset.entries.length === 1) return dataset.entries[0]!.name;
    return tensorsOf[at]!.length === 1 ? tensorsOf[at]![0] : undefined;
  });
  const first = chosen.find((name) => name !== undefined);
  // The new name is given before the tables of `keepFrom` are added, which may have the old one.
  const selected = keepFrom && first !== undefined ? (column ?? first) : first;
  const renamed = (names: string[], at: number): string[] =>
    names.map((name) => (name === chosen[at] ? selected! : name));
  const tensors = new Set(tensorsOf.flatMap(renamed));
  const own = inputs.map((input, at) => {
    const { ref, dataset, select } = input;
    if (ref.paired && select !== undefined) return [select];
    if (dataset.table || ref.paired) return renamed(namesOf(input), at);
    // This refuses several tensors of which none is selected.
    selectEntry(dataset, select);
    if (selected !== undefined) {
      tensors.add(selected);
      return [selected];
    }
    const table = inputs.find((other) => other.dataset.table)!;
    const reason = `but ${dataset.name} holds one tensor and no columns`;
    throw selectOne(table.dataset, namesOf(table), [...tensors], reason);
  });
  return { names: [...new Set(own.flat())], tensors, selected, chosen, own };
}

/** The table's one tensor: what `keep` goes beside, and what a cast applies to. */
function defaultColumn(inputs: JobInput[], { selected, tensors }: Columns): string | undefined {
  if (selected !== undefined || tensors.size === 0) return selected;
  if (tensors.size === 1) return [...tensors][0];
  try {
    // A tensor extension goes before plain lists.
    return selectEntry(inputs[0]!.dataset).name;
  } catch {
    return undefined;
  }
}

function keptColumns({ keep }: JobRequest, inputs: JobInput[], columns: Columns): Set<string> {
  const { names, selected, own } = columns;
  const { dataset } = inputs[0]!;
  const hasSelected = inputs.some(({ select }) => select !== undefined);
  if (keep === 'all' || (keep === undefined && !hasSelected)) return new Set(names);
  const paired = own.filter((_, at) => inputs[at]!.ref.paired).flat();
  if (keep === undefined) return keptNames(dataset, names, [selected!, ...paired], []);
  const indexes = inputs.flatMap(({ index }) => index ?? []);
  return keptNames(dataset, names, [defaultColumn(inputs, columns) ?? [], indexes].flat(), keep);
}

/** The options that need to know which column is the tensor. */
function optionOfOneColumn(request: JobRequest, axis: number): string | undefined {
  const { cast, slice, column, as, operation } = request;
  if (cast !== undefined) return 'cast';
  if (as !== undefined) return 'as';
  if (slice !== undefined && hasInnerRanges(slice)) return 'slice';
  if (operation === 'split' && axis !== 0) return 'axis';
  return column === undefined ? undefined : 'column';
}

function noTarget(
  dataset: Dataset,
  option: string,
  tensors: string[],
  kept: string[] | 'all',
): Error {
  const names = kept === 'all' ? dataset.entries.map(({ name }) => name) : kept;
  const candidates = tensors.length > 0 ? tensors : names;
  const found = tensors.length > 0 ? `the tensors ${listSome(tensors)}` : 'no tensor column';
  const remedy = `${optionText('select', candidates[0])} with ${optionText('keep', kept)}`;
  const problem = `has ${found}, and \`${option}\` applies to one column. Name it, as in ${remedy}.`;
  return fileError('AMBIGUOUS_SELECTION', dataset, problem, { candidates });
}

/** 0 for rows. Another may stay negative, since tensor columns differ in rank. */
async function axisOf(
  { axis = 0 }: JobRequest,
  dataset: Dataset,
  columns: Columns,
): Promise<number> {
  const entries = dataset.entries.filter(({ name }) => columns.tensors.has(name));
  if (typeof axis === 'string') return [...(await findDimensions(dataset, axis)).values()][0]!;
  if (axis >= -1 || entries.length !== 1) return axis;
  return (await entries[0]!.open()).shape.length === -axis ? 0 : axis;
}

/** Files of `keepFrom` that are as many as the inputs are taken for pairs, whose rows must agree. */
async function checkPairing(
  request: JobRequest,
  inputs: JobInput[],
  { selected }: Columns,
): Promise<void> {
  const { axis = 0, keep = 'all', asGiven } = request;
  const refuse = (message: string): Error =>
    new TensorcatError('INVALID_OPTION', message, { option: 'keepFrom' });
  if (axis !== 0) throw refuse('`keepFrom` pairs rows, so the axis is 0. Drop `axis`.');
  const tables = inputs.filter(({ ref }) => ref.paired).map(({ dataset }) => dataset);
  for (const table of tables) {
    if (!table.table) {
      const problem = `is ${table.format}, which has no columns. Give \`keepFrom\` Arrow or Parquet tables.`;
      throw fileError('UNSUPPORTED_FORMAT', table, problem);
    }
    if (selected === undefined || !findEntry(table, selected)) continue;
    if (keep !== 'all' && !keep.includes(selected)) continue;
    const remedy =
      'Give the tensor another name with `column`, or name the other columns in `keep`.';
    throw refuse(
      `${table.name} has a column ${describeValue(selected)}, which is the tensor's name too. ${remedy}`,
    );
  }
  if (asGiven || inputs.length !== 2 * tables.length) return;
  for (const [at, table] of tables.entries()) {
    const { dataset, select } = inputs[at]!;
    const [expected, found] = [await countRows(dataset, select), await countRows(table)];
    if (found === expected) continue;
    const problem = `has ${found} rows, but ${dataset.name} has ${expected}. Check that they are a pair, or pass \`asGiven: true\`.`;
    throw fileError('SHAPE_MISMATCH', table, problem, { found, expected });
  }
}

export async function planColumns(request: JobRequest, opened: JobInput[]): Promise<Planned> {
  const { operation, keepFrom, column } = request;
  const { dataset } = opened[0]!;
  const columns = await findColumns(request, opened);
  const kept = keptColumns(request, opened, columns);
  const keptTensors = [...columns.tensors].filter((name) => kept.has(name));
  const wider = operation === 'append' ? 'append to an .arrows file' : 'write .parquet or .arrow';
  checkRoom(request, dataset, [...kept], keptTensors, wider);
  const axis = await axisOf(request, dataset, columns);
  if (keepFrom) await checkPairing(request, opened, columns);

  const isOnlyTensor = !keepFrom && keptTensors.length === 1;
  const target = columns.selected ?? (isOnlyTensor ? keptTensors[0] : undefined);
  const option = optionOfOneColumn(request, axis);
  if (option && target === undefined)
    throw noTarget(
      dataset,
      option,
      keptTensors,
      kept.size === columns.names.length ? 'all' : [...kept],
    );

  const sideOf = keepFrom
    ? opened.map(({ ref }) => (ref.paired ? 1 : 0))
    : axis === 0
      ? []
      : sidesOf(request, opened);
  const inputs = opened.map((input, at) =>
    plannedInput({ ...input, select: columns.chosen[at] }, sideOf[at]),
  );
  const sides = bySide({ inputs }, columns.own).map((side) => new Set(side.flat()));
  function ruleOf(name: string): Rule {
    if (!kept.has(name)) return 'skip';
    if (sides.length === 1) return { axis: 0 };
    const isOwn = keepFrom && name === target;
    if (isOwn || sides.filter((side) => side.has(name)).length < 2) return 'copy';
    return columns.tensors.has(name) && !keepFrom ? { axis } : 'same';
  }
  const entries = columns.names.map((name): PlannedEntry => ({ name, rule: ruleOf(name) }));
  const datasets = opened.map((input) => input.dataset);
  return { form: 'table', inputs, datasets, entries, axis, target, column };
}
