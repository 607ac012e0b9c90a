// The entries of a dataset, as an encoder of many tensors holds them. An opened entry is a tree of
// lazy sources, which takes several kilobytes, so very many are opened only while they are read.
import type { Entry, TensorSource, TensorSpec } from '@tensorcat/core';
import type { DecodedDataset } from './driver.js';

/** Enough for all that is being read at one time. */
const KEPT_OPEN = 64;

export interface HeldEntry {
  entry: Entry;
  spec: TensorSpec;
  /** Absent where the dataset has `entryFiles`. */
  source?: TensorSource;
}

/** With `takesRaw`, a type that no dtype matches is held as its bits. Any other that is no tensor is refused. */
export async function holdEntries(
  { entries, entryFiles }: DecodedDataset,
  takesRaw = false,
): Promise<HeldEntry[]> {
  const held: HeldEntry[] = [];
  for (const entry of entries) {
    const stored = (takesRaw && entry.raw) || entry;
    const source = entryFiles && stored.spec ? undefined : await stored.open();
    held.push({ entry, spec: source ?? stored.spec!, source });
  }
  return held;
}

/** All that these entries are read from. */
export async function sourcesOf(
  { entryFiles }: DecodedDataset,
  held: readonly HeldEntry[],
): Promise<TensorSource[]> {
  if (!entryFiles) return held.map(({ source }) => source!);
  const lists = new Set<readonly TensorSource[]>();
  for (const { entry } of held) lists.add(await entryFiles(entry.name));
  return [...lists].flat();
}

/** Gives an entry's source. Of those that it has to open, it keeps the latest. */
export function createOpener(): (held: HeldEntry) => TensorSource | Promise<TensorSource> {
  // Not a Map: V8 links each table that a Map has outgrown to the next, so one that has reached the
  // old heap keeps all later values alive until a full collection.
  const recent: { entry: Entry; opening: Promise<TensorSource> }[] = [];
  return ({ entry, source }) => {
    const known = source ?? recent.findLast((one) => one.entry === entry)?.opening;
    if (known) return known;
    const opening = (entry.raw ?? entry).open();
    if (recent.push({ entry, opening }) > KEPT_OPEN) recent.shift();
    return opening;
  };
}
