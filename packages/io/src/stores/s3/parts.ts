// One part of a multipart upload: copied by the server where it can be, and otherwise sent
// with its checksum.
import { createHash, getFips } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import type { ByteSource, StoredRange, TensorcatError } from '@tensorcat/core';
import { contextOf, DEFAULT_MEMORY, fileError, readBlocks } from '@tensorcat/core/internal';
import { planBlocks } from '../blocks.js';
import { parseLocation } from '../location.js';
import type { RangeOptions } from '../output.js';
import { anyOf } from '../waiting.js';
import { parseS3Url, withS3 } from './client.js';
import { isNamed, isUnsupported, objectChanged, statusOf } from './errors.js';
import { addressOf, type Upload } from './upload.js';

const MIB = 2 ** 20;
/** S3's limits. The last part alone may be smaller than the least. */
const MIN_PART_BYTES = 5 * MIB;
const MAX_PART_BYTES = 5 * 2 ** 30;
export const MAX_PARTS = 10_000;
const PARTS_PER_DOUBLING = 1000;
const R2_ENDPOINT = /\.r2\.cloudflarestorage\.com([:/]|$)/i;

/** Statuses with which a server declines a copy that an upload can stand in for. */
const COPY_DECLINED = [400, 403, 405, 501];

interface PartOptions extends RangeOptions {
  /** The bytes are in a scratch file already, so they can be read twice. */
  isSpooled?: boolean;
}

/** The blocks of a part, from its start. It is called for each attempt. */
type PartBody = () => AsyncGenerator<Uint8Array, void>;

export function tooLarge(location: string): TensorcatError {
  const problem = `does not fit the ${MAX_PARTS} parts of an S3 upload. Write it as several objects.`;
  return fileError('LIMIT_EXCEEDED', location, problem);
}

/** The part size nearest to `preferred` that S3 allows for an object of `size` bytes. */
export function partBytesFor(location: string, size: number, preferred = 16 * MIB): number {
  const least = Math.max(MIN_PART_BYTES, Math.ceil(size / MAX_PARTS / MIB) * MIB);
  if (least > MAX_PART_BYTES) throw tooLarge(location);
  return Math.min(MAX_PART_BYTES, Math.max(least, preferred));
}

/**
 * The size of a part of an output whose own size is unknown. Doubling takes 10,000 parts to 7.8 TiB,
 * with none above 4 GiB. Cloudflare R2 refuses parts of different sizes, and gets 2.4 TiB.
 */
export function streamedPartBytes(index: number, endpoint: string | undefined): number {
  if (R2_ENDPOINT.test(endpoint ?? '')) return 256 * MIB;
  return 8 * MIB * 2 ** Math.floor(index / PARTS_PER_DOUBLING);
}

/** Stores all of `bytes` as a part, and returns the part's ETag. */
export async function putPart(
  upload: Upload,
  index: number,
  bytes: ByteSource,
  options: PartOptions,
): Promise<string> {
  const stored = bytes.size >= MIN_PART_BYTES ? bytes.locate?.(0, bytes.size) : undefined;
  const copied =
    stored && parseLocation(stored.location).store === 's3:'
      ? await copyPart(upload, index, stored, bytes.size, options.signal)
      : undefined;
  return copied ?? uploadPart(upload, index, bytes, options);
}

function copyPart(
  upload: Upload,
  index: number,
  { location, version, offset }: StoredRange,
  length: number,
  signal?: AbortSignal,
): Promise<string | undefined> {
  return withS3('write', upload.location, signal, async ({ sdk, client }, options) => {
    const { Bucket, Key } = parseS3Url(location);
    const command = new sdk.UploadPartCopyCommand({
      ...addressOf(upload),
      PartNumber: index + 1,
      CopySource: [Bucket, ...Key.split('/')].map(encodeURIComponent).join('/'),
      CopySourceRange: `bytes=${offset}-${offset + length - 1}`,
      CopySourceIfMatch: version,
    });
    try {
      return (await client.send(command, options)).CopyPartResult?.ETag;
    } catch (error) {
      if (statusOf(error) === 412 || isNamed(error, 'NoSuchKey')) throw objectChanged(location);
      if (COPY_DECLINED.includes(statusOf(error) ?? 0) || isNamed(error, 'BadAnswer'))
        return undefined;
      throw error;
    }
  });
}

