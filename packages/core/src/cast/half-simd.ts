// float32 to float16 and bfloat16 in WebAssembly SIMD, with no branch. The results are bit for bit
// those of small-floats.ts, which runs where this cannot.
import {
  add,
  below,
  constant,
  doWhile,
  encodeModule,
  get,
  load,
  or,
  set,
  store,
  type Code,
} from '../kernel/wasm/encode.js';
import { INFINITY_BITS, type SmallFloat } from './small-floats.js';

type HalfType = 'float16' | 'bfloat16';

/** One page holds a tile of floats, and the next one its halves and each lane's peak. */
export const TILE_ELEMENTS = 2 ** 14;
const HALVES_AT = 4 * TILE_ELEMENTS;
const PEAKS_AT = 6 * TILE_ELEMENTS;
/** As float32 bits, the least magnitude that each type rounds up to infinity. */
const OVERFLOW_BITS = { float16: 0x477ff000, bfloat16: 0x7f7f8000 };
/** Added to a magnitude, it makes infinities and NaNs negative, so that a peak is finite. */
const PEAK_BIAS = 2 ** 31 - INFINITY_BITS;
/** Fewer elements than this do not repay compiling the module. */
const LEAST_ELEMENTS = 2 ** 12;
const [FROM, END, TO, WORD, MAGNITUDE, PEAK] = [0, 1, 2, 4, 5, 6];

const binary =
  (...opcode: Code) =>
  (a: Code, b: Code): Code => [...a, ...b, 0xfd, ...opcode];
const and = binary(0x4e);
const above = binary(0x3b);
const plus = binary(0xae, 1);
const minus = binary(0xb1, 1);
const smaller = binary(0xb6, 1);
const larger = binary(0xb8, 1);
const plusAsFloats = binary(0xe4, 1);
const pack = binary(0x86, 1);
const shift = (a: Code, bits: number): Code => binary(0xad, 1)(a, constant(bits));
const choose = (mask: Code, a: Code, b: Code): Code => [...a, ...b, ...mask, 0xfd, 0x52];
const all = (value: number): Code => [
  0xfd,
  0x0c,
  ...new Uint8Array(new Int32Array(4).fill(value).buffer),
];

const [word, magnitude] = [get(WORD), get(MAGNITUDE)];
const sign = and(shift(word, 16), all(0x8000));
const isNan = above(magnitude, all(INFINITY_BITS));

/** Drops the low bits, rounding to nearest even, after adding `bias`. */
function rounded(value: Code, bits: number, bias = 0): Code {
  const odd = and(shift(value, bits), all(1));
  return shift(plus(plus(value, all(bias + 2 ** (bits - 1) - 1)), odd), bits);
}

function float16(): Code {
  const nan = or(all(0x7c00), larger(and(shift(magnitude, 13), all(0x3ff)), all(1)));
  const normal = smaller(rounded(magnitude, 13, -0x38000000), all(0x7c00));
  // Adding 0.5 makes the processor round to the spacing of the subnormals.
  const subnormal = minus(plusAsFloats(magnitude, all(0x3f000000)), all(0x3f000000));
  return or(sign, choose(isNan, nan, choose(above(all(0x38800000), magnitude), subnormal, normal)));
}

function bfloat16(): Code {
  return choose(isNan, or(sign, all(0x7fc0)), rounded(word, 16));
}

function loopOver(lanes: Code): Code {
  const four = (offset: number): Code => [
    ...set(WORD, load(16, add(get(FROM), constant(offset)))),
    ...set(MAGNITUDE, and(word, all(0x7fffffff))),
    ...set(PEAK, larger(get(PEAK), plus(magnitude, all(PEAK_BIAS)))),
    ...lanes,
  ];
  const step = [
    ...store(16, get(TO), pack(four(0), four(16))),
    ...set(FROM, add(get(FROM), constant(32))),
    ...set(TO, add(get(TO), constant(16))),
  ];
  return [
    ...doWhile(step, below(get(FROM), get(END))),
    ...store(16, constant(PEAKS_AT), get(PEAK)),
  ];
}

type Loops = Record<HalfType, (from: number, end: number, to: number) => void> & {
  memory: WebAssembly.Memory;
};

/** `null` where there is no SIMD, or a page's policy forbids compiling. */
let loops: Loops | null | undefined;

function compile(): Loops | null {
  const functions = Object.entries({ float16, bfloat16 }).map(([name, lanes]) => ({
    name,
    parameters: 3,
    body: loopOver(lanes()),
  }));
  try {
    return new WebAssembly.Instance(new WebAssembly.Module(encodeModule(functions, 2)))
      .exports as Loops;
  } catch {
    return null;
  }
}

/** Narrows at most one tile. False where the plain loop must run, as it must to find an overflow. */
export function narrowWithSimd(to: SmallFloat, bits: Int32Array, out: Uint16Array): boolean {
  if (bits.length < LEAST_ELEMENTS || (to !== 'float16' && to !== 'bfloat16')) return false;
  if (loops === undefined) loops = compile();
  if (!loops) return false;
  const { buffer } = loops.memory;
  new Int32Array(buffer).set(bits);
  loops[to](0, bits.byteLength, HALVES_AT);
  out.set(new Uint16Array(buffer, HALVES_AT, bits.length));
  return Math.max(...new Int32Array(buffer, PEAKS_AT, 4)) < OVERFLOW_BITS[to] + PEAK_BIAS;
}
