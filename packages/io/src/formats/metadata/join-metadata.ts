// The metadata of a join of tensors.
import type { Dataset, Entry, TensorSource, TensorSpec } from '@tensorcat/core';
import {
  collectMismatches,
  describeValue,
  findEntry,
  mergeEntryMetadata,
  mergeMetadata,
  type EntryMetadata,
  type MetadataOptions,
  type TensorMetadata,
} from '@tensorcat/core/internal';
import type { DecodedDataset, LayoutOptions } from '../driver.js';
import { readMetadata, type DatasetMetadata } from './entry.js';
import { fitMetadata, metadataOfTensor } from './fit-metadata.js';

/** The entries that make one entry of the output. */
export interface EntryGroup {
  parts: readonly { dataset: Dataset; entry: Entry }[];
  /** That of the output's entry. */
  spec?: TensorSpec;
  /** For a stack: the new axis. */
  newAxis?: number;
}

export interface JoinedMetadata {
  metadata: Map<string, string>;
  /** One for each group. */
  entries: EntryMetadata[];
}

/** An entry with no rows has no values for its metadata to describe. */
function withoutEmpty(parts: EntryGroup['parts']): EntryGroup['parts'] {
  const filled = parts.filter(({ entry }) => entry.spec?.shape[0] !== 0);
  return filled.length > 0 ? filled : parts;
}

/** Compares the datasets once, and each entry with those of its group. */
export async function joinEntriesMetadata(
  groups: readonly EntryGroup[],
  { dropMetadata }: MetadataOptions = {},
): Promise<JoinedMetadata> {
  const read = new Map<Dataset, DatasetMetadata>();
  for (const { parts } of groups) {
    for (const { dataset } of withoutEmpty(parts))
      if (!read.has(dataset)) read.set(dataset, await readMetadata(dataset, { dropMetadata }));
  }
  return compareMetadata(groups, read, { dropMetadata });
}

/** As `joinEntriesMetadata`, given what each dataset's metadata means. */
export function compareMetadata(
  groups: readonly EntryGroup[],
  read: ReadonlyMap<Dataset, DatasetMetadata>,
  given: MetadataOptions,
): JoinedMetadata {
  return collectMismatches(given, (options) => {
    const holders = Array.from(read, ([{ name }, { metadata }]) => ({ name, metadata }));
    const metadata = mergeMetadata(holders, options);
    const entries = groups.map(({ parts, spec, newAxis }): EntryMetadata => {
      const filled = withoutEmpty(parts);
      const found = filled.map(({ dataset, entry }) => read.get(dataset)!.of(entry));
      if (found.every((own) => !own.metadata?.size && !own.dimNames)) return {};
      const { name, spec: first } = filled[0]!.entry;
      const namesDiffer = filled.some(({ entry }) => entry.name !== name);
      const inputs = filled.map(({ dataset, entry }, at) => ({
        ...found[at],
        name: namesDiffer && entry.name ? `${dataset.name}#${entry.name}` : dataset.name,
      }));
      const rank = spec
        ? spec.shape.length - Number(newAxis !== undefined)
        : (first?.shape.length ?? 0);
      const subject = name && !namesDiffer ? `metadata of ${describeValue(name)}` : 'metadata';
      const joined = mergeEntryMetadata(inputs, rank, { ...options, subject });
      if (newAxis === undefined) return joined;
      return { ...joined, dimNames: joined.dimNames?.toSpliced(newAxis, 0, '') };
    });
    return { metadata, entries };
  });
}

/** An opened tensor. */
export type MetadataSource = TensorSource & { dataset?: DecodedDataset };

export interface JoinMetadataOptions extends MetadataOptions, LayoutOptions {
  /** For a stack: the new axis. */
  newAxis?: number;
}

function datasetOf(entry: Entry, metadata = new Map<string, string>(), name?: string): Dataset {
  return { format: 'tensor', name, entries: [entry], metadata, close: async () => {} };
}

function partOf(source: MetadataSource): EntryGroup['parts'][number] {
  const { dataset, tensorName: name = '', dtype } = source;
  const stored =
    dataset && (dataset.entries.length === 1 ? dataset.entries[0] : findEntry(dataset, name));
  const entry = { name, storedType: dtype, open: async () => source, ...stored, spec: source };
  return { dataset: dataset ?? datasetOf(entry, undefined, source.name), entry };
}

/**
 * The metadata of a join of opened tensors, for the `metadata` option of a writer. Undefined if
 * there is none. A key that differs between the inputs is METADATA_MISMATCH, unless it is dropped.
 *
 * @example
 * const joined = concatSources(inputs, { axis: 0 });
 * const metadata = await joinMetadata(inputs, joined, { format: 'safetensors' });
 * await writeTensor('all.safetensors', joined, { metadata });
 */
export async function joinMetadata(
  inputs: readonly MetadataSource[],
  output: TensorSpec,
  options: JoinMetadataOptions = {},
): Promise<TensorMetadata | undefined> {
  const parts = inputs.map(partOf);
  const group = { parts, spec: output, newAxis: options.newAxis };
  const joined = await joinEntriesMetadata([group], options);
  const { metadata, dimNames } = joined.entries[0]!;
  const name = options.column ?? inputs[0]?.tensorName ?? 'tensor';
  const entry = { ...parts[0]!.entry, metadata, dimNames, name, spec: output };
  const { dataset } = await fitMetadata(datasetOf(entry, joined.metadata), options);
  const result = metadataOfTensor(dataset);
  return Object.values(result).some(Boolean) ? result : undefined;
}
