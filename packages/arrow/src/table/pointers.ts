// Offsets, views and run ends point into an array's data buffers or children: its targets. A slice
// needs one range of each target, and its pointers are rebased to where that range is written.
import type { DType, ReadOptions } from '@tensorcat/core';
import { invalidFile } from '@tensorcat/core/internal';
import { cached } from '../cached.js';
import { isView } from '../ipc/arrays.js';
import { createByteQueue } from '../ipc/buffers/queue.js';
import { viewOf } from '../ipc/checked-buffer.js';
import { Type } from '../ipc/generated.js';
import { isListView } from '../tensor/plan.js';
import {
  INLINE_BYTES,
  memberOf,
  offsetDType,
  PREFIX_BYTES,
  runEndDType,
  VIEW_BYTES,
} from './layouts.js';
import { integerBytes, readIntegers, readItems } from './slices.js';
import { lengthOf, type ArrayData, type Range, type Slice, type Slices } from './table.js';

const NOTHING: Range = { from: 0, to: 0 };
const rangesBySlice = new WeakMap<Slice, Promise<Range[]>>();

function badPointer(array: ArrayData): Error {
  return invalidFile(array, 'the offsets of a kept column go back, or point outside its values');
}

/** The range that the slice needs of each target. */
export function rangesOf(slice: Slice, options: ReadOptions): Promise<Range[]> {
  return cached(rangesBySlice, slice, () => findRanges(slice, options));
}

export async function rangeOf(slice: Slice, target: number, options: ReadOptions): Promise<Range> {
  return (await rangesOf(slice, options))[target] ?? NOTHING;
}

async function findRanges(slice: Slice, options: ReadOptions): Promise<Range[]> {
  const { array, from, to } = slice;
  const { type } = array.field;
  const ranges: Range[] = [];
  function include(target: number, start: number, length: number): void {
    const range = (ranges[target] ??= { from: start, to: start });
    range.from = Math.min(range.from, start);
    range.to = Math.max(range.to, start + length);
  }
  if (from === to) return [];
  if (isView(array.field)) {
    for await (const views of readViews(slice, options)) {
      for (let at = 0; at < views.length; at += 4) {
        if (views[at]! > INLINE_BYTES) include(views[at + 2]!, views[at + 3]!, views[at]!);
      }
    }
  } else if (isListView(array.field) || type.id === Type.Union) {
    for await (const { targets, starts, sizes } of readStarts(slice, options)) {
      sizes.forEach((size, at) => size > 0 && include(targets[at]!, starts[at]!, size));
    }
  } else if (type.id === Type.RunEndEncoded) {
    const first = await runAt(array, from, options);
    include(0, first, (await runAt(array, to - 1, options)) + 1 - first);
  } else {
    const first = await integerAt(array, offsetDType(type), from, options);
    const last = await integerAt(array, offsetDType(type), to, options);
    if (last < first) throw badPointer(array);
    include(0, first, last - first);
  }
  return Array.from(ranges, (range: Range | undefined) => range ?? NOTHING);
}

async function integerAt(
  array: ArrayData,
  dtype: DType,
  index: number,
  options: ReadOptions,
): Promise<number> {
  const slice = { array, from: index, to: index + 1 };
  let value = 0;
  for await (const block of readIntegers(slice, 1, dtype, options)) value = block[0]!;
  return value;
}

