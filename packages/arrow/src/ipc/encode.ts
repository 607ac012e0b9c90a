// The mirror of message.ts and container.ts: metadata to bytes. Bodies are left to the caller.
import { TensorcatError } from '@tensorcat/core';
import { joinBytes } from '../bytes.js';
import { MAX_HEADER_BYTES } from '../limits.js';
import { viewOf } from './checked-buffer.js';
import { writeType } from './data-type.js';
import * as fb from './generated.js';
import { CODEC_NAMES, CONTINUATION, type CodecName, type TensorHeader } from './message.js';
import { createNumberList, numberAt, type NumberList } from './number-list.js';
import type { Field, Metadata, Schema } from './schema.js';
import { FILE_MAGIC } from './start.js';

export type TableFormat = 'file' | 'stream';

/** A batch to be written. Its buffers follow each other, each padded. */
export interface BatchShape {
  rows: number;
  nodes: { length: number; nulls: number }[];
  bufferLengths: number[];
  variadicCounts?: number[];
  codec?: CodecName;
}

/** Where messages stand in a file: the offset, header length and body length of each in turn. */
export type Blocks = NumberList;

/** What each block adds to the footer. */
export const BLOCK_BYTES = 24;
/** As many as a footer that can be read back holds. */
const MAX_BLOCKS = 2_500_000;

export function padded(length: number, alignment = 8): number {
  return Math.ceil(length / alignment) * alignment;
}

export function bodyLengthOf({ bufferLengths }: BatchShape): number {
  return bufferLengths.reduce((sum, length) => sum + padded(length), 0);
}

function words(...values: number[]): Uint8Array {
  const bytes = new Uint8Array(4 * values.length);
  values.forEach((value, index) => viewOf(bytes).setInt32(4 * index, value, true));
  return bytes;
}

/** What comes before `length` bytes of metadata. The end marker has none. */
export function prefixOf(length: number): Uint8Array {
  return words(CONTINUATION, length);
}

function writeMetadata(builder: fb.Builder, metadata: Metadata): number {
  const entries = Array.from(metadata, ([key, value]) =>
    fb.KeyValue.createKeyValue(builder, builder.createString(key), builder.createString(value)),
  );
  return entries.length > 0 ? fb.Field.createCustomMetadataVector(builder, entries) : 0;
}

function writeDictionary(builder: fb.Builder, { dictionary }: Field): number {
  if (!dictionary) return 0;
  const indexType = writeType(builder, dictionary.indexType);
  fb.DictionaryEncoding.startDictionaryEncoding(builder);
  fb.DictionaryEncoding.addId(builder, dictionary.id);
  fb.DictionaryEncoding.addIndexType(builder, indexType);
  fb.DictionaryEncoding.addIsOrdered(builder, dictionary.ordered);
  return fb.DictionaryEncoding.endDictionaryEncoding(builder);
}

function writeFields(builder: fb.Builder, fields: readonly Field[]): number {
  const tables = fields.map((field) => {
    const name = builder.createString(field.name);
    const type = writeType(builder, field.type);
    const dictionary = writeDictionary(builder, field);
    const children = writeFields(builder, field.children);
    const metadata = writeMetadata(builder, field.metadata);
    fb.Field.startField(builder);
    fb.Field.addName(builder, name);
    fb.Field.addNullable(builder, field.nullable);
    fb.Field.addTypeType(builder, field.type.id);
    fb.Field.addType(builder, type);
    fb.Field.addDictionary(builder, dictionary);
    fb.Field.addChildren(builder, children);
    fb.Field.addCustomMetadata(builder, metadata);
    return fb.Field.endField(builder);
  });
  return fb.Schema.createFieldsVector(builder, tables);
}

function writeSchema(builder: fb.Builder, schema: Schema): number {
  const fields = writeFields(builder, schema.fields);
  const metadata = writeMetadata(builder, schema.metadata);
  return fb.Schema.createSchema(builder, fb.Endianness.Little, fields, metadata, 0);
}

function frame(
  builder: fb.Builder,
  type: fb.MessageHeader,
  header: number,
  bodyLength: number,
  { metadata = 0, alignment = 8, leastBytes = 0 } = {},
): Uint8Array {
  // A length of zero is written too, so that a batch's header is one size whatever its rows.
  builder.forceDefaults(true);
  fb.Message.startMessage(builder);
  fb.Message.addVersion(builder, fb.MetadataVersion.V5);
  fb.Message.addHeaderType(builder, type);
  fb.Message.addHeader(builder, header);
  fb.Message.addBodyLength(builder, BigInt(bodyLength));
  if (metadata) fb.Message.addCustomMetadata(builder, metadata);
  builder.finish(fb.Message.endMessage(builder));
  const flatbuffer = builder.asUint8Array();
  const framed = new Uint8Array(padded(Math.max(leastBytes, 8 + flatbuffer.length), alignment));
  framed.set(prefixOf(framed.length - 8));
  framed.set(flatbuffer, 8);
  return framed;
}

/** All that comes before the first batch. The schema's message is padded to `leastBytes`. */
export function encodeHead(format: TableFormat, schema: Schema, leastBytes = 0): Uint8Array {
  const builder = new fb.Builder();
  const message = frame(builder, fb.MessageHeader.Schema, writeSchema(builder, schema), 0, {
    leastBytes,
  });
  if (message.length > MAX_HEADER_BYTES) {
    throw new TensorcatError(
      'LIMIT_EXCEEDED',
      `The schema takes ${message.length} bytes, and the limit is ${MAX_HEADER_BYTES}. Use fewer or shorter names.`,
    );
  }
  const magic = new TextEncoder().encode(`${FILE_MAGIC}\0\0`);
  return format === 'file' ? joinBytes([magic, message]) : message;
}

