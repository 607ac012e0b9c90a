import { ARRAY_TYPES, elementSize, type DType, type DTypeArrays } from './dtype.js';
import { TensorcatError } from './errors.js';
import { prepareOutput } from './kernel/select.js';
import { elementCount, formatShape } from './shape.js';
import type { Tensor, TensorSpec } from './types.js';

/** A tensor of zeros. */
export function allocate<D extends DType>({ dtype, shape }: TensorSpec<D>): Tensor<D> {
  let data: DTypeArrays[D];
  try {
    data = new ARRAY_TYPES[dtype](elementCount(shape));
  } catch (cause) {
    throw new TensorcatError(
      'OUT_OF_MEMORY',
      `${dtype} ${formatShape(shape)} does not fit in memory. Stream it with concatSources.`,
      { dtype, shape, cause },
    );
  }
  prepareOutput(data);
  return { dtype, shape, data };
}

/** A view of an array's bytes. Node 20 has no Uint8Array above 4 GiB: take windows of those. */
export function bytesOf(
  array: ArrayBufferView,
  byteOffset = 0,
  length = array.byteLength - byteOffset,
): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset + byteOffset, length);
}

/** A tensor over `bytes` where they are aligned for the dtype, and over a copy otherwise. */
export function tensorFromBytes<D extends DType>(
  spec: TensorSpec<D>,
  bytes: ArrayBufferView,
): Tensor<D> {
  const { dtype, shape } = spec;
  const size = elementSize(dtype);
  const { buffer, byteOffset } = bytes.byteOffset % size === 0 ? bytes : bytesOf(bytes).slice();
  const data = new ARRAY_TYPES[dtype](buffer, byteOffset, bytes.byteLength / size);
  return { dtype, shape, data };
}
