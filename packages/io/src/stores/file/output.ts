import { access, constants, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { asWriteFailure, undoOnFailure } from '../write-errors.js';
import {
  bytesIn,
  checkFilled,
  rangeOf,
  type FileWriter,
  type FilledOutput,
  type Output,
  type OutputStore,
  type StagedOutput,
  type WriterOptions,
} from '../output.js';
import { commitFiles } from './commit.js';
import { namesDescriptor, openDevice } from './devices.js';
import { readAll, statIfAny, writeAll } from './files.js';
import { fillRange } from './fill-range.js';
import type { Lock } from './lock.js';
import { runLabel } from './owner.js';
import { resolveTarget } from './paths.js';
import { freeBytesIn, leftoverBytesOf } from './room.js';
import { discard, openStaged, stage, stagingPaths } from './staging.js';

function filled(output: FilledOutput): StagedOutput {
  return checkFilled(output, (receipt, length) => receipt === length);
}

async function fillStaged(
  staged: StagedOutput,
  fill: (file: FileHandle, fail: (cause: unknown) => never) => Promise<void>,
): Promise<void> {
  const fail = asWriteFailure(staged.location);
  const { file, close } = await openStaged(staged);
  try {
    await fill(file, fail);
    if (staged.durable) await file.datasync().catch(fail);
  } finally {
    await close();
  }
}

/** `held` is the target's lock, for a caller that has it already. */
export async function openFileWriter(
  location: string,
  options: WriterOptions = {},
  held?: Lock,
): Promise<FileWriter> {
  const staged = await stage(location, options.size ?? 0, { ...options, label: runLabel() }, held);
  const { file, close } = await undoOnFailure(
    () => openStaged(staged),
    () => discard(staged),
  );
  const fail = asWriteFailure(location);
  let size = 0;
  return {
    folder: dirname(staged.location),
    write(bytes) {
      const offset = size;
      size += bytes.length;
      return writeAll(file, bytes, offset).catch(fail);
    },
    patch: (offset, bytes) => writeAll(file, bytes, offset).catch(fail),
    read: (offset, into) => readAll(file, into, offset).catch(fail),
    truncate: (length) => file.truncate((size = length)).catch(fail),
    async commit() {
      await close();
      await commitFiles([{ ...staged, size }], held);
    },
    abort: () => close().finally(() => discard(staged)),
  };
}

/** `held` is the target's lock, for a caller that has it already. */
export function fileStoreHolding(held?: Lock): OutputStore {
  return {
    async inspect(location) {
      const { path, existing } = await resolveTarget(location);
      await access(dirname(path), constants.W_OK).catch(asWriteFailure(location));
      const exists = existing !== undefined;
      const freeBytes = await freeBytesIn(dirname(path));
      const leftoverBytes = await leftoverBytesOf(path);
      if (freeBytes === undefined || leftoverBytes === 0) return { exists, freeBytes };
      return { exists, freeBytes: freeBytes + leftoverBytes, leftoverBytes };
    },
    begin: (location, size, options) => stage(location, size, options, held),
    async writeRange(staged, index, bytes, options) {
      const range = rangeOf(staged, index);
      const willSync = staged.durable || staged.replaces !== undefined;
      await fillStaged(staged, (file, fail) =>
        fillRange(file, bytes, range, fail, { ...options, willSync }),
      );
      return range.length;
    },
    async writeChunks(staged, chunks) {
      let size = 0;
      await fillStaged(staged, async (file, fail) => {
        for await (const chunk of chunks) {
          await writeAll(file, chunk, size).catch(fail);
          size += chunk.length;
        }
      });
      return { staged: { ...staged, size, rangeBytes: Math.max(1, size) }, receipts: [size] };
    },
    async holds(staged, receipts) {
      const data = await statIfAny(stagingPaths(staged).data).catch(
        asWriteFailure(staged.location),
      );
      return data !== undefined && data.size >= bytesIn(staged, receipts.length);
    },
    commit: async (staged, receipts) => commitFiles([filled({ staged, receipts })], held),
    commitAll: async (outputs) => commitFiles(outputs.map(filled)),
    abort: discard,
  };
}

const fileStore = fileStoreHolding();

export async function fileOutput(name: string): Promise<Output> {
  const { path, existing } = await resolveTarget(name);
  if (existing && (!existing.isFile() || namesDescriptor(name))) {
    const device = existing.isFile() ? name : path;
    return { name, open: (options) => openDevice(device, existing, options) };
  }
  const open: Output['open'] = (options) => openFileWriter(name, options);
  return { name, open, store: fileStore, path };
}
