// Encodes Arrow batch by batch, for an output that cannot wait for the row count.
import type { ArrowFraming } from '@tensorcat/arrow/write';
import { coalesceWrites, sameShape } from '@tensorcat/core/internal';
import { createBatchWriter } from '../../formats/arrow-ipc/batches.js';
import type { Recording } from '../target.js';
import type { ByteWriter } from '../../stores/output.js';
import type { Encoder } from './types.js';

/** Each write becomes a batch at once, with the schema already written. */
export function recordingEncoder(
  out: Recording,
  framing: ArrowFraming,
  rowShape: readonly number[],
): Encoder {
  const batches = createBatchWriter(framing, out.write);
  return {
    reshape: async (shape) => sameShape(shape.slice(1), rowShape),
    async write(data) {
      await batches.write(data);
      if (batches.betweenBatches()) await out.publish();
    },
    async finish([rows]) {
      if (framing.rowBytes === 0) await batches.writeEmpty(rows!);
      await out.publish();
    },
  };
}

/** With `live`, each write becomes a batch at once. Otherwise small ones share a batch. */
export async function batchEncoder(
  out: ByteWriter,
  framing: ArrowFraming,
  rowShape: readonly number[],
  live: boolean,
): Promise<Encoder> {
  // Only the file format, which is never live, lists its batches at the end.
  const counts: number[] = [];
  const batches = createBatchWriter(framing, out.write, (rows) => live || counts.push(rows));
  const coalesced = coalesceWrites(batches.write);
  await out.write(framing.head);
  return {
    reshape: async (shape) => sameShape(shape.slice(1), rowShape),
    write: live ? batches.write : coalesced.write,
    async finish() {
      await coalesced.flush();
      await out.write(framing.tail(counts));
    },
  };
}
