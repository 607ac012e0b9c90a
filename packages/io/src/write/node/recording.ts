import { open } from 'node:fs/promises';
import { failing, undoOnFailure } from '../errors.js';
import type { Recording } from '../platform.js';
import type { OutputOptions } from '../store.js';
import { writeBytes } from '../write-bytes.js';
import { END_MARKER, growStream } from './growing-stream.js';
import { acquireLock } from './lock.js';
import type { LocalFile } from './paths.js';
import { sideFolderOf } from './side-folder.js';

/** Starts an Arrow stream file with no rows, and holds its lock until the recording ends. */
export async function openRecording(
  { name, path }: LocalFile,
  head: Uint8Array,
  options: OutputOptions,
): Promise<Recording> {
  const fail = failing(name);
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
