// Every step here can be repeated, so a commit that was killed is finished by calling it again.
import { TensorcatError } from '@tensorcat/core';
import { constants, type BigIntStats } from 'node:fs';
import { copyFile, link, lstat, open, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { failing, outputExists, stagingLost, undoOnFailure } from '../errors.js';
import type { StagedOutput } from '../store.js';
import { errorCode, ignoring, statIfAny, syncFolder, withFile } from './files.js';
import { ownerOf, uniqueName } from './owner.js';
import { checkStaging, discard, identityOf, stagingPaths, WRITER } from './staging.js';

/**
 * A writer that was frozen with the file open would, on waking, write into the committed output.
 * If there may be one, a copy takes the file's place, and that writer keeps an unlinked file.
 */
async function shedLateWriters(folder: string, sealed: string): Promise<void> {
  const markers = (await readdir(folder)).filter((name) => name.startsWith(WRITER));
  if (markers.every((name) => ownerOf(name).state === 'dead')) return;
  const copy = join(folder, uniqueName('copy'));
  await undoOnFailure(
    async () => {
      await copyFile(sealed, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      // The ranges may have been synced, and the copy must be no less safe.
      await withFile(open(copy, 'r'), (file) => file.sync());
      await rename(copy, sealed);
    },
    () => rm(copy, { force: true }),
  );
}

/** Gives the sealed file the owner and the mode of the one it replaces, and syncs it. */
async function settle(sealed: string, replaced: BigIntStats | undefined): Promise<void> {
  // Windows syncs only what is open for writing. Elsewhere the mode may by now forbid that.
  const flags = process.platform === 'win32' ? 'r+' : constants.O_RDONLY | constants.O_NOFOLLOW;
  await withFile(open(sealed, flags), async (file) => {
    if (replaced) {
      const [uid, gid] = [Number(replaced.uid), Number(replaced.gid)];
      // Only root may give a file away, and some filesystems have neither owners nor modes.
      await file
        .chown(uid, gid)
        .catch(() => file.chown(-1, gid))
        .catch(() => undefined);
      await file.chmod(Number(replaced.mode) & 0o777).catch(ignoring('EPERM', 'ENOTSUP', 'ENOSYS'));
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

async function publish(staged: StagedOutput): Promise<void> {
  const paths = stagingPaths(staged);
  const { location, size } = staged;
  await checkStaging(paths);
  await rename(paths.data, paths.sealed).catch(ignoring('ENOENT'));
  const sealed = await lstat(paths.sealed, { bigint: true });
  const existing = await statIfAny(location);
  if (existing?.ino === sealed.ino && sealed.nlink > 1n) return;
  if (existing && !(staged.force && existing.isFile())) throw outputExists(location);
  if (!sealed.isFile() || Number(sealed.size) !== size) {
    throw new TensorcatError(
      'INCOMPLETE_OUTPUT',
      `The partial output for ${location} has ${sealed.size} bytes instead of ${size}. Start again.`,
      { location },
    );
  }
  await shedLateWriters(paths.folder, paths.sealed);
  if (existing || staged.durable) await settle(paths.sealed, existing);
  await (staged.force ? rename : placeWithoutReplacing)(paths.sealed, location);
}

/** Puts the output in place, and leaves its staging folder to be discarded. */
async function publishOnce(staged: StagedOutput): Promise<void> {
  const { location } = staged;
  try {
    await publish(staged);
  } catch (error) {
    if (errorCode(error) === 'EEXIST') throw outputExists(location);
    if (errorCode(error) !== 'ENOENT') throw error;
    // The staged file is gone. If a commit took it, the target is new and has its size.
    const target = await statIfAny(location);
    if (Number(target?.size) !== staged.size || identityOf(target!) === staged.replaces) {
      throw stagingLost(location);
    }
  }
  if (staged.durable || staged.replaces !== undefined) await syncFolder(dirname(location));
}

export async function commitFile(staged: StagedOutput): Promise<void> {
  await publishOnce(staged).catch(failing(staged.location));
  // The output stands: a folder that cannot be removed is no reason to report a failure.
  await discard(staged).catch(() => undefined);
}

/** Commits in order. After a failure, each target is put back as it was. */
export async function commitFiles(outputs: readonly StagedOutput[]): Promise<void> {
  const undos: (() => Promise<void>)[] = [];
  async function publishUndoably(staged: StagedOutput): Promise<void> {
    const { location } = staged;
    const backup = join(stagingPaths(staged).folder, 'replaced');
    const replacing = staged.force && (await statIfAny(location))?.isFile();
    if (replacing) await link(location, backup).catch(() => copyFile(location, backup));
    await publishOnce(staged);
    undos.push(() => (replacing ? rename(backup, location) : rm(location)));
  }
  await undoOnFailure(
    async () => {
      for (const staged of outputs) await publishUndoably(staged).catch(failing(staged.location));
    },
    async () => {
      for (const undo of undos) await undo().catch(() => undefined);
    },
  );
  for (const staged of outputs) await discard(staged).catch(() => undefined);
}
