// A torch.distributed.checkpoint folder: .metadata says which bytes of which .distcp file hold each
// chunk of each tensor.
import {
  byteSize,
  type ByteSource,
  type Entry,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';
import {
  describeValue,
  fileError,
  forEachConcurrently,
  invalidFile,
  listSome,
  loadOnce,
  readBytes,
  sameShape,
  sliceBytes,
  sourceFromBytes,
} from '@tensorcat/core/internal';
import { truncated } from '../../stores/read-errors.js';
import type { DecodedDataset, DecodeOptions, Folder, FormatFile } from '../driver.js';
import { closeAll, type Held } from '../held.js';
import { checkStoredShape } from '../limits.js';
import { assemble } from '../pieces.js';
import { rawEntry, unreadableEntry } from '../raw-entry.js';
import { readZipContainer } from '../torch/containers.js';
import { torchDataset } from '../torch/dataset.js';
import { elementTypeOf } from '../torch/tensor.js';
import { readLayout, type ChunkedTensor, type StoredItem } from './metadata.js';

const OPENS_AT_ONCE = 16;
/** The small records before a chunk's data fit in this, so one read serves them all. */
const RECORDS_BYTES = 2048;

export async function openDistributed(
  { bytes, folder }: FormatFile,
  { signal }: DecodeOptions,
): Promise<DecodedDataset> {
  const { tensors, values } = await readLayout(bytes);
  const files = new Map<string, ByteSource>();
  const closable: Held = [];
  const close = (): Promise<void> => closeAll([...files.values(), ...closable.splice(0)]);

  async function openItem(
    { path, start, length }: StoredItem,
    name: string,
  ): Promise<DecodedDataset> {
    const stored = sliceBytes(files.get(path)!, start, length);
    const head = await readBytes(stored, 0, Math.min(length, RECORDS_BYTES), { signal });
    const read: ByteSource['read'] = async (offset, into, options) =>
      offset + into.length <= head.length
        ? into.set(head.subarray(offset, offset + into.length))
        : stored.read(offset, into, options);
    const archive = { ...stored, read };
    return torchDataset(archive, await readZipContainer(archive, { signal }), name);
  }

  /** Its archive is opened by the first read, so a worker opens only those of its own range. */
  function chunkSource(chunk: StoredItem, name: string, spec: TensorSpec): TensorSource {
    const file = files.get(chunk.path)!;
    const load = loadOnce(async () => {
      const [entry] = (await openItem(chunk, name)).entries;
      const stored = entry?.raw ?? entry;
      if (stored?.spec?.dtype !== spec.dtype || !sameShape(stored.spec.shape, spec.shape))
        throw invalidFile(
          file,
          `its piece of ${describeValue(name)} is not the one that .metadata describes`,
        );
      const source = await stored.open();
      if (source.close) closable.push(source);
      return source;
    });
    return sourceFromBytes(spec, {
      name: file.name,
      context: file.context,
      origin: file.origin && { ...file.origin, part: `${name}@${chunk.start}` },
      read: async (offset, into, options) => (await load()).read(offset, into, options),
    });
  }

  function entryOf({ name, storedType, shape, chunks }: ChunkedTensor): Entry {
    const type = elementTypeOf(storedType);
    if (!type)
      return unreadableEntry(bytes, name, storedType, 'Save it as a tensor of real numbers.');
    const spec = { dtype: type.dtype, shape };
    checkStoredShape(bytes.name, shape, byteSize(spec));
    function assembled(): Entry['open'] {
      const pieces = chunks.map((chunk) => ({
        offset: chunk.offset,
        shape: chunk.shape,
        file: chunk.path,
        open: async () => chunkSource(chunk, name, { ...spec, shape: chunk.shape }),
      }));
      const found = assemble(name, spec, pieces);
      if (typeof found === 'string') throw invalidFile(bytes, `${describeValue(name)} ${found}`);
      return found;
    }
    // This checks the chunks. To keep the result would double the memory that they take.
    assembled();
    const open = async (): Promise<TensorSource> => ({
      ...(await assembled()()),
      tensorName: name,
    });
    const entry = { name, storedType, spec, open };
    return type.rawType ? rawEntry(bytes, entry, type.rawType) : entry;
  }

  try {
    const entries = tensors.map(entryOf);
    await openFiles(folder!, [...tensors.flatMap(({ chunks }) => chunks), ...values], files);
    const others: DecodedDataset[] = [];
    await forEachConcurrently(values.entries(), OPENS_AT_ONCE, async ([at, value]) => {
      closable.push((others[at] = await openItem(value, value.name)));
    });
    return {
      format: 'torch-distributed',
      name: bytes.name,
      entries: [...entries, ...others.flatMap((other) => other.entries)],
      metadata: new Map(others.flatMap(({ metadata }) => [...metadata])),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Adds each file to `files`, and checks that it is long enough for its items. */
async function openFiles(
  folder: Folder,
  items: StoredItem[],
  files: Map<string, ByteSource>,
): Promise<void> {
  const ends = new Map<string, number>();
  for (const { path, start, length } of items)
    ends.set(path, Math.max(ends.get(path) ?? 0, start + length));
  await forEachConcurrently(ends, OPENS_AT_ONCE, async ([path, end]) => {
    const file = await folder.openBytes(path);
    if (file) files.set(path, file);
    if (file && file.size < end) throw truncated(file.name, file.size, end);
  });
  const missing = [...ends.keys()].filter((path) => !files.has(path));
  if (missing.length === 0) return;
  const problem = `lacks ${listSome(missing)}, which its .metadata lists. Copy the files of every rank into it.`;
  throw fileError('INVALID_FILE', folder.name || '.', problem);
}
