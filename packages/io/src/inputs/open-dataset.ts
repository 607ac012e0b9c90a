// Every way of opening an input starts here: one dataset for each object that a file holds.
import {
  selectEntry,
  type Dataset,
  type DType,
  type Entry,
  type TensorSource,
} from '@tensorcat/core';
import { checkDType, withFields } from '@tensorcat/core/internal';
import { chooseObjects, type Choice } from '../formats/choice.js';
import { decodedTensor, type StoredObject } from '../formats/decoded.js';
import type { DecodedDataset, Format } from '../formats/driver.js';
import { closeAll, type Held } from '../formats/held.js';
import type { FoundObject, ObjectFinder } from '../formats/objects.js';
import { resolveRawSpec } from '../formats/raw/index.js';
import { reinterpret } from '../formats/reinterpret.js';
import type { Location } from '../stores/location.js';
import { shareClose, withObjects, type OpenFileOptions } from './open-file.js';

/** `as` is for the selected or only tensor, and for entries that have no dtype. */
export type OpenDatasetOptions = Omit<OpenFileOptions, 'selected'>;

/** One array, table or checkpoint of a file. Closing it closes the tensors opened from it. */
export interface OpenedDataset extends DecodedDataset {
  format: Format;
  object: StoredObject;
  /** The entry that `select` names. Absent if it named the object, or the format has no names. */
  selection?: string;
}

/**
 * Reads the headers of a file, or of a folder with an index or Zarr's metadata, once for all its
 * entries. A file of several objects end to end is refused, unless `select` is the index of one.
 * @example
 * const model = await openDataset('model.safetensors');
 * for (const { name, spec } of model.entries) console.log(name, spec?.shape);
 * await model.close();
 */
export async function openDataset(
  location: Location,
  options: OpenDatasetOptions = {},
): Promise<OpenedDataset> {
  return (await openChosen(location, [options], options, { all: false }))[0]![0]!;
}

/** The dataset of each object that a file holds end to end. Close them all. */
export async function openDatasets(
  location: Location,
  options: OpenDatasetOptions = {},
): Promise<OpenedDataset[]> {
  return (await openChosen(location, [options], options, { all: true }))[0]!;
}

/** The datasets of each choice. The file is parsed once, and closed along with the last of them. */
export async function openChosen(
  location: Location,
  choices: readonly Choice[],
  given: OpenDatasetOptions,
  { all, opensDefault }: { all: boolean; opensDefault?: boolean },
): Promise<OpenedDataset[][]> {
  const {
    as,
    raw,
    schemaOnly,
    context,
    signal = context?.signal,
    onWarning = context?.warn,
  } = given;
  if (as !== undefined) checkDType(as);
  if (raw !== undefined) resolveRawSpec(raw);
  const isNarrow = schemaOnly && choices.every(({ select }) => select !== undefined);
  const selected = isNarrow ? choices.map(({ select }) => String(select)) : undefined;
  const options = withFields(given, { selected, signal, onWarning });
  const held: Held = [];
  const datasets: OpenedDataset[] = [];
  const starts: number[] = [];

  async function choose(finder: ObjectFinder): Promise<void> {
    // A job may select each of thousands of entries of one object.
    const selectors = new Map<FoundObject, Selector>();
    for (const choice of choices) {
      starts.push(datasets.length);
      for await (const [found, name] of chooseObjects(finder, choice, all)) {
        if (!selectors.has(found)) {
          const opensEntry = schemaOnly && (opensDefault || name !== undefined);
          const early = opensEntry ? await openEarly(found, name) : undefined;
          selectors.set(found, await selectorOf(found, as, held, early));
        }
        datasets.push(selectors.get(found)!(name));
      }
    }
  }
  try {
    await withObjects(location, options, held, choose);
  } catch (error) {
    await closeAll(held);
    throw error;
  }
  const opened = await shareClose(datasets, { close: closeAll.bind(null, held) });
  return starts.map((start, at) => opened.slice(start, starts[at + 1]));
}

/** One walk over Arrow's batches both places a column and finds the object's end. */
async function openEarly(
  found: FoundObject,
  selection: string | undefined,
): Promise<Map<Entry, TensorSource> | undefined> {
  const dataset = await found.dataset();
  const entry = found.driver.table && dataset.measure && entryIfAny(dataset, selection);
  // If it is no tensor, that is reported to whoever opens it.
  const source = entry && (await entry.open().catch(() => undefined));
  return source ? new Map([[entry, source]]) : undefined;
}

type Selector = (selection: string | undefined) => OpenedDataset;

/** The driver's dataset, with entries that know where they are stored and add their sources to `held`. */
async function selectorOf(
  found: FoundObject,
  as: DType | undefined,
  held: Held,
  early: Map<Entry, TensorSource> | undefined,
): Promise<Selector> {
  const { driver } = found;
  const dataset = await found.dataset();
  const object = await found.stored();
  /** The entries that take `as`. */
  const selected = as && new Set<Entry>();
  function track(entry: Entry, source: TensorSource): TensorSource {
    if (source.close) held.push(source);
    const takesAs = selected?.has(entry) || entry.spec?.dtype === as;
    return reinterpret(decodedTensor(source, driver, dataset, object), takesAs ? as : undefined);
  }
  async function open(entry: Entry): Promise<TensorSource> {
    const source = early?.get(entry);
    early?.delete(entry);
    return track(entry, source ?? (await entry.open()));
  }
  const entries = dataset.entries.map((entry) => {
    const own: Entry = withFields(entry, { open: open.bind(null, entry) });
    if (entry.openRows)
      own.openRows = async () => (await entry.openRows!()).map((row) => track(entry, row));
    return own;
  });
  const ownOf = (entry: Entry): Entry => entries[dataset.entries.indexOf(entry)]!;
  const select: Dataset['select'] = (name) => ownOf(selectEntry(dataset, name));
  const fields = { format: driver.name, object, entries, select, close: async () => {} };
  return (selection) => {
    const entry = as && entryIfAny(dataset, selection);
    if (entry) {
      selected!.add(entry);
      ownOf(entry).spec &&= { dtype: as, shape: entry.spec!.shape };
    }
    return withFields(dataset, withFields(fields, { selection }));
  };
}

/** The entry that is selected, or else all. */
export function chosenEntries(dataset: OpenedDataset): readonly Entry[] {
  const { selection, entries } = dataset;
  return selection === undefined ? entries : [selectEntry(dataset, selection)];
}

/** The entry that is selected or, with no selection, the default one. */
export function entryIfAny(dataset: DecodedDataset, selection?: string): Entry | undefined {
  try {
    return selectEntry(dataset, selection);
  } catch {
    return undefined;
  }
}
