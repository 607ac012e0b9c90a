// What a dataset and its entries say of their values, whatever the format that they came from.
import type { Table } from '@tensorcat/arrow/internal';
import type { Entry } from '@tensorcat/core';
import {
  findEntry,
  loadOnce,
  type EntryMetadata,
  type MetadataOptions,
} from '@tensorcat/core/internal';
import type { DecodedDataset } from '../driver.js';

type Field = Table['schema']['fields'][number];

export const loadArrow = loadOnce(() => import('@tensorcat/arrow/internal'));

/** A dataset's metadata, without the bookkeeping that only describes a table's columns. */
export interface DatasetMetadata {
  metadata: ReadonlyMap<string, string>;
  of(entry: Entry): EntryMetadata;
}

export function asStored({ metadata }: DecodedDataset): DatasetMetadata {
  return { metadata, of: (entry) => entry };
}

function hasMetadata({ metadata, children }: Field): boolean {
  return metadata.size > 0 || children.some(hasMetadata);
}

/** safetensors has no metadata for an entry, so that is stored in the file's under "NAME/key". */
function readSafetensors(dataset: DecodedDataset): DatasetMetadata {
  const metadata = new Map<string, string>();
  const byEntry = new Map<string, Map<string, string>>();
  for (const [path, value] of dataset.metadata) {
    const [, name = '', key = ''] = /^(.+)\/([^/]+)$/s.exec(path) ?? [];
    if (!key || !findEntry(dataset, name)) metadata.set(path, value);
    else byEntry.set(name, (byEntry.get(name) ?? new Map<string, string>()).set(key, value));
  }
  return {
    metadata,
    of: (entry) => (byEntry.has(entry.name) ? { metadata: byEntry.get(entry.name) } : entry),
  };
}

export async function readMetadata(
  dataset: DecodedDataset,
  options: MetadataOptions = {},
): Promise<DatasetMetadata> {
  if (dataset.format === 'safetensors') return readSafetensors(dataset);
  const { schema } = dataset.table ?? {};
  if (!schema || (dataset.metadata.size === 0 && !schema.fields.some(hasMetadata)))
    return asStored(dataset);
  const { columnMetadata, meaningOf, metadataFrom } = await loadArrow();
  const meaning = meaningOf({ ...schema, metadata: metadataFrom(dataset.metadata) }, options);
  const fields = new Map(schema.fields.map((field) => [field.name, field]));
  return {
    metadata: meaning.table,
    of(entry) {
      const field = fields.get(entry.name);
      if (!field) return entry;
      const { metadata = [], dimNames } = columnMetadata(field);
      return { metadata: new Map([...meaning.column(field.name), ...metadata]), dimNames };
    },
  };
}
