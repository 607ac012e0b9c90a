// A resumable run notes its work in a journal beside each output. The unit of work is a range or,
// for a sequential file, the whole file.
import { TensorcatError, type ByteSource } from '@tensorcat/core';
import { extentAt, readBytes, withExtents } from '@tensorcat/core/internal';
import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { withFileLock } from '../../stores/file/file-lock.js';
import { statIfAny } from '../../stores/file/files.js';
import { withLock, type Lock } from '../../stores/file/lock.js';
import { fileStoreHolding } from '../../stores/file/output.js';
import { hashedName, removeFrom, sideFolderOf } from '../../stores/file/side-folder.js';
import { forgetWriters, identityOf, stagingPaths } from '../../stores/file/staging.js';
import { openBytes } from '../../stores/open-bytes.js';
import { fillRanges } from '../../stores/output-set.js';
import {
  bytesIn,
  rangeCount,
  type FilledOutput,
  type Receipt,
  type StoredOutput,
} from '../../stores/output.js';
import {
  asWriteFailure,
  checkRoom,
  outputExists,
  undoOnFailure,
} from '../../stores/write-errors.js';
import { chunksOf, type Encoded, type RangedFile, type OutputFile } from '../encode.js';
import type { WriteTask } from '../options.js';
import type { FileProgress } from '../progress.js';
import {
  addToJournal,
  journalPath,
  recoverJournal,
  removeJournal,
  writeJournal,
  type Journal,
} from './journal.js';
import {
  differenceBetween,
  differenceSinceRelease,
  identify,
  provesSameFiles,
  type Identity,
} from './recipe.js';

const LABEL = 'resumable';
/** Each range costs two syncs, and is what a crash can undo. */
const RANGE_BYTES = { least: 2 ** 20, most: 2 ** 26 };
const PREFERRED_RANGES = 32;

/** One output, while its lock is held. */
interface Run extends StoredOutput, Identity {
  folder: string;
  lock: Lock;
  encoded: Encoded;
  task: WriteTask;
}

/** The folder of the journal and the lock. An object has none beside it. */
function folderOf({ name, path }: StoredOutput): string {
  const state = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return path ? sideFolderOf(path) : join(state, 'tensorcat', hashedName(name));
}

/**
 * Fills what earlier runs left unfilled. Undefined if one of them has committed the file. The
 * journal stays until the caller has committed it.
 */
export async function fillResumably(
  target: StoredOutput & { file: OutputFile },
  encoded: Encoded,
  progress: FileProgress,
  task: WriteTask,
): Promise<FilledOutput | undefined> {
  const { name, path } = target;
  const folder = folderOf(target);
  const identity = await identify(target.file, encoded, task);
  async function fill(lock: Lock): Promise<FilledOutput | undefined> {
    const store = path ? fileStoreHolding(lock) : target.store;
    const run = { name, path, store, folder, lock, encoded, task, ...identity };
    const earlier = await readJournal(run);
    if (earlier && (await canContinue(run, earlier))) return fillRest(run, earlier, progress);
    if (earlier) await drop(run, earlier);
    if (task.force || !(await store.inspect(name)).exists)
      return fillRest(run, await begin(run), progress);
    // A run may be killed after it has committed the output and removed the journal.
    const stored = await compareStored(name, encoded, task);
    if (!stored || stored.matched < stored.size) throw outputExists(name);
    progress.resume(stored.size);
    return undefined;
  }
  if (path) return withFileLock({ name, path }, task.signal, fill);
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 }).catch(asWriteFailure(name));
  return withLock(folder, name, task.signal, fill);
}

/** Drops what an unfinished run has left, unless that run is still going. It only tidies, so it never fails. */
export async function forgetResumable(target: StoredOutput): Promise<void> {
  const folder = folderOf(target);
  if (!(await statIfAny(journalPath(folder)).catch(() => undefined))) return;
  await withLock(folder, target.name, undefined, async () => {
    const journal = await readJournal(target);
    if (journal) await drop(target, journal);
  }).catch(() => undefined);
}

/** The journal, pointed at the target as it is now: it may have been moved, or written meanwhile. */
async function readJournal(target: StoredOutput): Promise<Journal | undefined> {
  const { name, path } = target;
  const journal = await recoverJournal(folderOf(target)).catch(asWriteFailure(name));
  if (!journal) return undefined;
  if (!path) return { ...journal, staged: { ...journal.staged, location: name } };
  const existing = await statIfAny(path).catch(asWriteFailure(name));
  const replaces = existing && identityOf(existing);
  return { ...journal, staged: { ...journal.staged, location: path, replaces } };
}

async function begin(run: Run): Promise<Journal> {
  const { name, store, folder, recipe, header, task } = run;
  const { size = 0 } = run.encoded;
  // A run that was killed before it wrote its journal has left a staged file that nothing names.
  await removeFrom(folder, (entry) => entry.startsWith(LABEL)).catch(asWriteFailure(name));
  const steps = Math.max(1, Math.ceil(size / PREFERRED_RANGES / RANGE_BYTES.least));
  const rangeBytes = Math.min(steps * RANGE_BYTES.least, RANGE_BYTES.most);
  const staged = await store.begin(name, size, {
    ...task,
    rangeBytes,
    durable: true,
    label: LABEL,
  });
  const journal = { staged, recipe, header, receipts: [] };
  await undoOnFailure(
    () => writeJournal(folder, journal).catch(asWriteFailure(name)),
    () => drop(run, journal),
  );
  return journal;
}

