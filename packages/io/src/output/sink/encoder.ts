// What a sink encodes with, and the encoders that write Arrow batch by batch.
import type { ArrowFraming } from '@tensorcat/arrow/write';
import type { DType, Scratch } from '@tensorcat/core';
import { coalesceWrites, sameShape } from '@tensorcat/core/internal';
import { createBatchWriter } from '../../formats/arrow-ipc/batches.js';
import type { ByteWriter, FileWriter } from '../../stores/output.js';
import { undoOnFailure } from '../../stores/write-errors.js';
import type { Recording } from '../target.js';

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

/** Each write becomes a batch at once, with the schema already written. */
export function recordingEncoder(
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
export async function batchEncoder(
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
