// A checkpoint in shards, with an index whose "weight_map" gives the shard of each name.
import type { Dataset, Entry } from '@tensorcat/core';
import {
  fileError,
  findEntry,
  forEachConcurrently,
  invalidFile,
  limitExceeded,
  listSome,
} from '@tensorcat/core/internal';
import type { DecodedDataset, FormatFile } from '../driver.js';
import { isRecord, readJson, textsOf } from '../json.js';
import { MAX_TENSORS } from '../limits.js';

const OPENS_AT_ONCE = 8;
/** These follow from the tensors, and are wrong for any other choice of them. */
const TOTALS = ['total_size', 'total_parameters'];

export async function openCheckpoint({ bytes, folder }: FormatFile): Promise<DecodedDataset> {
  const { name } = bytes;
  const index = await readJson(bytes);
  const shardOf = weightMapOf(name, index);
  const opened = new Map<string, Dataset>();
  const paths = [...new Set(shardOf.values())];
  await forEachConcurrently(paths, OPENS_AT_ONCE, async (path) => {
    opened.set(path, await folder!.openDataset(path));
  });
  const shards = new Map(paths.map((path) => [path, opened.get(path)!]));
  const notes = textsOf(Object(index).metadata).filter(([key]) => !TOTALS.includes(key));
  const metadata = metadataOf([...shards, ['index', { metadata: new Map(notes) }]]);
  const entries = entriesOf(name, shardOf, shards);
  return { format: 'checkpoint-index', name, entries, metadata, close: async () => {} };
}

function weightMapOf(name: string | undefined, index: unknown): Map<string, string> {
  const weights = isRecord(index) ? index.weight_map : undefined;
  if (!isRecord(weights)) throw invalidFile(name, 'it has no "weight_map"');
  const pairs = Object.entries(weights);
  if (pairs.length > MAX_TENSORS) throw limitExceeded(name, `${pairs.length} names`, MAX_TENSORS);
  const bad = pairs.find(([, path]) => typeof path !== 'string');
  if (bad) throw invalidFile(name, `it gives no file for ${JSON.stringify(bad[0])}`);
  return new Map(pairs as [string, string][]);
}

/** An index that disagrees with its shards is from another save, so nothing is taken from either. */
function entriesOf(
  name: string | undefined,
  shardOf: Map<string, string>,
  shards: Map<string, Dataset>,
): Entry[] {
  const entries: Entry[] = [];
  const faults: string[] = [];
  for (const [key, path] of shardOf) {
    const entry = findEntry(shards.get(path)!, key);
    if (entry) entries.push(entry);
    else faults.push(`${key} is not in ${path}`);
  }
  for (const [path, shard] of shards) {
    const unlisted = shard.entries.filter((entry) => shardOf.get(entry.name) !== path);
    for (const entry of unlisted)
      faults.push(`${path} has ${entry.name}, which is not listed there`);
  }
  if (faults.length === 0) return entries;
  const problem = `disagrees with its shards: ${listSome(faults)}. Save or fetch the checkpoint again, or name a shard itself.`;
  throw fileError('INVALID_FILE', name, problem);
}

/** A key on which the shards differ is kept for each of them, as SHARD/KEY. */
function metadataOf(shards: [path: string, Pick<Dataset, 'metadata'>][]): Map<string, string> {
  const first = new Map<string, string>();
  const differing = new Set<string>();
  for (const [key, value] of shards.flatMap(([, { metadata }]) => [...metadata])) {
    if (!first.has(key)) first.set(key, value);
    else if (first.get(key) !== value) differing.add(key);
  }
  const all = new Map<string, string>();
  for (const [path, { metadata }] of shards) {
    for (const [key, value] of metadata)
      all.set(differing.has(key) ? `${path}/${key}` : key, value);
  }
  return all;
}
