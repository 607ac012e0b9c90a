// From a dataset to the bytes of its file.
import {
  byteSize,
  toSource,
  type ByteSource,
  type Context,
  type Dataset,
  type Tensor,
  type TensorSource,
} from '@tensorcat/core';
import {
  encodedBytes,
  fileError,
  listSome,
  sourceFromBytes,
  sumOf,
  type EntryMetadata,
  type FileLayout,
} from '@tensorcat/core/internal';
import type { DecodedDataset, Format, LayoutOptions } from '../formats/driver.js';
import { layoutFor, writerFor } from '../formats/layout.js';
import { loadArrow } from '../formats/metadata/entry.js';
import { fitMetadata, metadataOfTensor } from '../formats/metadata/fit-metadata.js';
import { resolveFormat } from '../formats/registry.js';
import type { OpenedDataset } from '../inputs/open-dataset.js';
import { blocksIn } from '../stores/blocks.js';
import type { RangeOptions } from '../stores/output.js';
import { locationOf, type OutputTarget } from './target.js';

interface EncodedFacts {
  /** Absent for bytes that the caller supplied. */
  format?: Format;
  /** All that the file is made of. */
  sources: readonly TensorSource[];
  /** The metadata keys that the format has no place for. */
  unstoredMetadata: string[];
}

/** A file of known size. Any range of it can be read, so it can be resumed or written in parallel. */
export interface RangedFile extends EncodedFacts, ByteSource {
  kind: 'ranged';
  /** Set for the file of one tensor, which is then its only source. */
  layout?: FileLayout;
}

