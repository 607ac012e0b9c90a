import { DTYPES, elementSize, isDType, type DType } from '../dtype.js';
import { describeValue, TensorcatError } from '../errors.js';
import { allocate, bytesOf, tensorFromBytes } from '../memory.js';
import { blocksOf, deriveSource, toSource } from '../source/source.js';
import { withStaging } from '../source/staging.js';
import type { ReadOptions, Tensor, TensorSource } from '../types.js';
import { checkTensor } from '../validate.js';
import { convertElements } from './elements.js';

const TILE_ELEMENTS = 2 ** 19;

export function checkDType(dtype: unknown): asserts dtype is DType {
  if (isDType(dtype)) return;
  const message = `${describeValue(dtype)} is not a dtype. Use one of ${DTYPES.join(', ')}.`;
  throw new TensorcatError('INVALID_OPTION', message, { option: 'dtype', value: dtype });
}

/**
 * Converts to another dtype, as NumPy and ml_dtypes do, into new memory. A float is truncated to an
 * integer; a value that the integer cannot hold, NaN included, is a `CAST_OVERFLOW`.
 */
export function cast<D extends DType>(input: Tensor, dtype: D): Tensor<D> {
  checkTensor(input, 'The input');
  checkDType(dtype);
  const result = allocate({ dtype, shape: [...input.shape] });
  convertElements(input.data, result.data, { from: input.dtype, to: dtype });
  return result;
}

/** The lazy form of `cast`. Closing the input is left to its opener. */
export function castSource<D extends DType>(
  input: Tensor | TensorSource,
  dtype: D,
): TensorSource<D> {
  const source = toSource(input);
  checkDType(dtype);
  const read: TensorSource['read'] = (byteOffset, into, options) =>
    readCast(source, dtype, byteOffset, into, options);
  const reader = source.dtype === dtype ? source : { read };
  return deriveSource(source, 'cast', { cast: dtype }, { dtype, shape: source.shape }, reader);
}

async function readCast(
  source: TensorSource,
  to: DType,
  byteOffset: number,
  into: Uint8Array,
  options?: ReadOptions,
): Promise<void> {
  if (into.length === 0) return;
  const { dtype: from, name } = source;
  const fromSize = elementSize(from);
  const toSize = elementSize(to);
  const end = byteOffset + into.length;
  // The range may start and end in mid-element, and `into` may be unaligned.
  for (const tile of blocksOf(
    Math.floor(byteOffset / toSize),
    Math.ceil(end / toSize),
    TILE_ELEMENTS,
  )) {
    const shape = [tile.length];
    const at = tile.offset * toSize - byteOffset;
    const length = tile.length * toSize;
    const inPlace = at >= 0 && at + length <= into.length && (into.byteOffset + at) % toSize === 0;
    const spareAt = Math.ceil((tile.length * fromSize) / 8) * 8;
    await withStaging(spareAt + (inPlace ? 0 : length), async (staging) => {
      const raw = staging.subarray(0, tile.length * fromSize);
      await source.read(tile.offset * fromSize, raw, options);
      const converted = inPlace ? bytesOf(into, at, length) : staging.subarray(spareAt);
      convertElements(
        tensorFromBytes({ dtype: from, shape }, raw).data,
        tensorFromBytes({ dtype: to, shape }, converted).data,
        {
          from,
          to,
          name,
          firstIndex: tile.offset,
        },
      );
      if (!inPlace)
        into.set(converted.subarray(Math.max(0, -at), into.length - at), Math.max(0, at));
    });
  }
}
