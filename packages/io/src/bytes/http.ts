// A remote object, by range requests. The first one doubles as the probe, because presigned URLs
// refuse HEAD. Where ranges are not to be had, the object is read like a pipe.
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import { checkRange } from '@tensorcat/core/toolkit';
import { HEAD_BYTES } from '../formats/head.js';
import { fileError, sourceChanged } from '../read-errors.js';
import { createRemote, download, type Answer, type Remote } from './http-download.js';
import type { OpenBytesOptions } from './open-bytes.js';
import { createPipe, type ChunkSupply, type Pipe } from './pipe.js';

const REQUESTS_AT_ONCE = 16;
/** Each holds a connection until it is read, so any more are spooled at once. */
const PIPES_AT_ONCE = 8;

let requests = 0;
const waiting: (() => void)[] = [];
let pipes = 0;

async function inTurn<T>(work: () => Promise<T>): Promise<T> {
  if (requests < REQUESTS_AT_ONCE) requests++;
  else await new Promise<void>((resume) => waiting.push(resume));
  try {
    return await work();
  } finally {
    const next = waiting.shift();
    if (next) next();
    else requests--;
  }
}

export function openHttp(url: string, options: OpenBytesOptions): Promise<ByteSource | Pipe> {
  const remote = createRemote(url, options);
  return inTurn(async () => {
    const ranged = await openRanged(remote, options);
    if (ranged) return ranged;
    const pipe = await openWhole(remote, options);
    return pipes > PIPES_AT_ONCE ? pipe.spool(options) : pipe;
  });
}

/** Accepts any first answer, and after that only answers that are for the same object. */
function watchVersion({ name }: Remote): { first?: Answer; check(answer: Answer): void } {
  return {
    check(answer) {
      const first = (this.first ??= answer);
      for (const field of ['size', 'etag', 'modified'] as const) {
        const [was, is] = [first[field], answer[field]];
        if (was === undefined || is === undefined) continue;
        if (was !== is) throw sourceChanged(name, `its ${field} was ${was} and is now ${is}`);
        // Mirrors of one object share its ETag, but not always its date.
        if (field === 'etag') return;
      }
    },
  };
}

/** A size alone is no version: a tensor whose values change keeps it. */
function originOf({ location }: Remote, { size, etag, modified }: Answer): ByteSource['origin'] {
  const mark = etag ?? modified;
  return mark === undefined ? undefined : { location, version: `${size ?? ''}-${mark}` };
}

async function openRanged(
  remote: Remote,
  { signal }: ReadOptions,
): Promise<ByteSource | undefined> {
  const version = watchVersion(remote);
  const head = new Uint8Array(HEAD_BYTES);

  /** Gives the number of bytes that came. */
  async function fill(from: number, into: Uint8Array, options?: ReadOptions): Promise<number> {
    let done = 0;
    const accept = (answer: Answer): boolean => (version.check(answer), version.first!.ranged);
    const range = { from, to: from + into.length };
    for await (const chunk of download(remote, range, accept, options?.signal)) {
      into.set(chunk, done);
      done += chunk.length;
    }
    return done;
  }

  await fill(0, head, { signal });
  const { ranged, size } = version.first!;
  if (!ranged || size === undefined) return undefined;
  const { name } = remote;
  return {
    size,
    name,
    origin: originOf(remote, version.first!),
    async read(byteOffset, into, options) {
      options?.signal?.throwIfAborted();
      checkRange(remote, size, byteOffset, into.length);
      const end = byteOffset + into.length;
      if (end <= HEAD_BYTES || into.length === 0) return into.set(head.subarray(byteOffset, end));
      const done = await inTurn(() => fill(byteOffset, into, options));
      if (done === into.length) return;
      throw fileError(
        'IO_ERROR',
        name,
        `ended at byte ${byteOffset + done} of ${size}. Try again.`,
      );
    },
  };
}

async function openWhole(remote: Remote, { signal }: ReadOptions): Promise<Pipe> {
  const version = watchVersion(remote);
  const stop = new AbortController();
  const chunks = download(
    remote,
    undefined,
    (answer) => (version.check(answer), true),
    stop.signal,
  );
  function cancel(): void {
    if (stop.signal.aborted) return;
    pipes--;
    stop.abort(signal?.reason);
  }
  const next = async (): Promise<Uint8Array | undefined> => (await chunks.next()).value;
  pipes++;
  const supply: ChunkSupply = { name: remote.name, next, cancel };
  const pipe = createPipe(supply);
  try {
    await pipe.peek(1, { signal });
  } catch (error) {
    cancel();
    throw error;
  }
  supply.origin = originOf(remote, version.first!);
  return pipe;
}
