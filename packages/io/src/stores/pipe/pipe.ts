// Bytes that come once, front to back: a pipe, or the answer of a server that ignores ranges.
// They are copied to scratch space, where they can be read in any order.
import type { ByteSource, Context, Origin, ReadOptions } from '@tensorcat/core';
import { contextOf } from '@tensorcat/core/internal';
import { unlessAborted } from '../waiting.js';
import { undoOnFailure } from '../write-errors.js';

/** Chunks are small, and each write to the spool is a trip through the thread pool. */
const SPOOL_BLOCK_BYTES = 2 ** 20;

export interface ChunkSupply {
  name: string;
  context?: Context;
  /** May be set once the first chunk has come. */
  origin?: Origin;
  /** The next chunk, or undefined at the end. Calls never overlap. */
  next(): Promise<Uint8Array | undefined>;
  /** Lets go of the source, and makes a waiting `next` settle. */
  cancel(): void;
}

/** Peek as often as needed, so that a wrong format is refused early. Then spool it, or close it. */
export interface Pipe extends Pick<ChunkSupply, 'name' | 'origin' | 'context'> {
  /** The first `length` bytes, or all there are. They stay in memory. */
  peek(length: number, options?: ReadOptions): Promise<Uint8Array>;
  spool(options?: ReadOptions): Promise<ByteSource>;
  close(): Promise<void>;
}

export function createPipe(supply: ChunkSupply): Pipe {
  const { name, context } = supply;
  let head = new Uint8Array(0);
  let held = 0;
  const { memory, scratch: account } = contextOf(supply);
  const share = memory.share();

  function cancel(): void {
    share.release();
    supply.cancel();
  }

  function hold(chunk: Uint8Array): void {
    if (held + chunk.length > head.length) {
      const larger = new Uint8Array(Math.max(held + chunk.length, 2 * held));
      larger.set(head.subarray(0, held));
      head = larger;
      share.hold(head.length);
    }
    head.set(chunk, held);
    held += chunk.length;
  }

  function fill(length: number, { signal = context?.signal }: ReadOptions = {}): Promise<void> {
    async function take(): Promise<void> {
      for (let chunk; held < length && (chunk = await supply.next()) && !signal?.aborted;)
        hold(chunk);
    }
    return undoOnFailure(
      () => unlessAborted(take(), signal),
      async () => cancel(),
    );
  }

  return {
    name,
    context,
    get origin() {
      return supply.origin;
    },
    async peek(length, options) {
      await fill(length, options);
      return head.subarray(0, Math.min(length, held));
    },
    async spool(options) {
      const scratch = account.create();
      try {
        await fill(SPOOL_BLOCK_BYTES, options);
        while (held > 0) {
          // A pipe's length is known only at its end.
          account.expect(held);
          await scratch.write(scratch.size, head.subarray(0, held));
          held = 0;
          await fill(SPOOL_BLOCK_BYTES, options);
        }
      } catch (error) {
        await scratch.close();
        throw error;
      } finally {
        head = new Uint8Array(0);
        cancel();
      }
      return { ...scratch, name, context, origin: supply.origin };
    },
    close: async () => cancel(),
  };
}
