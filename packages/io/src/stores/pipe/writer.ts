// Streams as outputs. A stream may hold on to what it is given for as long as it likes, so it is
// given copies.
import { blocksOf } from '@tensorcat/core/internal';
import { writeFailure } from '../write-errors.js';
import type { ByteWriter, WriterOptions } from '../output.js';
import { anyOf } from '../waiting.js';

/** Small enough that the allocator recycles the copies instead of mapping new pages for each. */
const COPY_BYTES = 2 ** 18;

/** No failure once every byte has been taken: a reader of Arrow leaves at the end marker. */
const READER_LEFT = ['EPIPE', 'ABORT_ERR'];

/** What is used of Node's `Writable`. An HTTP response has it too. */
export interface NodeWritable {
  write(bytes: Uint8Array, callback?: (error?: Error | null) => void): boolean;
  end(): unknown;
  destroy(): unknown;
  on(event: string, listener: (error?: Error) => void): unknown;
  off(event: string, listener: (error?: Error) => void): unknown;
  readonly destroyed?: boolean;
}

type StreamOptions = Pick<WriterOptions, 'signal' | 'keep'> & { name: string };

/** Waits on a stream, whose reader may stall or leave without ever letting a write finish. */
function createWaiter({ name, signal }: StreamOptions): {
  wait(start: (settle: (error?: unknown) => void) => void): Promise<void>;
  fail(cause: unknown): void;
} {
  const failed = new AbortController();
  const stop = anyOf(signal, failed.signal);
  const fail = (cause: unknown): void => failed.abort(writeFailure(name, cause));
  return {
    fail,
    async wait(start) {
      stop.throwIfAborted();
      // Not `unlessAborted`: a stream closes right after it has finished, and that must not win.
      let leave!: () => void;
      await new Promise<void>((resolve, reject) => {
        stop.addEventListener('abort', (leave = () => reject(stop.reason)));
        start((error) => (error ? fail(error) : resolve()));
      }).finally(() => stop.removeEventListener('abort', leave));
    },
  };
}

function* copiesOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (const { offset, length } of blocksOf(0, bytes.length, COPY_BYTES)) {
    // Not `slice`, which on a Buffer is a view.
    yield new Uint8Array(bytes.subarray(offset, offset + length));
  }
}

/** Reports a stream's error, or its closing, to `fail`. Returns what stops that. */
function watch(stream: NodeWritable, fail: (cause: unknown) => void): () => void {
  const closed = (): void => fail(Object.assign(new Error('closed early'), { code: 'EPIPE' }));
  if (stream.destroyed) closed();
  stream.on('error', fail);
  stream.on('close', closed);
  return () => {
    stream.off('error', fail);
    stream.off('close', closed);
  };
}

/**
 * Goes by events, as `pipe` does: middleware that wraps an HTTP response often drops callbacks.
 * After a failure it keeps listening, as the stream may yet emit the error that was just reported.
 */
export function nodeStreamWriter(stream: NodeWritable, options: StreamOptions): ByteWriter {
  const { wait, fail } = createWaiter(options);
  watch(stream, fail);
  // `write` may return true for bytes that only wait in the stream's buffer.
  let untaken = 0;
  function send(piece: Uint8Array): boolean {
    untaken++;
    return stream.write(piece, (error) => error || untaken--);
  }
  let onDrain: (() => void) | undefined;
  stream.on('drain', () => onDrain?.());
  return {
    async write(bytes) {
      for (const piece of copiesOf(bytes)) {
        await wait((settle) => (send(piece) ? settle() : (onDrain = settle)));
      }
    },
    async commit() {
      await wait((settle) => {
        stream.on('finish', () => settle());
        stream.end();
      }).catch((error?: Error) => {
        const left = READER_LEFT.includes((error?.cause as { code?: string })?.code ?? '');
        if (!left || untaken > 0) throw error;
      });
    },
    async abort() {
      if (options.keep) stream.end();
      else stream.destroy();
    },
  };
}

/** For stdout or another pipe: it is left open, and is done with a buffer once it calls back. */
export function pipeWriter(pipe: NodeWritable, options: StreamOptions): ByteWriter {
  const { wait, fail } = createWaiter(options);
  const unwatch = watch(pipe, fail);
  return {
    write: (bytes) => wait((settle) => pipe.write(bytes, settle)),
    commit: async () => unwatch(),
    abort: async () => undefined,
  };
}

export function webStreamWriter(
  stream: WritableStream<Uint8Array>,
  options: StreamOptions,
): ByteWriter {
  const { wait } = createWaiter(options);
  const writer = stream.getWriter();
  const waitFor = (start: () => Promise<void>): Promise<void> =>
    wait((settle) => {
      start().then(
        () => settle(),
        (error) => settle(error ?? 'it was cancelled.'),
      );
    });
  return {
    async write(bytes) {
      for (const piece of copiesOf(bytes)) await waitFor(() => writer.write(piece));
    },
    commit: () =>
      waitFor(async () => {
        await writer.close().catch(() => undefined);
        // A reader that leaves at the end marker cancels without a reason.
        await writer.closed.catch((reason: unknown) => reason && Promise.reject(reason));
      }),
    async abort(reason) {
      // Not awaited: it settles only after the write under way, which may never end.
      (options.keep ? writer.close() : writer.abort(reason)).catch(() => undefined);
    },
  };
}
