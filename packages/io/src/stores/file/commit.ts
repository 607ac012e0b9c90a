// Every step here can be repeated, so a commit that was killed is finished by calling it again.
import { TensorcatError } from '@tensorcat/core';
import { constants, type BigIntStats } from 'node:fs';
import { copyFile, link, lstat, open, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { evictIdle } from './descriptors.js';
import {
  asWriteFailure,
  outputChanged,
  outputExists,
  stagingLost,
  undoOnFailure,
} from '../write-errors.js';
import type { StagedOutput } from '../output.js';
import { withReplacingLock } from './file-lock.js';
import { errorCode, ignoring, statIfAny, syncFolder, withFile } from './files.js';
import { withdrawIntent } from './intent.js';
import type { Lock } from './lock.js';
import { ownerOf, ownLabel, uniqueName } from './owner.js';
import { birthOf, checkStaging, discard, identityOf, stagingPaths, WRITER } from './staging.js';

const WINDOWS = process.platform === 'win32';
/** Windows syncs only what is open for writing. Elsewhere the mode may by now forbid that. */
const TO_SYNC = WINDOWS ? 'r+' : constants.O_RDONLY | constants.O_NOFOLLOW;

/**
 * A writer that was frozen with the file open would write into it on waking. After this a copy,
 * made in `folder`, has the file's place, and that writer keeps an unlinked file.
 */
export async function replaceWithCopy(path: string, folder: string): Promise<void> {
  const copy = join(folder, uniqueName(ownLabel('copy')));
  await undoOnFailure(
    async () => {
      await copyFile(path, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      await adoptModeAndSync(copy, await lstat(path, { bigint: true }));
      await rename(copy, path);
    },
    () => rm(copy, { force: true }),
  );
}

async function mayHaveWriters(folder: string): Promise<boolean> {
  const markers = (await readdir(folder)).filter((name) => name.startsWith(WRITER));
  return markers.some((name) => ownerOf(name).state !== 'dead');
}

/** Gives the sealed file the owner and the mode of the one it replaces, and syncs it. */
async function adoptModeAndSync(sealed: string, replaced: BigIntStats | undefined): Promise<void> {
  await withFile(open(sealed, TO_SYNC), async (file) => {
    if (replaced) {
      const [uid, gid] = [Number(replaced.uid), Number(replaced.gid)];
      // Only root may give a file away, and some filesystems have neither owners nor modes.
      await file
        .chown(uid, gid)
        .catch(() => file.chown(-1, gid))
        .catch(() => undefined);
      // Another group must not be given the rights of the old one. It gets those of everyone.
      const old = Number(replaced.mode) & 0o777;
      const mode = (await file.stat()).gid === gid ? old : (old & 0o707) | ((old & 0o7) << 3);
      await file.chmod(mode).catch(ignoring('EPERM', 'ENOTSUP', 'ENOSYS'));
    }
    await file.sync();
  });
}

/** Unlike a rename, a link fails if the name is taken, however late it was taken. */
async function placeWithoutReplacing(sealed: string, target: string): Promise<void> {
  try {
    await link(sealed, target);
  } catch (error) {
    if (['EEXIST', 'ENOENT'].includes(errorCode(error) ?? '')) throw error;
    // A filesystem without hard links: claim the name, then replace the claim.
    await writeFile(target, '', { flag: 'wx' });
    await undoOnFailure(
      () => rename(sealed, target),
      () => rm(target),
    );
  }
}

/** Resolves to the output's file. `backup` becomes a name for the file that it replaces. */
async function publish(staged: StagedOutput, backup?: string): Promise<BigIntStats> {
  const paths = stagingPaths(staged);
  const { location, size } = staged;
  await checkStaging(paths);
  await rename(paths.data, paths.sealed).catch(ignoring('ENOENT'));
  const sealed = await lstat(paths.sealed, { bigint: true });
  const existing = await statIfAny(location);
  if (existing?.ino === sealed.ino && sealed.nlink > 1n) return sealed;
  if (existing && !(staged.force && existing.isFile())) throw outputExists(location);
  if (existing && identityOf(existing) !== staged.replaces) throw outputChanged(location);
  if (!sealed.isFile() || Number(sealed.size) !== size) {
    const message = `The partial output for ${location} has ${sealed.size} bytes instead of ${size}. Start again.`;
    throw new TensorcatError('INCOMPLETE_OUTPUT', message, { location });
  }
  if (await mayHaveWriters(paths.folder)) await replaceWithCopy(paths.sealed, paths.folder);
  if (existing || staged.durable) await adoptModeAndSync(paths.sealed, existing);
  if (existing && backup) await link(location, backup).catch(() => copyFile(location, backup));
  // Windows refuses to rename over an open file, and the target may be one of the inputs.
  if (existing && WINDOWS) evictIdle();
  await (existing ? rename : placeWithoutReplacing)(paths.sealed, location);
  // What a killed append noted was about the old file.
  if (existing) await withdrawIntent(location).catch(() => undefined);
  return lstat(location, { bigint: true });
}

/** Puts the output in place, and leaves its staging folder to be discarded. */
async function publishOnce(staged: StagedOutput, backup?: string): Promise<BigIntStats> {
  const { location } = staged;
  const result = await publish(staged, backup).catch(async (error: unknown) => {
    if (errorCode(error) === 'EEXIST')
      throw (staged.force ? outputChanged : outputExists)(location);
    if (errorCode(error) !== 'ENOENT') throw error;
    // The staged file is gone. If a commit took it, it is now the target.
    const target = await statIfAny(location);
    if (target && birthOf(target) === staged.file && Number(target.size) >= staged.size)
      return target;
    throw stagingLost(location);
  });
  if (staged.durable || staged.replaces !== undefined) await syncFolder(dirname(location));
  return result;
}

/** Puts back what a commit replaced, unless another writer has been there since. */
async function takeBack(location: string, result: BigIntStats, backup: string): Promise<void> {
  if (identityOf(await lstat(location, { bigint: true })) !== identityOf(result)) return;
  await ((await statIfAny(backup)) ? rename(backup, location) : rm(location));
}

/**
 * Commits in order. After a failure, each target is put back as it was. `held` is the lock of a
 * lone target, if the caller has it.
 */
export async function commitFiles(outputs: readonly StagedOutput[], held?: Lock): Promise<void> {
  await held?.check();
  const undos: (() => Promise<void>)[] = [];
  try {
    for (const staged of outputs) {
      const { location, replaces } = staged;
      const backup = outputs.length > 1 ? join(stagingPaths(staged).folder, 'replaced') : undefined;
      const work = (): Promise<BigIntStats> => publishOnce(staged, backup);
      // A new file needs no lock: it takes its name only if that is free.
      const publishing =
        held || replaces === undefined ? work() : withReplacingLock(location, work);
      const result = await publishing.catch(asWriteFailure(location));
      undos.push(() => withReplacingLock(location, () => takeBack(location, result, backup!)));
    }
  } catch (error) {
    for (const undo of undos) await undo().catch(() => undefined);
    throw error;
  }
  // The outputs stand: a folder that cannot be removed is no reason to report a failure.
  for (const staged of outputs) await discard(staged).catch(() => undefined);
}
