// An array whose buffers are all in memory, so that it can be read and cut without waiting.
import { elementSize, type DType, type ReadOptions } from '@tensorcat/core';
import {
  allocateResult,
  describeValue,
  invalidFile,
  limitExceeded,
} from '@tensorcat/core/internal';
import { fillFrom } from '../bytes.js';
import { cached } from '../cached.js';
import { viewOf } from '../ipc/checked-buffer.js';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { byteLengthOf, chunksOf, joinArrays, type OutputArray } from './arrays.js';
import { valuesField } from './fields.js';
import { NO_BYTES } from './layouts.js';
import { integerBytes } from './slices.js';
import {
  wholeSlice,
  type ArrayData,
  type DictionaryValues,
  type Range,
  type Slice,
} from './table.js';

const MOST_LOADED_BYTES = 2 ** 31;

export interface MemoryArray {
  /** For messages: the file, say. */
  name?: string;
  length: number;
  /** Negative where they were not counted. */
  nulls: number;
  /** The validity bitmap, where the type has one, is buffer 0. It is empty if nothing is null. */
  buffers: Uint8Array[];
  children: MemoryArray[];
  dictionary?: MemoryArray;
}

export interface MemoryRange extends Range {
  array: MemoryArray;
}

const loadedDictionaries = new WeakMap<DictionaryValues, WeakMap<Field, MemoryArray>>();

/** The slice alone, laid out as `target`. Arrays that share a dictionary go on sharing it. */
export function loadSlice(
  slice: Slice,
  options: ReadOptions = {},
  target: Field = slice.array.field,
): Promise<MemoryArray> {
  return loadSlices([slice], options, target);
}

/** The slices end to end. Any dictionaries are those of the last. */
export async function loadSlices(
  slices: readonly Slice[],
  { signal }: ReadOptions,
  target: Field,
): Promise<MemoryArray> {
  const last = slices.at(-1)?.array;
  const name = last?.name;
  const joined = await joinArrays(target, slices, { name, signal });
  const bytes = byteLengthOf(joined);
  if (bytes > MOST_LOADED_BYTES) {
    const what = `rows that need ${bytes} bytes in memory at once`;
    throw limitExceeded({ name }, what, MOST_LOADED_BYTES);
  }
  async function addDictionaries(
    field: Field,
    own: MemoryArray,
    source?: ArrayData,
  ): Promise<void> {
    for (const [at, child] of own.children.entries())
      await addDictionaries(field.children[at]!, child, source?.children[at]);
    if (!field.dictionary) return;
    const values = source?.dictionary ?? [];
    const known = cached(loadedDictionaries, values, () => new WeakMap<Field, MemoryArray>());
    own.dictionary =
      known.get(field) ??
      (await loadSlices(values.map(wholeSlice), { signal }, valuesField(field)));
    known.set(field, own.dictionary);
  }
  const array = await loadArray(joined, name);
  await addDictionaries(target, array, last);
  return array;
}

/** It has no dictionaries yet. `allocate` gives the memory for each buffer. */
export async function loadArray(
  { length, nulls, buffers, children }: OutputArray,
  name?: string,
  allocate = (bytes: number): Uint8Array => allocateResult({ dtype: 'uint8', shape: [bytes] }).data,
): Promise<MemoryArray> {
  const loaded: MemoryArray = { name, length, nulls, buffers: [], children: [] };
  for (const buffer of buffers) {
    const into = buffer.length > 0 ? allocate(buffer.length) : NO_BYTES;
    if ('read' in buffer && buffer.read) await buffer.read(into);
    else if (buffer.length > 0) await fillFrom(into, chunksOf(buffer));
    loaded.buffers.push(into);
  }
  for (const child of children) loaded.children.push(await loadArray(child, name, allocate));
  return loaded;
}

export function toArrayData(field: Field, array: MemoryArray): ArrayData {
  const { buffers, children, dictionary } = array;
  return {
    ...array,
    field,
    buffers: buffers.map((bytes, at) => ({
      size: async () => bytes.length,
      chunks: (from, to) => [bytesIn(array, at, from, to)],
    })),
    children: children.map((child, at) => toArrayData(field.children[at]!, child)),
    dictionary: dictionary && [toArrayData(valuesField(field), dictionary)],
  };
}

// Whole arrays are loaded without being understood, so each of these readers checks its bounds.

export function bytesIn(array: MemoryArray, buffer: number, from: number, to: number): Uint8Array {
  const bytes = array.buffers[buffer];
  if (bytes && from >= 0 && from <= to && to <= bytes.length) return bytes.subarray(from, to);
  throw invalidFile(array, 'an offset is outside its buffer');
}

export function checkRange({ array, from, to }: MemoryRange): void {
  if (from >= 0 && from <= to && to <= array.length) return;
  throw invalidFile(array, 'an offset is outside its array');
}

export function bitReader(array: MemoryArray, buffer: number): (at: number) => boolean {
  const bits = bytesIn(array, buffer, 0, Math.ceil(array.length / 8));
  return (at) => ((bits[at >>> 3]! >>> (at & 7)) & 1) === 1;
}

/** Undefined if every item is valid, or the type has no validity bitmap. */
export function validityOf(
  { type, dictionary }: Field,
  array: MemoryArray,
): ((at: number) => boolean) | undefined {
  if (array.nulls === 0 || !array.buffers[0]?.length) return undefined;
  return type.id === Type.Union && !dictionary ? undefined : bitReader(array, 0);
}

/** For offsets, indices and run ends, which a number holds exactly. */
export function integerReader(
  array: MemoryArray,
  buffer: number,
  dtype: DType,
): (at: number) => number {
  const view = viewOf(array.buffers[buffer] ?? NO_BYTES);
  const size = elementSize(dtype);
  const isSigned = dtype.startsWith('int');
  return (at) => {
    const start = at * size;
    if (!(start >= 0 && start + size <= view.byteLength))
      throw invalidFile(array, 'an offset is outside its buffer');
    if (size === 8) return view.getUint32(start, true) + 2 ** 32 * view.getInt32(start + 4, true);
    if (size === 4) return isSigned ? view.getInt32(start, true) : view.getUint32(start, true);
    if (size === 2) return isSigned ? view.getInt16(start, true) : view.getUint16(start, true);
    return isSigned ? view.getInt8(start) : view.getUint8(start);
  };
}

/** Refuses a value that the dtype cannot hold. `name` is the field's. */
export function packIntegers(name: string, dtype: DType, values: ArrayLike<number>): Uint8Array {
  const limit = 2 ** (8 * elementSize(dtype) - Number(dtype.startsWith('int'))) - 1;
  for (let at = 0; at < values.length; at++) {
    if (values[at]! <= limit) continue;
    const what = `more items of ${describeValue(name)} in one batch than its ${dtype} offsets or indices can count`;
    throw limitExceeded('The output', what, limit, 'Send fewer rows at a time.');
  }
  return integerBytes(dtype, values);
}
