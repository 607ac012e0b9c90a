// Joins slices of arrays, end to end, into one array. Cutting, merging and widening are all this.
import { elementSize, type DType, type ReadOptions } from '@tensorcat/core';
import { describeValue, invalidFile, limitExceeded, sumOf } from '@tensorcat/core/internal';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { countNulls, joinBits } from './bitmaps.js';
import {
  flatLayout,
  indexDType,
  NO_BYTES,
  offsetDType,
  runEndDType,
  VIEW_BYTES,
} from './layouts.js';
import { joinEnds, joinStarts, joinViews, rangeOf, rangesOf } from './pointers.js';
import { childSlices, chunksOver, integerBytes, readIntegers, sumOver } from './slices.js';
import {
  isWhole,
  lengthOf,
  wholeSlice,
  type ArrayBytes,
  type Chunks,
  type DictionaryValues,
  type Range,
  type Slice,
  type Slices,
} from './table.js';

/** Bytes in memory; or bytes whose length is known, and which are read when their turn comes. */
export type OutputBuffer =
  Uint8Array | { length: number; chunks: Chunks; read?(into: Uint8Array): Promise<void> };

export interface OutputArray {
  length: number;
  nulls: number;
  buffers: OutputBuffer[];
  children: OutputArray[];
}

/** From an input's index to the output's. Undefined for one that is not in the dictionary. */
export type Renumbering = (index: number) => number | undefined;

export interface Writing extends ReadOptions {
  /** For messages. */
  name?: string;
  /** Buffers may then go on with the values of other rows, so none is copied whole. */
  isPart?: boolean;
  /** Without it, dictionary indices keep their values. */
  renumbering?(target: Field, values: DictionaryValues): Promise<Renumbering>;
}

/** One array of the output, of `length` items. */
interface Join {
  target: Field;
  slices: Slices;
  length: number;
  writing: Writing;
}

/** An array's children, and its buffers but for the validity bitmap. */
type Contents = Partial<Pick<OutputArray, 'buffers' | 'children'>>;

export function chunksOf(buffer: OutputBuffer): Chunks {
  return 'chunks' in buffer ? buffer.chunks : [buffer];
}

export function byteLengthOf({ buffers, children }: OutputArray): number {
  return sumOf(buffers.map(({ length }) => length)) + sumOf(children.map(byteLengthOf));
}

function onlySlice(slices: Slices): Slice | undefined {
  return Symbol.asyncIterator in slices || slices.length > 1 ? undefined : slices[0];
}

/** `target`, the output's field, may have a wider type than the slices. */
export async function joinArrays(
  target: Field,
  slices: Slices,
  writing: Writing,
): Promise<OutputArray> {
  const only = onlySlice(slices);
  const mayCopy = only && isWhole(only) && !writing.isPart && !target.dictionary;
  if (mayCopy && only.array.field.type.id === target.type.id)
    return copyArray(target, only, writing);
  const length = await sumOver(slices, lengthOf);
  const join = { target, slices, length, writing };
  const id = target.dictionary ? undefined : target.type.id;
  // These three have no validity bitmap.
  const empty = { length, nulls: 0, buffers: [], children: [] };
  if (id === Type.Null) return { ...empty, nulls: length };
  if (id === Type.Union) return { ...empty, ...(await joinUnion(join)) };
  if (id === Type.RunEndEncoded) return { ...empty, ...(await joinRuns(join)) };
  const nulls = await sumOver(slices, (slice) => countNulls(slice, writing));
  const validity = nulls > 0 ? bitBuffer(join, 0) : NO_BYTES;
  const { buffers = [], children = [] } = await joinContents(join);
  return { length, nulls, buffers: [validity, ...buffers], children };
}

function storedBuffer(bytes: ArrayBytes, from: number, to: number, writing: Writing): OutputBuffer {
  if (from === to) return NO_BYTES;
  const read = bytes.read && ((into: Uint8Array) => bytes.read!(from, into, writing));
  return { length: to - from, chunks: bytes.chunks(from, to, writing), read };
}

/** A whole array needs no rebasing, so its buffers are copied without being understood. */
async function copyArray(target: Field, { array }: Slice, writing: Writing): Promise<OutputArray> {
  const copy: OutputArray = { length: array.length, nulls: array.nulls, buffers: [], children: [] };
  for (const bytes of array.buffers)
    copy.buffers.push(storedBuffer(bytes, 0, await bytes.size(), writing));
  for (const [at, child] of array.children.entries())
    copy.children.push(await joinArrays(target.children[at]!, [wholeSlice(child)], writing));
  return copy;
}

function bitBuffer({ slices, length, writing }: Join, buffer: 0 | 1): OutputBuffer {
  return { length: Math.ceil(length / 8), chunks: joinBits(slices, buffer, writing) };
}

function itemBuffer(join: Join, buffer: number, width: number): OutputBuffer {
  const { slices, length, writing } = join;
  const itemsOf = ({ array, from, to }: Slice): OutputBuffer =>
    storedBuffer(array.buffers[buffer]!, from * width, to * width, writing);
  const only = onlySlice(slices);
  if (only) return itemsOf(only);
  const chunks = chunksOver(slices, (slice) => chunksOf(itemsOf(slice)));
  return { length: length * width, chunks };
}