/** The first run that ends after `row`. */
async function runAt(array: ArrayData, row: number, options: ReadOptions): Promise<number> {
  const dtype = runEndDType(array, array.field);
  const ends = array.children[0]!;
  let [low, high] = [0, ends.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if ((await integerAt(ends, dtype, middle, options)) > row) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Four words for each view: length, prefix, buffer, offset. The blocks are the caller's own. */
async function* readViews(slice: Slice, options: ReadOptions): AsyncGenerator<Int32Array> {
  const { array } = slice;
  const sizes = await Promise.all(array.buffers.slice(2).map((buffer) => buffer.size()));
  for await (const block of readItems(slice, 1, VIEW_BYTES, options)) {
    const views = new Int32Array(new Uint8Array(block).buffer);
    for (let at = 0; at < views.length; at += 4) {
      const [length, start] = [views[at]!, views[at + 3]!];
      if (length <= INLINE_BYTES) continue;
      if (start >= 0 && start + length <= (sizes[views[at + 2]!] ?? 0)) continue;
      // Under a null, any view may stand.
      if (array.nulls === 0) throw badPointer(array);
      views.fill(0, at, at + 4);
    }
    yield views;
  }
}

/** For a list view or a dense union: which child each item is in, where, and how long it is. */
async function* readStarts(
  slice: Slice,
  options: ReadOptions,
): AsyncGenerator<Record<'targets' | 'starts' | 'sizes', Float64Array>> {
  const { array } = slice;
  const { type } = array.field;
  const isUnion = type.id === Type.Union;
  // A union has type ids beside its offsets, and a list view has sizes.
  const others = readIntegers(
    slice,
    isUnion ? 0 : 2,
    isUnion ? 'int8' : offsetDType(type),
    options,
  );
  try {
    for await (const starts of readIntegers(slice, 1, offsetDType(type), options)) {
      const other = (await others.next()).value!;
      const targets = other.map((id) => (isUnion ? memberOf(array, array.field, id) : 0));
      yield { targets, starts, sizes: isUnion ? other.fill(1) : other };
    }
    await others.next();
  } finally {
    await others.return();
  }
}

/** Where each list, string or run ends, counted from where the slice's first one starts. */
async function* readEnds(slice: Slice, options: ReadOptions): AsyncGenerator<Float64Array> {
  const { array, from, to } = slice;
  if (from === to) return;
  const { field } = array;
  const range = await rangeOf(slice, 0, options);
  const areRuns = field.type.id === Type.RunEndEncoded;
  const blocks = areRuns
    ? readIntegers({ array: array.children[0]!, ...range }, 1, runEndDType(array, field), options)
    : readIntegers({ array, from: from + 1, to: to + 1 }, 1, offsetDType(field.type), options);
  const bounds = areRuns ? slice : range;
  let previous = bounds.from;
  for await (const block of blocks) {
    yield block.map((stored) => {
      const end = areRuns ? Math.min(stored, to) : stored;
      if (end < previous || end > bounds.to) throw badPointer(array);
      previous = end;
      return end - bounds.from;
    });
  }
}

export async function* joinEnds(
  slices: Slices,
  dtype: DType,
  options: ReadOptions,
): AsyncGenerator<Uint8Array> {
  let last = 0;
  for await (const slice of slices) {
    const base = last;
    for await (const ends of readEnds(slice, options)) {
      const rebased = ends.map((end) => (last = base + end));
      yield integerBytes(dtype, rebased);
    }
  }
}

/** The views all point into one data buffer, which holds every slice's ranges in order. */
export async function* joinViews(slices: Slices, options: ReadOptions): AsyncGenerator<Uint8Array> {
  let base = 0;
  for await (const slice of slices) {
    const shifts: number[] = [];
    const start = base;
    for (const range of await rangesOf(slice, options)) {
      shifts.push(base - range.from);
      base += lengthOf(range);
    }
    if (!isView(slice.array.field)) {
      yield* offsetsAsViews(slice, start, options);
      continue;
    }
    for await (const views of readViews(slice, options)) {
      for (let at = 0; at < views.length; at += 4) {
        if (views[at]! <= INLINE_BYTES) continue;
        views[at + 3]! += shifts[views[at + 2]!]!;
        views[at + 2] = 0;
      }
      yield new Uint8Array(views.buffer);
    }
  }
}

async function* offsetsAsViews(
  slice: Slice,
  base: number,
  options: ReadOptions,
): AsyncGenerator<Uint8Array> {
  const { from, to } = await rangeOf(slice, 0, options);
  const data = createByteQueue(slice.array.buffers[2]!.chunks(from, to, options));
  try {
    for await (const ends of readEnds(slice, options)) {
      const views = new Uint8Array(VIEW_BYTES * ends.length);
      const words = viewOf(views);
      for (const [row, end] of ends.entries()) {
        const [at, length] = [VIEW_BYTES * row, end - data.position];
        words.setInt32(at, length, true);
        if (length > INLINE_BYTES) words.setInt32(at + 12, base + data.position, true);
        views.set(await data.take(length > INLINE_BYTES ? PREFIX_BYTES : length), at + 4);
        await data.skip(end - data.position);
      }
      yield views;
    }
  } finally {
    await data.close();
  }
}

export async function* joinStarts(
  slices: Slices,
  dtype: DType,
  options: ReadOptions,
): AsyncGenerator<Uint8Array> {
  const bases: number[] = [];
  for await (const slice of slices) {
    const ranges = await rangesOf(slice, options);
    for await (const { targets, starts, sizes } of readStarts(slice, options)) {
      const rebased = targets.map(
        (target, at) =>
          (bases[target] ?? 0) + (sizes[at]! > 0 ? starts[at]! - ranges[target]!.from : 0),
      );
      yield integerBytes(dtype, rebased);
    }
    ranges.forEach((range, target) => (bases[target] = (bases[target] ?? 0) + lengthOf(range)));
  }
}
