// Reading the slices that make up one array of the output.
import { allocate, elementSize, type DType, type ReadOptions } from '@tensorcat/core';
import { blocksOf, bytesOf, invalidFile, tensorFromBytes } from '@tensorcat/core/internal';
import { createByteQueue } from '../ipc/buffers/queue.js';
import type { Chunks, Range, Slice, Slices } from './table.js';

const BLOCK_ITEMS = 2 ** 13;

export async function sumOver(
  slices: Slices,
  count: (slice: Slice) => number | Promise<number>,
): Promise<number> {
  let sum = 0;
  for await (const slice of slices) sum += await count(slice);
  return sum;
}

export async function* chunksOver(
  slices: Slices,
  chunksOf: (slice: Slice) => Chunks,
): AsyncGenerator<Uint8Array> {
  for await (const slice of slices) if (slice.from < slice.to) yield* chunksOf(slice);
}

/** The part of child number `child` that each slice needs. */
export async function childSlices(
  slices: Slices,
  child: number,
  rangeOf: (slice: Slice) => Range | Promise<Range>,
): Promise<Slices> {
  async function* children(): AsyncGenerator<Slice> {
    for await (const slice of slices) {
      const array = slice.array.children[child];
      const { from, to } = await rangeOf(slice);
      if (!array || from < 0 || to < from || to > array.length) {
        throw invalidFile(slice.array, 'a kept column has fewer values than its rows need');
      }
      yield { array, from, to };
    }
  }
  if (Symbol.asyncIterator in slices) return { [Symbol.asyncIterator]: children };
  const held: Slice[] = [];
  for await (const slice of children()) held.push(slice);
  return held;
}

/** The slice's items in one buffer, in blocks of the same count of items whatever their `width`. */
export async function* readItems(
  { array, from, to }: Slice,
  buffer: number,
  width: number,
  options: ReadOptions,
): AsyncGenerator<Uint8Array, void> {
  const queue = createByteQueue(array.buffers[buffer]!.chunks(from * width, to * width, options));
  try {
    for (const { length } of blocksOf(from, to, BLOCK_ITEMS))
      yield await queue.take(length * width);
    // A checksum comes last.
    await queue.skip(Infinity);
  } finally {
    await queue.close();
  }
}

export async function* readIntegers(
  slice: Slice,
  buffer: number,
  dtype: DType,
  options: ReadOptions,
): AsyncGenerator<Float64Array, void> {
  const width = elementSize(dtype);
  for await (const block of readItems(slice, buffer, width, options)) {
    const { data } = tensorFromBytes({ dtype, shape: [block.length / width] }, block);
    const values = new Float64Array(data.length);
    if (width < 8) values.set(data as Int32Array);
    else for (let at = 0; at < values.length; at++) values[at] = Number(data[at]);
    yield values;
  }
}

export function integerBytes(dtype: DType, values: ArrayLike<number>): Uint8Array {
  const { data } = allocate({ dtype, shape: [values.length] });
  if (elementSize(dtype) < 8) (data as Int32Array).set(values);
  else for (let at = 0; at < values.length; at++) data[at] = BigInt(values[at]!);
  return bytesOf(data);
}
