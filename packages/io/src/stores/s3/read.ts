import type { Readable } from 'node:stream';
import type { GetObjectCommandOutput, HeadObjectCommandOutput } from '@aws-sdk/client-s3';
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import { parseS3Url, withS3 } from './client.js';
import { badAnswer, isNamed, objectChanged, regionNamedBy, statusOf } from './errors.js';

/** An object as it was when it was opened. It has an ETag, or failing that a time. */
interface Opened {
  location: string;
  size: number;
  etag: string | undefined;
  modifiedMs: number | undefined;
}

/** Opens an object. Every read is pinned to the version that it has now. `withReadAhead` checks its range. */
export async function openObject(url: string, { signal }: ReadOptions = {}): Promise<ByteSource> {
  const head = await readHead(url, signal);
  const [size, etag] = [head.ContentLength!, head.ETag || undefined];
  const opened = { location: url, size, etag, modifiedMs: head.LastModified?.getTime() };
  const origin = { location: url, version: etag ?? `${size}-${opened.modifiedMs}` };
  return {
    size,
    name: url,
    origin,
    read: (byteOffset, into, options) => readRange(opened, byteOffset, into, options?.signal),
    // Only an ETag can pin a copy that the server makes.
    locate: (offset) => (etag ? { ...origin, offset } : undefined),
  };
}

function readHead(url: string, signal?: AbortSignal): Promise<HeadObjectCommandOutput> {
  const address = parseS3Url(url);
  return withS3('read', url, signal, async ({ sdk, client }, options) => {
    try {
      return await client.send(new sdk.HeadObjectCommand(address), options);
    } catch (error) {
      const status = statusOf(error);
      if (status === undefined || status >= 500 || (status === 301 && regionNamedBy(error)))
        throw error;
      // The answer to HEAD has no body, so only a GET tells a missing bucket from a missing key.
      const probe = new sdk.GetObjectCommand({ ...address, Range: 'bytes=0-0' });
      ((await client.send(probe, options)).Body as Readable).destroy();
      throw error;
    }
  });
}

function readRange(
  opened: Opened,
  byteOffset: number,
  into: Uint8Array,
  signal?: AbortSignal,
): Promise<void> {
  const { location, etag } = opened;
  return withS3('read', location, signal, async ({ sdk, client }, options) => {
    const command = new sdk.GetObjectCommand({
      ...parseS3Url(location),
      Range: `bytes=${byteOffset}-${byteOffset + into.length - 1}`,
      IfMatch: etag,
    });
    let filling: Promise<void> | undefined;
    // The body is read inside the SDK's retry loop, so a connection that breaks midway is retried.
    command.middlewareStack.add(
      (next) => async (request) => {
        const result = await next(request);
        const answer = result.output!;
        const body = answer.Body as Readable;
        const fault = faultIn(answer, opened, byteOffset, into.length);
        if (fault) {
          body.destroy();
          throw fault;
        }
        await (filling = fill(into, body));
        return result;
      },
      { step: 'deserialize', priority: 'high' },
    );
    try {
      await client.send(command, options);
    } catch (error) {
      await filling?.catch(() => undefined);
      if (statusOf(error) === 412 || isNamed(error, 'NoSuchKey')) throw objectChanged(location);
      throw error;
    }
  });
}

/** Servers differ in whether they quote an ETag, and one server may do both. */
function unquoted(etag: string | undefined): string | undefined {
  return etag?.replaceAll('"', '');
}

/** Undefined if the answer proves to be that range of that object. A server may ignore If-Match. */
function faultIn(
  { ContentLength, ContentRange, ETag, LastModified }: GetObjectCommandOutput,
  { location, size, etag, modifiedMs }: Opened,
  byteOffset: number,
  length: number,
): Error | undefined {
  const [version, expected] = etag
    ? [unquoted(ETag), unquoted(etag)]
    : [LastModified?.getTime(), modifiedMs];
  const range = `bytes ${byteOffset}-${byteOffset + length - 1}/${size}`;
  // A request for all of an object may be answered with a plain 200.
  const isRange = ContentRange ? ContentRange === range : length === size;
  if (version !== undefined && version !== expected && (ContentRange || isRange))
    return objectChanged(location);
  if (!isRange || ContentLength !== length) {
    const offered = `${ContentRange ?? 'no range'} of length ${ContentLength ?? 'unknown'}`;
    return badAnswer(
      `asked for ${range}, the server offered ${offered}. It must support Range requests.`,
    );
  }
  if (version !== undefined) return undefined;
  return badAnswer("the server's answer lacks the object's version.");
}

/** Node fails a body that ends before its Content-Length. */
async function fill(into: Uint8Array, body: AsyncIterable<Uint8Array>): Promise<void> {
  let filled = 0;
  for await (const chunk of body) {
    into.set(chunk, filled);
    filled += chunk.length;
  }
}
