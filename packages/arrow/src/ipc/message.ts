// One framed message: a prefix, flatbuffer metadata, then a body that is left to the caller.
import { fileError, invalidFile, limitExceeded, type Named } from '@tensorcat/core/internal';
import { truncatedFile } from '../errors.js';
import { checkRank, MAX_BUFFERS, MAX_HEADER_BYTES } from '../limits.js';
import { CheckedBuffer, itemsOf, viewOf } from './checked-buffer.js';
import { readType, type DataType } from './data-type.js';
import * as fb from './generated.js';
import { readMetadata, readSchema, type Metadata, type Schema } from './schema.js';

export type CodecName = 'lz4' | 'zstd';

/** A buffer of a body. `at` counts from the start of the file. */
export interface StoredBuffer {
  at: number;
  length: number;
  codec?: CodecName;
}

export interface Batch {
  rows: number;
  /** `nulls` is negative where the writer did not count them. */
  nodes: { length: number; nulls: number }[];
  buffers: StoredBuffer[];
  variadicCounts: number[];
  /** Before metadata version 5, a union had a validity buffer. */
  unionValidity: boolean;
}

export interface TensorHeader {
  type: DataType;
  shape: number[];
  /** An axis with no name has "". */
  dimNames?: readonly string[];
  /** In bytes. Empty for row-major. */
  strides: number[];
  data: StoredBuffer;
  metadata: Metadata;
}

type Content =
  | { kind: 'schema'; schema: Schema }
  | { kind: 'batch'; batch: Batch }
  | { kind: 'dictionary'; batch: Batch; id: bigint; isDelta: boolean }
  | { kind: 'tensor'; tensor: TensorHeader };

/** `end` is where the body ends. `legacy` is the framing from before Arrow 0.15. */
export type Message = Content & { end: number; legacy: boolean };

/** How a run of messages ends: with the end marker, or just where the bytes do. */
export type Ending = 'marker' | 'none';

/** Bytes in order. What `take` gives is short only at the end, and valid until the next call. */
export interface Input {
  name?: string;
  position: number;
  take(length: number): Promise<Uint8Array>;
}

export const CONTINUATION = -1;
/** In the order of Arrow's CompressionType. */
export const CODEC_NAMES: CodecName[] = ['lz4', 'zstd'];

/** `framed` is for a stream whose messages are known to start with the continuation word. */
export async function readMessage(input: Input, framed = false): Promise<Message | Ending> {
  const wordOf = (bytes: Uint8Array): number => {
    if (bytes.length < 4) throw truncatedFile(input, "inside a message's prefix");
    return viewOf(bytes).getInt32(0, true);
  };
  const first = await input.take(4);
  if (first.length === 0) return 'none';
  const legacy = wordOf(first) !== CONTINUATION;
  if (legacy && framed) {
    // A zeroed page must not pass for the end marker of old. As the last word, it hides nothing.
    const at = input.position - 4;
    if (wordOf(first) === 0 && (await input.take(1)).length === 0) return 'none';
    throw invalidFile(input, `byte ${at} starts neither a message nor the end marker`);
  }
  const length = wordOf(legacy ? first : await input.take(4));
  if (length === 0) return 'marker';
  checkHeaderLength(input, length);
  const metadata = await input.take(length);
  if (metadata.length < length) throw truncatedFile(input, "inside a message's metadata");
  const buffer = new CheckedBuffer(metadata, input);
  const message = fb.Message.getRootAsMessage(buffer);
  const body = { at: input.position, length: buffer.count(message.bodyLength(), 'a body length') };
  const end = buffer.count(body.at + body.length, 'the end of a body');
  return Object.assign(readContent(buffer, message, body), { end, legacy });
}

export function checkHeaderLength(file: Named, length: number): void {
  if (length < 0) throw invalidFile(file, `it gives ${length} as the length of its metadata`);
  if (length > MAX_HEADER_BYTES) {
    throw limitExceeded(file, `a header of ${length} bytes`, MAX_HEADER_BYTES);
  }
}

