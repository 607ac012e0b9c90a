import type { StreamExtension } from '@tensorcat/arrow/internal';
import { arrowFraming, scanArrowStream } from '@tensorcat/arrow/write';
import { byteSize, type Dataset, type TensorSpec } from '@tensorcat/core';
import { createBatchWriter } from './batches.js';
import { growStream } from './growing-stream.js';
import type { EncodeOptions } from '../driver.js';
import type { AppendableTable, AppendableTensor, GrowingFile, Growth } from '../growth.js';

const MOST_BATCH_PADDING = 7;

/** Checks what lies behind the batches. Gives a function that leaves only the end marker there. */
async function prepareEnd(
  file: GrowingFile,
  { end, ending, unfinished }: Pick<StreamExtension, 'end' | 'ending' | 'unfinished'>,
  marker: Uint8Array,
): Promise<() => Promise<void>> {
  const kept = ending === 'marker' ? end + marker.length : end;
  if (!unfinished) await file.checkLeftovers(kept, 'intact batches, or other data');
  return async () => {
    await file.dropLeftovers(kept);
    if (ending === 'marker') return;
    await file.write(end, marker);
    // The marker must be on the disk before anything behind it is.
    await file.sync();
  };
}

export async function appendableTable(
  file: GrowingFile,
  table: Dataset,
  options: EncodeOptions,
): Promise<AppendableTable> {
  const { extendStream, tableOfDataset } = await import('@tensorcat/arrow/internal');
  const extension = await extendStream(file, await tableOfDataset(table, options), options);
  const { rows, newRows, columns, messages, marker, end, close } = extension;
  const tidy = await prepareEnd(file, extension, marker);
  const grow = (): Promise<Growth> => tidy().then(() => growStream(file, marker, end));
  return { rows, newRows, columns, chunks: messages, grow, close };
}

export async function appendableStream(
  file: GrowingFile,
  input: TensorSpec,
  options: EncodeOptions,
): Promise<AppendableTensor> {
  const scan = await scanArrowStream(file, { signal: options.signal });
  const { dtype, shape, end, framing } = scan;
  const row = { dtype, shape: shape.slice(1) };
  const { batchRows, tail } = arrowFraming(row, { ...options, format: 'stream' });
  const marker = tail([]);
  const tidy = await prepareEnd(file, scan, marker);
  async function grow(): Promise<Growth> {
    await tidy();
    const batchCount = Math.max(1, Math.ceil(input.shape[0]! / batchRows));
    const frameBytes = framing.before(1).length + MOST_BATCH_PADDING;
    const mostSize = end + batchCount * frameBytes + byteSize(input) + marker.length;
    const growth = growStream(file, marker, end, mostSize);
    const batches = createBatchWriter({ ...framing, batchRows }, growth.write);
    let comingBytes = byteSize(input);
    return {
      write: (data) => batches.write(data, (comingBytes -= data.length) + data.length),
      leaveRoom(most) {
        const room = growth.leaveRoom(batches.skip(most));
        comingBytes -= room.length;
        return room;
      },
      async publish() {
        if (framing.rowBytes === 0) await batches.writeEmpty(input.shape[0]!);
        await growth.publish();
      },
      retract: growth.retract,
    };
  }
  return { dtype, shape, end, grow };
}
