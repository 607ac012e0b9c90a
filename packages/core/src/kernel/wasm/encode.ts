// Just enough of the WebAssembly binary format to write loops.ts. Code is an array of bytes, and an
// instruction follows its operands.

export type Code = number[];

export interface WasmFunction {
  name: string;
  /** How many i32 parameters it takes. Its locals follow them: one i32, then `VECTORS` v128s. */
  parameters: number;
  body: Code;
}

const VECTORS = 32;
const I32 = 0x7f;
const V128 = 0x7b;

/** LEB128 of a number that is not negative, in a form that is valid as signed and as unsigned. */
const leb = (value: number): Code =>
  value < 64 ? [value] : [(value % 128) + 128, ...leb(Math.floor(value / 128))];
const sized = (bytes: Code): Code => [...leb(bytes.length), ...bytes];
const list = (items: Code[]): Code => [...leb(items.length), ...items.flat()];
const section = (id: number, items: Code[]): Code => [id, ...sized(list(items))];
const text = (name: string): Code => sized([...name].map((letter) => letter.charCodeAt(0)));

export const constant = (value: number): Code => [0x41, ...leb(value)];
export const get = (local: number): Code => [0x20, local];
export const set = (local: number, value: Code): Code => [...value, 0x21, local];
export const add = (a: Code, b: Code): Code => [...a, ...b, 0x6a];
export const subtract = (a: Code, b: Code): Code => [...a, ...b, 0x6b];
export const below = (a: Code, b: Code): Code => [...a, ...b, 0x49];
export const or = (a: Code, b: Code): Code => [...a, ...b, 0xfd, 0x50];
/** Picks bytes of a vector by index. An index above 15 gives zero. */
export const swizzle = (vector: Code, indices: Code): Code => [...vector, ...indices, 0xfd, 0x0e];
/** Picks bytes of two vectors, by fixed indices from 0 to 31. */
export const shuffle = (a: Code, b: Code, indices: number[]): Code => [
  ...a,
  ...b,
  0xfd,
  0x0d,
  ...indices,
];
export const doWhile = (body: Code, condition: Code): Code => [
  0x03,
  0x40,
  ...body,
  ...condition,
  0x0d,
  0,
  0x0b,
];

const LOADS = { 1: [0x2d], 2: [0x2f], 4: [0x28], 8: [0x29], 16: [0xfd, 0x00] };
const STORES = { 1: [0x3a], 2: [0x3b], 4: [0x36], 8: [0x37], 16: [0xfd, 0x0b] };
export type WordSize = keyof typeof LOADS;

export const load = (size: WordSize, address: Code): Code => [...address, ...LOADS[size], 0, 0];
export const store = (size: WordSize, address: Code, value: Code): Code => [
  ...address,
  ...value,
  ...STORES[size],
  0,
  0,
];

/** A module that exports the functions, and its memory as `memory`. */
export function encodeModule(functions: WasmFunction[], pages: number): Uint8Array<ArrayBuffer> {
  return new Uint8Array([
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...section(
      1,
      functions.map(({ parameters }) => [0x60, ...sized(Array(parameters).fill(I32)), 0]),
    ),
    ...section(
      3,
      functions.map((_, index) => [index]),
    ),
    ...section(5, [[0, ...leb(pages)]]),
    ...section(7, [
      ...functions.map(({ name }, index) => [...text(name), 0, index]),
      [...text('memory'), 2, 0],
    ]),
    ...section(
      10,
      functions.map(({ body }) => sized([2, 1, I32, VECTORS, V128, ...body, 0x0b])),
    ),
  ]);
}