/**
 * The checksum goes in a header, before the bytes, so the part is read first: into memory if it
 * fits, and otherwise into scratch space. MD5 is the one checksum that compatible servers all know.
 */
async function uploadPart(
  upload: Upload,
  index: number,
  bytes: ByteSource,
  { blockBytes, memory = DEFAULT_MEMORY, signal, isSpooled }: PartOptions,
): Promise<string> {
  // The stream and the socket each hold a block too, so no buffer can be reused.
  const reading = { ...planBlocks({ blockBytes, memory: Math.ceil(memory / 2) }), signal };
  const inMemory = !isSpooled && bytes.size <= memory;
  const spool = isSpooled || inMemory ? undefined : contextOf(bytes).scratch.create();
  // A system in FIPS mode has no MD5.
  const hash = getFips() ? undefined : createHash('md5');
  const held: Uint8Array[] = [];
  const body: PartBody = async function* () {
    yield* inMemory ? held : readBlocks(spool ?? bytes, 0, bytes.size, reading);
  };
  try {
    for await (const block of readBlocks(bytes, 0, bytes.size, reading)) {
      hash?.update(block);
      if (inMemory) held.push(block);
      await spool?.write(spool.size, block);
    }
    const part = { PartNumber: index + 1, ContentLength: bytes.size };
    const ContentMD5 = hash?.digest('base64');
    return await sendPart(upload, { ...part, ContentMD5 }, body, signal).catch((error: Error) => {
      // A directory bucket takes no MD5.
      if (!ContentMD5 || !isUnsupported(error.cause)) throw error;
      return sendPart(upload, part, body, signal);
    });
  } finally {
    await spool?.close();
  }
}

/**
 * A part may be 5 GiB, so it is streamed. The SDK never retries a request whose body is a stream,
 * so it is given none: each attempt gets a stream of its own, just before it goes out.
 */
function sendPart(
  upload: Upload,
  part: { PartNumber: number; ContentLength: number; ContentMD5?: string },
  blocksOf: PartBody,
  signal?: AbortSignal,
): Promise<string> {
  // A body that fails would otherwise leave the request waiting for its remaining bytes.
  const unreadable = new AbortController();
  const stop = anyOf(unreadable.signal, signal);
  return withS3('write', upload.location, stop, async ({ sdk, client }, options) => {
    const command = new sdk.UploadPartCommand({ ...addressOf(upload), ...part });
    command.middlewareStack.add(
      (next) => (call) => {
        const { headers } = call.request as { headers: Record<string, string> };
        headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
        return next(call);
      },
      { step: 'build' },
    );
    command.middlewareStack.add(
      (next) => async (call) => {
        const blocks = blocksOf();
        const body = Readable.from(blocks, { objectMode: false, highWaterMark: 1 });
        body.on('error', (error) => unreadable.abort(error));
        try {
          const request = Object.assign(copyOf(call.request), { body });
          const result = await next({ ...call, request });
          if (!body.readableEnded) hangUpAfter((result.response as { body: IncomingMessage }).body);
          return result;
        } finally {
          body.destroy();
          await blocks.return();
        }
      },
      { step: 'deserialize' },
    );
    return (await client.send(command, options)).ETag!;
  });
}

/** A request that was answered early never ends, and its socket would keep the process alive. */
function hangUpAfter(answer: IncomingMessage): void {
  const { socket } = answer;
  if (answer.readableEnded) socket?.destroy();
  else answer.once('end', () => socket.destroy());
}

function copyOf(request: unknown): object {
  return Object.assign(Object.create(Object.getPrototypeOf(request)) as object, request);
}
