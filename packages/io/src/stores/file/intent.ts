// Bytes behind a file's data may be a killed run's leftovers, or rows that damage has hidden, and
// often nothing in the file tells which. So a run notes in the side folder what it is about to add.
import type { ByteSource } from '@tensorcat/core';
import { fileError, readBytes } from '@tensorcat/core/internal';
import { open, readFile, realpath, rm, stat, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { asWriteFailure } from '../write-errors.js';
import { ignoring, syncFolder, withFile, writeAll } from './files.js';
import { createIn, removeIfEmpty, sideFolderOf } from './side-folder.js';

const NOTE = 'intent';
const SAMPLE_BYTES = 256;
/** Each note has this length, so that one write replaces the one before. */
const NOTE_BYTES = 512;

/** Bytes that are about to be written, and that are no part of the file until published. */
interface Intent {
  at: number;
  /** The first of them. They set these bytes apart from those of a later file of the same name. */
  start: Uint8Array;
  /** The file grows no larger than this, where that is known. */
  mostSize?: number;
}

export interface OpenFile extends ByteSource {
  name: string;
  path: string;
  handle: FileHandle;
}

function noteOf(path: string): string {
  return join(sideFolderOf(path), NOTE);
}

function createNote(path: string): Promise<FileHandle> {
  return createIn(sideFolderOf(path), async () => {
    await rm(noteOf(path), { force: true });
    return open(noteOf(path), 'wx');
  });
}

function writeNote(note: FileHandle, { at, start, mostSize }: Intent): Promise<void> {
  const sample = Buffer.from(start.subarray(0, SAMPLE_BYTES)).toString('base64');
  const text = JSON.stringify({ at, start: sample, mostSize });
  return writeAll(note, Buffer.from(text.padEnd(NOTE_BYTES)), 0);
}

/** The note survives a power cut. */
export function declareIntent(path: string, intent: Intent): Promise<void> {
  return withFile(createNote(path), async (note) => {
    await writeNote(note, intent);
    await Promise.all([note.datasync(), syncFolder(sideFolderOf(path)), syncFolder(dirname(path))]);
  });
}

/** For a recording: each intent costs one small write, which is not synced. */
export function createIntents(path: string): {
  declare(intent: Intent): Promise<void>;
  close(): Promise<void>;
} {
  let note: FileHandle | undefined;
  return {
    declare: async (intent) => writeNote((note ??= await createNote(path)), intent),
    close: async () => note?.close(),
  };
}

/** For when the bytes have been published or removed, or the file has been replaced. */
export async function withdrawIntent(path: string): Promise<void> {
  await rm(noteOf(path), { force: true });
  await removeIfEmpty(sideFolderOf(path));
}

async function readIntent(path: string): Promise<Intent | undefined> {
  const text = await readFile(noteOf(path), 'utf8').catch(ignoring('ENOENT'));
  if (text === undefined) return undefined;
  try {
    const { at, start, mostSize } = JSON.parse(text) as Omit<Intent, 'start'> & { start: string };
    return { at, start: Buffer.from(start, 'base64'), mostSize };
  } catch {
    // Its writer died before it had touched the file.
    return undefined;
  }
}

async function wasIntended(file: Omit<OpenFile, 'handle'>, end: number): Promise<boolean> {
  const intent = await readIntent(file.path).catch(asWriteFailure(file.name));
  if (intent?.at !== end || file.size > (intent.mostSize ?? Infinity)) return false;
  const found = await readBytes(file, end, Math.min(intent.start.length, file.size - end));
  // After a power cut, what had not reached the disk reads as zeros.
  return found.every((byte, at) => byte === intent.start[at] || byte === 0);
}

export async function isUnfinishedAppend(
  name: string,
  bytes: ByteSource,
  end: number,
): Promise<boolean> {
  const path = await realpath(name).catch(() => name);
  if (await wasIntended({ ...bytes, name, path }, end).catch(() => false)) return true;
  // A recording that is under way has gone on to its next batch.
  const now = await stat(path).catch(() => undefined);
  return !!now && now.size > bytes.size && (await readIntent(path)) !== undefined;
}

/** Refuses bytes from `end` on, unless a killed run had noted them. `doubt` is what else they may be. */
export async function checkLeftovers(file: OpenFile, end: number, doubt: string): Promise<void> {
  if (file.size <= end || (await wasIntended(file, end))) return;
  const problem =
    `may be damaged at byte ${end}: the ${file.size - end} bytes from there on ` +
    `cannot be shown to be an unfinished write, and may be ${doubt}. Restore it, or append to ` +
    `a new file. If you know that a killed writer left them, cut them off with truncate -s ${end}.`;
  throw fileError('INVALID_FILE', file, problem);
}

export async function dropLeftovers(
  file: OpenFile,
  end: number,
  { onWarning }: { onWarning?: (message: string) => void },
): Promise<void> {
  if (file.size > end) {
    onWarning?.(`Dropped ${file.size - end} bytes that an unfinished write left in ${file.name}.`);
    await file.handle.truncate(end);
  }
  await withdrawIntent(file.path);
}
