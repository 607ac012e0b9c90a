// A folder that is one dataset, because of one file in it: a checkpoint's index, or Zarr's metadata.
import { storeFor } from '#stores';
import type { ByteSource } from '@tensorcat/core';
import { fileError, listSome } from '@tensorcat/core/internal';
import { isRecord, readJson } from '../formats/json.js';
import { driverOfMarker } from '../formats/registry.js';
import { parseLocation, type ParsedLocation } from '../stores/location.js';
import { openBytes, type OpenBytesOptions } from '../stores/open-bytes.js';
import type { FolderEntry } from '../stores/store.js';

const ZARR_MARKERS = ['zarr.json', '.zarray', '.zgroup'];

function isWeb({ store }: ParsedLocation): boolean {
  return store === 'http:' || store === 'https:';
}

/** Whether a path from a file stays below the folder that it counts from, on any system. */
export function staysInside(path: string): boolean {
  return !/^([/\\]|[a-z]:[/\\])|\0/i.test(path) && !path.split(/[/\\]/).includes('..');
}

/** `path` replaces the last name of `file`. A URL keeps its query, which may be a key. */
export function locationBeside(file: ParsedLocation, path: string): string {
  if (file.store === 'blob' || file.store === 'stdio') {
    const problem = 'needs the files beside it. Give the path or the URL of its folder.';
    throw fileError('UNSUPPORTED_FORMAT', file, problem);
  }
  if (path === '' || !staysInside(path)) {
    const problem = `names ${JSON.stringify(path)}, which is not inside its folder. Put the file there, and correct the name.`;
    throw fileError('INVALID_FILE', file, problem);
  }
  if (isWeb(file)) {
    const url = new URL(file.key);
    url.pathname = url.pathname.replace(/[^/]*$/, '') + path.replace(/[^/]+/g, encodeURIComponent);
    return url.href;
  }
  // With no folder before it, "-" would be standard input.
  return (folderOf(file) || './') + path;
}

/** To open a FIFO might never end, and a folder could lead back to the file that names it. */
export function checkPlainFile(location: string): void {
  if (parseLocation(location).store !== 'file') return;
  const { existsSync, statSync } = process.getBuiltinModule('node:fs');
  if (!existsSync(location) || statSync(location).isFile()) return;
  const problem = 'is part of a dataset, but is no plain file. Save or fetch the dataset again.';
  throw fileError('INVALID_FILE', location, problem);
}

export function folderOf({ store, key }: ParsedLocation): string {
  const onWindows = store === 'file' && globalThis.process?.platform === 'win32';
  return key.replace(onWindows ? /[^/\\]*$/ : /[^/]*$/, '');
}

/** Undefined only if the store says that there is no such file. Any other failure is thrown. */
export async function openIfThere(
  location: string,
  options: OpenBytesOptions,
): Promise<ByteSource | undefined> {
  try {
    return await openBytes(location, options);
  } catch (error) {
    const { status, missing, cause } = error as {
      status?: number;
      missing?: boolean;
      cause?: { code?: string };
    };
    if (status === 404 || missing) return undefined;
    if (cause?.code === 'ENOENT' && !hasBrokenLink(location)) return undefined;
    throw error;
  }
}

/** Such a link stands for data that has not been fetched, as in git-annex. */
function hasBrokenLink(path: string): boolean {
  const { existsSync, lstatSync } = process.getBuiltinModule('node:fs');
  const { dirname } = process.getBuiltinModule('node:path');
  for (let at = path; !existsSync(at) && at !== dirname(at); at = dirname(at)) {
    if (lstatSync(at, { throwIfNoEntry: false })) return true;
  }
  return false;
}

/** The JSON file that describes a folder, or undefined if there is none. */
export async function readJsonAt(location: string, options: OpenBytesOptions): Promise<unknown> {
  checkPlainFile(location);
  const bytes = await openIfThere(location, options);
  return bytes && readJson(bytes).finally(() => bytes.close?.());
}

export interface Marker {
  name: string;
  /** For a checkpoint's index: the files that the indexes of its folder list. */
  shards?: Set<unknown>;
}

/** The file that makes a folder one dataset, if it has one. */
export async function markerAmong(
  folder: string,
  entries: readonly FolderEntry[],
  options: OpenBytesOptions,
): Promise<Marker | undefined> {
  const names = entries.filter(({ kind }) => kind !== 'folder').map(({ name }) => name);
  const zarr = ZARR_MARKERS.find((name) => names.includes(name));
  if (zarr) return { name: zarr };
  if (names.includes('.metadata') && names.some((name) => name.endsWith('.distcp')))
    return { name: '.metadata', shards: new Set(names.filter((name) => name.endsWith('.distcp'))) };

  const candidates: string[] = [];
  const shards = new Set<unknown>();
  for (const name of names.filter((name) => name[0] !== '.' && driverOfMarker(name)).sort()) {
    // Other programs have an index.json too. A checkpoint's is reported if it is damaged.
    const isCheckpoint = /\.(safetensors|bin)\.index\./.test(name);
    const index = await readJsonAt(folder + name, options).catch((error: { code?: string }) => {
      if (isCheckpoint || error.code !== 'INVALID_FILE') throw error;
    });
    const weights = isRecord(index) ? index.weight_map : undefined;
    if (weights || isCheckpoint) candidates.push(name);
    for (const shard of Object.values(isRecord(weights) ? weights : {})) shards.add(shard);
  }
  if (candidates.length === 0) return undefined;
  // As transformers does, where a model is saved in several forms.
  const name = candidates.length === 1 ? candidates[0]! : 'model.safetensors.index.json';
  if (candidates.includes(name)) return { name, shards };
  const problem = `has several indexes. Name one: ${listSome(candidates.map((name) => folder + name))}.`;
  throw fileError('AMBIGUOUS_SELECTION', folder, problem, { candidates });
}

/** The location of a folder's marker. A web server lists nothing, so there only Zarr's is tried. */
export async function findMarker(
  location: ParsedLocation,
  options: OpenBytesOptions,
): Promise<string | undefined> {
  const list = (await storeFor(location)).createLister?.(options.signal);
  if (list) {
    const folder = location.key.replace(/\/?$/, '/');
    const marker = await markerAmong(folder, await list(folder), options);
    return marker && folder + marker.name;
  }
  if (!isWeb(location)) return undefined;
  const inside = parseLocation(location.key.replace(/\/?(?=[?#]|$)/, '/'));
  for (const name of ZARR_MARKERS) {
    const bytes = await openIfThere(locationBeside(inside, name), options);
    await bytes?.close?.();
    if (bytes) return locationBeside(inside, name);
  }
  return undefined;
}
