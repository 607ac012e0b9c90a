// How each layout is copied, for take.ts. What stands under a null is cleared, and not followed.
import { invalidFile, sumOf } from '@tensorcat/core/internal';
import { joinBytes, packBits } from '../bytes.js';
import { viewOf } from '../ipc/checked-buffer.js';
import { describeType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { isListView } from '../tensor/plan.js';
import {
  flatLayout,
  INLINE_BYTES,
  memberOf,
  NO_BYTES,
  offsetDType,
  PREFIX_BYTES,
  runEndDType,
  VIEW_BYTES,
} from './layouts.js';
import {
  bitReader,
  bytesIn,
  checkRange,
  packIntegers,
  validityOf,
  type MemoryArray,
  type MemoryRange,
} from './memory-array.js';
import { lengthOf, type Range } from './table.js';
import { bytesReader, memberReader, rangeReader, runReader } from './values.js';

type Ranges = readonly MemoryRange[];
type IsUsed = (item: number) => boolean;

/** An array's children and dictionary, and its buffers but for the validity bitmap. */
export type Contents = Pick<MemoryArray, 'buffers' | 'children' | 'dictionary'>;

/** The items of the result. `valid` has a flag for each, and is absent if all are set. */
export interface Items {
  field: Field;
  ranges: Ranges;
  length: number;
  valid?: Uint8Array;
}

/** Copies the items of a dictionary-encoded array. */
type TakeIndices = (items: Items) => Contents;

/** Adds a range to the list, as part of the last if it continues that. */
export function addRange(ranges: MemoryRange[], array: MemoryArray, { from, to }: Range): void {
  const last = ranges.at(-1);
  if (last?.array === array && last.to === from && from <= to) last.to = to;
  else if (from !== to) ranges.push({ array, from, to });
}

/** Visits each valid item. `open` makes a reader for an array, which serves while that stays the same. */
export function forEachItem<T>(
  { ranges, valid }: Items,
  open: (array: MemoryArray) => (at: number) => T,
  visit: (value: T, item: number, array: MemoryArray) => void,
): void {
  let opened: { array: MemoryArray; read: (at: number) => T } | undefined;
  let item = 0;
  for (const { array, from, to } of ranges) {
    if (from < to && opened?.array !== array) opened = { array, read: open(array) };
    for (let at = from; at < to; at++, item++)
      if (valid?.[item] !== 0) visit(opened!.read(at), item, array);
  }
}

function gatherFlags(items: Items, open: (array: MemoryArray) => IsUsed): Uint8Array {
  const flags = new Uint8Array(items.length);
  forEachItem(items, open, (flag, item) => (flags[item] = Number(flag)));
  return flags;
}

/** Each array is laid out as `field`. The items for which `isUsed` is false become nulls, or zeros. */
export function gather(
  field: Field,
  ranges: Ranges,
  takeIndices: TakeIndices,
  isUsed?: IsUsed,
): MemoryArray {
  ranges.forEach(checkRange);
  const length = sumOf(ranges.map(lengthOf));
  const valid = isUsed && new Uint8Array(length).map((_, item) => Number(isUsed(item)));
  const items: Items = { field, ranges, length, valid };
  const own = { name: ranges[0]?.array.name, length, nulls: 0 };
  const id = field.dictionary ? undefined : field.type.id;
  // These three have no validity bitmap.
  if (id === Type.Null) return { ...own, nulls: length, buffers: [], children: [] };
  if (id === Type.Union) return { ...own, ...gatherUnion(items, takeIndices) };
  if (id === Type.RunEndEncoded) return { ...own, ...gatherRuns(items, takeIndices) };

  if (ranges.some(({ array }) => array.nulls !== 0))
    items.valid = gatherFlags(items, (array) => validityOf(field, array) ?? (() => true));
  const cleared = items.valid?.reduce((count, flag) => count - flag, length) ?? 0;
  if (cleared === 0) items.valid = undefined;
  const nulls = !isUsed || field.nullable || field.dictionary ? cleared : 0;
  const validity = nulls > 0 ? packBits(items.valid!) : NO_BYTES;
  const contents = field.dictionary ? takeIndices(items) : gatherContents(items, takeIndices);
  return { ...own, ...contents, nulls, buffers: [validity, ...contents.buffers] };
}

function gatherContents(items: Items, takeIndices: TakeIndices): Contents {
  const { field, ranges, valid } = items;
  const { type } = field;
  if (type.id === Type.Bool) {
    const flags = gatherFlags(items, (array) => bitReader(array, 1));
    return { buffers: [packBits(flags)], children: [] };
  }
  if (type.id === Type.Struct_ || type.id === Type.FixedSizeList) {
    const size = type.id === Type.Struct_ ? 1 : Number(type.parameters[0]);
    const isUsed = valid && ((item: number) => valid[Math.floor(item / size)] !== 0);
    const children = field.children.map((child, at) =>
      gather(child, childRanges(ranges, at, size), takeIndices, isUsed),
    );
    return { buffers: [], children };
  }
  const { kind, width = 0 } = flatLayout(type) ?? {};
  if (kind === 'views') {
    const buffers = viewBuffers(items.length, (put) =>
      forEachItem(items, (array) => bytesReader(field, array), put),
    );
    return { buffers, children: [] };
  }
  if (kind === 'fixed') {
    const values = gatherBytes(ranges, 1, width);
    valid?.forEach((flag, item) => flag || values.fill(0, item * width, (item + 1) * width));
    return { buffers: [values], children: [] };
  }
  if (kind || field.children.length === 1) return gatherLists(items, takeIndices);
  throw invalidFile(ranges[0]?.array, `a column has the type ${describeType(type)}`);
}

function gatherBytes(ranges: Ranges, buffer: number, width: number): Uint8Array {
  return joinBytes(
    ranges.map(({ array, from, to }) => bytesIn(array, buffer, from * width, to * width)),
  );
}

/** For a child that has `size` items for each of its parent's. */
export function childRanges(ranges: Ranges, child: number, size: number): MemoryRange[] {
  return ranges.map(({ array, from, to }) => ({
    array: array.children[child]!,
    from: from * size,
    to: to * size,
  }));
}

/** The buffers that say where lists or strings lie, when each follows the one before. */
export function listBuffers(field: Field, offsets: Float64Array): Uint8Array[] {
  if (field.type.id === Type.FixedSizeList) return [];
  const pack = (values: Float64Array): Uint8Array =>
    packIntegers(field.name, offsetDType(field.type), values);
  if (!isListView(field)) return [pack(offsets)];
  const starts = offsets.subarray(0, -1);
  return [pack(starts), pack(starts.map((start, at) => offsets[at + 1]! - start))];
}

/** Lists of items, and text or bytes with offsets. */
function gatherLists(items: Items, takeIndices: TakeIndices): Contents {
  const { field, length } = items;
  const [child] = field.children;
  const inner: MemoryRange[] = [];
  const sizes = new Float64Array(length);
  forEachItem(
    items,
    (array) => rangeReader(field, array),
    (range, item, array) => {
      addRange(inner, child ? array.children[0]! : array, range);
      sizes[item] = lengthOf(range);
    },
  );
  const offsets = new Float64Array(length + 1);
  sizes.forEach((size, item) => (offsets[item + 1] = offsets[item]! + size));
  const buffers = listBuffers(field, offsets);
  return child
    ? { buffers, children: [gather(child, inner, takeIndices)] }
    : { buffers: [...buffers, gatherBytes(inner, 2, 1)], children: [] };
}

/** The views and the data of `length` strings. `fill` puts in those that are not empty. */
export function viewBuffers(
  length: number,
  fill: (put: (bytes: Uint8Array, item: number) => void) => void,
): Uint8Array[] {
  const views = new Uint8Array(length * VIEW_BYTES);
  const words = viewOf(views);
  const long: Uint8Array[] = [];
  let size = 0;
  fill((bytes, item) => {
    const start = item * VIEW_BYTES;
    words.setInt32(start, bytes.length, true);
    if (bytes.length <= INLINE_BYTES) return views.set(bytes, start + 4);
    views.set(bytes.subarray(0, PREFIX_BYTES), start + 4);
    words.setInt32(start + 12, size, true);
    size += bytes.length;
    long.push(bytes);
  });
  // This only refuses more bytes than a view can point into.
  packIntegers('text', 'int32', [size]);
  return [views, joinBytes(long)];
}

function gatherUnion(items: Items, takeIndices: TakeIndices): Contents {
  const { field, ranges, valid } = items;
  const ids = gatherBytes(ranges, 0, 1);
  const isSparse = field.type.parameters[0] === 0;
  if (isSparse) {
    // An item that the union does not choose may hold another row's value, so it is cleared.
    const members = ids.map((id) => memberOf(ranges[0]!.array, field, id));
    const children = field.children.map((child, at) => {
      const isUsed: IsUsed = (item) => members[item] === at && valid?.[item] !== 0;
      return gather(child, childRanges(ranges, at, 1), takeIndices, isUsed);
    });
    return { buffers: [ids], children };
  }
  const inner = field.children.map((): MemoryRange[] => []);
  const areUsed = field.children.map((): boolean[] => []);
  const offsets: number[] = [];
  forEachItem(
    { ...items, valid: undefined },
    (array) => memberReader(field, array),
    ([member, from], item, array) => {
      addRange(inner[member]!, array.children[member]!, { from, to: from + 1 });
      offsets.push(areUsed[member]!.push(valid?.[item] !== 0) - 1);
    },
  );
  const children = field.children.map((child, at) =>
    gather(child, inner[at]!, takeIndices, valid && ((item) => areUsed[at]![item]!)),
  );
  return { buffers: [ids, packIntegers(field.name, 'int32', offsets)], children };
}

function gatherRuns({ field, ranges, valid }: Items, takeIndices: TakeIndices): Contents {
  const ends: number[] = [];
  const runs: MemoryRange[] = [];
  for (const { array, from, to } of ranges) {
    const runAt = runReader(field, array);
    for (let at = from; at < to;) {
      const [run, end] = runAt(at);
      ends.push((ends.at(-1) ?? 0) + Math.min(end, to) - at);
      addRange(runs, array.children[1]!, { from: run, to: run + 1 });
      at = end;
    }
  }
  const buffers = [NO_BYTES, packIntegers(field.name, runEndDType(ranges[0]?.array, field), ends)];
  const isUsed = valid && ((run: number) => valid.subarray(ends[run - 1], ends[run]).includes(1));
  const values = gather(field.children[1]!, runs, takeIndices, isUsed);
  return {
    buffers: [],
    children: [{ length: ends.length, nulls: 0, buffers, children: [] }, values],
  };
}