/** A file whose size is not known before it is written. Its chunks can be iterated once. */
export interface SequentialFile extends EncodedFacts {
  kind: 'sequential';
  size?: undefined;
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export type Encoded = RangedFile | SequentialFile;

export type OutputFile = {
  /** Only a lone file may go to a pipe or a stream. */
  location: OutputTarget;
  /** Committed after the others, since it tells readers that they are there. */
  isIndex?: boolean;
  /** Frees what reading the dataset has cached. It is called after the file's turn. */
  release?(): Promise<void>;
} & ({ dataset: Dataset } | { bytes: Uint8Array | ByteSource | Encoded });

export interface EncodedTensor extends RangedFile {
  format: Format;
  layout: FileLayout;
}

/** The file of one tensor, readable by range. `location` gives the format if `options` name none. */
export function encodeTensor(
  location: string | undefined,
  input: Tensor | TensorSource,
  options: LayoutOptions = {},
): EncodedTensor {
  const source = toSource(input);
  const format = resolveFormat(options.format, location);
  const layout = layoutFor(source, { ...options, format });
  const bytes = encodedBytes(layout, source);
  return { ...bytes, kind: 'ranged', format, layout, sources: [source], unstoredMetadata: [] };
}

/** Checks that the format can hold the dataset. It gives no byte until one is asked for. */
export async function encodeFile(
  file: OutputFile,
  options: LayoutOptions,
  context: Context,
): Promise<Encoded> {
  if ('bytes' in file) return 'kind' in file.bytes ? file.bytes : encodeBytes(file.bytes);
  const given: DecodedDataset = file.dataset;
  const format = resolveFormat(options.format, locationOf(file.location));
  const driver = writerFor({ ...options, format });
  const { dataset, notStored } = await fitMetadata(given, { ...options, format });
  const facts = { format, unstoredMetadata: notStored };
  // A table keeps the types of its columns, even if it has only one.
  const isLoneTensor = dataset.entries.length === 1 && !(given.table && driver.table);
  const task = { ...options, format, context, signal: context.signal, onWarning: context.warn };
  const encoding = isLoneTensor && driver.layout ? undefined : await driver.encode?.(dataset, task);
  if (!encoding) return { ...(await encodeOnlyEntry(dataset, { ...options, format })), ...facts };
  if (encoding.kind === 'ranged') {
    return { ...encoding.bytes, ...facts, kind: 'ranged', sources: encoding.sources };
  }
  const sources = [...(encoding.sources ?? []), ...filesOf(given)];
  return { ...facts, kind: 'sequential', chunks: encoding.bytes, sources };
}

async function encodeOnlyEntry(dataset: Dataset, options: LayoutOptions): Promise<EncodedTensor> {
  const { entries, name = 'The dataset' } = dataset;
  if (entries.length !== 1) {
    const names = listSome(entries.map((entry) => entry.name));
    const problem = `has ${entries.length} entries (${names}), which ${options.format} cannot hold.`;
    const remedy = 'Write one of them with writeTensor, or all as .safetensors.';
    throw fileError('UNSUPPORTED_FORMAT', name, `${problem} ${remedy}`);
  }
  const source = { ...plainSource(await entries[0]!.open()), tensorName: entries[0]!.name };
  return encodeTensor(undefined, source, {
    ...options,
    metadata: options.metadata ?? metadataOfTensor(dataset),
  });
}

/** A tensor as a dataset of one entry. */
export function datasetOfTensor(
  input: Tensor | TensorSource,
  about: EntryMetadata & { name?: string; datasetMetadata?: Dataset['metadata'] } = {},
): Dataset {
  const source = traceableSource(input);
  const { dtype, shape } = source;
  const { name = source.tensorName ?? 'tensor', datasetMetadata = new Map(), ...own } = about;
  return {
    format: 'tensor',
    entries: [
      { name, storedType: dtype, spec: { dtype, shape }, open: async () => source, ...own },
    ],
    metadata: datasetMetadata,
    close: async () => undefined,
  };
}

/** A source that can be copied with a spread, which would lose the methods and getters of a class. */
function plainSource(source: TensorSource): TensorSource {
  if (Object.getPrototypeOf(source) === Object.prototype) return source;
  const { dtype, shape, name, tensorName, origin, derivedFrom } = source;
  const methods = { read: source.read.bind(source), locate: source.locate?.bind(source) };
  return { ...source, dtype, shape, name, tensorName, origin, derivedFrom, ...methods };
}

/** A journal identifies a tensor in memory by its data, so the source must lead back to it. */
function traceableSource(input: Tensor | TensorSource): TensorSource {
  const source = toSource(input);
  if (source === input) return plainSource(source);
  return { ...source, derivedFrom: { operation: 'tensor', options: {}, inputs: [input] } };
}

/** Bytes that are written as they are, such as a model's index or configuration. */
function encodeBytes(bytes: Uint8Array | ByteSource): RangedFile {
  const source =
    bytes instanceof Uint8Array
      ? traceableSource({ dtype: 'uint8', shape: [bytes.length], data: bytes })
      : sourceFromBytes({ dtype: 'uint8', shape: [bytes.size] }, bytes);
  const { read, locate, context } = source;
  const facts = { sources: [source], unstoredMetadata: [] };
  return { ...facts, kind: 'ranged', size: byteSize(source), read, locate, context };
}

/** A file from front to back. A chunk is valid until the next, and is counted once it has been taken. */
export async function* chunksOf(
  file: ByteSource | Pick<SequentialFile, 'chunks'>,
  options: RangeOptions,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of 'chunks' in file
    ? file.chunks
    : blocksIn(file, 0, file.size, options)) {
    options.signal?.throwIfAborted();
    yield chunk;
    options.onBytes?.(chunk.length);
  }
  options.signal?.throwIfAborted();
}

/** The bytes of its values, before any encoding. It stands in for the size of a sequential file. */
export async function dataBytesOf(dataset: DecodedDataset): Promise<number> {
  const { entries, table } = dataset;
  if (!table) return sumOf(entries.map(({ spec }) => (spec ? byteSize(spec) : 0)));
  return Math.ceil(
    await (await loadArrow()).estimateTableBytes(dataset, 0, await table.countRows()),
  );
}

/** Each part of a split asks for the files of the same join. */
const knownFiles = new WeakMap<Dataset, TensorSource[]>();

/** The files that a dataset comes from. A table is read without opening its entries. */
export function filesOf(dataset: Dataset & Partial<Pick<OpenedDataset, 'object'>>): TensorSource[] {
  const { object, inputs = [] } = dataset;
  if (!object && inputs.length === 1) return filesOf(inputs[0]!);
  if (!knownFiles.has(dataset)) {
    const own = object && encodeBytes(object.bytes).sources[0]!;
    knownFiles.set(dataset, own ? [Object.assign(own, { object })] : inputs.flatMap(filesOf));
  }
  return knownFiles.get(dataset)!;
}
