import { TensorcatError } from '@tensorcat/core';
import { open, stat } from 'node:fs/promises';
import { isOpenInput } from '../../bytes/open-inputs.js';
import { failing, undoOnFailure } from '../errors.js';
import type { Recording } from '../platform.js';
import type { OutputOptions } from '../store.js';
import { writeBytes } from '../write-bytes.js';
import { ignoring } from './files.js';
import { END_MARKER, growStream } from './growing-stream.js';
import { acquireLock } from './lock.js';
import type { LocalFile } from './paths.js';
import { sideFolderOf } from './side-folder.js';

/** A recording replaces its target at the start, when an input has hardly been read. */
async function checkNotAnInput({ name, path }: LocalFile): Promise<void> {
  const existing = await stat(path).catch(ignoring('ENOENT')).catch(failing(name));
  if (!existing || !isOpenInput(existing)) return;
  throw new TensorcatError(
    'INVALID_OUTPUT',
    `${name} is open as an input, and a recording would replace it at once. Record to another ` +
      'file, leave out onAbort, or close that source if it is no longer needed.',
    { location: name },
  );
}

/** Starts an Arrow stream file with no rows, and holds its lock until the recording ends. */
export async function openRecording(
  { name, path }: LocalFile,
  head: Uint8Array,
  options: OutputOptions,
): Promise<Recording> {
  const fail = failing(name);
  if (options.force) await checkNotAnInput({ name, path });
  const lock = await acquireLock(sideFolderOf(path), name, options.signal);
  const file = await undoOnFailure(async () => {
    await writeBytes(name, [head, END_MARKER], options);
    return open(path, 'r+').catch(fail);
  }, lock.release);
  const growth = growStream(file, head.length, Boolean(options.durable));
  const close = (): Promise<void> => file.close().finally(lock.release).catch(fail);
  return {
    write: (bytes) => growth.write(bytes).catch(fail),
    publish: () => lock.check().then(growth.publish).catch(fail),
    commit: close,
    abort: () => lock.check().then(growth.retract).finally(close),
  };
}
