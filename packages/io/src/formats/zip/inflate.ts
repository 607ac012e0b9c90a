// Deflated members, through the platform's own decoder.
import type { ByteSource, ReadOptions, Scratch } from '@tensorcat/core';
import { contextOf, loadOnce, readBlocks, sourceClosed } from '@tensorcat/core/internal';
import type { Member } from './directory.js';
import { packFields } from './records.js';

/** Wrapped as gzip, the data has its CRC checked natively, and needs no "deflate-raw" support. */
const GZIP_HEADER = Uint8Array.of(0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff);
const BLOCK_BYTES = 2 ** 20;
/** The decoder may inflate all that it is given at once, to a thousand times the size. */
const FEED_BYTES = 2 ** 14;
const DECODER_BYTES = 4 * BLOCK_BYTES;
/** A member this small is inflated for each read. */
const SMALL_BYTES = 2 ** 14;

export interface Deflated {
  stored: ByteSource;
  member: Member;
  damaged(): Error;
}

/** Chunks that come to the member's size, or an error. The CRC is checked after the last. */
async function* inflate(
  { stored, member, damaged }: Deflated,
  blockBytes: number,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array, void> {
  const { readable, writable } = new DecompressionStream('gzip');
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  // Node queues thousands of chunks before it pushes back, so feeding waits for the consumer.
  let consumed = Promise.resolve();
  let onConsumed = (): void => {};
  let readFailure: unknown;

  async function send(bytes: Uint8Array): Promise<boolean> {
    await consumed;
    return writer.write(bytes as Uint8Array<ArrayBuffer>).then(
      () => true,
      () => false,
    );
  }

  async function feed(): Promise<void> {
    await send(GZIP_HEADER);
    const reading = { blockBytes, depth: 1, signal };
    for await (const block of readBlocks(stored, 0, stored.size, reading)) {
      for (let at = 0; at < block.length; at += FEED_BYTES) {
        if (!(await send(block.subarray(at, at + FEED_BYTES)))) return;
      }
    }
    await send(packFields([4, member.crc], [4, member.size]));
    await writer.close().catch(() => {});
  }

  const cancel = (): Promise<void> => reader.cancel().catch(() => {});
  feed().catch((error: unknown) => {
    readFailure = error;
    return cancel();
  });
  try {
    for (let size = 0; ;) {
      const next = await reader.read().catch(() => undefined);
      signal?.throwIfAborted();
      if (readFailure) throw readFailure;
      if (next?.done && size === member.size) return;
      if (!next?.value || (size += next.value.length) > member.size) throw damaged();
      consumed = new Promise((resolve) => (onConsumed = resolve));
      yield next.value;
      onConsumed();
    }
  } finally {
    onConsumed();
    await cancel();
  }
}

/** Fills `into` from an `offset` near the member's start, and inflates little more. */
export async function inflateStart(
  deflated: Deflated,
  offset: number,
  into: Uint8Array,
  signal?: AbortSignal,
): Promise<void> {
  let at = -offset;
  for await (const chunk of inflate(deflated, FEED_BYTES, signal)) {
    copyOverlap(chunk, into, at);
    if ((at += chunk.length) >= into.length) return;
  }
}

/** One whole pass, in its turn. `use` is given each chunk and its offset. */
async function inflateAll(
  deflated: Deflated,
  use: (chunk: Uint8Array, at: number) => Promise<void> | void,
  { signal }: ReadOptions = {},
): Promise<void> {
  const share = contextOf(deflated.stored).memory.share('inflate');
  try {
    await share.take(Math.min(DECODER_BYTES, 2 ** 17 + 2 * deflated.member.size), signal);
    let at = 0;
    for await (const chunk of inflate(deflated, BLOCK_BYTES / 2, signal)) {
      await use(chunk, at);
      at += chunk.length;
    }
  } finally {
    share.release();
  }
}

async function spool(deflated: Deflated, options?: ReadOptions): Promise<Scratch> {
  const { size } = deflated.member;
  const scratch = contextOf(deflated.stored).scratch.create();
  let block: Uint8Array | undefined;
  // Chunks are too small for a write each.
  async function gather(chunk: Uint8Array, at: number): Promise<void> {
    block ??= new Uint8Array(Math.min(size, BLOCK_BYTES));
    for (let done = 0; done < chunk.length;) {
      const filled = at + done - scratch.size;
      const piece = chunk.subarray(done, done + block.length - filled);
      block.set(piece, filled);
      done += piece.length;
      if (filled + piece.length === block.length || at + done === size) {
        await scratch.write(scratch.size, block.subarray(0, filled + piece.length));
      }
    }
  }
  try {
    await inflateAll(deflated, gather, options);
    return scratch;
  } catch (error) {
    await scratch.close();
    throw error;
  }
}

/**
 * The member's bytes from `start` on. A read of most of them is one pass. Any other has the member
 * inflated to scratch space, which is freed once it has been read through. A second copy is kept.
 */
export function inflatedBytes(deflated: Deflated, start: number): ByteSource {
  const { name, origin, context } = deflated.stored;
  const size = deflated.member.size - start;
  if (size > SMALL_BYTES) contextOf(deflated.stored).scratch.expect(deflated.member.size);
  const spoolOnce = (): typeof load => loadOnce((options) => spool(deflated, options));
  let load: (options?: ReadOptions) => Promise<Scratch> = spoolOnce();
  let copy: Scratch | undefined;
  let [unread, readers, closed] = [size, 0, false];

  async function free(): Promise<void> {
    const closing = copy?.close();
    [copy, load, unread] = [undefined, spoolOnce(), Infinity];
    await closing;
  }

  async function close(): Promise<void> {
    closed = true;
    if (readers === 0) await free();
  }

  return {
    size,
    name,
    origin,
    context,
    async read(offset, into, options) {
      if (closed) throw sourceClosed();
      if (!copy && (size <= SMALL_BYTES || 2 * into.length > size)) {
        const from = start + offset;
        return inflateAll(deflated, (chunk, at) => copyOverlap(chunk, into, at - from), options);
      }
      readers++;
      try {
        copy = await load(options);
        await copy.read(start + offset, into);
        unread -= into.length;
      } finally {
        if (--readers === 0 && (unread <= 0 || closed)) await free();
      }
    },
    close: size > SMALL_BYTES ? close : undefined,
  };
}

/** `at` is where the chunk starts in `into`, and may lie outside it. */
function copyOverlap(chunk: Uint8Array, into: Uint8Array, at: number): void {
  if (at < into.length)
    into.set(chunk.subarray(Math.max(0, -at), into.length - at), Math.max(0, at));
}
