// Converts elements between dtypes. Most pairs pass through doubles, which hold every dtype but the
// 64-bit integers exactly. float32 and the narrower floats convert on bits.
import { elementSize, type DType, type TypedArray } from '../tensor/dtype.js';
import { TensorcatError } from '../errors/errors.js';
import { blocksOf } from '../source/source.js';
import { narrowWithSimd, TILE_ELEMENTS } from './half-simd.js';
import { isHeldAsBits, narrowFloats, roundToOdd, widenFloats } from './small-floats.js';

export interface Conversion {
  from: DType;
  to: DType;
  /** What to call the data in an error, and the index there of its first element. */
  name?: string;
  firstIndex?: number;
  /** For the values given to `tensor`: all but zero is true, and bfloat16 is rounded once. */
  literal?: boolean;
  unsafe?: boolean;
}

const isInteger = (dtype: DType): boolean => dtype === 'bool' || dtype.includes('int');
export const isBigInteger = (dtype: DType): boolean => dtype === 'int64' || dtype === 'uint64';

function bitsOf(array: TypedArray): Int32Array {
  return new Int32Array(array.buffer, array.byteOffset, array.length);
}

export function convertElements(input: TypedArray, out: TypedArray, conversion: Conversion): void {
  const unchecked = conversion.unsafe || (conversion.literal && conversion.to === 'bool');
  for (const { offset, length } of blocksOf(0, input.length, TILE_ELEMENTS)) {
    const block = input.subarray(offset, offset + length);
    const unfit = convertBlock(block, out.subarray(offset, offset + length), conversion);
    if (unfit < length && !unchecked)
      throw unfitError(valueAt(block, unfit, conversion.from), offset + unfit, conversion);
  }
}

/**
 * Converts every element as NumPy does. Like the functions that it calls, it returns the index of
 * the first value that changed by more than rounding, or the length if none did.
 */
function convertBlock(input: TypedArray, out: TypedArray, conversion: Conversion): number {
  const { from, to } = conversion;
  if (from === to) {
    out.set(input as never);
    return input.length;
  }
  if (isHeldAsBits(from)) {
    const floats = to === 'float32' ? out : new Float32Array(input.length);
    widenFloats(from, input as Uint16Array, bitsOf(floats));
    if (floats === out) return input.length;
    return convertBlock(floats, out, { ...conversion, from: 'float32' });
  }
  if (isHeldAsBits(to)) {
    const { bits, unfit } = toFloat32Bits(input, conversion);
    if (narrowWithSimd(to, bits, out as Uint16Array)) return unfit;
    return Math.min(unfit, narrowFloats(to, bits, out as Uint16Array));
  }
  if (isBigInteger(from)) return fromBigIntegers(input as BigInt64Array, out, to);
  const numbers = (from === 'bool' ? truths(input) : input) as Float64Array;
  if (to !== 'float32' && to !== 'float64') return toIntegers(new Float64Array(numbers), out, to);
  (out as Float64Array).set(numbers);
  return from === 'float64' ? firstInfinite(numbers, out as Float32Array) : input.length;
}

function truths(bytes: TypedArray): Uint8Array {
  return (bytes as Uint8Array).map((byte) => (byte === 0 ? 0 : 1));
}

function firstInfinite(doubles: Float64Array, floats: Float32Array): number {
  for (let index = 0; index < floats.length; index++) {
    if (Math.abs(floats[index]!) === Infinity && Number.isFinite(doubles[index])) return index;
  }
  return floats.length;
}

/** ml_dtypes reaches its types by way of float32, rounding twice; NumPy rounds to float16 once. */
function toFloat32Bits(
  input: TypedArray,
  conversion: Conversion,
): { bits: Int32Array; unfit: number } {
  const { from, to, literal } = conversion;
  if (from === 'float32') return { bits: bitsOf(input), unfit: input.length };
  const once = to === 'float16' || literal;
  const floats = once ? new Float64Array(input.length) : new Float32Array(input.length);
  const unfit = convertBlock(input, floats, { from, to: once ? 'float64' : 'float32' });
  return { bits: once ? roundToOdd(floats as Float64Array) : bitsOf(floats), unfit };
}

