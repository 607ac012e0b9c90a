// An append cannot change a file's header. So the metadata of the new rows must agree with the
// file's, and only keys that the file lacks can be dropped.
import { isTensorcatError, TensorcatError, type ByteSource, type Dataset } from '@tensorcat/core';
import { listSome, optionText, type MetadataOptions } from '@tensorcat/core/internal';
import type { FormatDriver } from '../../formats/driver.js';
import { readHead } from '../../formats/head.js';
import { fitMetadata } from '../../formats/metadata/fit-metadata.js';
import { joinEntriesMetadata } from '../../formats/metadata/join-metadata.js';
import { store } from '../../stores/file/index.js';
import { parseLocation } from '../../stores/location.js';

/** Every key that gives the values a meaning, since .npy stores none of them. */
async function keysOf(dataset: Dataset): Promise<string[]> {
  return (await fitMetadata(dataset, { format: 'npy' })).notStored;
}

/** Runs `compare` with the file's header, and with the keys that may be dropped from the rows. */
export async function withFileMetadata<T>(
  bytes: ByteSource & { name: string; path: string },
  driver: FormatDriver,
  rows: Dataset,
  { dropMetadata = [] }: MetadataOptions,
  compare: (held: Dataset, options: MetadataOptions) => Promise<T>,
): Promise<T> {
  const file = { bytes, head: await readHead(bytes), store, location: parseLocation(bytes.path) };
  const held = await driver.open(file, { schemaOnly: true });
  const own = await keysOf(held).finally(held.close);
  const named = dropMetadata === 'all' ? await keysOf(rows) : dropMetadata;
  try {
    return await compare(held, { dropMetadata: named.filter((key) => !own.includes(key)) });
  } catch (error) {
    if (!isTensorcatError(error, 'METADATA_MISMATCH')) throw error;
    const { keys, inputs } = error;
    const fixed = keys.filter((key) => own.includes(key));
    if (fixed.length === 0) throw error;
    throw new TensorcatError(
      'METADATA_MISMATCH',
      `${bytes.name} has metadata that the new rows lack or contradict: ${listSome(fixed)}. An ` +
        `append cannot remove it. Join the old and the new with concat, and pass ${optionText('dropMetadata', keys)}.`,
      { key: fixed[0], keys, inputs, location: bytes.name },
    );
  }
}

/** For a file and new rows of one tensor each. */
export async function compareTensors(
  held: Dataset,
  rows: Dataset,
  options: MetadataOptions,
): Promise<void> {
  // With a spec, a file that has no rows yet would be ignored.
  const own = {
    dataset: { ...held, rows: undefined },
    entry: { ...held.entries[0]!, spec: undefined },
  };
  await joinEntriesMetadata(
    [{ parts: [own, { dataset: rows, entry: rows.entries[0]! }] }],
    options,
  );
}
