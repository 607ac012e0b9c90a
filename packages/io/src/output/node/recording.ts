import { TensorcatError } from '@tensorcat/core';
import { open, stat } from 'node:fs/promises';
import type { WritableFile } from '../../formats/growth.js';
import { isOpenInput } from '../../stores/file/open-inputs.js';
import { asWriteFailure, undoOnFailure } from '../../stores/write-errors.js';
import type { Recording } from '../target.js';
import type { OutputOptions } from '../../stores/output.js';
import { lockInodeAt } from '../../stores/file/file-lock.js';
import { openFileWriter } from '../../stores/file/output.js';
import { ignoring, writeAll } from '../../stores/file/files.js';
import { growStream } from '../../formats/arrow-ipc/growing-stream.js';
import { createIntents, withdrawIntent } from '../../stores/file/intent.js';
import { acquireLock, type Lock } from '../../stores/file/lock.js';
import type { LocalFile } from '../../stores/file/paths.js';
import { sideFolderOf } from '../../stores/file/side-folder.js';

/** A recording replaces its target at the start, when an input has hardly been read. */
async function checkNotAnInput({ name, path }: LocalFile): Promise<void> {
  const existing = await stat(path).catch(ignoring('ENOENT')).catch(asWriteFailure(name));
  if (!existing || !isOpenInput(existing)) return;
  throw new TensorcatError(
    'INVALID_OUTPUT',
    `${name} is open as an input, and a recording would replace it at once. Record to another ` +
      'file, leave out onAbort, or close that source if it is no longer needed.',
    { location: name },
  );
}

async function startFile(
  target: LocalFile,
  bytes: Uint8Array,
  lock: Lock,
  options: OutputOptions,
): Promise<void> {
  const replaced = await lockInodeAt(target, options.signal);
  try {
    const writer = await openFileWriter(target.name, options, lock);
    await undoOnFailure(() => writer.write(bytes).then(writer.commit), writer.abort);
  } finally {
    await replaced.release();
  }
}

/** Starts an Arrow stream file with no rows, and holds its lock until the recording ends. */
export async function openRecording(
  { name, path }: LocalFile,
  head: Uint8Array,
  marker: Uint8Array,
  options: OutputOptions,
): Promise<Recording> {
  const fail = asWriteFailure(name);
  if (options.force) await checkNotAnInput({ name, path });
  const lock = await acquireLock(sideFolderOf(path), name, options.signal);
  let byInode: Lock | undefined;
  const release = async (): Promise<unknown> => Promise.all([byInode?.release(), lock.release()]);
  const file = await undoOnFailure(async () => {
    await startFile({ name, path }, Buffer.concat([head, marker]), lock, options);
    byInode = await lockInodeAt({ name, path }, options.signal);
    return open(path, 'r+').catch(fail);
  }, release);
  const intents = createIntents(path);
  const writable: WritableFile = {
    write: (offset, bytes) => writeAll(file, bytes, offset),
    sync: async () => (options.durable === false ? undefined : file.datasync()),
    truncate: (length) => file.truncate(length),
    declare: intents.declare,
  };
  const growth = growStream(writable, marker, head.length);
  /** The intent stays if `last` fails, for it is what lets an append drop the unfinished batch. */
  async function end(last: () => Promise<void>): Promise<void> {
    try {
      await last().finally(() => Promise.all([file.close(), intents.close()]));
      await withdrawIntent(path);
    } finally {
      await release();
    }
  }
  return {
    write: (bytes) => growth.write(bytes).catch(fail),
    publish: () => lock.check().then(growth.publish).catch(fail),
    commit: () => end(lock.check).catch(fail),
    abort: () => end(() => lock.check().then(growth.retract)).catch(fail),
  };
}
