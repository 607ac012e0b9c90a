// A tensor is an entry of a dataset: these open the file, and then select.
import { byteSize, selectEntry, type Entry, type TensorSource } from '@tensorcat/core';
import { fileError, sourceFromBytes, withFields } from '@tensorcat/core/internal';
import type { DecodedTensor } from '../formats/decoded.js';
import type { DecodedDataset } from '../formats/driver.js';
import { closeAll } from '../formats/held.js';
import { MAX_TENSORS } from '../formats/limits.js';
import { tooManyTensors } from '../formats/objects.js';
import type { Location } from '../stores/location.js';
import { openChosen } from './open-dataset.js';
import { shareClose, type OpenFileOptions } from './open-file.js';

export type OpenOptions = Omit<OpenFileOptions, 'schemaOnly' | 'selected'>;

/** A tensor in a file. Its data is read on demand. */
export interface OpenedTensor extends DecodedTensor {
  /** Frees temporary files, decoders and pipes. A plain file has none. */
  close(): Promise<void>;
}

/**
 * Reads the headers of a tensor file, whose format it finds from the bytes. Data is read on demand.
 * A file of several objects end to end is refused, unless `select` is the index of one.
 * @example
 * const vectors = await openTensor('shard.parquet', { select: 'vector' });
 */
export async function openTensor(
  location: Location,
  options: OpenOptions = {},
): Promise<OpenedTensor> {
  return (await openSelected(location, options, { all: false }))[0]!;
}

/** The tensor of each object that a file holds end to end, in any mix of formats. Close them all. */
export async function openTensors(
  location: Location,
  options: OpenOptions = {},
): Promise<OpenedTensor[]> {
  return openSelected(location, options, { all: true });
}

/**
 * Each row of an Arrow column as a tensor of its own, which is how a ragged column is read. Also
 * each Tensor message of a file, or each index of dimension 0 in the other formats. The rows of
 * objects end to end follow each other. Close them all.
 * @example
 * const clips = await openTensorRows('speech.arrow', { select: 'audio' });
 */
export async function openTensorRows(
  location: Location,
  options: OpenOptions = {},
): Promise<OpenedTensor[]> {
  return openSelected(location, options, { all: true, rows: true });
}

/** The file is closed along with the last of the tensors. */
async function openSelected(
  location: Location,
  options: OpenOptions,
  { all, rows }: { all: boolean; rows?: boolean },
): Promise<OpenedTensor[]> {
  const opening = withFields(options, { schemaOnly: true });
  const [datasets = []] = await openChosen(location, [options], opening, {
    all,
    opensDefault: !rows,
  });
  const tensors: OpenedTensor[][] = [];
  let rowCount = 0;
  try {
    for (const dataset of datasets) {
      const entry = selectEntry(dataset, dataset.selection);
      const sources = rows
        ? await openRowsOf(dataset, entry, (count) => {
            if ((rowCount += count) > MAX_TENSORS) throw tooManyTensors(dataset.name);
          })
        : [await entry.open()];
      tensors.push(await shareClose(sources as DecodedTensor[], dataset));
    }
    return tensors.flat();
  } catch (error) {
    await closeAll(datasets);
    throw error;
  }
}

/** Each row of an entry, as a tensor. `onRows` is told how many before they are made, and may throw. */
export async function openRowsOf(
  { table }: DecodedDataset,
  entry: Entry,
  onRows: (count: number) => void,
): Promise<TensorSource[]> {
  if (entry.openRows) {
    onRows((await table?.countRows()) ?? 1);
    return entry.openRows();
  }
  const whole = (await entry.open()) as DecodedTensor;
  const { name, origin, tensorName, format, dataset, object } = whole;
  const [count, ...shape] = whole.shape;
  if (count === undefined) {
    throw fileError('INVALID_AXIS', name, 'holds a scalar, which has no rows. Open it whole.');
  }
  if (count > MAX_TENSORS) throw tooManyTensors(name);
  onRows(count);
  const spec = { dtype: whole.dtype, shape };
  return Array.from({ length: count }, (_, row) => ({
    ...sourceFromBytes(spec, whole, row * byteSize(spec)),
    name: `${name} row ${row}`,
    origin: origin && { ...origin, part: `${origin.part ?? ''}[${row}]` },
    tensorName,
    format,
    dataset,
    object,
  }));
}
