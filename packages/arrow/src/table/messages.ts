// The messages of one Arrow stream or file, in order.
import { contextOf, invalidOption, sumOf } from '@tensorcat/core/internal';
import { CODECS } from '../codecs/codecs.js';
import { isView } from '../ipc/arrays.js';
import { createByteQueue } from '../ipc/buffers/queue.js';
import { viewOf } from '../ipc/checked-buffer.js';
import {
  bodyLengthOf,
  encodeBatchHeader,
  encodeHead,
  encodeTail,
  padded,
  type TableFormat,
} from '../ipc/encode.js';
import { CODEC_NAMES, type CodecName } from '../ipc/message.js';
import { createNumberList, pushNumbers } from '../ipc/number-list.js';
import type { Field, Schema } from '../ipc/schema.js';
import type { ArrowOptions } from '../options.js';
import { chunksOf, type OutputArray, type OutputBuffer } from './arrays.js';
import { valuesField } from './fields.js';
import { createSpool, type Spool, type Spooled } from './spool.js';

const PADDING = new Uint8Array(8);
const BLOCK_BYTES = 2 ** 20;

export interface MessageOptions extends ArrowOptions {
  /** "lz4", "zstd" or the default, "none". */
  compression?: string;
}

export interface MessageWriter {
  head(this: void): Uint8Array;
  /** The columns are laid out as the schema's fields. */
  batch(rows: number, columns: readonly OutputArray[]): AsyncGenerator<Uint8Array>;
  dictionary(field: Field, values: OutputArray): AsyncGenerator<Uint8Array>;
  /** A file's tail says where each message lies. */
  tail(): Uint8Array;
  close(this: void): Promise<void>;
}

export function codecOf({ compression = 'none' }: MessageOptions): CodecName | undefined {
  if (compression === 'none') return undefined;
  const codec = CODEC_NAMES.find((name) => name === compression);
  if (codec) return codec;
  throw invalidOption('compression', compression, 'Arrow takes lz4, zstd or none.');
}

/** Blocks of one size, so that the output does not depend on how the input was read. */
async function* blocksOf(buffer: OutputBuffer): AsyncGenerator<Uint8Array> {
  const queue = createByteQueue(chunksOf(buffer));
  try {
    for (let left = buffer.length; left > 0; left -= BLOCK_BYTES) {
      yield await queue.take(Math.min(left, BLOCK_BYTES));
    }
    // A checksum comes last.
    await queue.skip(Infinity);
  } finally {
    await queue.close();
  }
}

/** The result waits in `spool`, since the header, which comes first, gives its length. */
async function compress(
  buffer: OutputBuffer,
  codec: CodecName,
  spool: Spool,
): Promise<OutputBuffer> {
  if (buffer.length === 0) return buffer;
  const { stream } = await CODECS[codec].loadEncoders();
  const prefix = new Uint8Array(8);
  viewOf(prefix).setBigInt64(0, BigInt(buffer.length), true);
  const pieces: Spooled[] = [prefix];
  for await (const piece of stream(blocksOf(buffer))) pieces.push(await spool.add(piece));
  return { length: sumOf(pieces.map(({ length }) => length)), chunks: spool.read(pieces) };
}

export function createMessageWriter(
  schema: Schema,
  format: TableFormat,
  options: MessageOptions,
): MessageWriter {
  const head = encodeHead(format, schema);
  const [batches, dictionaries] = [createNumberList(), createNumberList()];
  const codec = codecOf(options);
  const spool = createSpool(contextOf(options));
  let position = head.length;

  async function* message(
    rows: number,
    fields: readonly Field[],
    arrays: readonly OutputArray[],
    id?: bigint,
  ): AsyncGenerator<Uint8Array> {
    options.signal?.throwIfAborted();
    const nodes: OutputArray[] = [];
    const variadicCounts: number[] = [];
    function list(field: Field, array: OutputArray): void {
      nodes.push(array);
      if (isView(field)) variadicCounts.push(array.buffers.length - 2);
      array.children.forEach((child, at) => list(field.children[at]!, child));
    }
    arrays.forEach((array, at) => list(fields[at]!, array));
    const buffers: OutputBuffer[] = [];
    for (const buffer of nodes.flatMap((node) => node.buffers))
      buffers.push(codec ? await compress(buffer, codec, spool) : buffer);

    const bufferLengths = buffers.map(({ length }) => length);
    const shape = { rows, nodes, bufferLengths, variadicCounts, codec };
    const [header, bodyLength] = [encodeBatchHeader(shape, id), bodyLengthOf(shape)];
    if (format === 'file')
      pushNumbers(id === undefined ? batches : dictionaries, position, header.length, bodyLength);
    position += header.length + bodyLength;
    yield header;
    for (const buffer of buffers) {
      if (buffer.length > 0) yield* chunksOf(buffer);
      if (padded(buffer.length) > buffer.length) yield PADDING.subarray(buffer.length % 8);
    }
    await spool.clear();
  }

  return {
    head: () => head,
    batch: (rows, columns) => message(rows, schema.fields, columns),
    dictionary: (field, values) =>
      message(values.length, [valuesField(field)], [values], field.dictionary!.id),
    tail: () => encodeTail(format, schema, batches, dictionaries),
    close: () => spool.clear(),
  };
}
