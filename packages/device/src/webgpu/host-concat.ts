// Host tensors make the trip one tile at a time, so the output may exceed every device limit.
import { allocate, byteSize, planConcat, type BackendOptions, type Tensor } from '@tensorcat/core';
import {
  bytesOf,
  checkTensor,
  createRangeMap,
  forEachConcurrently,
  inputRanges,
  offsetsOf,
  tilesOf,
} from '@tensorcat/core/internal';
import type { Context } from './context.js';
import { encodeSchedule } from './encode.js';
import { scheduleConcat } from './schedule.js';
import { filledBuffer, readBack, tensorBuffer } from './transfer.js';

/** The host packs one tile while the device works on another. */
const TILES_AT_ONCE = 2;

export async function concatHostTensors(
  context: Context,
  inputs: readonly Tensor[],
  tileBytes: number,
  options?: BackendOptions,
): Promise<Tensor> {
  const plan = planConcat(inputs, options);
  inputs.forEach(checkTensor);
  options?.signal?.throwIfAborted();
  const map = createRangeMap(plan);
  const result = allocate(plan);
  const tiles = tilesOf(map, 0, byteSize(plan), tileBytes);
  await forEachConcurrently(tiles, TILES_AT_ONCE, async ({ offset, length, rows }) => {
    options?.signal?.throwIfAborted();
    const shares = inputRanges(map, offset, length).map((range) =>
      bytesOf(inputs[range.input]!.data, range.byteOffset, range.length),
    );
    await readBack(context, bytesOf(result.data, offset, length), (batch) => {
      // All in one buffer and so one binding. Packed tight, they are as aligned as their widths.
      const buffer = filledBuffer(batch.temporary, shares);
      const starts = offsetsOf(shares.map((share) => share.length));
      const parts = shares.map((share, at) => ({
        buffer,
        offset: starts[at]!,
        width: share.length / rows,
      }));
      const output = batch.temporary(tensorBuffer(length));
      encodeSchedule(batch, scheduleConcat(parts, rows, context), output);
      return { buffer: output, offset: 0 };
    });
  });
  return result;
}
