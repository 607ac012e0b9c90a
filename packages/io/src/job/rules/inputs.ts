// What each way of choosing rules starts from, and what they share.
import type { Dataset } from '@tensorcat/core';
import { loadArrow } from '../../formats/metadata/entry.js';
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
export interface Planned extends Omit<Plan, 'operation' | 'output' | 'encoding'> {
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
