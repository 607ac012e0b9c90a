// Chooses how a sink encodes, from its target and from what the first chunk tells of the shape.
import type { ArrowFraming } from '@tensorcat/arrow/write';
import type { DType, Scratch } from '@tensorcat/core';
import { coalesceWrites, elementCount, invalidOption, sameShape } from '@tensorcat/core/internal';
import { createBatchWriter } from '../../formats/arrow-ipc/batches.js';
import { layoutFor, writerFor } from '../../formats/layout.js';
import type { ByteWriter, FileWriter } from '../../stores/output.js';
import { undoOnFailure } from '../../stores/write-errors.js';
import type { SinkOptions } from '../options.js';
import type { Destination, Recording } from '../target.js';
import { layoutEncoder } from './layout-encoder.js';

/** What is known of the output when its first data comes. */
export interface Outline {
  dtype: DType;
  /** The least that it can be. */
  shape: readonly number[];
  /** The dimension that may yet grow: 'none' once the shape is final. */
  growing: number | 'none' | 'unknown';
}

/** Takes a tensor's data in storage order, and writes its file to `writer`. */
export interface Encoder {
  writer: ByteWriter | FileWriter | Recording;
  /** Set when nothing can be encoded before the shape is final. */
  waits?: boolean;
  /** Makes ready for this shape. False if what is written cannot be the start of that file. */
  reshape(shape: readonly number[], final: boolean): Promise<boolean>;
  write(data: Uint8Array): Promise<void>;
  finish(shape: readonly number[]): Promise<void>;
  /** Moves the data written so far to a scratch, and starts again. Only a file allows it. */
  takeBack?(scratch: Scratch): Promise<void>;
}

export async function openEncoder(
  destination: Destination,
  { dtype, shape, growing }: Outline,
  options: SinkOptions,
): Promise<Encoder> {
  const driver = writerFor(options);
  const keep = options.onAbort === 'keep';
  const row = { dtype, shape: shape.slice(1) };
  const inner = typeof growing === 'number' && growing > 0;
  // This also refuses a shape that the format cannot hold, before anything is opened.
  const { size } = layoutFor({ dtype, shape }, options);

  if (keep && (inner || (destination.store && !destination.record))) {
    const problem = inner
      ? `grows on axis 0, not on axis ${growing}`
      : `needs a file or a stream, not ${destination.name}`;
    throw invalidOption('onAbort', 'keep', `A recording ${problem}. Leave the option out.`);
  }
  const live = Boolean(driver.live) && !destination.store;
  // Chunks that tell nothing are taken for rows only where waiting would defeat the purpose.
  const byRows = growing === 0 || (live && growing === 'unknown') || keep;
  const framing = byRows ? driver.framing?.(row, options) : undefined;
  if (keep && destination.record) {
    const writer = await destination.record(framing!.head, framing!.tail([]), options);
    return recordingEncoder(writer, framing!, row.shape);
  }

  const final = growing === 'none';
  const writer = await destination.open({ ...options, keep, size: final ? size : undefined });
  const seekable = 'patch' in writer;
  if (framing && !seekable && framing.rowBytes > 0)
    return batchEncoder(writer, framing, row.shape, live);
  const interleaved = inner && elementCount(shape, 0, growing) > 1;
  return { ...layoutEncoder(writer, dtype, options), waits: !final && (interleaved || !seekable) };
}

/** Each write becomes a batch at once, with the schema already written. */
function recordingEncoder(
  writer: Recording,
  framing: ArrowFraming,
  rowShape: readonly number[],
): Encoder {
  const batches = createBatchWriter(framing, writer.write);
  return {
    writer,
    reshape: async (shape) => sameShape(shape.slice(1), rowShape),
    async write(data) {
      await batches.write(data);
      if (batches.betweenBatches()) await writer.publish();
    },
    async finish([rows]) {
      if (framing.rowBytes === 0) await batches.writeEmpty(rows!);
      await writer.publish();
    },
  };
}

/**
 * Encodes Arrow batch by batch, for an output that cannot wait for the row count. With `live`, each
 * write becomes a batch at once. Otherwise small ones share a batch.
 */
async function batchEncoder(
  writer: ByteWriter,
  framing: ArrowFraming,
  rowShape: readonly number[],
  live: boolean,
): Promise<Encoder> {
  // Only the file format, which is never live, lists its batches at the end.
  const counts: number[] = [];
  const batches = createBatchWriter(framing, writer.write, (rows) => live || counts.push(rows));
  const coalesced = coalesceWrites(batches.write);
  await undoOnFailure(() => writer.write(framing.head), writer.abort);
  return {
    writer,
    reshape: async (shape) => sameShape(shape.slice(1), rowShape),
    write: live ? batches.write : coalesced.write,
    async finish() {
      await coalesced.flush();
      await writer.write(framing.tail(counts));
    },
  };
}
