import {
  byteSize,
  createContext,
  fitEmpty,
  selectEntry,
  type ContextOptions,
  type Entry,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';
import { checkCount, confirmShape, elementCount, isNoTensor } from '@tensorcat/core/internal';
import type { DecodedTensor } from '../formats/decoded.js';
import type { DecodedDataset, Format } from '../formats/driver.js';
import { loadArrow } from '../formats/metadata/entry.js';
import { driverNamed, driverOfName } from '../formats/registry.js';
import type { InputRef } from '../inputs/expand.js';
import {
  chosenEntries,
  entryIfAny,
  openDatasets,
  type OpenDatasetOptions,
  type OpenedDataset,
} from '../inputs/open-dataset.js';
import { closeAll } from '../formats/held.js';
import { openRowsOf } from '../inputs/open-tensor.js';
import { describeLocation } from '../stores/location.js';
import { scanTensor, type DataFacts, type ScanOptions } from './scan.js';
import { show, type ShownValue } from './values.js';

const MOST_CONFIRMED_BYTES = 2 ** 18;

export interface ReadFilesOptions
  extends
    ContextOptions,
    Pick<OpenDatasetOptions, 'context' | 'http' | 'redirect' | 'as' | 'raw' | 'allowUnfinished'> {
  /** The entry to read, in the inputs that select none themselves. */
  select?: string;
}

export interface InspectOptions extends ReadFilesOptions, ScanOptions {
  /** Takes each row as a tensor of its own. */
  rows?: boolean;
  /** Told of each tensor as soon as its facts are known. */
  onTensor?: (facts: TensorFacts) => void;
  /** Told of each entry that is listed. With it, `inspectFile` lists a file that has no tensor, or several. */
  onEntry?: (facts: EntryFacts) => void;
}

interface Facts extends DataFacts {
  input: string;
  /** Its index, in a file of several objects end to end. */
  object?: number;
  format: Format;
}

export interface TensorFacts extends Facts, TensorSpec {
  select?: string;
  row?: number;
  bytes: number;
  /** Its column or key. */
  name?: string;
  otherColumns?: string[];
}

/** Only a tensor has `dtype`, `shape` and `bytes`. */
export interface EntryFacts extends Facts, Partial<TensorSpec> {
  name: string;
  storedType: string;
  bytes?: number;
  /** Of the table that it is a column of. */
  rows?: number;
}

export interface Totals {
  tensors: number;
  elements: number;
  bytes: number;
  /** What a join on axis 0 would give, if the tensors fit one. */
  joined?: TensorSpec;
}

type Place = Pick<Facts, 'input' | 'object' | 'format'>;

/** Lends `work` the datasets of one input. */
async function withDatasets<T>(
  file: string | InputRef,
  given: InspectOptions,
  work: (datasets: OpenedDataset[], options: InspectOptions, places: Place[]) => Promise<T>,
): Promise<T> {
  if (given.head !== undefined) checkCount('head', given.head, 0);
  const { location, select = given.select } = typeof file === 'string' ? { location: file } : file;
  const { context = createContext(given) } = given;
  const { signal, onProgress, warn: onWarning } = context;
  const options = { ...given, select, context, signal, onProgress, onWarning };
  const schemaOnly = driverOfName(location)?.table;
  const datasets = await openDatasets(location, { ...options, schemaOnly });
  const places = datasets.map(({ format, object: { index } }) => ({
    input: describeLocation(location),
    format,
    object: datasets.length > 1 || index > 0 ? index : undefined,
  }));
  return work(datasets, options, places).finally(() => closeAll(datasets));
}

/**
 * In few rows, lists of several lengths often have a whole number for their mean, which is all that a
 * Parquet footer shows. In many rows that is rare, and a page is too much to fetch for a listing.
 */
async function openConfirmed({ format }: DecodedDataset, entry: Entry): Promise<TensorSource> {
  const source = await entry.open();
  const isSmall = source.shape.length > 1 && byteSize(source) <= MOST_CONFIRMED_BYTES;
  if (format === 'parquet' && isSmall) await confirmShape(source);
  return source;
}

/** The tensors that a dataset stands for. Undefined if it has none, or several, and may be listed. */
async function tensorsOf(
  dataset: OpenedDataset,
  { rows, onEntry }: InspectOptions,
): Promise<TensorSource[] | undefined> {
  const { selection, entries, table } = dataset;
  const mayList = onEntry && selection === undefined && entries.length > 0;
  if (mayList && !entryIfAny(dataset)) return undefined;
  if (
    mayList &&
    table &&
    entries.length > 1 &&
    (await loadArrow()).tensorColumns(dataset).length !== 1
  )
    return undefined;
  const entry = selectEntry(dataset, selection);
  try {
    return rows
      ? await openRowsOf(dataset, entry, () => undefined)
      : [await openConfirmed(dataset, entry)];
  } catch (error) {
    if (mayList && table && isNoTensor(error)) return undefined;
    throw error;
  }
}

/**
 * The facts of each tensor of one input. `expandInputs` makes inputs of folders and globs.
 * @example
 * const facts = await inspectFile('a.npy', { sha256: true });
 */
export function inspectFile(
  file: string | InputRef,
  given: InspectOptions = {},
): Promise<TensorFacts[]> {
  return withDatasets(file, given, async (datasets, options, places) => {
    const { select, rows } = options;
    const found: { place: Place; row: number; tensor: DecodedTensor }[] = [];
    for (const [at, dataset] of datasets.entries()) {
      const place = places[at]!;
      const sources = (await tensorsOf(dataset, options)) as DecodedTensor[] | undefined;
      if (!sources) await listEntries(dataset, place, options);
      sources?.forEach((tensor, row) => found.push({ place, row, tensor }));
    }
    const all: TensorFacts[] = [];
    for (const [at, tensor] of fitEmpty(found.map((one) => one.tensor)).entries()) {
      const { place, row, tensor: stored } = found[at]!;
      const { dtype, shape } = tensor;
      // Tensor messages are rows themselves.
      const isRow = rows && driverNamed(place.format)?.inRow;
      const facts: TensorFacts = {
        input: place.input,
        select,
        object: isRow ? undefined : place.object,
        row: rows ? (isRow ? at : row) : undefined,
        format: place.format,
        dtype,
        shape,
        bytes: byteSize(tensor),
        name: stored.tensorName,
        otherColumns: stored.otherColumns?.length ? stored.otherColumns : undefined,
        ...(await scanTensor(tensor, options)),
      };
      all.push(facts);
      options.onTensor?.(facts);
    }
    return all;
  });
}

/**
 * The facts of every key or column of one input, whether or not it is a tensor.
 * @example
 * const weights = await inspectEntries('model', { stats: true });
 */
export function inspectEntries(
  file: string | InputRef,
  given: InspectOptions = {},
): Promise<EntryFacts[]> {
  return withDatasets(file, given, async (datasets, options, places) => {
    const all: EntryFacts[][] = [];
    for (const [at, dataset] of datasets.entries())
      all.push(await listEntries(dataset, places[at]!, options));
    return all.flat();
  });
}

async function listEntries(
  dataset: OpenedDataset,
  place: Place,
  options: InspectOptions,
): Promise<EntryFacts[]> {
  const all: EntryFacts[] = [];
  for (const entry of chosenEntries(dataset)) {
    all.push(await entryFacts(dataset, entry, place, options));
    options.onEntry?.(all.at(-1)!);
  }
  return all;
}

async function entryFacts(
  dataset: DecodedDataset,
  entry: Entry,
  place: Place,
  options: InspectOptions,
): Promise<EntryFacts> {
  const { name, storedType } = entry;
  const facts = { ...place, name, storedType, rows: await dataset.table?.countRows() };
  try {
    const source = await openConfirmed(dataset, entry);
    const { dtype, shape } = source;
    const data = await scanTensor(source, options).finally(() => source.close?.());
    return { ...facts, dtype, shape, bytes: byteSize(source), ...data };
  } catch (error) {
    if (!isNoTensor(error)) throw error;
    // In an .npz file, the type shows only when the entry is opened.
    const { descr = storedType } = error as { descr?: string };
    return { ...facts, storedType: descr, head: await firstCells(dataset, entry, options) };
  }
}

async function firstCells(
  { table, entries }: DecodedDataset,
  entry: Entry,
  { head, signal }: InspectOptions,
): Promise<ShownValue[] | undefined> {
  if (!table || head === undefined) return undefined;
  const { readCells } = await loadArrow();
  const rows = Math.min(head, await table.countRows());
  const shown: ShownValue[] = [];
  for await (const cells of readCells(table, entries.indexOf(entry), rows, { signal }))
    shown.push(...cells.map((cell) => show(cell)));
  return shown;
}

/** Of the facts of any number of inputs. What is no tensor does not count. */
export function totalsOf(facts: readonly Partial<TensorSpec>[]): Totals {
  const specs = facts.filter((each): each is TensorSpec => each.dtype !== undefined);
  const sum = (count: (spec: TensorSpec) => number): number =>
    specs.reduce((total, spec) => total + count(spec), 0);
  const kinds = new Set(specs.map(({ dtype, shape }) => `${dtype} ${shape.slice(1).join()}`));
  const fit = kinds.size === 1 && specs.every(({ shape }) => shape.length > 0);
  const rows = sum(({ shape }) => shape[0] ?? 0);
  return {
    tensors: specs.length,
    elements: sum(({ shape }) => elementCount(shape)),
    bytes: sum(byteSize),
    joined: fit ? { dtype: specs[0]!.dtype, shape: specs[0]!.shape.with(0, rows) } : undefined,
  };
}
