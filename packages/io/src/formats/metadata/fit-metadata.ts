// Puts a dataset's metadata where a format has a place for it.
import type { Dataset, Entry } from '@tensorcat/core';
import {
  collectMismatches,
  describeValue,
  isDropped,
  isWritersNote,
  refuseMetadata,
  takeDimNames,
  withDimNames,
  type EntryMetadata,
  type MetadataOptions,
  type TensorMetadata,
} from '@tensorcat/core/internal';
import type { DecodedDataset, LayoutOptions } from '../driver.js';
import { driverFor } from '../registry.js';
import { TIME_TYPE_KEY } from '../time-types.js';
import { readMetadata } from './entry.js';

export interface FittedMetadata {
  dataset: Dataset;
  /** The keys that a format of numbers alone leaves out. */
  notStored: string[];
}

const NUMBERS_ALONE = ['npy', 'npz', 'raw'];

function rankOf({ spec, dimNames }: Entry): number {
  return spec?.shape.length ?? dimNames?.length ?? 0;
}

function isBare({ metadata, dimNames }: EntryMetadata): boolean {
  return !metadata?.size && !dimNames?.some(Boolean);
}

/** Only a tensor extension has a place for dimension names, and not for the first axis. */
function fitToColumn(entry: Entry, plainList?: boolean): Entry {
  const rank = rankOf(entry);
  if (!entry.dimNames || !(plainList || entry.dimNames.at(-rank))) return entry;
  return { ...entry, metadata: withDimNames(entry, rank) };
}

/**
 * The dataset to encode in that format. .npy and .npz ask for the numbers alone. Any other format
 * stores each key, or the key is refused.
 */
export async function fitMetadata(
  dataset: DecodedDataset,
  options: Pick<LayoutOptions, 'format' | 'plainList'> & MetadataOptions,
): Promise<FittedMetadata> {
  const { name: format, table } = driverFor(options.format);
  const withEntries = (entries: Entry[], metadata = dataset.metadata): Dataset =>
    metadata === dataset.metadata && entries.every((entry, at) => entry === dataset.entries[at])
      ? dataset
      : { ...dataset, entries, metadata };
  if (table) {
    const entries = dataset.entries.map((entry) => fitToColumn(entry, options.plainList));
    return { dataset: withEntries(entries), notStored: [] };
  }
  const isMessage = format === 'arrow-tensor-message';
  if (!isMessage && format !== 'safetensors' && !NUMBERS_ALONE.includes(format))
    return { dataset, notStored: [] };

  const read = await readMetadata(dataset, options);
  const found = [...read.metadata].map(([key, value]) => ({ key, value, path: key }));
  for (const entry of dataset.entries) {
    const own = read.of(entry);
    if (isBare(own)) continue;
    for (const [key, value] of withDimNames(own, rankOf({ ...entry, ...own })))
      found.push({ key, value, path: isMessage ? key : `${entry.name}/${key}` });
  }
  const wanted = found.filter(({ key }) => !isDropped(key, options));
  const bare = dataset.entries.map((entry) =>
    isBare(entry) ? entry : { ...entry, metadata: undefined, dimNames: undefined },
  );
  if (NUMBERS_ALONE.includes(format)) {
    const keys = wanted
      .filter(({ key, value }) => !isWritersNote(key, value))
      .map(({ key }) => key);
    // NumPy's own header holds the unit of a time.
    const entries = bare.map((entry, at) => {
      const unit =
        format !== 'raw' &&
        !isDropped(TIME_TYPE_KEY, options) &&
        read.of(dataset.entries[at]!).metadata?.get(TIME_TYPE_KEY);
      return unit ? { ...entry, metadata: new Map([[TIME_TYPE_KEY, unit]]) } : entry;
    });
    const notStored = [...new Set(keys)].filter((key) => key !== TIME_TYPE_KEY || format === 'raw');
    return { dataset: withEntries(entries, new Map()), notStored };
  }

  const stored = new Map<string, string>();
  collectMismatches(options, (collecting) => {
    for (const { key, value, path } of wanted) {
      const problem = `${format} cannot store the metadata ${describeValue(key)}, which`;
      const refuse = (why: string): void => refuseMetadata(key, `${problem} ${why}.`, collecting);
      if (!isMessage && /\p{Surrogate}/u.test(value)) refuse('is not text');
      else if ((stored.get(path) ?? value) !== value) refuse('has two values');
      else stored.set(path, value);
    }
  });
  if (!isMessage) return { dataset: withEntries(bare, stored), notStored: [] };
  const entries = bare.map((entry) => ({
    ...entry,
    ...takeDimNames({ metadata: stored }, rankOf(entry)),
  }));
  return { dataset: withEntries(stored.size > 0 ? entries : bare, new Map()), notStored: [] };
}

/** Of a dataset with one entry. */
export function metadataOfTensor({ metadata, entries: [entry] }: Dataset): TensorMetadata {
  const toRecord = (map?: ReadonlyMap<string, string>): Record<string, string> | undefined =>
    map?.size ? Object.fromEntries(map) : undefined;
  const dimNames = entry!.dimNames?.some(Boolean) ? entry!.dimNames : undefined;
  return { dataset: toRecord(metadata), entry: toRecord(entry!.metadata), dimNames };
}
