// To the objects of Arrow JS.
import { countRows, TensorcatError, type Rows, type Tensor } from '@tensorcat/core';
import { checkTensor, describeValue } from '@tensorcat/core/internal';
import { makeData, type Data } from 'apache-arrow/data';
import { Message } from 'apache-arrow/ipc/metadata/message';
import { RecordBatch } from 'apache-arrow/recordbatch';
import type { Schema as ArrowSchema } from 'apache-arrow/schema';
import { Table } from 'apache-arrow/table';
import { Struct, type DataType, type Dictionary } from 'apache-arrow/type';
import { Vector } from 'apache-arrow/vector';
import { encodeHead } from '../ipc/encode.js';
import { Type } from '../ipc/generated.js';
import { describeField, type Field, type Schema } from '../ipc/schema.js';
import { mergeSchemas } from '../rows/schema.js';
import { arrayOfTensor } from '../rows/tensors.js';
import { createToColumns, namesInOrder } from '../rows/to-columns.js';
import { sameLayout, valuesField } from '../table/fields.js';
import { flatLayout } from '../table/layouts.js';
import type { MemoryArray } from '../table/memory-array.js';
import { compactRanges } from '../table/take.js';
import { rowOf, tensorField, type ColumnOptions } from '../tensor/write/column.js';

const PREFIX_BYTES = 8;

/** `makeData` takes what the type has of these, and gives each buffer its typed view. */
function dataOf(type: DataType, field: Field, array: MemoryArray): Data {
  const [first, second, ...rest] = array.buffers;
  const children = array.children.map((child, at) =>
    dataOf(type.children[at]!.type as DataType, field.children[at]!, child),
  );
  const hasOffsets = !field.dictionary && flatLayout(field.type)?.kind === 'offsets';
  const dictionary =
    array.dictionary &&
    new Vector([
      dataOf((type as Dictionary).dictionary as DataType, valuesField(field), array.dictionary),
    ]);
  return makeData({
    ...{
      type,
      length: array.length,
      nullCount: array.nulls,
      dictionary,
      children,
      child: children[0],
    },
    ...(field.type.id === Type.Union ? { typeIds: first } : { nullBitmap: first }),
    ...{
      valueOffsets: second,
      data: hasOffsets ? rest[0] : second,
      views: second,
      variadicBuffers: rest,
    },
  });
}

function tableOf(schema: Schema, length: number, arrays: readonly MemoryArray[]): Table {
  let theirs: ArrowSchema;
  try {
    theirs = Message.decode(
      encodeHead('stream', schema).subarray(PREFIX_BYTES),
    ).header() as ArrowSchema;
  } catch (cause) {
    const message = `The installed apache-arrow lacks one of the types ${describeValue(schema.fields.map(describeField))}. Leave that field out, or write the rows with encodeRows.`;
    throw new TensorcatError('UNSUPPORTED_TYPE', message, { cause });
  }
  const children = arrays.map((array, at) =>
    dataOf(theirs.fields[at]!.type as DataType, schema.fields[at]!, array),
  );
  const struct = makeData({ type: new Struct(theirs.fields), length, nullCount: 0, children });
  return new Table(theirs, [new RecordBatch(theirs, struct)]);
}

/** A table of one column and one batch, as `encodeArrow` writes it. It shares the tensor's memory. */
export function toArrowTable(tensor: Tensor, options: ColumnOptions = {}): Table {
  checkTensor(tensor, 'The tensor');
  const field = tensorField(rowOf(tensor), options);
  const schema = { fields: [field], metadata: new Map(), bigEndian: false };
  return tableOf(schema, tensor.shape[0]!, [arrayOfTensor(field, tensor)]);
}

/**
 * A table of one batch, which shares the tensors' memory. A field that was read keeps its type and
 * metadata. An array's type is that of its values: strings, numbers (float64), bigints (int64),
 * booleans, Dates, bytes, arrays or records.
 *
 * @example
 * const table = rowsToArrow({ id: ['a', 'b'], vector: tensor([[1, 2], [3, 4]]) });
 */
export function rowsToArrow(rows: Rows): Table {
  const columns = createToColumns()(rows);
  const schema = mergeSchemas(
    new Map(namesInOrder(columns).map((name) => [name, new Set(columns[name]!.origins)])),
    {},
  );
  const arrays = schema.fields.map((field) => {
    const { parts } = columns[field.name]!;
    if (parts.every(({ origin }) => sameLayout(origin.field, field)))
      return compactRanges(field, parts);
    const message = `The rows of ${describeValue(field.name)} have several types, or padding. Pass the bytes of encodeRows([rows]) to tableFromIPC.`;
    throw new TensorcatError('SCHEMA_MISMATCH', message, { column: field.name });
  });
  return tableOf(schema, countRows(rows), arrays);
}