function writeBatch(builder: fb.Builder, batch: BatchShape): number {
  // Flatbuffer vectors are written back to front.
  fb.RecordBatch.startNodesVector(builder, batch.nodes.length);
  for (const { length, nulls } of batch.nodes.toReversed()) {
    fb.FieldNode.createFieldNode(builder, BigInt(length), BigInt(nulls));
  }
  const nodes = builder.endVector();
  fb.RecordBatch.startBuffersVector(builder, batch.bufferLengths.length);
  let offset = bodyLengthOf(batch);
  for (const length of batch.bufferLengths.toReversed()) {
    fb.Buffer.createBuffer(builder, BigInt((offset -= padded(length))), BigInt(length));
  }
  const buffers = builder.endVector();
  const counts =
    batch.variadicCounts?.length && fb.createVariadicCounts(builder, batch.variadicCounts);
  const compression =
    batch.codec &&
    fb.BodyCompression.createBodyCompression(builder, CODEC_NAMES.indexOf(batch.codec), 0);
  builder.forceDefaults(true);
  builder.startObject(fb.VARIADIC_FIELD + 1);
  fb.RecordBatch.addLength(builder, BigInt(batch.rows));
  fb.RecordBatch.addNodes(builder, nodes);
  fb.RecordBatch.addBuffers(builder, buffers);
  if (compression) fb.RecordBatch.addCompression(builder, compression);
  if (counts) builder.addFieldOffset(fb.VARIADIC_FIELD, counts, 0);
  return fb.RecordBatch.endRecordBatch(builder);
}

export function encodeBatchHeader(batch: BatchShape, dictionaryId?: bigint): Uint8Array {
  const builder = new fb.Builder(256);
  const data = writeBatch(builder, batch);
  if (dictionaryId === undefined)
    return frame(builder, fb.MessageHeader.RecordBatch, data, bodyLengthOf(batch));
  fb.DictionaryBatch.startDictionaryBatch(builder);
  fb.DictionaryBatch.addId(builder, dictionaryId);
  fb.DictionaryBatch.addData(builder, data);
  const header = fb.DictionaryBatch.endDictionaryBatch(builder);
  return frame(builder, fb.MessageHeader.DictionaryBatch, header, bodyLengthOf(batch));
}

export function encodeTensorHeader(tensor: TensorHeader): Uint8Array {
  const builder = new fb.Builder();
  const type = writeType(builder, tensor.type);
  const dims = tensor.shape.map((extent, axis) => {
    const name = tensor.dimNames?.[axis];
    return fb.TensorDim.createTensorDim(
      builder,
      BigInt(extent),
      name ? builder.createString(name) : 0,
    );
  });
  const shape = fb.Tensor.createShapeVector(builder, dims);
  const strides = fb.Tensor.createStridesVector(builder, tensor.strides.map(BigInt));
  const metadata = writeMetadata(builder, tensor.metadata);
  fb.Tensor.startTensor(builder);
  fb.Tensor.addTypeType(builder, tensor.type.id);
  fb.Tensor.addType(builder, type);
  fb.Tensor.addShape(builder, shape);
  fb.Tensor.addStrides(builder, strides);
  fb.Tensor.addData(builder, fb.Buffer.createBuffer(builder, 0n, BigInt(tensor.data.length)));
  const header = fb.Tensor.endTensor(builder);
  return frame(builder, fb.MessageHeader.Tensor, header, tensor.data.length, {
    metadata,
    alignment: 64,
  });
}

export function checkBlockCount(format: TableFormat, count: number): void {
  if (format === 'stream' || count <= MAX_BLOCKS) return;
  throw new TensorcatError(
    'LIMIT_EXCEEDED',
    `The Arrow file would have ${count} batches, and the limit is ${MAX_BLOCKS}. ` +
      'Use larger batches, or the stream format.',
    { limit: MAX_BLOCKS },
  );
}

function writeBlocks(builder: fb.Builder, blocks: Blocks): number {
  fb.Footer.startRecordBatchesVector(builder, blocks.length / 3);
  for (let at = blocks.length - 3; at >= 0; at -= 3) {
    const [offset, bodyLength] = [BigInt(numberAt(blocks, at)), BigInt(numberAt(blocks, at + 2))];
    fb.Block.createBlock(builder, offset, numberAt(blocks, at + 1), bodyLength);
  }
  return builder.endVector();
}

/** All that comes after the last batch. */
export function encodeTail(
  format: TableFormat,
  schema: Schema,
  batches: Blocks,
  dictionaries: Blocks = createNumberList(),
): Uint8Array {
  const endMarker = prefixOf(0);
  if (format === 'stream') return endMarker;
  const count = (batches.length + dictionaries.length) / 3;
  checkBlockCount(format, count);
  const builder = new fb.Builder(count * BLOCK_BYTES + 2 ** 16);
  const tables = [
    writeSchema(builder, schema),
    writeBlocks(builder, dictionaries),
    writeBlocks(builder, batches),
  ] as const;
  fb.Footer.startFooter(builder);
  fb.Footer.addVersion(builder, fb.MetadataVersion.V5);
  fb.Footer.addSchema(builder, tables[0]);
  fb.Footer.addDictionaries(builder, tables[1]);
  fb.Footer.addRecordBatches(builder, tables[2]);
  builder.finish(fb.Footer.endFooter(builder));
  const footer = builder.asUint8Array();
  return joinBytes([endMarker, footer, words(footer.length), new TextEncoder().encode(FILE_MAGIC)]);
}
