// Splits bytes that cannot seek into messages. Of each body, only what the reader asks for is kept,
// and that is then read as if from a file.
import { TensorcatError, type ByteSource } from '@tensorcat/core';
import { contextOf, describeValue, indexAt, invalidFile } from '@tensorcat/core/internal';
import { truncatedFile } from '../../errors.js';
import type { WalkOptions, ArrowOptions } from '../../options.js';
import { createByteQueue, type ByteQueue } from '../buffers/queue.js';
import { CheckedBuffer, viewOf } from '../checked-buffer.js';
import { noEndMarker, openContainer, type TableMessages } from '../container.js';
import { FOOTER_GAP_BYTES, footerLength, TRAILER_BYTES } from '../file-end.js';
import * as fb from '../generated.js';
import { checkHeaderLength, readMessage, type Ending, type Message } from '../message.js';
import {
  checkKind,
  FILE_MAGIC,
  readFirstMessage,
  sniff,
  SNIFF_BYTES,
  type Framing,
} from '../start.js';
import type { Span } from '../window.js';

const PREFIX_BYTES = 8;
const FIRST_PAGE_BYTES = 2 ** 16;
const PAGE_BYTES = 2 ** 24;

export type ByteChunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface StreamOptions extends WalkOptions {
  /** What messages call the stream. */
  name?: string;
  /** Stops at the first end marker, for a sender that keeps its connection open for an answer. */
  firstOnly?: boolean;
}

interface StreamedMessage {
  message: Message;
  /** Reads on to the end of the body, and gives these spans of it. Call it once at most. */
  keep(this: void, spans: readonly Span[]): Promise<ByteSource>;
}

export function toByteQueue(
  bytes: ByteChunks,
  { name = 'The stream', signal }: StreamOptions,
): ByteQueue {
  const chunks = ArrayBuffer.isView(bytes) ? [bytes as unknown as Uint8Array] : bytes;
  if (Symbol.asyncIterator in Object(chunks) || Symbol.iterator in Object(chunks)) {
    return createByteQueue(chunks, name, signal);
  }
  const message = `The stream is ${describeValue(bytes)}. Pass an iterable of Uint8Array chunks.`;
  throw new TensorcatError('INVALID_OPTION', message);
}

/**
 * The messages of a file, a stream or a run of Tensor messages. A table starts with its schema, and
 * so does each further stream that follows an end marker.
 */
export async function* streamMessages(
  queue: ByteQueue,
  options: StreamOptions,
): AsyncGenerator<StreamedMessage, void> {
  const framing = await enter(queue);
  if (framing === 'file' && (await lacksSchema(queue)))
    return yield* spooledMessages(queue, options);
  for (;;) {
    const first = await readFirstMessage(queue, framing);
    const isTable = first.kind === 'schema';
    let message: Message | Ending = first;
    while (typeof message !== 'string') {
      const own: Message = message;
      yield { message: own, keep: (spans) => keepBody(queue, own, spans, options) };
      await keepBody(queue, own, [], options);
      const isFooter: boolean = framing === 'file' && !(await startsMessage(queue));
      message = isFooter ? 'none' : await readMessage(queue, isTable && framing !== 'legacy');
      if (typeof message === 'string') break;
      if (isTable) checkKind(queue, message, 'batch', 'dictionary');
      else checkKind(queue, message, 'tensor');
    }
    if (framing === 'file') return checkFooter(queue);
    if (message === 'none' && isTable && !options.allowUnfinished) throw noEndMarker(queue);
    if (message === 'none' || options.firstOnly) return;
    if ((await queue.peek(1)).length === 0) return;
    if (framing === 'stream' && !(await startsMessage(queue))) {
      throw invalidFile(
        queue,
        `byte ${queue.position}, after its end marker, starts no other stream`,
      );
    }
  }
}

/** Leaves the queue at the first message. */
async function enter(queue: ByteQueue): Promise<Framing> {
  let next = await queue.take(SNIFF_BYTES);
  const framing = sniff(queue, next);
  if (framing === 'file') {
    // Some writers pad the magic to 64 bytes.
    do next = await queue.take(8);
    while (next.length > 0 && next.every((byte) => byte === 0));
    if (next.length < 8) throw truncatedFile(queue, 'before its schema');
  }
  queue.unread(next);
  return framing;
}

