// Writes new bytes behind the data of a locked file, and publishes them or takes them back.
import type { ByteSource, RangeReader } from '@tensorcat/core';
import { extentAt, fileKernel, isOpaque, type Block } from '@tensorcat/core/internal';
import type { Stats } from 'node:fs';
import { dirname } from 'node:path';
import type { Growth } from '../../formats/growth.js';
import { fillRange } from '../../stores/file/fill-range.js';
import { withdrawIntent, type OpenFile } from '../../stores/file/intent.js';
import type { Lock } from '../../stores/file/lock.js';
import { freeBytesIn } from '../../stores/file/room.js';
import { copyBlocks } from '../../stores/blocks.js';
import {
  asWriteFailure,
  checkRoom,
  outputChanged,
  undoOnFailure,
} from '../../stores/write-errors.js';
import { trackProgress } from '../progress.js';
import type { WriteTask } from '../options.js';

/** For chunks, `size` is an estimate. */
export type NewBytes = ByteSource | { size: number; chunks: AsyncIterable<Uint8Array> };

/** The format sees this much before each native fill, so that it can declare it and frame it. */
const LEAD_BYTES = 2 ** 20;
/** The most that is filled natively between two checks of the lock. */
const FILL_BYTES = 2 ** 26;

/** `grow` is called first, and is the first thing to change the file. */
export async function growFile(
  file: OpenFile & { lock: Lock },
  grow: () => Promise<Growth>,
  bytes: NewBytes,
  task: WriteTask,
): Promise<void> {
  const { name, path, handle } = file;
  const fail = asWriteFailure(name);
  const growth = await grow().catch(fail);
  // Only now is the room that an unfinished write took free again.
  checkRoom(name, bytes.size, await freeBytesIn(dirname(path)));
  const guarded = await guardSteps(file);
  const progress = trackProgress(task.context, [bytes.size])[0]!;
  async function write(block: Uint8Array): Promise<void> {
    task.signal?.throwIfAborted();
    if (block.length > 0) await guarded(() => growth.write(block).catch(fail));
    progress.add(block.length);
  }
  async function writeSource(source: RangeReader): Promise<void> {
    const filling = { ...task, onBytes: progress.add, willSync: true };
    for await (const { offset, length, position } of runsOf(source, bytes.size, growth)) {
      if (position === undefined) await copyBlocks(source, offset, offset + length, write, task);
      else
        await guarded(() => fillRange(handle, source, { offset, length, position }, fail, filling));
    }
  }
  // The intent stands for as long as the file may hold unpublished bytes.
  const end = (step: () => Promise<void>): Promise<void> =>
    guarded(() => step().then(() => withdrawIntent(path))).catch(fail);
  await undoOnFailure(
    async () => {
      progress.add(0);
      if ('chunks' in bytes) for await (const chunk of bytes.chunks) await write(chunk);
      else await writeSource(bytes);
      task.signal?.throwIfAborted();
      await end(growth.publish);
      progress.finish();
    },
    () => end(growth.retract),
  );
}

/** Gives a function that runs one step of writing, unless the file has become someone else's. */
async function guardSteps({
  name,
  handle,
  lock,
}: OpenFile & { lock: Lock }): Promise<(step: () => Promise<void>) => Promise<void>> {
  const fail = asWriteFailure(name);
  const look = (): Promise<Stats> => handle.stat().catch(fail);
  let { size } = await look();
  return async (step) => {
    // After a long freeze the lock, and with it the end of the file, may be another host's.
    await lock.check().catch(fail);
    // A shell's redirection, say, knows of no lock.
    const now = await look();
    if (now.size !== size || now.nlink === 0) throw outputChanged(name);
    await step().finally(async () => ({ size } = await look()));
  };
}

/**
 * Cuts the new data into runs, each of which must be written before the next is asked for. One with
 * a `position` is for the native kernel to put there. That gets only what is in local files, since
 * a fill is one guarded step, which must not wait for a slow input. The others go to `growth`.
 */
async function* runsOf(
  source: RangeReader,
  size: number,
  growth: Growth,
): AsyncGenerator<Block & { position?: number }> {
  if (!fileKernel() || !growth.leaveRoom) return yield { offset: 0, length: size };
  async function lengthAt(from: number, most: number, opaque: boolean): Promise<number> {
    const end = Math.min(size, from + most);
    for (let at = from; at < end;) {
      const extent = await extentAt(source, at, end - at);
      if (isOpaque(extent) !== opaque) return at - from;
      at += extent.length;
    }
    return end - from;
  }
  for (let done = 0; done < size;) {
    const offset = Math.min(size, done + Math.max(LEAD_BYTES, await lengthAt(done, size, true)));
    yield { offset: done, length: offset - done };
    const room = growth.leaveRoom(await lengthAt(offset, FILL_BYTES, false));
    if (room.length > 0) yield { ...room, offset };
    done = offset + room.length;
  }
}
