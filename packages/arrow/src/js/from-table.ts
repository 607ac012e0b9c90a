// From the objects of Arrow JS. They are read by structure, so any installed copy will do.
import { TensorcatError, type AnyTensor, type Rows } from '@tensorcat/core';
import {
  bytesOf,
  checkRowsOptions,
  describeValue,
  fileError,
  setOrigins,
} from '@tensorcat/core/internal';
import type { Data } from 'apache-arrow/data';
import type { RecordBatch } from 'apache-arrow/recordbatch';
import type { Field as ArrowField } from 'apache-arrow/schema';
import type { Table } from 'apache-arrow/table';
import type { DataType as ArrowType, Dictionary } from 'apache-arrow/type';
import type { Vector } from 'apache-arrow/vector';
import { packBits, unpackBits } from '../bytes.js';
import type { DataType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import { EXTENSION_METADATA, metadataFrom, type Field, type Schema } from '../ipc/schema.js';
import { createRowReader, type ReadRows, type RowsOptions } from '../rows/read.js';
import { tensorOf } from '../rows/tensors.js';
import { valuesField } from '../table/fields.js';
import { flatLayout, NO_BYTES } from '../table/layouts.js';
import type { MemoryArray, MemoryRange } from '../table/memory-array.js';
import { wholeSlice } from '../table/table.js';
import { takeRanges } from '../table/take.js';
import { extensionName } from '../tensor/extensions.js';
import { selectIndex } from '../tensor/select.js';
import { rowOf } from '../tensor/write/column.js';

const TABLE = { name: 'The table' };

/** The properties of each Arrow JS type, in the order of our parameters. */
const PARAMETERS: Partial<Record<Type, string[]>> = {
  [Type.Int]: ['bitWidth', 'isSigned'],
  [Type.FloatingPoint]: ['precision'],
  [Type.Decimal]: ['precision', 'scale', 'bitWidth'],
  [Type.Date]: ['unit'],
  [Type.Time]: ['unit', 'bitWidth'],
  [Type.Timestamp]: ['unit', 'timezone'],
  [Type.Interval]: ['unit'],
  [Type.Duration]: ['unit'],
  [Type.FixedSizeBinary]: ['byteWidth'],
  [Type.FixedSizeList]: ['listSize'],
  [Type.Map]: ['keysSorted'],
  [Type.Union]: ['mode', 'typeIds'],
};

export interface FromArrowOptions {
  /** The column. Default: the one that is clearly the tensor, as for a file. */
  select?: string | number;
}

function plainType(type: ArrowType): DataType {
  const id = type.typeId as number as Type;
  const parameters = (PARAMETERS[id] ?? []).map((key) => {
    const value = Reflect.get(type, key) as number | Int32Array | null | undefined;
    return ArrayBuffer.isView(value) ? [...value] : (value ?? '');
  });
  return { id, parameters };
}

function plainField(type: ArrowType, field: Partial<ArrowField> = {}): Field {
  const { dictionary: values, id, indices, isOrdered } = type as Partial<Dictionary>;
  if (values) {
    const dictionary = { id: BigInt(id!), indexType: plainType(indices!), ordered: isOrdered! };
    return { ...plainField(values as ArrowType, field), dictionary };
  }
  const plain = {
    name: field.name ?? '',
    nullable: field.nullable ?? true,
    type: plainType(type),
    children: (type.children ?? []).map((child) => plainField(child.type as ArrowType, child)),
    metadata: metadataFrom(field.metadata ?? []),
  };
  const isRay = extensionName(plain).startsWith('ray.data.arrow_tensor');
  if (isRay && field.metadata!.get(EXTENSION_METADATA)?.includes('\ufffd')) {
    const problem = 'has a pickled shape, which Arrow JS damages. Open its file with openArrow.';
    throw fileError('UNSUPPORTED_TYPE', TABLE, problem);
  }
  return plain;
}

/** In a sliced Data, values and offsets already start at the slice, but bitmaps start `offset` bits before it. */
function bitsOf(bitmap: Uint8Array, { offset, length }: Data): Uint8Array {
  const bytes = bitmap.subarray(Math.floor(offset / 8));
  if (offset % 8 === 0) return bytes;
  const flags = new Uint8Array(length);
  unpackBits(bytes, offset % 8, flags);
  return packBits(flags);
}

function buffersOf({ type, dictionary }: Field, data: Data): (ArrayBufferView | undefined)[] {
  const { values, valueOffsets, typeIds, variadicBuffers } = data as Data &
    Record<'values' | 'valueOffsets' | 'typeIds', Uint8Array | undefined>;
  if (!dictionary && type.id === Type.Null) return [];
  if (!dictionary && type.id === Type.Union)
    return type.parameters[0] === 0 ? [typeIds] : [typeIds, valueOffsets];
  const validity = data.nullCount > 0 ? bitsOf(data.nullBitmap, data) : NO_BYTES;
  const kind = flatLayout(type)?.kind;
  if (dictionary || kind === 'fixed') return [validity, values];
  if (kind)
    return kind === 'views'
      ? [validity, values, ...variadicBuffers]
      : [validity, valueOffsets, values];
  if (type.id === Type.Bool) return [validity, bitsOf(values ?? NO_BYTES, data)];
  return type.id === Type.Struct_ || type.id === Type.FixedSizeList
    ? [validity]
    : [validity, valueOffsets];
}

function arrayOf(field: Field, data: Data): MemoryArray {
  const dictionary =
    field.dictionary &&
    takeRanges(valuesField(field), rangesOf(valuesField(field), data.dictionary!));
  return {
    name: TABLE.name,
    length: data.length,
    nulls: data.nullCount,
    buffers: buffersOf(field, data).map((view) => (view ? bytesOf(view) : NO_BYTES)),
    children: dictionary
      ? []
      : data.children.map((child, at) => arrayOf(field.children[at]!, child)),
    dictionary,
  };
}

function rangesOf(field: Field, vector: Vector): MemoryRange[] {
  return vector.data
    .filter(({ length }) => length > 0)
    .map((data) => wholeSlice(arrayOf(field, data)));
}

function schemaOf(input: Table | RecordBatch): Schema {
  if (!Array.isArray(input?.schema?.fields)) {
    const message = `The table is ${describeValue(input)}. Pass a Table or a RecordBatch of apache-arrow.`;
    throw new TensorcatError('INVALID_TENSOR', message);
  }
  const fields = input.schema.fields.map((field) => plainField(field.type as ArrowType, field));
  return { fields, metadata: metadataFrom(input.schema.metadata), bigEndian: false };
}

/**
 * One column as `[rows, ...row shape]`. It shares the column's memory if that is one batch of
 * row-major values of whole bytes. A vector alone has no extension type, so pass its table.
 *
 * @example
 * const vectors = fromArrow(tableFromIPC(bytes), { select: 'vector' });
 */
export function fromArrow(
  input: Table | RecordBatch | Vector,
  options: FromArrowOptions = {},
): AnyTensor {
  if (Array.isArray((input as Vector)?.data) && !('schema' in input)) {
    const field = plainField(input.type as ArrowType);
    return tensorOf(field, rangesOf(field, input));
  }
  const table = { ...TABLE, schema: schemaOf(input as Table) };
  const index = selectIndex(TABLE, table.schema, options.select);
  const field = table.schema.fields[index]!;
  const tensor = tensorOf(field, rangesOf(field, (input as Table).getChildAt(index)!));
  // It remembers its column, so a stream of batches joins on axis 0.
  setOrigins(tensor.data, [{ field, table, row: rowOf(tensor) }]);
  return tensor;
}

/**
 * The columns as rows, with their types and metadata. They are copies.
 *
 * @example
 * const { id, text, vector } = rowsFromArrow(table, { tensors: ['vector'] });
 */
export function rowsFromArrow<const T extends string = never>(
  input: Table | RecordBatch,
  options?: RowsOptions<T>,
): ReadRows<T>;
export function rowsFromArrow(input: Table | RecordBatch, options: RowsOptions = {}): Rows {
  checkRowsOptions(options);
  const schema = schemaOf(input);
  const reader = createRowReader({ ...TABLE, schema, rows: input.numRows }, options);
  const arrays = reader.columns.map((index) => {
    const field = schema.fields[index]!;
    const ranges = rangesOf(field, input.getChildAt(index)!);
    // The buffers of a slice also hold the rows around it, which must not be written.
    return takeRanges(field, ranges);
  });
  return reader.fromArrays(arrays);
}
