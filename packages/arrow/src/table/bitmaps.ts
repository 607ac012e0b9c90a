// Validity and booleans: a bit for each item, lowest first. A slice may start inside a byte.
import type { ReadOptions } from '@tensorcat/core';
import { blocksOf } from '@tensorcat/core/internal';
import { isWhole, lengthOf, type Chunks, type Slice, type Slices } from './table.js';

const BLOCK_BYTES = 2 ** 16;

async function hasBitmap({ array }: Slice): Promise<boolean> {
  return array.nulls > 0 || (array.nulls < 0 && (await array.buffers[0]!.size()) > 0);
}

function* ones(from: number, to: number): Generator<Uint8Array> {
  for (const { length } of blocksOf(from, to, BLOCK_BYTES)) yield new Uint8Array(length).fill(255);
}

/** The slices' bits end to end. Buffer 0 is validity, which an array without nulls may leave out. */
export async function* joinBits(
  slices: Slices,
  buffer: 0 | 1,
  options: ReadOptions,
): AsyncGenerator<Uint8Array> {
  let pending = 0;
  let pendingCount = 0;
  for await (const slice of slices) {
    const [first, end] = [Math.floor(slice.from / 8), Math.ceil(slice.to / 8)];
    let skip = slice.from % 8;
    let left = lengthOf(slice);
    if (left === 0) continue;
    const chunks: Chunks =
      buffer === 1 || (await hasBitmap(slice))
        ? slice.array.buffers[buffer]!.chunks(first, end, options)
        : ones(first, end);
    for await (const chunk of chunks) {
      const joined = new Uint8Array(chunk.length);
      let filled = 0;
      for (const byte of chunk) {
        const count = Math.min(8 - skip, left);
        pending |= ((byte >> skip) & ((1 << count) - 1)) << pendingCount;
        pendingCount += count;
        left -= count;
        skip = 0;
        if (pendingCount < 8) continue;
        joined[filled++] = pending;
        pending >>= 8;
        pendingCount -= 8;
      }
      yield joined.subarray(0, filled);
    }
  }
  if (pendingCount > 0) yield Uint8Array.of(pending);
}

export async function countNulls(slice: Slice, options: ReadOptions): Promise<number> {
  if (slice.array.nulls === 0 || !(await hasBitmap(slice))) return 0;
  if (isWhole(slice) && slice.array.nulls > 0) return slice.array.nulls;
  let nulls = lengthOf(slice);
  for await (const chunk of joinBits([slice], 0, options)) {
    for (let byte of chunk) for (; byte > 0; byte &= byte - 1) nulls--;
  }
  return nulls;
}
