import { allocate } from '../memory.js';
import type { RangeReader } from '../types.js';
import { mapAhead } from './concurrency.js';
import { blocksOf } from './source.js';

export interface ReadBlocksOptions {
  /** Default 4 MiB. */
  blockBytes?: number;
  /** Blocks alive at once, counting the one that the consumer holds. Default 3. */
  depth?: number;
  /** Recycle the buffers: a block is then valid only until the next one is asked for. */
  reuse?: boolean;
  signal?: AbortSignal;
}

/** The bytes from `from` up to `to`, in order, reading ahead while the consumer works. */
export function readBlocks(
  reader: RangeReader,
  from: number,
  to: number,
  { blockBytes = 4 * 2 ** 20, depth = 3, reuse = false, signal }: ReadBlocksOptions = {},
): AsyncGenerator<Uint8Array, void> {
  const ring: Uint8Array[] = [];
  let turn = 0;
  const fresh = (length: number): Uint8Array => allocate({ dtype: 'uint8', shape: [length] }).data;
  return mapAhead(
    blocksOf(from, to, blockBytes),
    depth,
    async ({ offset, length }, stop) => {
      const block = reuse
        ? (ring[turn++ % depth] ??= fresh(length)).subarray(0, length)
        : fresh(length);
      await reader.read(offset, block, { signal: stop });
      return block;
    },
    signal,
  );
}
