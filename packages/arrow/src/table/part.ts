// Reading some rows of a table so that they hold no value of any other row. Such values lie in
// dictionaries, in the buffers that views, list views and unions point into, and under nulls.
import type { ReadOptions } from '@tensorcat/core';
import { indexAt, invalidFile } from '@tensorcat/core/internal';
import { cached } from '../cached.js';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { byteLengthOf } from './arrays.js';
import { meanRowBytes } from './batches.js';
import { addRange } from './gather.js';
import { indexDType, isScattered } from './layouts.js';
import {
  integerReader,
  loadSlice,
  toArrayData,
  validityOf,
  type MemoryArray,
  type MemoryRange,
} from './memory-array.js';
import { integerBytes } from './slices.js';
import {
  countOf,
  cutBatch,
  cutInto,
  releasing,
  wholeSlice,
  type ArrayData,
  type DictionaryValues,
  type Range,
  type RowBatch,
  type Slice,
  type Table,
} from './table.js';
import { takeRanges } from './take.js';

/** How much is copied in memory at a time. */
const PIECE = { bytes: 2 ** 22, rows: 2 ** 17 };

/** The values of a dictionary that the rows use, and the index that each had, in order. */
interface Pruned {
  values: DictionaryValues;
  indices: Uint32Array;
}

type PrunedDictionaries = Map<DictionaryValues, Pruned>;

/** Readers tell dictionaries apart by identity, so a pruning lasts while anyone has one of its results. */
const prunings = new WeakMap<DictionaryValues, Promise<PrunedDictionaries>>();
const NOTHING: Pruned = { values: [], indices: new Uint32Array(0) };

/** An ordered dictionary's values are its type, so they all stay. */
function isPruned({ dictionary }: Field): boolean {
  return dictionary !== undefined && !dictionary.ordered;
}

function hasPruned(field: Field): boolean {
  return field.dictionary ? isPruned(field) : field.children.some(hasPruned);
}

/** Whether a range of its buffers may hold more than the values of those items. */
function mayHoldOthers({ field, nulls, children }: ArrayData): boolean {
  if (field.type.id === Type.Null) return false;
  return nulls !== 0 || isScattered(field) || children.some(mayHoldOthers);
}

/** The same array with its dictionary indices as plain integers. */
function withoutDictionaries(array: ArrayData): ArrayData {
  const { dictionary, ...own } = array.field;
  const children = array.children.map(withoutDictionaries);
  const field = dictionary
    ? { ...own, type: dictionary.indexType, nullable: true, children: [] }
    : { ...own, children: children.map((child) => child.field) };
  return { ...array, field, children, dictionary: undefined };
}

/** A copy of just the slice's values. Its dictionaries are not loaded. */
async function copySlice(slice: Slice, options?: ReadOptions): Promise<MemoryArray> {
  const array = withoutDictionaries(slice.array);
  const loaded = await loadSlice({ ...slice, array }, options);
  return takeRanges(array.field, [wholeSlice(loaded)]);
}

/** Visits the index of each item that is not null. `copy` was made of `source`. */
function forEachIndex(
  source: ArrayData,
  copy: MemoryArray,
  visit: (index: number, item: number) => void,
): void {
  const indexOf = integerReader(copy, 1, indexDType(source, source.field));
  const isValid = validityOf(source.field, copy);
  for (let item = 0; item < copy.length; item++)
    if (isValid?.(item) ?? true) visit(indexOf(item), item);
}

/** Sets a flag for each dictionary value that the copy uses. */
function markUsed(
  source: ArrayData,
  copy: MemoryArray,
  used: Map<DictionaryValues, Uint8Array>,
): void {
  source.children.forEach((child, at) => markUsed(child, copy.children[at]!, used));
  if (!isPruned(source.field)) return;
  const values = source.dictionary!;
  const flags = cached(used, values, () => new Uint8Array(countOf(values)));
  forEachIndex(source, copy, (index) => {
    if (flags[index] === undefined) throw invalidFile(source, 'an index is outside its dictionary');
    flags[index] = 1;
  });
}

/** The copy as an array like `source`, with only the dictionary values that the part uses. */
function withDictionaries(
  source: ArrayData,
  copy: MemoryArray,
  pruned: PrunedDictionaries,
): ArrayData {
  const { field } = source;
  const own = { ...copy, children: [] };
  let { dictionary } = source;
  if (isPruned(field)) {
    // A batch with no rows may bring one that the part's own rows did not.
    const { values, indices } = pruned.get(dictionary!) ?? NOTHING;
    const renumbered = new Float64Array(copy.length);
    forEachIndex(source, copy, (index, item) => (renumbered[item] = indexAt(indices, index)));
    own.buffers = copy.buffers.with(1, integerBytes(indexDType(source, field), renumbered));
    dictionary = values;
  }
  const children = source.children.map((child, at) =>
    withDictionaries(child, copy.children[at]!, pruned),
  );
  return { ...toArrayData(field, own), children, dictionary };
}

