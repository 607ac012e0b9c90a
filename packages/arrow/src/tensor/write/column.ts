// The column that we write: fixed-size lists around values of whole bytes, so that a batch's body
// is just its rows of the tensor.
import { byteSize, TensorcatError, type DType, type TensorSpec } from '@tensorcat/core';
import {
  elementCount,
  formatShape,
  invalidOption,
  type TensorMetadata,
} from '@tensorcat/core/internal';
import { DTYPE_KEY, STORED_TYPES, storedDType } from '../../ipc/data-type.js';
import type { BatchShape } from '../../ipc/encode.js';
import { Type } from '../../ipc/generated.js';
import {
  EXTENSION_METADATA,
  EXTENSION_NAME,
  metadataFrom,
  type Field,
  type Metadata,
} from '../../ipc/schema.js';
import { MAX_RANK } from '../../limits.js';
import { plainField } from '../../table/fields.js';

const MAX_LIST_SIZE = 2 ** 31 - 1;

export interface ColumnOptions {
  /** The column's name. Default "tensor". */
  column?: string;
  /** One fixed-size list for each axis and no extension type, which Hugging Face needs. */
  plainList?: boolean;
  /** To store beside the tensor. A plain list has no place for `dimNames`. */
  metadata?: TensorMetadata;
}

/** That of a column or a Tensor message, with the dtype if Arrow has no type for it. */
export function entryMetadata(dtype: DType, given?: TensorMetadata): Metadata {
  const mark = storedDType(dtype) === dtype ? {} : { [DTYPE_KEY]: dtype };
  return metadataFrom(Object.entries({ ...given?.entry, ...mark }));
}

export function checkWritableRank(rank: number): void {
  if (rank <= MAX_RANK) return;
  const message = `The tensor has rank ${rank}, and the limit is ${MAX_RANK}. Merge some of its axes.`;
  throw new TensorcatError('LIMIT_EXCEEDED', message, { limit: MAX_RANK });
}

/** The spec of one row. */
export function rowOf({ dtype, shape }: TensorSpec): TensorSpec {
  if (shape.length > 0) return { dtype, shape: shape.slice(1) };
  throw new TensorcatError(
    'UNSUPPORTED_FORMAT',
    'A tensor of rank 0 has no rows, so it does not fit an Arrow column. Write a Tensor message (.tensor) or .npy.',
  );
}

export function tensorField(
  row: TensorSpec,
  { column = 'tensor', plainList = false, metadata: given }: ColumnOptions,
): Field {
  if (typeof column !== 'string') throw invalidOption('column', column, 'Give a name.');
  checkWritableRank(row.shape.length + 1);
  const sizes = plainList ? row.shape : [elementCount(row.shape)];
  if (sizes.some((size) => size > MAX_LIST_SIZE)) {
    throw new TensorcatError(
      'LIMIT_EXCEEDED',
      `A row of shape ${formatShape(row.shape)} does not fit an Arrow list, which holds up to ` +
        `${MAX_LIST_SIZE} elements. Write a Tensor message (.tensor) or .npy.`,
      { limit: MAX_LIST_SIZE },
    );
  }
  const storage = sizes.reduceRight(
    (item, size) => plainField('item', { id: Type.FixedSizeList, parameters: [size] }, [item]),
    plainField('item', STORED_TYPES[storedDType(row.dtype)]),
  );
  const names = given?.dimNames?.slice(1);
  const parameters = { shape: row.shape, dim_names: names?.some(Boolean) ? names : undefined };
  const extension = metadataFrom([
    [EXTENSION_NAME, 'arrow.fixed_shape_tensor'],
    [EXTENSION_METADATA, JSON.stringify(parameters)],
  ]);
  const metadata = new Map([...(plainList ? [] : extension), ...entryMetadata(row.dtype, given)]);
  return { ...storage, name: column, metadata };
}

/** The nodes and buffers of `rows` rows. Only the last buffer has bytes. */
export function tensorBatch(field: Field, row: TensorSpec, rows: number): BatchShape {
  const nodes = [{ length: rows, nulls: 0 }];
  for (let list = field; list.type.id === Type.FixedSizeList; list = list.children[0]!) {
    nodes.push({ length: nodes.at(-1)!.length * Number(list.type.parameters[0]), nulls: 0 });
  }
  return { rows, nodes, bufferLengths: [...nodes.map(() => 0), rows * byteSize(row)] };
}
