// A file's name, taken apart once for all the checks of a set of inputs.
import { describeLocation } from '../stores/location.js';
import { HASH_MARK, splitAtNumbers } from './order.js';

/** train-00001-of-00003.parquet: what comes before the index, the index, and the total. */
const SHARD_OF = /^(?<start>.*?)(?<index>\d+)[-_]?of[-_]?(?<total>\d+)(?!\d)/i;
/** verl's name for the file of one rank. */
const RANK_OF = /^(?<start>.*)world_size_(?<total>\d+)_rank_(?<index>\d+)/;

export interface FileName {
  /** As it may be shown. */
  path: string;
  folder: string;
  base: string;
  /** The base without its suffix. */
  stem: string;
  /** The stem, with one mark in place of each number or hash. */
  pattern: string;
  hasHash: boolean;
  /** The stem's last number, or Infinity. */
  last: number;
  /** The path as text and numbers in turn. */
  parts: string[];
  /** For a name that says how many files its set has. They count from 0 or from 1. */
  shard?: { set: string; index: number; total: number };
}

export function shownName(location: string): string {
  return describeLocation(location).replace(/^\.\/|\/$/g, '');
}

/** A browser has no node:path. */
export function parseName(location: string): FileName {
  const path = shownName(location);
  const slash = Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\'));
  const [folder, base] = [slash < 0 ? '.' : path.slice(0, slash), path.slice(slash + 1)];
  const stem = base.replace(/(?<=.)\.[^.]*$/, '');
  const ofStem = splitAtNumbers(stem);
  const pattern = ofStem.filter((_, at) => at % 2 === 0).join(HASH_MARK);
  const hasHash = ofStem.some((part) => part.includes(HASH_MARK));
  const last = Number(ofStem.at(-2) ?? Infinity);
  const { start, index, total } = (RANK_OF.exec(base) ?? SHARD_OF.exec(base))?.groups ?? {};
  const shard = total ? { set: `${start}/${total}`, index: +index!, total: +total } : undefined;
  return { path, folder, base, stem, pattern, hasHash, last, parts: splitAtNumbers(path), shard };
}

/** Items whose key is undefined are left out. */
export function groupBy<T>(items: readonly T[], keyOf: (item: T) => unknown): T[][] {
  const groups = new Map<unknown, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}

/** For each name, those of its numbers that are not the same in all names. */
export function varyingNumbers(names: readonly FileName[]): number[][] {
  const all = names.map(({ parts }) => parts.filter((_, at) => at % 2 === 1).map(Number));
  const varies = all[0]?.map((first, at) => all.some((numbers) => numbers[at] !== first));
  return all.map((numbers) => numbers.filter((_, at) => varies![at]));
}
