import type { Dataset } from '@tensorcat/core';
import { compareMetadata } from '../formats/metadata/join-metadata.js';
import { asStored } from '../formats/metadata/entry.js';
import { combineEntries } from './builders/tensors.js';
import type { MergeFilesOptions } from './options.js';
import { checkPrefix, rankOf, resolveMerge } from './rules/merge.js';
import { listRules, type MergeRules } from './rules/patterns.js';
import { groupsOf, withMetadata } from './rules/resolve.js';

export interface MergeOptions extends Pick<
  MergeFilesOptions,
  'axis' | 'prefix' | 'cast' | 'unsafe' | 'dropMetadata'
> {
  rules?: MergeRules;
}

/**
 * Merges the ranks of a checkpoint, each name by its rule. It is lazy: the headers are checked
 * now, and replicas as they are read. Closing the inputs is left to their opener.
 *
 * @example
 * const ranks = await Promise.all(paths.map((path) => openDataset(path)));
 * const rules = { '*.o_proj.weight': 1, '*norm*': 'same', '*.weight': 0 } as const;
 * await writeDataset('model.safetensors', mergeDatasets(ranks, { rules }));
 */
export function mergeDatasets(given: readonly Dataset[], options: MergeOptions = {}): Dataset {
  checkPrefix(given, options.prefix);
  const inputs = given.map((input) => rankOf(input, undefined, options.prefix));
  const entries = resolveMerge(inputs, listRules(options.rules), options);
  const read = new Map(inputs.map((input) => [input, asStored(input)]));
  const found = compareMetadata(groupsOf(inputs, entries), read, options);
  return combineEntries({ ...withMetadata(entries, found), unsafe: options.unsafe }, inputs);
}
