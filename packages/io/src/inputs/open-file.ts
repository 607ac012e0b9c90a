// From a location to the objects in it, which every way of opening starts with.
import type { ByteSource, Dataset } from '@tensorcat/core';
import { invalidFile, withFields } from '@tensorcat/core/internal';
import { storeFor } from '#stores';
import { chooseObjects, type Choice } from '../formats/choice.js';
import type { DecodeOptions, Folder } from '../formats/driver.js';
import { readHead } from '../formats/head.js';
import { HEAD_BYTES } from '../stores/store.js';
import { createObjectFinder, type ObjectFinder } from '../formats/objects.js';
import { driverOfMarker } from '../formats/registry.js';
import { chooseDriver } from '../formats/sniff.js';
import type { Held } from '../formats/held.js';
import { parseLocation, type Location, type ParsedLocation } from '../stores/location.js';
import { openLocation, type OpenBytesOptions } from '../stores/open-bytes.js';
import type { Pipe } from '../stores/pipe/pipe.js';
import { isFolder, locationIn, type Store } from '../stores/store.js';

export interface OpenFileOptions extends OpenBytesOptions, DecodeOptions, Choice {
  /** Awaited before each shard or chunk that an index or Zarr's metadata leads to. It may throw. */
  checkLocation?: (location: string) => unknown;
}

/**
 * Lends `use` the objects of a file. All that is opened goes into `held`, for the caller to close.
 * A pipe is first copied to scratch space.
 */
export async function withObjects<T>(
  given: Location,
  options: OpenFileOptions,
  held: Held,
  use: (finder: ObjectFinder) => Promise<T>,
): Promise<T> {
  const { as, raw, schemaOnly, selected, allowUnfinished, signal, onWarning } = options;
  const decoding = { as, raw, schemaOnly, selected, allowUnfinished, signal, onWarning };
  const [location, opened] = await openFileOrFolder(parseLocation(given), options);
  held.push(opened);
  // The pipe reuses its buffer when it spools.
  const head =
    'spool' in opened
      ? (await opened.peek(HEAD_BYTES, { signal })).slice()
      : await readHead(opened, { signal });
  const driver = chooseDriver(head, opened.name ?? location.name, raw !== undefined);
  const store = await storeFor(location);
  const folder = driver.marker && (await folderAround(location, store, options, held));
  const bytes = 'spool' in opened ? await opened.spool({ signal }) : opened;
  if (bytes !== opened) held.push(bytes);
  const first = { head, location, store, folder, bytes };
  const finder = createObjectFinder(first, driver, decoding, held);
  return use(finder).finally(finder.release);
}

/** A folder that is one dataset is opened by the file that describes it. */
async function openFileOrFolder(
  location: ParsedLocation,
  options: OpenFileOptions,
): Promise<[ParsedLocation, ByteSource | Pipe]> {
  const { store, name } = location;
  async function openMarker(): Promise<[ParsedLocation, ByteSource | Pipe] | undefined> {
    const marker = await (await import('./marked-folder.js')).findMarker(location, options);
    return marker ? [parseLocation(marker), await openLocation(marker, options)] : undefined;
  }
  // Only a disk says that something is a folder. Elsewhere the name must.
  const isInZarr = store.endsWith(':') && /\.zarr(\/|$)/i.test(name) && !driverOfMarker(name);
  const marked = (isInZarr || (store === 's3:' && name.endsWith('/'))) && (await openMarker());
  try {
    return marked || [location, await openLocation(location.blob ?? location.key, options)];
  } catch (error) {
    const { code } = Object((error as Error).cause) as { code?: string };
    const found = code === 'EISDIR' && (await openMarker());
    if (found) return found;
    throw error;
  }
}

async function folderAround(
  file: ParsedLocation,
  store: Store,
  { select: _select, offset: _offset, raw: _raw, selected: _selected, ...options }: OpenFileOptions,
  held: Held,
): Promise<Folder> {
  const { checkPlainFile, folderOf, locationBeside, openIfThere } =
    await import('./marked-folder.js');
  const list = store.createLister?.(options.signal);
  async function locate(path: string): Promise<string> {
    const location = locationBeside(file, path);
    await options.checkLocation?.(location);
    checkPlainFile(location);
    return location;
  }
  async function openDataset(path: string): Promise<Dataset> {
    if (driverOfMarker(path)) throw invalidFile(file, `it lists ${path}, which is no shard`);
    return withObjects(await locate(path), options, held, async (finder) => {
      const datasets: Dataset[] = [];
      for await (const [found] of chooseObjects(finder, {}, false))
        datasets.push(await found.dataset());
      return datasets[0]!;
    });
  }
  return {
    name: folderOf({ ...file, key: file.name }),
    openBytes: async (path, reading) => openIfThere(await locate(path), { ...options, ...reading }),
    openDataset,
    subfolders:
      list &&
      (async (path) =>
        (await list(folderOf(file) + path))
          .filter(isFolder)
          .map((entry) => locationIn(path, entry))),
  };
}

/** Makes each closable once, and closes what they share along with the last of them. */
export async function shareClose<T extends Pick<ByteSource, 'close'>>(
  users: readonly T[],
  shared: Pick<ByteSource, 'close'>,
): Promise<(T & { close(): Promise<void> })[]> {
  let open = users.length;
  if (open === 0) await shared.close?.();
  async function close(user: T): Promise<void> {
    await user.close?.();
    if (--open === 0) await shared.close?.();
  }
  return users.map((user) => {
    let closing: Promise<void> | undefined;
    return withFields(user, { close: () => (closing ??= close(user)) });
  });
}
