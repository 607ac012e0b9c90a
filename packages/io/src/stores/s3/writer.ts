// A stream of bytes as an upload. Each part waits in a scratch file, so that it can be sent again
// and so that memory stays flat however large the parts grow.
import { contextOf } from '@tensorcat/core/internal';
import type { Scratch } from '@tensorcat/core';
import { undoOnFailure } from '../write-errors.js';
import type { ByteWriter, FilledOutput, StagedOutput, WriterOptions } from '../output.js';
import { anyOf } from '../waiting.js';
import { sharedAccount } from './account.js';
import { completeUpload } from './complete.js';
import { MAX_PARTS, partBytesFor, putPart, streamedPartBytes, tooLarge } from './parts.js';
import { abortUpload, startUpload, type Upload } from './upload.js';

const UPLOADS_AT_ONCE = 3;

/** The scratch space that an upload of unknown size takes, if it comes to `bytes`. */
export async function spoolBytesFor(bytes: number): Promise<number> {
  const { endpoint } = await sharedAccount();
  let last = 0;
  for (let left = bytes; (left -= streamedPartBytes(last, endpoint)) > 0;) last++;
  return UPLOADS_AT_ONCE * streamedPartBytes(last, endpoint);
}

interface PartWriter extends Pick<ByteWriter, 'write'> {
  /** Sends the last part, and resolves to the receipts of all. */
  finish(): Promise<string[]>;
  stop(reason?: unknown): Promise<void>;
}

async function openPartWriter(upload: Upload, options: WriterOptions): Promise<PartWriter> {
  const { location } = upload;
  const fixedBytes = options.size === undefined ? undefined : partBytesFor(location, options.size);
  const { endpoint } = await sharedAccount();
  const stop = new AbortController();
  const signal = anyOf(stop.signal, options.signal);
  const context = contextOf(options);
  const { scratch } = context;
  const memory = Math.ceil((options.memory ?? context.memory.bytes) / UPLOADS_AT_ONCE);
  let declaredBytes = 0;
  const tags: Promise<string>[] = [];
  let spool: Scratch | undefined;

  async function sendSpool(): Promise<void> {
    const bytes = { ...(spool ?? scratch.create()), context };
    spool = undefined;
    const tag = putPart(upload, tags.length, bytes, { signal, memory, isSpooled: true }).finally(
      bytes.close,
    );
    tag.catch((error: unknown) => stop.abort(error));
    tags.push(tag);
    await tags.at(-UPLOADS_AT_ONCE);
  }

  return {
    async write(bytes) {
      for (let done = 0; done < bytes.length;) {
        signal.throwIfAborted();
        if (tags.length === MAX_PARTS) throw tooLarge(location);
        const partBytes = fixedBytes ?? streamedPartBytes(tags.length, endpoint);
        const mostBytes = Math.min(UPLOADS_AT_ONCE * partBytes, options.size ?? Infinity);
        scratch.expect(mostBytes - declaredBytes);
        declaredBytes = mostBytes;
        spool ??= scratch.create();
        const piece = bytes.subarray(done, done + partBytes - spool.size);
        await spool.write(spool.size, piece);
        done += piece.length;
        if (spool.size === partBytes) await sendSpool();
      }
    },
    async finish() {
      if (spool || tags.length === 0) await sendSpool();
      const receipts = await Promise.all(tags);
      signal.throwIfAborted();
      return receipts;
    },
    async stop(reason) {
      stop.abort(reason);
      await Promise.allSettled([...tags, spool?.close()]);
    },
  };
}

export async function uploadChunks(
  staged: StagedOutput,
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  options: WriterOptions = {},
): Promise<FilledOutput> {
  const parts = await openPartWriter(staged, options);
  return undoOnFailure(async () => {
    let size = 0;
    for await (const chunk of chunks) {
      await parts.write(chunk);
      size += chunk.length;
    }
    const receipts = await parts.finish();
    // The parts differ in size. Their mean gives one range for each receipt.
    const rangeBytes = Math.max(1, Math.ceil(size / receipts.length));
    return { staged: { ...staged, size, rangeBytes }, receipts };
  }, parts.stop);
}

export async function openS3Writer(
  location: string,
  options: WriterOptions = {},
): Promise<ByteWriter> {
  const upload = await startUpload(location, options);
  const parts = await undoOnFailure(
    () => openPartWriter(upload, options),
    () => abortUpload(upload),
  );
  const abort = (reason?: unknown): Promise<void> =>
    parts.stop(reason).then(() => abortUpload(upload));
  const complete = async (): Promise<void> => completeUpload(upload, await parts.finish());
  return { write: parts.write, commit: () => undoOnFailure(complete, abort), abort };
}
