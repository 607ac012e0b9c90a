import { destinationAt, standardOutputOf } from '#outputs';
import { TensorcatError } from '@tensorcat/core';
import { describeValue } from '@tensorcat/core/internal';
import type {
  ByteWriter,
  Output,
  OutputOptions,
  OutputStore,
  StoredOutput,
  TargetState,
} from '../stores/output.js';
import { nodeStreamWriter, webStreamWriter, type NodeWritable } from '../stores/pipe/writer.js';

/** A path, a `file:` or `s3:` URL, `-` for stdout, or a stream. */
export type OutputTarget = string | URL | NodeWritable | WritableStream<Uint8Array>;

/** An Arrow stream file that grows in place. It supplies the end marker itself. */
export interface Recording extends ByteWriter {
  /** Shows readers what has been written, which must be whole batches. */
  publish(): Promise<void>;
}

export interface Destination extends Output {
  /** Only a file has it. A recording starts as `head` and the end marker. */
  record?(head: Uint8Array, marker: Uint8Array, options: OutputOptions): Promise<Recording>;
}

/** The target's location, unless it is a stream. It refuses what is neither. */
export function locationOf(target: OutputTarget): string | undefined {
  if (target instanceof URL) return target.href;
  if (typeof target === 'string' && target !== '') return target;
  const { write, end, getWriter } = Object(target) as Record<string, unknown>;
  const methods = getWriter ? [getWriter] : [write, end];
  if (methods.every((method) => typeof method === 'function')) return undefined;
  throw new TensorcatError(
    'INVALID_OUTPUT',
    `The output is ${describeValue(target)}. Give a path, an s3:// URL, a Writable or a WritableStream.`,
  );
}

export async function destinationOf(target: OutputTarget): Promise<Destination> {
  const location = locationOf(target);
  if (location !== undefined) return destinationAt(location);
  const stream = target as NodeWritable | WritableStream<Uint8Array>;
  const name = 'the output stream';
  const open: Output['open'] = async ({ signal, keep }) =>
    'getWriter' in stream
      ? webStreamWriter(stream, { name, signal, keep })
      : nodeStreamWriter(stream, { name, signal, keep });
  return standardOutputOf(stream) ?? { name, open };
}

/** As `destinationOf`, for work that a pipe or a device cannot serve. */
export async function storedOutputOf(
  target: OutputTarget,
  work = 'Writing by ranges',
): Promise<StoredOutput> {
  const { name, path, store } = await destinationOf(target);
  if (store) return { name, path, store };
  const message = `${work} needs a file or an s3:// URL, but ${name} can only be written from front to back.`;
  throw new TensorcatError('INVALID_OUTPUT', message, { location: name });
}

/**
 * The store that stages and commits outputs at this location.
 * @example
 * const file = encodeTensor('out.arrow', source);
 * const store = await outputStoreFor('out.arrow');
 * const staged = await store.begin('out.arrow', file.size); // Plain JSON: send it to any host.
 * const receipts = [];
 * for (let index = 0; index < rangeCount(staged); index++) {
 *   receipts.push(await store.writeRange(staged, index, file));
 * }
 * await store.commit(staged, receipts);
 */
export async function outputStoreFor(location: string): Promise<OutputStore> {
  return (await storedOutputOf(location)).store;
}

/** What a write would meet. It writes nothing. */
export async function inspectOutput(location: string): Promise<TargetState> {
  const { name, store } = await destinationOf(location);
  return (await store?.inspect(name)) ?? { exists: false };
}
