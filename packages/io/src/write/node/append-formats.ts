// How each format takes more rows. The new data always goes where no reader looks, and is synced,
// before one small write makes it part of the file.
import { arrowFraming, scanArrowStream } from '@tensorcat/arrow/write';
import { byteSize, TensorcatError, type ByteSource, type TensorSpec } from '@tensorcat/core';
import { readBytes } from '@tensorcat/core/toolkit';
import type { FileHandle } from 'node:fs/promises';
import { NPY_MAGIC, npyHeaderOfLength, readNpyHeader } from '../../formats/npy-header.js';
import { cannotAppend, type AppendOptions } from '../append.js';
import { createBatchWriter } from '../batches.js';
import { writeAll } from './files.js';
import { END_MARKER, growStream, type Growth } from './growing-stream.js';

export interface OpenFile extends ByteSource {
  name: string;
  handle: FileHandle;
}

/** A file that has been checked and not yet changed. */
interface Appendable extends TensorSpec {
  /** Where its data starts, for a file that may have to be written again. */
  dataOffset?: number;
  /** Clears away what a crash left. Resolves to undefined if the file cannot grow to `shape`. */
  grow(shape: readonly number[]): Promise<Growth | undefined>;
}

async function holdsAt(file: OpenFile, offset: number, bytes: Uint8Array): Promise<boolean> {
  if (file.size < offset + bytes.length) return false;
  return Buffer.compare(await readBytes(file, offset, bytes.length), bytes) === 0;
}

function warnOfLeftovers(file: OpenFile, end: number, { onWarning }: AppendOptions): void {
  if (file.size <= end) return;
  onWarning?.(`Dropped ${file.size - end} bytes that an unfinished write left in ${file.name}.`);
}

export async function appendableNpy(
  file: OpenFile,
  input: TensorSpec,
  options: AppendOptions,
): Promise<Appendable> {
  const { name, handle } = file;
  const header = await readNpyHeader(file);
  const { shape, dataOffset } = header;
  // NumPy saves bfloat16 as two bytes of no type.
  const untyped = header.itemBytes === 2 && input.dtype === 'bfloat16' ? input.dtype : undefined;
  const dtype = header.dtype ?? untyped;
  if (!dtype) throw cannotAppend(name, `its elements are ${header.descr}, not ${input.dtype}`);
  if (header.bigEndian) throw cannotAppend(name, 'it is big-endian');
  if (header.fortranOrder && shape.length > 1) throw cannotAppend(name, 'it is in Fortran order');
  const end = dataOffset + byteSize({ dtype, shape });
  if (file.size < end) {
    throw new TensorcatError(
      'TRUNCATED_FILE',
      `${name} has ${file.size} bytes, but its header needs ${end}. Restore it before appending.`,
      { location: name },
    );
  }
  // Bytes behind the data are a crash's leftovers, unless numpy.save was called twice on the file.
  if (await holdsAt(file, end, Buffer.from(NPY_MAGIC, 'latin1'))) {
    throw cannotAppend(name, `a second array follows the first, from byte ${end}`);
  }
  async function grow(grown: readonly number[]): Promise<Growth | undefined> {
    const next = npyHeaderOfLength({ dtype: dtype!, shape: grown }, dataOffset);
    if (!next) return undefined;
    const old = await readBytes(file, 0, dataOffset);
    // Only what differs is written, which lies within one sector however long the padding is.
    const changed = next.subarray(0, next.findLastIndex((byte, at) => byte !== old[at]) + 1);
    warnOfLeftovers(file, end, options);
    await handle.truncate(end);
    let [published, written] = [end, end];
    return {
      write: (bytes) => writeAll(handle, bytes, (written += bytes.length) - bytes.length),
      async publish() {
        await handle.datasync();
        await writeAll(handle, changed, 0);
        published = written;
        await handle.datasync();
      },
      retract: () => handle.truncate(published),
    };
  }
  return { dtype, shape, dataOffset, grow };
}

export async function appendableStream(
  file: OpenFile,
  input: TensorSpec,
  options: AppendOptions,
): Promise<Appendable> {
  const { name, handle } = file;
  const scan = await scanArrowStream(file, { signal: options.signal });
  const { dtype, shape, end, ending, framing } = scan;
  const markerEnd = end + END_MARKER.length;
  // A stream that was finished has not been cut: dropping its end would drop good batches.
  if (ending === 'cut' && (await holdsAt(file, file.size - END_MARKER.length, END_MARKER))) {
    const message = `${name} is damaged at byte ${end}. Restore it before appending.`;
    throw new TensorcatError('INVALID_FILE', message, { location: name });
  }
  async function grow(): Promise<Growth> {
    const kept = ending === 'marker' ? Math.min(markerEnd, file.size) : end;
    warnOfLeftovers(file, kept, options);
    await handle.truncate(kept);
    await writeAll(handle, END_MARKER, end);
    // The marker must be on the disk before anything behind it is.
    if (kept < markerEnd) await handle.datasync();
    const growth = growStream(handle, end, true);
    const row = { dtype, shape: shape.slice(1) };
    const { batchRows } = arrowFraming(row, { ...options, format: 'stream' });
    const batches = createBatchWriter({ ...framing, batchRows }, growth.write);
    let comingBytes = byteSize(input);
    return {
      write: (data) => batches.write(data, (comingBytes -= data.length) + data.length),
      async publish() {
        if (framing.rowBytes === 0) await batches.writeEmpty(input.shape[0]!);
        await growth.publish();
      },
      retract: growth.retract,
    };
  }
  return { dtype, shape, grow };
}
