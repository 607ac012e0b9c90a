// Bytes that come once, front to back: a pipe, or the answer of a server that ignores ranges.
// They are copied to scratch space, where they can be read in any order.
import type { ByteSource, Context, Origin, ReadOptions } from '@tensorcat/core';
import { coalesceWrites, contextOf } from '@tensorcat/core/internal';
import { unlessAborted } from '../waiting.js';
import { undoOnFailure } from '../write-errors.js';

export interface ChunkSupply {
  name: string;
  context?: Context;
  /** The next chunk, or undefined at the end. Calls never overlap. */
  next(): Promise<Uint8Array | undefined>;
  /** Lets go of the source, and makes a waiting `next` settle. */
  cancel(): void;
}

/** Peek as often as needed, so that a wrong format is refused early. Then spool it, or close it. */
export interface Pipe extends Pick<ChunkSupply, 'name' | 'context'> {
  origin?: Origin;
  /** The first `length` bytes, or all there are. They stay in memory. */
  peek(length: number, options?: ReadOptions): Promise<Uint8Array>;
  spool(options?: ReadOptions): Promise<ByteSource>;
  close(): Promise<void>;
}

export function createPipe(supply: ChunkSupply): Pipe {
  const { name, context } = supply;
  const close = async (): Promise<void> => supply.cancel();
  const next = ({ signal = context?.signal }: ReadOptions = {}): Promise<Uint8Array | undefined> =>
    undoOnFailure(() => unlessAborted(supply.next(), signal), close);
  let head = new Uint8Array(0);
  const pipe: Pipe = {
    name,
    context,
    close,
    async peek(length, options) {
      for (let chunk; head.length < length && (chunk = await next(options));) {
        const longer = new Uint8Array(head.length + chunk.length);
        longer.set(head);
        longer.set(chunk, head.length);
        head = longer;
      }
      return head.subarray(0, length);
    },
    async spool(options) {
      const account = contextOf(supply).scratch;
      const scratch = account.create();
      const { write, flush } = coalesceWrites((bytes) => {
        // A pipe's length is known only at its end.
        account.expect(bytes.length);
        return scratch.write(scratch.size, bytes);
      });
      await undoOnFailure(async () => {
        for (let chunk: Uint8Array | undefined = head; chunk; chunk = await next(options))
          await write(chunk);
        await flush();
      }, scratch.close).finally(close);
      return { ...scratch, name, context, origin: pipe.origin };
    },
  };
  return pipe;
}