/** Some writers put no end marker before a file's footer. */
async function startsMessage(queue: ByteQueue): Promise<boolean> {
  return (await queue.peek(4)).every((byte) => byte === 0xff);
}

/** The last footer's length shows whether anything else came after the messages. */
async function checkFooter(queue: ByteQueue): Promise<void> {
  const from = queue.position;
  let last = new Uint8Array(0);
  for (let chunk; (chunk = await queue.some()).length > 0;) {
    last = Uint8Array.of(...last, ...chunk.subarray(-TRAILER_BYTES)).subarray(-TRAILER_BYTES);
  }
  const footerAt = queue.position - TRAILER_BYTES - footerLength(queue, last, queue.position);
  if (footerAt - from <= FOOTER_GAP_BYTES) return;
  throw invalidFile(queue, `byte ${from} starts neither a message nor its last footer`);
}

/** Passes over a message's body, and keeps `spans` of it in pages that grow as the bytes arrive. */
async function keepBody(
  queue: ByteQueue,
  { end }: Message,
  spans: readonly Span[],
  { context }: ArrowOptions,
): Promise<ByteSource> {
  const starts: number[] = [];
  const pages: Uint8Array[] = [];
  const cut = (): Error => truncatedFile(queue, "inside a message's body");
  for (const { at, length } of spans.toSorted((a, b) => a.at - b.at)) {
    await queue.skip(at - queue.position);
    while (queue.position < at + length) {
      const most = Math.min(PAGE_BYTES, Math.max(FIRST_PAGE_BYTES, queue.position));
      const page = new Uint8Array(Math.min(most, at + length - queue.position));
      starts.push(queue.position);
      pages.push(page);
      for (let filled = 0; filled < page.length;) {
        const piece = await queue.some(page.length - filled);
        if (piece.length === 0) throw cut();
        page.set(piece, filled);
        filled += piece.length;
      }
    }
  }
  if (!(await queue.skip(end - queue.position))) throw cut();
  return {
    name: queue.name,
    context,
    size: end,
    async read(offset, into) {
      for (let page = indexAt(starts, offset); starts[page]! < offset + into.length; page++) {
        const from = offset - starts[page]!;
        into.set(pages[page]!.subarray(Math.max(0, from), from + into.length), Math.max(0, -from));
      }
    },
  };
}

/**
 * Arrow JS writes a file with no schema in front, and polars one whose schema has no prefix. Nothing
 * of those can be read until the footer has come.
 */
async function lacksSchema(queue: ByteQueue): Promise<boolean> {
  if (!(await startsMessage(queue))) return true;
  const length = viewOf(await queue.peek(PREFIX_BYTES)).getInt32(4, true);
  checkHeaderLength(queue, length);
  const header = (await queue.peek(PREFIX_BYTES + length)).subarray(PREFIX_BYTES);
  if (length === 0 || header.length < length) return length === 0;
  const type = fb.Message.getRootAsMessage(new CheckedBuffer(header, queue)).headerType();
  return type === fb.MessageHeader.RecordBatch || type === fb.MessageHeader.DictionaryBatch;
}

/** Copies a whole file to scratch space, whether or not the queue has passed its magic. Close the result. */
export async function spoolFile(queue: ByteQueue, options: ArrowOptions): Promise<ByteSource> {
  const scratch = contextOf(options).scratch.create();
  try {
    await scratch.write(0, new TextEncoder().encode(FILE_MAGIC.padEnd(PREFIX_BYTES, '\0')));
    for (let chunk; (chunk = await queue.some()).length > 0;) {
      await scratch.write(queue.position - chunk.length, chunk);
    }
  } catch (error) {
    await scratch.close();
    throw error;
  }
  const { name, position: size } = queue;
  return { name, size, context: options.context, read: scratch.read, close: () => scratch.close() };
}

async function* spooledMessages(
  queue: ByteQueue,
  options: ArrowOptions,
): AsyncGenerator<StreamedMessage, void> {
  const file = await spoolFile(queue, options);
  try {
    const { schema, messages } = (await openContainer(file, options)) as TableMessages;
    yield { message: { kind: 'schema', schema, end: 0, legacy: false }, keep: async () => file };
    for await (const message of messages(options))
      yield { message, keep: async () => message.cached };
  } finally {
    await file.close?.();
  }
}
