// Copies ranges of arrays in memory into one new array, which holds no value of any other item.
import { TensorcatError } from '@tensorcat/core';
import { describeValue, indexAt, limitExceeded } from '@tensorcat/core/internal';
import type { Field } from '../ipc/schema.js';
import { createEntries, numberValues, type Entries } from './entries.js';
import { someField } from './fields.js';
import { forEachItem, gather, type Contents, type Items } from './gather.js';
import { indexCapacity, indexDType, isScattered } from './layouts.js';
import type { MemoryArray, MemoryRange } from './memory-array.js';
import { integerBytes } from './slices.js';
import { lengthOf, wholeSlice } from './table.js';
import { indexReader } from './values.js';

export interface TakeOptions {
  /** Keeps the dictionary values that no item uses, as an ordered dictionary always does. */
  keepsUnused?: boolean;
  /** Dictionaries that are shared with other calls. The result then has none of its own. */
  entries?: Map<Field, Entries>;
}

type Ranges = readonly MemoryRange[];

/** Each array is laid out as `field`. */
export function takeRanges(field: Field, ranges: Ranges, options: TakeOptions = {}): MemoryArray {
  return gather(field, ranges, (items) => takeIndices(items, options));
}

/** As `takeRanges`, but one whole array that holds nothing else is not copied. */
export function compactRanges(field: Field, ranges: Ranges, options?: TakeOptions): MemoryArray {
  const [first] = ranges as [MemoryRange];
  const isWhole = ranges.length === 1 && lengthOf(first) === first.array.length;
  const mayHoldOthers = someField(field, (own) => own.dictionary ?? isScattered(own));
  return isWhole && !mayHoldOthers ? first.array : takeRanges(field, ranges, options);
}

/** Adds the dictionary's values at `places`, or all of them. Gives the index of each among the entries. */
export function addEntries(
  entries: Entries,
  dictionary: MemoryArray,
  places?: Iterable<number>,
): number[] {
  const { indices, added } = numberValues(entries, dictionary, places);
  if (added.length > 0) entries.parts.push(takeRanges(entries.field, added));
  return indices;
}

export function joinEntries({ field, parts }: Entries): MemoryArray {
  return takeRanges(field, parts.map(wholeSlice));
}

function takeIndices(items: Items, options: TakeOptions): Contents {
  const { field, ranges, length } = items;
  const { ordered, indexType } = field.dictionary!;
  const open = (array: MemoryArray): ((at: number) => number) => indexReader(field, array);
  const used = new Map(ranges.map(({ array }) => [array.dictionary!, new Set<number>()]));
  forEachItem(items, open, (index, _, array) => used.get(array.dictionary!)!.add(index));

  const entries = options.entries?.get(field) ?? createEntries(field);
  options.entries?.set(field, entries);
  const renumberings = new Map<MemoryArray, (index: number) => number>();
  for (const [dictionary, own] of used) {
    const places = options.keepsUnused || ordered ? undefined : Float64Array.from(own).sort();
    const indices = addEntries(entries, dictionary, places);
    renumberings.set(dictionary, (index) => indices[places ? indexAt(places, index) : index]!);
    if (!ordered || entries.isInOrder) continue;
    const message = `The ordered categories of ${describeValue(field.name)} in ${dictionary.name ?? 'a later batch'} make no one order with those before. Give all inputs the same categories.`;
    throw new TensorcatError('SCHEMA_MISMATCH', message, { column: field.name });
  }
  if (entries.indices.size > indexCapacity(indexType)) {
    const what = `${entries.indices.size} distinct values in ${describeValue(field.name)}, which is more than its indices can count`;
    const remedy = options.entries
      ? 'Write a stream (.arrows), in which each batch has its own dictionary.'
      : 'Send fewer rows at a time.';
    throw limitExceeded('The output', what, indexCapacity(indexType), remedy);
  }

  const indices = new Float64Array(length);
  forEachItem(items, open, (index, item, array) => {
    indices[item] = renumberings.get(array.dictionary!)!(index);
  });
  return {
    buffers: [integerBytes(indexDType({}, field), indices)],
    children: [],
    dictionary: options.entries ? undefined : joinEntries(entries),
  };
}
