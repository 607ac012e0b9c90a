// Turns a schedule into commands.
import { offsetsOf } from '@tensorcat/core/internal';
import { roundUp } from '../align.js';
import { bindGroupLayout, pipelineFor, USAGE, type Batch, type Context } from './context.js';
import { windowOn, type Dispatch, type Schedule, type Window } from './schedule.js';
import { INPUT_SLOTS, TABLE_BYTES, tableBytes, WORKGROUP_SIZE } from './shaders.js';

/** A thread takes up to this many rows, which spreads the cost of finding its input... */
const ROWS_PER_THREAD = 256;
/** ...but only as far as leaves enough threads to keep the adapter busy. */
const ENOUGH_THREADS = { hardware: 2 ** 18, software: 2 ** 7 };

/** A thread takes every `step`-th row. */
function shareWork(
  { adapter }: Context,
  { rows, span, unit, outputOffset }: Dispatch,
  stride: number,
): { threads: number; step: number; wordsPerRow: number } {
  const enough = ENOUGH_THREADS[adapter.software ? 'software' : 'hardware'];
  const columns = span / Math.max(4, unit);
  const step = Math.min(rows, Math.ceil(Math.max(rows / ROWS_PER_THREAD, enough / columns)));
  if (unit > 1) return { threads: step * columns, step, wordsPerRow: 0 };
  // Four rows on, bytes lie in their words as they did before.
  const period = roundUp(step, 4);
  if (stride - span < 4) {
    const words = Math.ceil(((outputOffset % 4) + rows * stride) / 4);
    return { threads: Math.min(words, (period * stride) / 4), step: period, wordsPerRow: 0 };
  }
  const wordsPerRow = Math.ceil((span + 3) / 4);
  return { threads: Math.min(rows, period) * wordsPerRow, step: period, wordsPerRow };
}

/** Records one dispatch. Gives its table, as the shaders declare it, which must go at `table`. */
function encodeDispatch(
  context: Context,
  pass: GPUComputePassEncoder,
  dispatch: Dispatch,
  { rowBytes, output, table }: { rowBytes: number; output: GPUBuffer; table: Window },
): number[] {
  const { device, limits } = context;
  const { rows, span, unit, outputOffset, pieces, windows } = dispatch;
  const stride = rows > 1 ? rowBytes : span;
  const target = windowOn(output, outputOffset, (rows - 1) * stride + span, limits);
  const { threads, step, wordsPerRow } = shareWork(context, dispatch, stride);
  const place = [stride, outputOffset - target.from, span].map((bytes) => bytes / unit);
  const words = [rows, ...place, pieces.length, threads, step, wordsPerRow];
  let start = 0;
  for (const { slot, offset, width } of pieces) {
    words.push(start / unit, width / unit, slot, (offset - windows[slot]!.from) / unit);
    start += width;
  }

  // Every slot must be bound, also one that no piece reads.
  const inputs = Array.from({ length: INPUT_SLOTS }, (_, slot) => windows[slot] ?? windows[0]!);
  const entries = [table, target, ...inputs].map(({ buffer, from, to }, binding) => ({
    binding,
    resource: { buffer, offset: from, size: to - from },
  }));
  pass.setPipeline(pipelineFor(context, unit));
  pass.setBindGroup(0, device.createBindGroup({ layout: bindGroupLayout(context), entries }));
  const workgroups = Math.ceil(threads / WORKGROUP_SIZE);
  pass.dispatchWorkgroups(Math.min(workgroups, limits.maxComputeWorkgroupsPerDimension));
  return words;
}

export function encodeSchedule(batch: Batch, schedule: Schedule, output: GPUBuffer): void {
  const { rowBytes, copies, dispatches } = schedule;
  for (const { buffer, offset, width, rows, outputOffset } of copies) {
    for (let row = 0; row < rows; row++) {
      const target = outputOffset + row * rowBytes;
      batch.encoder.copyBufferToBuffer(buffer, offset + row * width, output, target, width);
    }
  }
  if (dispatches.length === 0) return;
  const { context } = batch;
  const { limits, device } = context;
  // The tables share one buffer. A binding covers a full table, however few pieces are in it.
  const starts = offsetsOf(
    dispatches.map(({ pieces }) =>
      roundUp(tableBytes(pieces.length), limits.minUniformBufferOffsetAlignment),
    ),
  );
  const words = new Uint32Array((starts.at(-1)! + TABLE_BYTES) / 4);
  const buffer = batch.temporary({
    size: words.byteLength,
    usage: USAGE.uniform | USAGE.copyTarget,
  });
  const pass = batch.encoder.beginComputePass();
  for (const [at, from] of starts.entries()) {
    const table = { buffer, from, to: from + TABLE_BYTES };
    words.set(
      encodeDispatch(context, pass, dispatches[at]!, { rowBytes, output, table }),
      from / 4,
    );
  }
  device.queue.writeBuffer(buffer, 0, words);
  pass.end();
}
