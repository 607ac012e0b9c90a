// A remote object, by range requests. The first one doubles as the probe, because presigned URLs
// refuse HEAD. Where ranges are not to be had, the object is read like a pipe.
import type { ByteSource } from '@tensorcat/core';
import pLimit from 'p-limit';
import { createPipe, type Pipe } from '../pipe/pipe.js';
import { withReadAhead } from '../remote/read-ahead.js';
import { HEAD_BYTES, type OpenBytesOptions } from '../store.js';
import { downloadRange, downloadWhole } from './download.js';
import { createRemote, type Remote, type Transport } from './remote.js';
import { originOf } from './version.js';

const REQUESTS_AT_ONCE = 16;

const inTurn = pLimit(REQUESTS_AT_ONCE);

export function openHttp(
  url: string,
  options: OpenBytesOptions,
  transport: Transport,
): Promise<ByteSource | Pipe> {
  const remote = createRemote(url, options, transport);
  return inTurn(async () => {
    const head = new Uint8Array(HEAD_BYTES);
    await downloadRange(remote, 0, head, options.signal);
    const { ranged, size = 0 } = remote.first!;
    // Without a range the server may compress, and then it gives another ETag.
    if (!ranged) return openWhole({ ...remote, first: undefined }, size, options);
    const read: ByteSource['read'] = async (byteOffset, into, { signal } = {}) => {
      const end = byteOffset + into.length;
      if (end <= HEAD_BYTES) return into.set(head.subarray(byteOffset, end));
      await inTurn(() => downloadRange(remote, byteOffset, into, signal));
    };
    return withReadAhead({ size, name: remote.name, origin: originOf(remote), read }, options);
  });
}

async function openWhole(
  remote: Remote,
  leastSize: number,
  { signal, context }: OpenBytesOptions,
): Promise<Pipe> {
  const stop = new AbortController();
  const chunks = downloadWhole(remote, leastSize, stop.signal);
  const next = async (): Promise<Uint8Array | undefined> => (await chunks.next()).value;
  const pipe = createPipe({ name: remote.name, context, next, cancel: () => stop.abort() });
  await pipe.peek(1, { signal });
  return Object.assign(pipe, { origin: originOf(remote) });
}
