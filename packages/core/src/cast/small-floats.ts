// The 16-bit and 8-bit floats to and from float32, as NumPy and ml_dtypes convert them. This works on
// bits, because passing a NaN through a JS number can change it.
import { elementSize, type DType } from '../tensor/dtype.js';

interface Format {
  fractionBits: number;
  bias: number;
  /** The code after that of the largest finite value. E4M3 has no infinity, so there it is NaN. */
  beyond: number;
  /** What every NaN is narrowed to. Without it, a NaN keeps the top of its payload. */
  nan?: number;
}

const FORMATS = {
  float16: { fractionBits: 10, bias: 15, beyond: 0x7c00, nan: undefined },
  bfloat16: { fractionBits: 7, bias: 127, beyond: 0x7f80, nan: 0x7fc0 },
  float8_e4m3fn: { fractionBits: 3, bias: 7, beyond: 0x7f, nan: 0x7f },
  float8_e5m2: { fractionBits: 2, bias: 15, beyond: 0x7c, nan: 0x7e },
} satisfies Record<string, Format>;
export const INFINITY_BITS = 0x7f800000;
const QUIET_NAN_BITS = 0x7fc00000;

export type SmallFloat = keyof typeof FORMATS;
type Codes = Uint8Array | Uint16Array;

export const isHeldAsBits = (dtype: DType): dtype is SmallFloat => dtype in FORMATS;

/** Rounds to nearest even. Returns the index of the first value that is too large, or the length. */
export function narrowFloats(to: SmallFloat, bits: Int32Array, out: Codes): number {
  const { fractionBits, bias, beyond, nan } = FORMATS[to];
  const leastNormalExponent = 128 - bias;
  const signShift = 32 - 8 * elementSize(to);
  let first = bits.length;
  for (let index = 0; index < bits.length; index++) {
    const word = bits[index]!;
    const magnitude = word & 0x7fffffff;
    const exponent = Math.min(Math.max(magnitude >> 23, 1), leastNormalExponent);
    // A subnormal drops more bits. Past 25 of them, every value rounds to zero.
    const shift = Math.min(23 - fractionBits + leastNormalExponent - exponent, 25);
    const value = magnitude - ((exponent - 1) << 23);
    let code = (value + (1 << (shift - 1)) - 1 + ((value >> shift) & 1)) >>> shift;
    if (code >= beyond) {
      const losesInfinity = magnitude === INFINITY_BITS && beyond === nan;
      if (magnitude < INFINITY_BITS || losesInfinity) first = Math.min(first, index);
      const payload = (magnitude & 0x7fffff) >> shift || 1;
      code = magnitude > INFINITY_BITS ? (nan ?? beyond | payload) : beyond;
    }
    out[index] = ((word & 0x80000000) >>> signShift) | code;
  }
  return first;
}

/** The float32 bits of each code with no sign. A NaN of float16 keeps its payload. */
function tableOf(dtype: SmallFloat): Int32Array {
  const { fractionBits, bias, beyond, nan } = FORMATS[dtype];
  const values = new Float32Array(2 ** (8 * elementSize(dtype) - 1));
  const table = new Int32Array(values.buffer);
  for (let code = 0; code < values.length; code++) {
    const exponent = Math.max(code >> fractionBits, 1);
    if (code < beyond)
      values[code] = (code / (1 << fractionBits) - exponent + 1) * 2 ** (exponent - bias);
    else if (nan === undefined) table[code] = INFINITY_BITS | (code << (23 - fractionBits));
    else table[code] = code === beyond && code !== nan ? INFINITY_BITS : QUIET_NAN_BITS;
  }
  return table;
}

const tables: Partial<Record<SmallFloat, Int32Array>> = {};

function widenBfloat16(codes: Codes, bits: Int32Array): void {
  for (let index = 0; index < codes.length; index++) bits[index] = codes[index]! << 16;
}

export function widenFloats(from: SmallFloat, codes: Codes, bits: Int32Array): void {
  if (from === 'bfloat16') return widenBfloat16(codes, bits);
  const table = (tables[from] ??= tableOf(from));
  const [sign, signShift] = [table.length, 32 - 8 * elementSize(from)];
  for (let index = 0; index < codes.length; index++) {
    const code = codes[index]!;
    bits[index] = ((code & sign) << signShift) | table[code & (sign - 1)]!;
  }
}

/**
 * float32 bits rounded to odd. Narrowing those further gives what one rounding of the double
 * would, where going through the nearest float32 would round twice.
 */
export function roundToOdd(values: Float64Array): Int32Array {
  const nearest = new Float32Array(values);
  const bits = new Int32Array(nearest.buffer);
  for (let index = 0; index < values.length; index++) {
    const excess = Math.abs(nearest[index]!) - Math.abs(values[index]!);
    if (excess > 0) bits[index] = (bits[index]! - 1) | 1;
    else if (excess < 0) bits[index]! |= 1;
  }
  return bits;
}
