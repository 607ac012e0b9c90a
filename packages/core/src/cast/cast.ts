import { DTYPES, elementSize, isDType, type DType } from '../tensor/dtype.js';
import { describeValue, TensorcatError } from '../errors/errors.js';
import { allocateResult, tensorFromBytes } from '../tensor/memory.js';
import { extentAt, isOpaque, opaque, withExtents, type Extent } from '../source/extents.js';
import { deriveSource, readByElements, toSource } from '../source/source.js';
import { withStaging } from '../context/staging.js';
import type { NewTensor, ReadOptions, Tensor, TensorSource } from '../types.js';
import { checkKnownOptions, checkOptions, checkTensor } from '../tensor/validate.js';
import { convertElements, type Conversion } from './elements.js';

const TILE_ELEMENTS = 2 ** 19;

export interface CastOptions {
  /** Gives NumPy's result for a value that the dtype cannot hold, in place of an error. */
  unsafe?: boolean;
}

export function checkDType(dtype: unknown): asserts dtype is DType {
  if (isDType(dtype)) return;
  const message = `${describeValue(dtype)} is not a dtype. Use one of ${DTYPES.join(', ')}.`;
  throw new TensorcatError('INVALID_OPTION', message, { option: 'dtype', value: dtype });
}

/**
 * Converts to another dtype, into new memory, rounding as NumPy and ml_dtypes do. The first value
 * that would overflow or lose a fraction is a `CAST_OVERFLOW`, unless `unsafe` is set.
 * @example
 * const half = cast(tensor([1.5, 2.5]), 'float16');
 */
export function cast<D extends DType>(
  input: Tensor,
  dtype: D,
  options?: CastOptions,
): NewTensor<D> {
  checkTensor(input, 'The input');
  checkDType(dtype);
  const result = allocateResult({ dtype, shape: [...input.shape] });
  convertElements(input.data, result.data, {
    from: input.dtype,
    to: dtype,
    unsafe: isUnsafe(options),
  });
  return result;
}

/**
 * The lazy form of `cast`. Closing the input is left to its opener.
 * @example
 * await writeTensor('half.npy', castSource(source, 'float16'));
 */
export function castSource<D extends DType>(
  input: Tensor | TensorSource,
  dtype: D,
  options?: CastOptions,
): TensorSource<D> {
  const source = toSource(input);
  checkDType(dtype);
  const conversion = {
    from: source.dtype,
    to: dtype,
    name: source.name,
    unsafe: isUnsafe(options),
  };
  const read: TensorSource['read'] = (byteOffset, into, readOptions) =>
    readCast(source, conversion, byteOffset, into, readOptions);
  if (source.dtype === 'float32' && (dtype === 'float16' || dtype === 'bfloat16'))
    withExtents((byteOffset, most) => narrowedExtent(source, dtype, byteOffset, most), read);
  const reader = source.dtype === dtype ? source : { read };
  return deriveSource(source, 'cast', { cast: dtype }, { dtype, shape: source.shape }, reader);
}

/** An extent of the cast of a float32 source. */
async function narrowedExtent(
  source: TensorSource,
  narrow: 'float16' | 'bfloat16',
  byteOffset: number,
  most: number,
): Promise<Extent> {
  if (byteOffset % 2 > 0 || most < 2) return opaque(1);
  const extent = await extentAt(source, 2 * byteOffset, 4 * Math.floor(most / 2));
  if (isOpaque(extent) || extent.strands.some((strand) => strand.narrow || strand.width % 4 > 0))
    return opaque(Math.ceil(extent.length / 2));
  const strands = extent.strands.map((strand) => ({ ...strand, width: strand.width / 2, narrow }));
  return { length: extent.length / 2, rows: extent.rows, strands };
}

function isUnsafe(options: CastOptions = {}): boolean {
  checkOptions(options, 'unsafe: true');
  checkKnownOptions(options, ['unsafe']);
  return options.unsafe === true;
}

function readCast(
  source: TensorSource,
  conversion: Conversion,
  byteOffset: number,
  into: Uint8Array,
  options?: ReadOptions,
): Promise<void> {
  const { from, to } = conversion;
  const [size, fromSize] = [elementSize(to), elementSize(from)];
  return readByElements({ size, most: TILE_ELEMENTS }, byteOffset, into, (firstIndex, room) => {
    const count = room.length / size;
    return withStaging(count * fromSize, async (raw) => {
      await source.read(firstIndex * fromSize, raw, options);
      const input = tensorFromBytes({ dtype: from, shape: [count] }, raw);
      const out = tensorFromBytes({ dtype: to, shape: [count] }, room);
      convertElements(input.data, out.data, { ...conversion, firstIndex });
    });
  });
}