function readContent(buffer: CheckedBuffer, message: fb.Message, body: StoredBuffer): Content {
  const header = <T>(table: T): T => buffer.required(message.header(table) as T | null, 'a header');
  const version = message.version();
  if (version < fb.MetadataVersion.V4 || version > fb.MetadataVersion.V5) {
    const problem = `has Arrow metadata of version ${version + 1}, and only 4 and 5 can be read.`;
    throw fileError('UNSUPPORTED_FORMAT', buffer.file, `${problem} Write it again with pyarrow.`);
  }
  switch (message.headerType()) {
    case fb.MessageHeader.Schema:
      return { kind: 'schema', schema: readSchema(buffer, header(new fb.Schema())) };
    case fb.MessageHeader.RecordBatch:
      return {
        kind: 'batch',
        batch: readBatch(buffer, header(new fb.RecordBatch()), body, message),
      };
    case fb.MessageHeader.DictionaryBatch: {
      const dictionary = header(new fb.DictionaryBatch());
      const data = buffer.required(dictionary.data(), "a dictionary's values");
      const batch = readBatch(buffer, data, body, message);
      return { kind: 'dictionary', batch, id: dictionary.id(), isDelta: dictionary.isDelta() };
    }
    case fb.MessageHeader.Tensor:
      return { kind: 'tensor', tensor: readTensor(buffer, header(new fb.Tensor()), body, message) };
    case fb.MessageHeader.SparseTensor:
      throw fileError(
        'UNSUPPORTED_TYPE',
        buffer.file,
        'holds a sparse tensor, and only dense ones can be joined. Make it dense with to_tensor() in pyarrow.',
      );
    default:
      throw invalidFile(buffer.file, `it has a message of unknown type ${message.headerType()}`);
  }
}

function placeBuffer(
  buffer: CheckedBuffer,
  stored: fb.Buffer,
  body: StoredBuffer,
  codec?: CodecName,
): StoredBuffer {
  const length = buffer.count(stored.length(), "a buffer's length");
  const offset = length === 0 ? 0 : buffer.count(stored.offset(), "a buffer's offset");
  if (offset + length > body.length) {
    throw invalidFile(buffer.file, 'a buffer lies outside the body of its message');
  }
  return { at: body.at + offset, length, codec };
}

function readCodec(file: Named, batch: fb.RecordBatch, message: fb.Message): CodecName | undefined {
  const compression = batch.compression();
  // Arrow 0.17 named the codec in the message's metadata.
  const name = compression
    ? compression.method() === 0 && CODEC_NAMES[compression.codec()]
    : message.customMetadataLength() > 0 &&
      new TextDecoder().decode(readMetadata(file, message).get('ARROW:experimental_compression'));
  if (!compression && !name) return undefined;
  const codec = CODEC_NAMES.find((known) => String(name).toLowerCase().startsWith(known));
  if (codec) return codec;
  const problem = 'is compressed in an unknown way. Write it with LZ4, ZSTD or no compression.';
  throw fileError('UNSUPPORTED_FORMAT', file, problem);
}

function readBatch(
  buffer: CheckedBuffer,
  batch: fb.RecordBatch,
  body: StoredBuffer,
  message: fb.Message,
): Batch {
  const codec = readCodec(buffer.file, batch, message);
  const counts = fb.variadicCountsOf(batch);
  const most = Math.max(batch.nodesLength(), batch.buffersLength(), counts.length);
  if (most > MAX_BUFFERS)
    throw limitExceeded(buffer.file, `a batch of ${most} buffers`, MAX_BUFFERS);
  return {
    rows: buffer.count(batch.length(), 'a row count'),
    nodes: itemsOf(batch.nodesLength(), (index) => {
      const node = batch.nodes(index)!;
      return { length: buffer.count(node.length(), 'a length'), nulls: Number(node.nullCount()) };
    }),
    buffers: itemsOf(batch.buffersLength(), (index) =>
      placeBuffer(buffer, batch.buffers(index)!, body, codec),
    ),
    variadicCounts: itemsOf(counts.length, (index) =>
      buffer.count(counts.at(index), 'a buffer count'),
    ),
    unionValidity: message.version() < fb.MetadataVersion.V5,
  };
}

function readTensor(
  buffer: CheckedBuffer,
  tensor: fb.Tensor,
  body: StoredBuffer,
  message: fb.Message,
): TensorHeader {
  checkRank(buffer.file, Math.max(tensor.shapeLength(), tensor.stridesLength()));
  return {
    type: readType(buffer, tensor),
    shape: itemsOf(tensor.shapeLength(), (dim) =>
      buffer.count(tensor.shape(dim)!.size(), 'an extent of the shape'),
    ),
    dimNames: itemsOf(tensor.shapeLength(), (dim) => tensor.shape(dim)!.name() ?? ''),
    strides: itemsOf(tensor.stridesLength(), (dim) => Number(tensor.strides(dim))),
    data: placeBuffer(buffer, buffer.required(tensor.data(), "the tensor's data"), body),
    metadata: readMetadata(buffer.file, message),
  };
}