/** The least value of an integer dtype or of bool, and the first one above its greatest. */
function integerRange(dtype: DType): [number, number] {
  if (dtype === 'bool') return [0, 2];
  const span = 2 ** (8 * elementSize(dtype));
  return dtype.startsWith('u') ? [0, span] : [-span / 2, span / 2];
}

/** Overwrites `values`. Storing an integer that is out of range wraps it around. */
function toIntegers(values: Float64Array, out: TypedArray, to: DType): number {
  const [least, beyond] = integerRange(to);
  let first = values.length;
  for (let index = 0; index < values.length; index++) {
    const value = values[index]!;
    if (value >= least && value < beyond && Math.trunc(value) === value) continue;
    first = Math.min(first, index);
    if (to === 'bool') values[index] = 1;
    else values[index] = Number.isFinite(value) ? Math.trunc(value) : 0;
  }
  if (isBigInteger(to)) values.forEach((value, index) => (out[index] = BigInt(value)));
  else (out as Float64Array).set(values);
  return first;
}

function fromBigIntegers(values: BigInt64Array, out: TypedArray, to: DType): number {
  const [least, beyond] = integerRange(to).map(BigInt) as [bigint, bigint];
  const [big, bounded] = [isBigInteger(to), isInteger(to)];
  let first = values.length;
  for (let index = 0; index < values.length; index++) {
    const value = values[index]!;
    if (bounded && (value < least || value >= beyond)) first = Math.min(first, index);
    if (big) out[index] = value;
    else if (to === 'bool') out[index] = value === 0n ? 0 : 1;
    else if (bounded) out[index] = Number(BigInt.asIntN(32, value));
    else out[index] = to === 'float32' ? stickyDouble(value) : Number(value);
  }
  return first;
}

export function checkInteger(value: bigint, index: number, conversion: Conversion): void {
  const [least, beyond] = integerRange(conversion.to);
  if (value < least || value >= beyond) throw unfitError(value, index, conversion);
}

/** A double that rounds to float32 as the integer would: bits it cannot hold become one sticky bit. */
function stickyDouble(value: bigint): number {
  const nearest = Number(value);
  if (Number.isSafeInteger(nearest)) return nearest;
  return Number(value & 0xfffn ? (value & ~0xfffn) | 0x800n : value);
}

function valueAt(block: TypedArray, index: number, dtype: DType): number | bigint {
  if (!isHeldAsBits(dtype)) return block[index]!;
  const float = new Float32Array(1);
  convertBlock(block.subarray(index, index + 1), float, { from: dtype, to: 'float32' });
  return float[0]!;
}

/** What is wrong with the value, which dtype would hold it, and what an unsafe cast does. */
function describeUnfit(value: number | bigint, to: DType): [string, string, string] {
  if (!isInteger(to)) {
    const result = to === 'float8_e4m3fn' ? 'NaN' : 'infinity';
    return [`is too large for ${to}`, 'wider', `to turn such values into ${result}`];
  }
  if (to === 'bool') return ['is neither 0 nor 1', 'wider', 'to make all but zero true'];
  if (!Number.isInteger(Number(value))) return ['is not an integer', 'float', 'to truncate'];
  const [least, beyond] = integerRange(to).map(BigInt) as [bigint, bigint];
  return [`${to} cannot hold (${least} to ${beyond - 1n})`, 'wider', 'to let values wrap around'];
}

function unfitError(value: number | bigint, index: number, conversion: Conversion): TensorcatError {
  const { name, firstIndex = 0, from, to, literal } = conversion;
  const at = firstIndex + index;
  const [problem, kind, result] = describeUnfit(value, to);
  // 0.126 as a float32 would otherwise be shown as 0.12600000202655792.
  const isRounded = from !== 'float64' && !Number.isInteger(Number(value));
  const shown = isRounded ? Number(Number(value).toPrecision(7)) : value;
  const message =
    `Element ${at}${name ? ` of ${name}` : ''} is ${shown}, which ${problem}. ` +
    `Choose a ${kind} dtype${literal ? '' : `, or pass \`unsafe: true\` ${result}`}.`;
  return new TensorcatError('CAST_OVERFLOW', message, { index: at, value, dtype: to });
}