async function drop(target: StoredOutput, { staged }: Journal): Promise<void> {
  await target.store.abort(staged);
  await removeJournal(folderOf(target));
}

/** Whether what the journal describes can be continued. It warns of work that is lost. */
async function canContinue(run: Run, journal: Journal): Promise<boolean> {
  const { name, store, path, encoded, task } = run;
  const { staged, receipts } = journal;
  function afresh(reason: string): false {
    task.onWarning(`${reason}, so it is written afresh.`);
    return false;
  }
  if (!isSameOutput(run, journal))
    return afresh(`An earlier release began ${name} in another form`);
  // A run cut off with its host or container would otherwise cost a copy of the whole output.
  if (path) await forgetWriters(staged);
  // With every range written, the earlier run may even have committed: only `commit` can tell.
  if (receipts.length < rangeCount(staged)) {
    if (encoded.kind === 'sequential') return false;
    if (!(await store.holds(staged, receipts)))
      return afresh(`The partial output for ${name} is gone`);
    const { exists, freeBytes } = await store.inspect(name);
    if (exists && !task.force) throw outputExists(name);
    // The range that was under way may have its room already.
    checkRoom(name, staged.size - bytesIn(staged, receipts.length + 1), freeBytes);
  }
  if (provesSameFiles(journal.recipe, run.recipe)) return true;
  if (!path || encoded.kind === 'sequential')
    return afresh(`The inputs of ${name} cannot be shown to be unchanged`);
  // The inputs may be the same ones on another mount, so what is stored is compared with them.
  const { data, sealed } = stagingPaths(staged);
  const done = { ...encoded, size: bytesIn(staged, receipts.length) };
  for (const partial of [data, sealed]) {
    if (!(await statIfAny(partial).catch(asWriteFailure(name)))) continue;
    if (await compareStored(partial, done, task)) continue;
    const problem = 'an input has changed, for the partial output no longer matches';
    throw cannotResume(run, 'SOURCE_CHANGED', problem, { location: name });
  }
  return true;
}

/** Refuses other inputs or options. False if an earlier release wrote the same job differently. */
function isSameOutput(run: Run, old: Journal): boolean {
  const { size = old.staged.size } = run.encoded;
  let difference = differenceBetween(old.recipe, run.recipe, run.path !== undefined);
  if (!difference && size === old.staged.size && old.header === run.header) return true;
  if (old.isOfEarlierRelease) {
    difference = differenceSinceRelease(old.recipe, run.recipe);
    if (!difference) return false;
  }
  const problem = difference?.problem ?? 'it was begun with other metadata, or by another release';
  throw cannotResume(run, difference?.code ?? 'RESUME_MISMATCH', problem, difference?.facts);
}

function cannotResume({ name, folder }: Run, code: string, problem: string, facts = {}): Error {
  // A file's ctime cannot be put back.
  const remedy = code === 'SOURCE_CHANGED' ? 'Delete' : 'Put that back as it was, or delete';
  return new TensorcatError(
    code,
    `Cannot resume ${name}: ${problem}. ${remedy} ${folder} to start again.`,
    facts,
  );
}

/** Undefined unless the bytes at `location` start with all of `encoded`, which has `matched` bytes. */
async function compareStored(
  location: string,
  encoded: Encoded,
  task: WriteTask,
): Promise<{ matched: number; size: number } | undefined> {
  const stored = await openBytes(location, { context: task.context });
  try {
    if ((encoded.size ?? 0) > stored.size) return undefined;
    let matched = 0;
    for await (const chunk of chunksOf(encoded, task)) {
      if (matched + chunk.length > stored.size) return undefined;
      if (Buffer.compare(await readBytes(stored, matched, chunk.length, task), chunk))
        return undefined;
      matched += chunk.length;
    }
    return { matched, size: stored.size };
  } finally {
    await stored.close?.();
  }
}

/** Writes what the journal leaves to do. */
async function fillRest(run: Run, journal: Journal, progress: FileProgress): Promise<FilledOutput> {
  const { name, store, folder, lock, encoded, task } = run;
  const staged = { ...journal.staged, force: Boolean(task.force) };
  const done = journal.receipts;
  let isWorthKeeping = done.length > 0;
  async function onReceipt(index: number, receipt: Receipt): Promise<void> {
    await lock.check();
    await addToJournal(folder, index, receipt).catch(asWriteFailure(name));
    isWorthKeeping = true;
  }
  async function fill(): Promise<FilledOutput> {
    progress.resume(bytesIn(staged, done.length));
    if (done.length === rangeCount(staged)) return { staged, receipts: done };
    const filling = { ...task, done, onReceipt, onBytes: progress.add };
    if (encoded.kind === 'ranged')
      return fillRanges(store, staged, readWhileLocked(encoded, lock), filling);
    const filled = await store.writeChunks(staged, chunksOf(encoded, filling), task);
    await lock.check();
    await writeJournal(folder, { ...journal, ...filled }).catch(asWriteFailure(name));
    return filled;
  }
  return undoOnFailure(
    fill,
    async () => isWorthKeeping || lock.check().then(() => drop(run, journal)),
  );
}

/** If this run is frozen until another host takes the lock, it must not write on when it wakes. */
function readWhileLocked(file: RangedFile, lock: Lock): ByteSource {
  const read = withExtents(
    (offset, most) => lock.check().then(() => extentAt(file, offset, most)),
    (offset, into, options) => file.read(offset, into, options).then(lock.check),
  );
  return { ...file, read };
}
