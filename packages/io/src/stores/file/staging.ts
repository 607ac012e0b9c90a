// A staged file is `data` in a folder of its own. Each writer keeps a marker beside it for as long
// as it has the file open. Committing renames it to `sealed`, after which no writer can open it.
import { TensorcatError } from '@tensorcat/core';
import { constants, type BigIntStats } from 'node:fs';
import { lstat, mkdir, open, unlink, writeFile, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { asWriteFailure, outputExists, stagingLost, undoOnFailure } from '../write-errors.js';
import type { BeginOptions, StagedOutput } from '../output.js';
import { errorCode, ignoring, syncFolder } from './files.js';
import { checkUnlocked, type Lock } from './lock.js';
import { ownerOf, ownLabel, uniqueName } from './owner.js';
import { resolveTarget } from './paths.js';
import { checkRoomFor } from './room.js';
import {
  checkRealFolder,
  clearLeftovers,
  createIn,
  removeFrom,
  removeIfEmpty,
  removeTree,
  sideFolderOf,
} from './side-folder.js';

const DEFAULT_RANGE_BYTES = 2 ** 26;
export const WRITER = 'writer';

interface StagingPaths {
  side: string;
  folder: string;
  data: string;
  sealed: string;
}

export function stagingPaths({ location, id }: StagedOutput): StagingPaths {
  // The record may have come from a queue or a journal.
  if (typeof id !== 'string' || !/^[\w-]+$/.test(id)) {
    const message = `The staged output for ${location} has an id that this store never gave.`;
    throw new TensorcatError('INVALID_OUTPUT', message, { location });
  }
  const side = sideFolderOf(location);
  const folder = join(side, id);
  return { side, folder, data: join(folder, 'data'), sealed: join(folder, 'sealed') };
}

/** Throws ENOENT once the staging is gone. */
export async function checkStaging({ side, folder }: StagingPaths): Promise<void> {
  await checkRealFolder(side);
  await checkRealFolder(folder);
}

/** The same on every host that shares the file. */
export function identityOf({ ino, size, mtimeNs }: BigIntStats): string {
  return `${ino}-${size}-${mtimeNs}`;
}

/** Stays the same through a rename, and tells the file from a later one with its number. */
export function birthOf({ ino, birthtimeNs }: BigIntStats): string {
  return `${ino}-${birthtimeNs}`;
}

/** `held` is the target's lock, if the caller has it. */
export async function stage(
  location: string,
  size: number,
  options: BeginOptions = {},
  held?: Lock,
): Promise<StagedOutput> {
  options.signal?.throwIfAborted();
  const { path, existing } = await resolveTarget(location);
  if (existing && !(options.force && existing.isFile())) throw outputExists(location);
  const inUse = await clearLeftovers(sideFolderOf(path))
    .catch(ignoring('ENOENT'))
    .catch(asWriteFailure(location));
  if (inUse && !held) checkUnlocked(inUse, location);
  if (!options.skipRoomCheck) await checkRoomFor(location, path, size);
  const staged: StagedOutput = {
    location: path,
    size,
    // One process writes one range at a time, and a single one spares the pauses between them.
    rangeBytes: options.rangeBytes ?? (options.label ? Math.max(1, size) : DEFAULT_RANGE_BYTES),
    id: uniqueName(options.label ?? 'shared'),
    force: Boolean(options.force),
    durable: options.durable ?? true,
    ...(existing && { replaces: identityOf(existing) }),
  };
  const { side, folder, data } = stagingPaths(staged);
  // What replaces a private file is private from its first byte.
  const mode = existing ? (Number(existing.mode) & 0o666) | 0o600 : 0o666;
  await undoOnFailure(
    async () => {
      await createIn(side, () => mkdir(folder));
      await writeFile(data, '', { flag: 'wx', mode });
      staged.file = birthOf(await lstat(data, { bigint: true }));
      // What dies with this process need not be found after a power cut.
      if (!staged.durable || ownerOf(staged.id).state === 'alive') return;
      for (const made of [folder, side, dirname(path)]) await syncFolder(made);
    },
    () => discard(staged),
  ).catch(asWriteFailure(location));
  return staged;
}

/** Opens the staged data for writing. `close` must follow, or the commit will cost a copy. */
export async function openStaged(
  staged: StagedOutput,
): Promise<{ file: FileHandle; close(): Promise<void> }> {
  const paths = stagingPaths(staged);
  const marker = join(paths.folder, uniqueName(ownLabel(WRITER)));
  const unmark = (): Promise<void> => unlink(marker).catch(ignoring('ENOENT'));
  try {
    await checkStaging(paths);
    // In this order, whoever seals the file and then looks sees the marker of all who hold it.
    await writeFile(marker, '', { flag: 'wx' });
    const opening = open(paths.data, constants.O_RDWR | constants.O_NOFOLLOW);
    const file = await undoOnFailure(() => opening, unmark);
    return {
      file,
      close: () => file.close().finally(unmark).catch(asWriteFailure(staged.location)),
    };
  } catch (error) {
    if (errorCode(error) === 'ENOENT') throw stagingLost(staged.location);
    return asWriteFailure(staged.location)(error);
  }
}

/** For a caller that knows the earlier writers to be gone, whatever their markers say. */
export async function forgetWriters(staged: StagedOutput): Promise<void> {
  const paths = stagingPaths(staged);
  await checkStaging(paths)
    .then(() => removeFrom(paths.folder, (name) => name.startsWith(WRITER)))
    .catch(ignoring('ENOENT'))
    .catch(asWriteFailure(staged.location));
}

export async function discard(staged: StagedOutput): Promise<void> {
  const { side, folder } = stagingPaths(staged);
  await checkRealFolder(side)
    .then(() => removeTree(folder), ignoring('ENOENT'))
    .catch(asWriteFailure(staged.location));
  await removeIfEmpty(side);
}
