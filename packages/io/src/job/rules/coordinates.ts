// The coordinates of Zarr arrays: times are put on one scale, and other dimensions must line up.
import {
  byteSize,
  castSource,
  isTensorcatError,
  selectEntry,
  type Dataset,
  type Entry,
} from '@tensorcat/core';
import {
  blocksOf,
  collectMismatches,
  describeValue,
  findEntry,
  isDropped,
  refuseMetadata,
  sameShape,
} from '@tensorcat/core/internal';
import { checkedReplicas } from '../../formats/replicas.js';
import { decodeTimes, timeEncodingOf, type TimeEncoding } from '../../formats/zarr/times.js';
import { openDataset } from '../../inputs/open-dataset.js';
import type { JobRequest } from '../options.js';
import type { JobInput } from './inputs.js';

const COMPARED_BYTES = 2 ** 22;

/**
 * The inputs with their times as datetime64: all times in a join on a named dimension, and otherwise
 * those whose units differ. A worker would open them as stored, but Zarr is never queued.
 */
export function withDecodedTimes({ axis }: JobRequest, inputs: JobInput[]): JobInput[] {
  const encodings = new Map<Entry, TimeEncoding>();
  const byName = new Map<string, Entry[]>();
  for (const { dataset } of inputs.filter(isZarr)) {
    const bounded = dataset.entries.filter(({ metadata }) => metadata?.has('bounds'));
    for (const entry of dataset.entries) {
      const encoding = timeEncodingOf(entry, bounded);
      if (encoding) encodings.set(entry, encoding);
      if (!byName.get(entry.name)?.push(entry)) byName.set(entry.name, [entry]);
    }
  }
  const decoded = new Map<Entry, Entry>();
  for (const entries of byName.values()) {
    const all = entries.flatMap((entry) => encodings.get(entry) ?? []);
    const differ = all.some(({ step, epoch }) => step !== all[0]!.step || epoch !== all[0]!.epoch);
    if (all.length < entries.length || !(differ || typeof axis === 'string')) continue;
    entries.forEach((entry, at) => decoded.set(entry, decodeTimes(entry, all[at]!, all)));
  }
  if (decoded.size === 0) return inputs;
  const replace = (entry: Entry): Entry => decoded.get(entry) ?? entry;
  return inputs.map(({ dataset, ...input }) => {
    const select = (name?: string | number): Entry => replace(selectEntry(dataset, name));
    return { ...input, dataset: { ...dataset, entries: dataset.entries.map(replace), select } };
  });
}

function isZarr({ dataset }: JobInput): boolean {
  return dataset.format === 'zarr';
}

/**
 * Refuses coordinates that differ, other than those along the joined dimension, whether or not they
 * are kept. `joinedIn` gives an input's joined arrays. The result has those that the caller drops.
 */
export async function checkCoordinates<Input extends JobInput>(
  request: JobRequest,
  inputs: readonly Input[],
  joinedIn: (input: Input) => readonly Entry[],
  axisOf: (entry: Entry) => number | undefined,
): Promise<Set<string>> {
  const byName = new Map<string, Map<Entry, string | undefined>>();
  const parents: Dataset[] = [];
  try {
    for (const input of inputs.length > 1 ? inputs.filter(isZarr) : []) {
      const parent = await openParent(input, request);
      if (parent) parents.push(parent);
      const group = parent ?? input.dataset;
      for (const entry of joinedIn(input)) {
        for (const coordinate of coordinatesOf(entry, axisOf(entry), group)) {
          const holders = byName.get(coordinate.name) ?? new Map<Entry, string | undefined>();
          byName.set(coordinate.name, holders.set(coordinate, group.name));
        }
      }
    }
    const problems = new Map<string, string>();
    for (const [name, holders] of byName) {
      const problem = isDropped(name, request) ? 'are dropped' : await findDifference(holders);
      if (problem) problems.set(name, `The coordinates ${describeValue(name)} ${problem}.`);
    }
    collectMismatches(request, (options) => {
      for (const [name, problem] of problems) refuseMetadata(name, problem, options);
    });
    return new Set(problems.keys());
  } finally {
    for (const parent of parents) await parent.close();
  }
}

/** An array that is named by its own folder, as in jan.zarr/t2m, has its coordinates in the group. */
async function openParent(input: JobInput, request: JobRequest): Promise<Dataset | undefined> {
  const group = /^(.+\.zarr[/\\])[^/\\?]+[/\\]?$/is.exec(String(input.ref.location))?.[1];
  const [array, other] = input.dataset.entries;
  if (!group || other || !array?.dimNames) return undefined;
  const { http, redirect, signal } = request;
  // The folder above need not be a group, or one that can be listed.
  return openDataset(group, { http, redirect, signal }).catch(() => undefined);
}

/** The arrays that are named as its dimensions or in its "coordinates", and do not run along `axis`. */
function coordinatesOf(entry: Entry, axis: number | undefined, group: Dataset): Entry[] {
  const { name, dimNames = [], metadata } = entry;
  const joined = axis === undefined ? undefined : dimNames.at(axis);
  const names = [...dimNames, ...(metadata?.get('coordinates')?.split(' ') ?? [])];
  return names
    .filter((own) => own !== '' && own !== joined)
    .flatMap(
      (own) => findEntry(group, name.replace(/[^/]*$/, '') + own) ?? findEntry(group, own) ?? [],
    )
    .filter((found) => found !== entry && found.spec?.shape.length !== 0)
    .filter((found) => !joined || !found.dimNames?.includes(joined));
}

/** It continues a sentence about the coordinates. */
async function findDifference(
  holders: Map<Entry, string | undefined>,
): Promise<string | undefined> {
  const [first, ...others] = [...holders.keys()] as [Entry, ...Entry[]];
  for (const other of others) {
    const where = `${holders.get(first)} and ${holders.get(other)}`;
    if (!first.spec || !other.spec) return `of ${where} are no numbers, and cannot be compared`;
    const isSame =
      sameShape(first.spec.shape, other.spec.shape) &&
      first.metadata?.get('units') === other.metadata?.get('units') &&
      (await haveSameValues(first, other));
    if (!isSame) return `differ between ${where}, so their values do not line up`;
  }
  return undefined;
}

async function haveSameValues(a: Entry, b: Entry): Promise<boolean> {
  const stored = [await a.open(), await b.open()];
  const sources =
    a.spec!.dtype === b.spec!.dtype ? stored : stored.map((one) => castSource(one, 'float64'));
  const compared = checkedReplicas(a.name, sources);
  try {
    for (const { offset, length } of blocksOf(0, byteSize(compared), COMPARED_BYTES))
      await compared.read(offset, new Uint8Array(length));
    return true;
  } catch (error) {
    if (isTensorcatError(error, 'REPLICA_MISMATCH')) return false;
    throw error;
  }
}
