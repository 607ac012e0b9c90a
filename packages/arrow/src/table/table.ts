// A table in Arrow's memory layout, wherever its buffers are kept: in an IPC file, in memory, or
// behind a TensorSource. Nothing is read until a buffer's bytes are asked for.
import type { Context, Dataset, ReadOptions, TensorSource } from '@tensorcat/core';
import { fileError, sumOf } from '@tensorcat/core/internal';
import type { Field, Schema } from '../ipc/schema.js';

/** Each chunk is valid until the next. */
export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** One of an array's buffers, decompressed. */
export interface ArrayBytes {
  size(): Promise<number>;
  /** Fails if the buffer ends before `to`. */
  chunks(from: number, to: number, options: ReadOptions): Chunks;
  /** For bytes that are stored as they are: fills `into` with no copy between. */
  read?(from: number, into: Uint8Array, options: ReadOptions): Promise<void>;
  /** Declares the scratch space that reading it in parts may take. */
  expectCuts?(): Promise<void>;
}

export interface ArrayData {
  /** For messages: the file, say. */
  name?: string;
  /** As the array is stored, which may be narrower than the table's own field. */
  field: Field;
  length: number;
  /** Negative where they were not counted. */
  nulls: number;
  /** The validity bitmap, where the type has one, is buffer 0. */
  buffers: ArrayBytes[];
  children: ArrayData[];
  dictionary?: DictionaryValues;
}

/** A dictionary and its deltas. It is the same object for every array that uses it, in every read. */
export type DictionaryValues = readonly ArrayData[];

export interface Range {
  from: number;
  to: number;
}

export interface Slice extends Range {
  array: ArrayData;
}

/** Each iteration starts anew. Too many slices to hold are read again for each pass over them. */
export type Slices = readonly Slice[] | AsyncIterable<Slice>;

/** The same rows of several columns. */
export interface RowBatch {
  rows: number;
  columns: Slice[];
  /** The memory that it keeps in use. */
  heldBytes?: number;
  /** Frees what reading its buffers took. They can still be read afterwards. */
  release?(): Promise<void>;
}

export interface TableReadOptions extends ReadOptions {
  /** No value will be read, so a derived table need not check or copy any. */
  sizesOnly?: boolean;
}

/** Rows of another table. */
export interface TableSpan extends Range {
  dataset: Dataset;
  /**
   * For each of our columns, the one of `dataset` that has the same type and values, if any.
   * "constant" is a column that has one value, or null, in all of these rows.
   */
  columns: readonly (number | 'constant' | undefined)[];
}

export interface Table {
  schema: Schema;
  context?: Context;
  /** For a join or a slice: where its rows come from, in order. See `storedSpans`. */
  spans?: readonly TableSpan[];
  /** The tensors that some of its columns are read from. */
  tensors?: readonly TensorSource[];
  /** Set if it is all tensors, whose rows are one batch however many they are. */
  isUnbatched?: boolean;
  /** Set if rows were left out. Its stored bytes may then hold their values, and must not be copied blindly. */
  isPart?: boolean;
  countRows(): Promise<number>;
  /** For a format that knows it without reading: about how many bytes these rows hold. */
  estimateBytes?(columns: readonly number[], rows: Range): Promise<number>;
  /**
   * The rows in order, in batches of whatever sizes they are stored in. `columns` are indices of
   * the schema's fields. A batch may have no rows, and still bring a dictionary.
   */
  read(
    columns: readonly number[],
    rows: Range,
    options?: TableReadOptions,
  ): AsyncIterable<RowBatch>;
}

/** Its entries are the table's columns, in order. */
export interface TableDataset extends Dataset {
  table: Table;
}

export function tableOf(dataset: Dataset): Table {
  const { table } = dataset as Partial<TableDataset>;
  if (table) return table;
  const what = dataset.format === 'arrow-tensor-message' ? 'a Tensor message' : dataset.format;
  throw fileError('UNSUPPORTED_FORMAT', dataset, `is ${what}, which has no columns.`);
}

/** For a reader that is done with each batch when it asks for the next. */
export async function* releasing(
  batches: AsyncIterable<RowBatch> | Iterable<RowBatch>,
): AsyncGenerator<RowBatch> {
  for await (const batch of batches) {
    try {
      yield batch;
    } finally {
      await batch.release?.();
    }
  }
}

/** Rows `from` up to `to` of the batch. */
export function cutBatch(batch: RowBatch, from: number, to: number): RowBatch {
  const columns = batch.columns.map(({ array, from: first }) => ({
    array,
    from: first + from,
    to: first + to,
  }));
  return { ...batch, rows: to - from, columns };
}

/** The batch in pieces of `size` rows, and the rest. */
export function* cutInto(batch: RowBatch, size: number): Generator<RowBatch> {
  for (let from = 0; from < batch.rows; from += size)
    yield cutBatch(batch, from, Math.min(batch.rows, from + size));
}

export function lengthOf({ from, to }: Range): number {
  return to - from;
}

export function wholeSlice<A extends { length: number }>(array: A): Range & { array: A } {
  return { array, from: 0, to: array.length };
}

export function isWhole({ array, from, to }: Slice): boolean {
  return from === 0 && to === array.length;
}

export function countOf(values: DictionaryValues): number {
  return sumOf(values.map(({ length }) => length));
}
