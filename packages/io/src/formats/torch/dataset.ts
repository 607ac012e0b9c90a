import { elementSize, type ByteSource, type Entry, type TensorSource } from '@tensorcat/core';
import {
  describeValue,
  elementCount,
  fileError,
  invalidFile,
  listSome,
  loadOnce,
  stridedSource,
  swapBytes,
  withFields,
} from '@tensorcat/core/internal';
import type { DecodedDataset, DecodeOptions, FormatFile } from '../driver.js';
import { closeAll } from '../held.js';
import { checkStoredShape } from '../limits.js';
import { rawEntry, unreadableEntry } from '../raw-entry.js';
import { storedDataset } from '../stored.js';
import {
  readLegacyContainer,
  readZipContainer,
  type Container,
  type Storage,
} from './containers.js';
import { placeShard } from './dtensor.js';
import { nameOf } from './pickle.js';
import type { StorageView, TorchTensor } from './tensor.js';
import { contentsOf } from './values.js';

export async function openTorch(
  { bytes: file, head }: FormatFile,
  { signal }: DecodeOptions,
): Promise<DecodedDataset> {
  if (file.name?.endsWith('.distcp')) {
    const problem = 'holds unnamed pieces of a torch.distributed.checkpoint folder.';
    const remedy = 'Give the folder, whose .metadata file has their names and offsets.';
    throw fileError('UNSUPPORTED_FORMAT', file, `${problem} ${remedy}`);
  }
  const readContainer = head[0] === 0x80 ? readLegacyContainer : readZipContainer;
  const container = await readContainer(file, { signal });
  const dataset = torchDataset(file, container);
  if (dataset.entries.length > 0) return dataset;
  const found = listSome([...dataset.metadata.keys()]) || describeValue(nameOf(container.root));
  const problem = `is a PyTorch file with no tensor to read: it holds ${found}, and no class is ever loaded.`;
  const remedy =
    'Leave it out or, for a model, write it with torch.save(model.state_dict(), path).';
  throw fileError('UNSUPPORTED_FORMAT', file, `${problem} ${remedy}`);
}

/** `rootName` is the name of the pickle's value, with which all other names then start. */
export function torchDataset(
  file: ByteSource,
  { root, bigEndian, storages, length }: Container,
  rootName?: string,
): DecodedDataset {
  // The views of a deflated storage share its bytes, which close with the dataset.
  const loaders = new Map<Storage, () => Promise<ByteSource>>();
  const opened: ByteSource[] = [];
  function openStorage(storage: Storage): Promise<ByteSource> {
    if (!storage.deflated) return storage.open();
    async function load(): Promise<ByteSource> {
      const bytes = await storage.open();
      opened.push(bytes);
      return { ...bytes, close: undefined };
    }
    if (!loaders.has(storage)) loaders.set(storage, loadOnce(load));
    return loaders.get(storage)!();
  }

  function entryOf(name: string, { storedType, view, distribution }: TorchTensor): Entry {
    if (!view || (view.rawType && bigEndian))
      return unreadableEntry(
        file,
        name,
        storedType,
        'Save plain, dense tensors, such as those of a state_dict().',
      );
    const { dtype, shape } = view;
    const itemBytes = elementSize(dtype);
    checkStoredShape(file.name, shape, elementCount(shape) * itemBytes);
    const storage = storages.get(view.storageKey);
    if (!storage || endOf(view) * itemBytes > storage.size) {
      throw invalidFile(file, `the storage of ${describeValue(name)} is missing or too short`);
    }
    const shard = distribution === undefined ? undefined : placeShard(distribution, shape);
    if (typeof shard === 'string')
      return unreadableEntry(file, name, shard, 'Save its full_tensor() instead.');
    const open = async (): Promise<TensorSource> => {
      const bytes = await openStorage(storage);
      const strides = view.strides.map((stride) => stride * itemBytes);
      const start = endOf(view) === 0 ? 0 : view.offset * itemBytes;
      const source = stridedSource({ dtype, shape }, bytes, strides, start);
      const origin = file.origin && { ...file.origin, part: name };
      return withFields(bigEndian ? swapBytes(source) : source, { tensorName: name, origin });
    };
    const entry = { name, storedType, spec: { dtype, shape }, shard, open };
    return view.rawType ? rawEntry(file, entry, view.rawType) : entry;
  }

  const { tensors, metadata } = contentsOf(file, root, rootName);
  const entries = Array.from(tensors, ([name, tensor]) => entryOf(name, tensor));
  const close = (): Promise<void> => closeAll(opened);
  return { ...storedDataset('torch', file, length, entries), metadata, close };
}

/** The index after the last element that a view takes from its storage. */
function endOf({ offset, shape, strides }: StorageView): number {
  if (shape.includes(0)) return 0;
  return shape.reduce((end, extent, dim) => end + (extent - 1) * strides[dim]!, offset + 1);
}
