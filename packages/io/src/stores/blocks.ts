import type { RangeReader } from '@tensorcat/core';
import { checkCount, contextOf, DEFAULT_MEMORY, readBlocks } from '@tensorcat/core/internal';
import type { CopyOptions, RangeOptions } from './output.js';

const DEFAULT_BLOCK_BYTES = 2 ** 23;
const PAGE_BYTES = 2 ** 12;
const MOST_BLOCKS = 3;
/** One block is written while the next is read. */
const FEWEST_BLOCKS = 2;
/** A system call of 2 GiB aborts Node 20. */
const MAX_BLOCK_BYTES = 2 ** 30;

export function checkCopyOptions({ memory, blockBytes }: CopyOptions): void {
  if (memory !== undefined) checkCount('memory', memory);
  if (blockBytes !== undefined) checkCount('blockBytes', blockBytes);
}

/** The size of a block, and how many are alive at once. */
export function planBlocks(options: CopyOptions): { blockBytes: number; depth: number } {
  checkCopyOptions(options);
  const { memory = DEFAULT_MEMORY, blockBytes: preferred = DEFAULT_BLOCK_BYTES } = options;
  // A read on an inner axis stages as many bytes again.
  const forBlocks = memory / 2;
  const fitting = Math.min(preferred, forBlocks / FEWEST_BLOCKS, MAX_BLOCK_BYTES);
  const blockBytes = Math.max(1, Math.floor(fitting / PAGE_BYTES)) * PAGE_BYTES;
  return { blockBytes, depth: forBlocks >= MOST_BLOCKS * blockBytes ? MOST_BLOCKS : FEWEST_BLOCKS };
}

/** A span block by block, while the next are being read. A block is valid until the next is asked for. */
export function blocksIn(
  reader: RangeReader,
  from: number,
  to: number,
  options: CopyOptions,
): AsyncGenerator<Uint8Array, void> {
  const { memory = contextOf(reader).memory.bytes, signal } = options;
  return readBlocks(reader, from, to, {
    ...planBlocks({ ...options, memory }),
    reuse: true,
    signal,
  });
}

/** Hands the blocks of a span to `write`, in order. */
export async function copyBlocks(
  reader: RangeReader,
  from: number,
  to: number,
  write: (block: Uint8Array, offset: number) => Promise<void>,
  options: RangeOptions = {},
): Promise<void> {
  let offset = from;
  for await (const block of blocksIn(reader, from, to, options)) {
    await write(block, offset);
    offset += block.length;
    options.onBytes?.(block.length);
  }
}
