// What each way of choosing rules starts from, and what they share.
import { TensorcatError, type Dataset } from '@tensorcat/core';
import { describeValue, listSome, optionText } from '@tensorcat/core/internal';
import { loadArrow, readMetadata } from '../../formats/metadata/entry.js';
import { driverFor, hasTensorSuffix } from '../../formats/registry.js';
import type { InputRef } from '../../inputs/expand.js';
import type { OpenedInput } from '../../inputs/open-inputs.js';
import { parseLocation, type Location } from '../../stores/location.js';
import type { JobRequest } from '../options.js';
import type { Plan, PlannedInput } from '../plan.js';

export interface JobRef extends Partial<Omit<InputRef, 'location'>> {
  location: Location;
  /** It came from `keepFrom`. */
  paired?: boolean;
}

export interface JobInput extends OpenedInput<JobRef> {
  /** The name of a pandas index that is stored as a range, and not as a column. */
  index?: string;
}

/** The part of a plan that depends on the inputs. */
export interface Planned extends Pick<
  Plan,
  | 'form'
  | 'inputs'
  | 'entries'
  | 'metadata'
  | 'axis'
  | 'target'
  | 'column'
  | 'prefix'
  | 'modelFiles'
> {
  datasets: Dataset[];
  assumedRanks?: number;
}

export function plannedInput({ ref, select, offset }: JobInput, side?: number): PlannedInput {
  const location =
    typeof ref.location === 'string' ? ref.location : parseLocation(ref.location).name;
  return { location, offset, select, partition: ref.partition, side };
}

export async function withIndexNames(opened: readonly JobInput[]): Promise<JobInput[]> {
  const inputs: JobInput[] = [];
  for (const input of opened) {
    const { dataset } = input;
    const index = dataset.table && (await (await loadArrow()).rangeIndexName(dataset));
    inputs.push({ ...input, index });
  }
  return inputs;
}

/** The names of its entries, its pandas index, and the keys of the Hive folders that it lies in. */
export function namesOf({ dataset, ref, index }: JobInput): string[] {
  const implied = [index ?? [], ref.partition?.map(({ name }) => name) ?? []].flat();
  const names = dataset.entries.map(({ name }) => name);
  return [...names, ...implied.filter((name) => !names.includes(name))];
}

/**
 * Each argument, such as a folder, is one side. A lone argument would leave nothing to join on the
 * axis, so unless it is to be split, its files are a side each.
 */
export function sidesOf({ operation }: JobRequest, inputs: readonly JobInput[]): number[] {
  const numbers = inputs.map(({ ref }, at) => ref.argument ?? at);
  const sides = new Map([...new Set(numbers)].map((number, side) => [number, side]));
  const isByFile = sides.size === 1 && operation !== 'split';
  return numbers.map((number, at) => (isByFile ? at : sides.get(number)!));
}

/** What the output's format has room for. */
export function capacityOf({ format, output }: JobRequest): 'columns' | 'tensors' | 'one tensor' {
  // An append finds out from the file itself.
  if (!format && !hasTensorSuffix(output)) return 'columns';
  const { table, encode } = driverFor(format, output);
  if (table) return 'columns';
  return encode ? 'tensors' : 'one tensor';
}

/** `reason` continues the sentence that lists the entries, and `likely` are those to suggest. */
export function selectOne(
  { name: location }: Dataset,
  names: readonly string[],
  likely: readonly string[],
  reason: string,
  otherwise = '',
): TensorcatError {
  const candidates = [...likely];
  const remedy = optionText('select', candidates[0] ?? names[0]);
  return new TensorcatError(
    'AMBIGUOUS_SELECTION',
    `${location} holds ${listSome(names)}, ${reason}. ${otherwise}To take one alone, pass ${remedy}.`,
    { location, candidates },
  );
}

/**
 * The command cuts its list at each comma, and people type it with spaces or paste it from Python.
 * A name that the inputs have as it stands is never changed.
 */
export function tidyNames(typed: readonly string[], known: ReadonlySet<string>): readonly string[] {
  const has = (text: string): boolean => known.has(text);
  if (typed.every(has)) return typed;
  if (has(typed.join())) return [typed.join()];
  const tidy = (text: string): string => text.replace(/^[\s[('"]+|[\s\])'"]+$/g, '');
  const names = typed.map((text) => [text, text.trim()].find(has) ?? tidy(text));
  return names.some(Boolean) ? names.filter((name) => name !== '' || has(name)) : typed;
}

/** For each entry that has a dimension of this name: its axis, counted from the end as dimension names are. */
export async function findDimensions(dataset: Dataset, name: string): Promise<Map<string, number>> {
  const { of } = await readMetadata(dataset);
  const axes = new Map<string, number>();
  for (const entry of dataset.entries) {
    const { dimNames = [] } = of(entry);
    if (dimNames.includes(name)) axes.set(entry.name, dimNames.indexOf(name) - dimNames.length);
  }
  return axes;
}

export async function noSuchDimension(dataset: Dataset, name: string): Promise<TensorcatError> {
  const { of } = await readMetadata(dataset);
  const known = new Set(dataset.entries.flatMap((entry) => of(entry).dimNames ?? []));
  known.delete('');
  const remedy = known.size > 0 ? `, or one of ${listSome([...known])}` : '';
  return new TensorcatError(
    'INVALID_AXIS',
    `${dataset.name} has no dimension named ${describeValue(name)}. Give \`axis\` a number${remedy}.`,
  );
}
