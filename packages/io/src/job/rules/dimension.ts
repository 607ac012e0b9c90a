// A join of files with many named tensors, such as Zarr groups, on one axis or named dimension.
import type { Dataset } from '@tensorcat/core';
import { optionText } from '@tensorcat/core/internal';
import { withSpecs } from '../builders/specs.js';
import type { JobRequest } from '../options.js';
import { checkCoordinates } from './coordinates.js';
import { checkRoom, findDimensions, keptNames, selectOne } from './choose.js';
import type { JobInput, Planned } from './inputs.js';
import { planTensors, resolveEntries } from './resolve.js';

/** Refuses a join of every entry where that is unlikely to be meant, or has no room. */
function checkJoinsAll(
  request: JobRequest,
  dataset: Dataset,
  names: readonly string[],
  target?: string,
): void {
  const { operation, axis, slice, column, cast } = request;
  const refuse = (reason: string, otherwise?: string): Error =>
    selectOne(dataset, names, names.toSorted(), reason, otherwise);
  checkRoom(request, dataset, names, names.toSorted(), 'write .npz');
  if (operation === 'append') throw refuse('and append takes one tensor from each input');
  const dimension = dataset.entries.flatMap(({ dimNames = [] }) => dimNames).find(Boolean);
  if (dimension ? typeof axis !== 'string' : axis === undefined) {
    const way = `To join each, name its axis, as in ${optionText('axis', dimension ?? 0)}. `;
    throw refuse(dimension ? 'whose dimensions have names' : 'and no axis is given', way);
  }
  if (slice !== undefined || column !== undefined || (cast && target === undefined)) {
    const option = slice !== undefined ? 'slice' : column !== undefined ? 'column' : 'cast';
    throw refuse(`and \`${option}\` applies to one tensor`);
  }
}

/** On a named axis, the entries that have that dimension are joined, and the rest must be equal. */
export async function planNamedTensors(request: JobRequest, opened: JobInput[]): Promise<Planned> {
  const { axis, keep = 'all', cast } = request;
  const { dataset } = opened.find((input) => input.dataset.entries.length > 1)!;
  const target = opened.find(({ select }) => select !== undefined)?.select;
  const known = new Set(opened.flatMap((input) => input.dataset.entries.map(({ name }) => name)));
  const kept = keptNames(dataset, [...known], target === undefined ? [] : [target], keep);
  checkJoinsAll(request, dataset, [...kept], target);

  const wanted = dataset.entries.filter(({ name }) => kept.has(name));
  const axes = typeof axis === 'string' ? await findDimensions(dataset, axis, wanted) : undefined;
  const dropped = await checkCoordinates(
    request,
    opened,
    (input) => input.dataset.entries.filter(({ name }) => axes?.has(name)),
    ({ name }) => axes!.get(name),
  );
  for (const name of dropped) kept.delete(name);
  const datasets: Dataset[] = [];
  for (const input of opened) datasets.push(await withSpecs(input.dataset, kept));
  const entries = resolveEntries(datasets, {
    skipping: 'name the others in `keep`',
    dtypeOf: (name, dtype) => (cast && name === target ? cast : dtype),
    ruleOf: (name) => ({
      rule: !kept.has(name) ? 'skip' : axes ? (axes.get(name) ?? 'same') : (axis as number),
    }),
  });
  return { ...(await planTensors(request, opened, datasets, entries)), target };
}
