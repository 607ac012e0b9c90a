// What the caller has chosen by name, among the columns of a table or among named tensors.
import type { Dataset, TensorcatError } from '@tensorcat/core';
import {
  describeValue,
  didYouMean,
  fileError,
  invalidOption,
  listSome,
  optionText,
} from '@tensorcat/core/internal';
import type { DecodedDataset } from '../../formats/driver.js';
import { readMetadata } from '../../formats/metadata/entry.js';
import { driverFor, hasTensorSuffix } from '../../formats/registry.js';
import type { JobRequest } from '../options.js';

/** `reason` continues the sentence that lists the entries, and `likely` are those to suggest. */
export function selectOne(
  dataset: Dataset,
  names: readonly string[],
  likely: readonly string[],
  reason: string,
  otherwise = '',
): TensorcatError {
  const remedy = `${otherwise}To take one alone, pass ${optionText('select', likely[0] ?? names[0])}.`;
  const problem = `holds ${listSome(names)}, ${reason}. ${remedy}`;
  return fileError('AMBIGUOUS_SELECTION', dataset, problem, { candidates: [...likely] });
}

/** The names that `keep` lists, after those that are `implied`. All must be among `names`. */
export function keptNames(
  dataset: DecodedDataset,
  names: string[],
  implied: readonly string[],
  keep: NonNullable<JobRequest['keep']>,
): Set<string> {
  if (keep !== 'all' && !(Array.isArray(keep) && keep.every((name) => typeof name === 'string')))
    throw invalidOption('keep', keep, 'Give column names in an array, or "all".');
  const known = new Set(names);
  const kept = new Set([...implied, ...(keep === 'all' ? names : tidyNames(keep, known))]);
  const unknown = [...kept].find((name) => !known.has(name));
  if (unknown === undefined) return kept;
  const problem = `has no ${dataset.table ? 'column' : 'tensor named'} ${describeValue(unknown)}.`;
  const remedy = `${didYouMean(unknown, names)}Choose from ${listSome(names)}.`;
  throw fileError('SELECTION_NOT_FOUND', dataset, `${problem} ${remedy}`, { candidates: names });
}

/**
 * The command cuts its list at each comma, and people type it with spaces or paste it from Python.
 * A name that the inputs have as it stands is never changed.
 */
function tidyNames(typed: readonly string[], known: ReadonlySet<string>): readonly string[] {
  const has = (text: string): boolean => known.has(text);
  if (typed.every(has)) return typed;
  if (has(typed.join())) return [typed.join()];
  const tidy = (text: string): string => text.replace(/^[\s[('"]+|[\s\])'"]+$/g, '');
  const names = typed.map((text) => [text, text.trim()].find(has) ?? tidy(text));
  return names.some(Boolean) ? names.filter((name) => name !== '' || has(name)) : typed;
}

/** What the output's format has room for. */
export function capacityOf({ format, output }: JobRequest): 'columns' | 'tensors' | 'one tensor' {
  // An append finds out from the file itself.
  if (!format && !hasTensorSuffix(output)) return 'columns';
  const { table, encode } = driverFor(format, output);
  if (table) return 'columns';
  return encode ? 'tensors' : 'one tensor';
}

/** Refuses a job that has room for one tensor only. `wider` is what would keep all of `names`. */
export function checkRoom(
  request: JobRequest,
  dataset: Dataset,
  names: readonly string[],
  tensors: readonly string[],
  wider: string,
): void {
  const { operation, rows, output } = request;
  const refuse = (reason: string, otherwise?: string): Error =>
    selectOne(dataset, names, tensors, reason, otherwise);
  if (operation === 'stack') throw refuse('and a stack takes one tensor from each input');
  if (rows) throw refuse('and `rows` takes one tensor apart');
  if (names.length > 1 && capacityOf(request) === 'one tensor')
    throw refuse(`but ${output} has room for one tensor`, `To keep them all, ${wider}. `);
}

/** The axis of that name in each entry that has it, counted from the end as dimension names are. */
export async function findDimensions(
  dataset: Dataset,
  name: string,
  entries = dataset.entries,
): Promise<Map<string, number>> {
  const { of } = await readMetadata(dataset);
  const axes = new Map<string, number>();
  const known = new Set<string>();
  for (const entry of entries) {
    const { dimNames = [] } = of(entry);
    if (dimNames.includes(name)) axes.set(entry.name, dimNames.indexOf(name) - dimNames.length);
    for (const other of dimNames.filter(Boolean)) known.add(other);
  }
  if (axes.size > 0) return axes;
  const others = known.size > 0 ? `, or one of ${listSome([...known])}` : '';
  const problem = `has no dimension named ${describeValue(name)}. Give \`axis\` a number${others}.`;
  throw fileError('INVALID_AXIS', dataset, problem);
}