/** The batch in pieces, in which `copied` of its columns fit in memory. There is at least one. */
async function piecesOf(batch: RowBatch, copied: readonly Slice[]): Promise<RowBatch[]> {
  if (batch.rows === 0 || copied.length === 0) return [batch];
  const fitting = Math.ceil(PIECE.bytes / (await meanRowBytes(copied)));
  return [...cutInto(batch, Math.min(PIECE.rows, fitting))];
}

async function pruneDictionary(
  all: DictionaryValues,
  flags: Uint8Array,
  options?: ReadOptions,
): Promise<Pruned> {
  const values: ArrayData[] = [];
  const indices: number[] = [];
  let start = 0;
  for (const array of all) {
    const columns = [wholeSlice(array)];
    for (const piece of await piecesOf({ rows: array.length, columns }, columns)) {
      const own = flags.subarray(start, start + piece.rows);
      const [first, last] = [own.indexOf(1), own.lastIndexOf(1)];
      if (first >= 0) {
        const slice = cutBatch(piece, first, last + 1).columns[0]!;
        const loaded = await loadSlice(slice, options);
        const ranges: MemoryRange[] = [];
        for (let at = first; at <= last; at++) {
          if (own[at] === 0) continue;
          addRange(ranges, loaded, { from: at - first, to: at - first + 1 });
          indices.push(start + at);
        }
        values.push(toArrayData(array.field, takeRanges(array.field, ranges)));
      }
      start += piece.rows;
    }
  }
  return { values, indices: Uint32Array.from(indices) };
}

/** Reads these columns to find the values of each dictionary that the rows use. */
async function pruneDictionaries(
  table: Table,
  columns: readonly number[],
  rows: Range,
  options?: ReadOptions,
): Promise<PrunedDictionaries> {
  const used = new Map<DictionaryValues, Uint8Array>();
  for await (const batch of releasing(table.read(columns, rows, options))) {
    for (const piece of await piecesOf(batch, batch.columns)) {
      for (const slice of piece.columns)
        markUsed(slice.array, await copySlice(slice, options), used);
    }
  }
  const pruned: PrunedDictionaries = new Map();
  for (const [values, flags] of used)
    pruned.set(values, await pruneDictionary(values, flags, options));
  return pruned;
}

/**
 * Reads `part` of the table, whose rows it counts from 0. Where the arrays are decoded from values,
 * as Parquet's are, only their dictionaries hold values of other rows.
 */
export function partReader(table: Table, part: Range, isDecoded: boolean): Table['read'] {
  const { fields } = table.schema;
  // Held weakly, or a split would keep the dictionaries of all its parts.
  const known = new Map<number, WeakRef<Promise<PrunedDictionaries>>>();

  function prunedFor(
    columns: readonly number[],
    options?: ReadOptions,
  ): Promise<(PrunedDictionaries | undefined)[]> {
    const found = columns.map((column) => known.get(column)?.deref());
    const fresh = columns.filter((column, at) => !found[at] && hasPruned(fields[column]!));
    if (fresh.length > 0) {
      const pruning = pruneDictionaries(table, fresh, part, options).then((pruned) => {
        for (const { values } of pruned.values()) prunings.set(values, pruning);
        return pruned;
      });
      for (const column of fresh) known.set(column, new WeakRef(pruning));
    }
    return Promise.all(columns.map(async (column) => known.get(column)?.deref()));
  }

  async function* copyBatch(
    batch: RowBatch,
    pruned: readonly (PrunedDictionaries | undefined)[],
    options?: ReadOptions,
  ): AsyncGenerator<RowBatch> {
    const isCopied = ({ array }: Slice, at: number): boolean =>
      pruned[at] !== undefined || (!isDecoded && mayHoldOthers(array));
    const pieces = await piecesOf(batch, batch.columns.filter(isCopied));
    try {
      for (let piece; (piece = pieces[0]);) {
        let { heldBytes = 0 } = piece;
        const columns = [...piece.columns];
        for (const [at, slice] of piece.columns.entries()) {
          if (!isCopied(slice, at)) continue;
          const copy = await copySlice(slice, options);
          heldBytes += byteLengthOf(copy);
          columns[at] = wholeSlice(withDictionaries(slice.array, copy, pruned[at]!));
        }
        pieces.shift();
        // The last piece releases the batch.
        yield { ...piece, columns, heldBytes, release: pieces[0] ? undefined : batch.release };
      }
    } finally {
      if (pieces.length > 0) await batch.release?.();
    }
  }

  return async function* (columns, { from, to }, options) {
    const rows = { from: part.from + from, to: part.from + to };
    if (options?.sizesOnly) return yield* table.read(columns, rows, options);
    const pruned = await prunedFor(columns, options);
    for await (const batch of table.read(columns, rows, options)) {
      yield* copyBatch(batch, pruned, options);
    }
  };
}