function offsetBuffer({ target, slices, length, writing }: Join): OutputBuffer {
  const dtype = offsetDType(target.type);
  async function* offsets(): AsyncGenerator<Uint8Array> {
    yield integerBytes(dtype, [0]);
    yield* joinEnds(slices, dtype, writing);
  }
  return { length: (length + 1) * elementSize(dtype), chunks: offsets() };
}

/** For list views and dense unions. */
function startBuffer({ target, slices, length, writing }: Join): OutputBuffer {
  const dtype = offsetDType(target.type);
  return { length: length * elementSize(dtype), chunks: joinStarts(slices, dtype, writing) };
}

/** Refuses a batch whose pointers, of type `dtype`, cannot count to `total`. */
function checkReach({ target, writing }: Join, dtype: DType, total: number): void {
  const limit = 2 ** (8 * elementSize(dtype) - 1) - 1;
  if (total <= limit) return;
  const what = `${total} items of ${describeValue(target.name)} in one batch of the output`;
  const remedy = 'Write smaller batches with `batchRows`, or cast the column to a large type.';
  throw limitExceeded(writing, what, limit, remedy);
}

async function joinContents(join: Join): Promise<Contents> {
  const { type, dictionary } = join.target;
  if (dictionary) return { buffers: [indexBuffer(join)] };
  switch (type.id) {
    case Type.Bool:
      return { buffers: [bitBuffer(join, 1)] };
    case Type.Struct_:
      return { children: await joinChildren(join, 1) };
    case Type.FixedSizeList:
      return { children: await joinChildren(join, Number(type.parameters[0])) };
    case Type.List:
    case Type.LargeList:
    case Type.Map:
      return { buffers: [offsetBuffer(join)], children: await joinChildren(join) };
    case Type.ListView:
    case Type.LargeListView: {
      const sizes = itemBuffer(join, 2, elementSize(offsetDType(type)));
      return { buffers: [startBuffer(join), sizes], children: await joinChildren(join) };
    }
    default:
      return { buffers: await flatBuffers(join) };
  }
}

async function flatBuffers(join: Join): Promise<OutputBuffer[]> {
  const { target, slices, length, writing } = join;
  const { kind, width } = flatLayout(target.type) ?? { kind: 'fixed', width: 0 };
  if (kind === 'fixed') return [itemBuffer(join, 1, width)];
  const size = await sumOver(slices, async (slice) =>
    sumOf((await rangesOf(slice, writing)).map(lengthOf)),
  );
  checkReach(join, offsetDType(target.type), size);
  const chunks = chunksOver(slices, async function* (slice) {
    for (const [index, { from, to }] of (await rangesOf(slice, writing)).entries()) {
      yield* slice.array.buffers[2 + index]!.chunks(from, to, writing);
    }
  });
  const pointers =
    kind === 'offsets'
      ? offsetBuffer(join)
      : { length: length * VIEW_BYTES, chunks: joinViews(slices, writing) };
  return [pointers, { length: size, chunks }];
}

/** Each item has `size` items of each child. Without a `size`, it has pointers into them. */
async function joinChildren(join: Join, size?: number): Promise<OutputArray[]> {
  const { target, slices, writing } = join;
  const children: OutputArray[] = [];
  for (const [at, field] of target.children.entries()) {
    const rangeIn = (slice: Slice): Range | Promise<Range> =>
      size === undefined
        ? rangeOf(slice, at, writing)
        : { from: slice.from * size, to: slice.to * size };
    const child = await joinArrays(field, await childSlices(slices, at, rangeIn), writing);
    if (size === undefined) checkReach(join, offsetDType(target.type), child.length);
    children.push(child);
  }
  return children;
}

async function joinUnion(join: Join): Promise<Contents> {
  const ids = itemBuffer(join, 0, 1);
  const isSparse = join.target.type.parameters[0] === 0;
  return isSparse
    ? { buffers: [ids], children: await joinChildren(join, 1) }
    : { buffers: [ids, startBuffer(join)], children: await joinChildren(join) };
}

async function joinRuns(join: Join): Promise<Contents> {
  const { target, slices, length, writing } = join;
  const dtype = runEndDType(writing, target);
  checkReach(join, dtype, length);
  const runs = await childSlices(slices, 1, (slice) => rangeOf(slice, 0, writing));
  const values = await joinArrays(target.children[1]!, runs, writing);
  const chunks = joinEnds(slices, dtype, writing);
  const buffers = [NO_BYTES, { length: values.length * elementSize(dtype), chunks }];
  return { children: [{ length: values.length, nulls: 0, buffers, children: [] }, values] };
}

function indexBuffer(join: Join): OutputBuffer {
  const { target, slices, length, writing } = join;
  const dtype = indexDType(writing, target);
  const chunks = chunksOver(slices, async function* (slice) {
    const { array } = slice;
    const renumber = await writing.renumbering?.(target, array.dictionary!);
    for await (const indices of readIntegers(slice, 1, indexDType(array, array.field), writing)) {
      const renumbered = indices.map((index) => {
        const found = renumber ? renumber(index) : index;
        // Under a null, any index may stand.
        if (found !== undefined || array.nulls !== 0) return found ?? 0;
        throw invalidFile(array, 'an index is outside its dictionary');
      });
      yield integerBytes(dtype, renumbered);
    }
  });
  return { length: length * elementSize(dtype), chunks };
}
