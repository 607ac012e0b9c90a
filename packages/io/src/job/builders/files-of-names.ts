import type { Dataset, TensorSource } from '@tensorcat/core';
import type { DecodedTensor } from '../../formats/decoded.js';
import { lineageOf } from '../../output/lineage.js';
import { holdersOf } from '../rules/holders.js';

/**
 * Gives one tensor of each file that a name is read from. A journal and a worker need each file's
 * version, which any of its tensors has, so names in the same files share one list.
 */
export function createFileFinder(
  inputs: readonly Dataset[],
): (name: string) => Promise<readonly TensorSource[]> {
  const byName = new Map<string, TensorSource[]>();
  const byFiles = new Map<string, TensorSource[]>();
  const fileOf = ({ origin, name, object }: Partial<DecodedTensor>): string =>
    `${object?.offset} ${origin?.location ?? name}`;
  return async (name) => {
    if (byName.has(name)) return byName.get(name)!;
    const opened = await Promise.all(holdersOf(inputs, name).map(({ open }) => open()));
    const stored = lineageOf(opened).filter(({ origin, derivedFrom }) => origin ?? !derivedFrom);
    const key = stored.map(fileOf).join('\0');
    if (!byFiles.has(key)) byFiles.set(key, stored);
    byName.set(name, byFiles.get(key)!);
    return byName.get(name)!;
  };
}
