// From a table's batches to the output's, which may be cut from one or merged from many.
import type { Dataset, ReadOptions } from '@tensorcat/core';
import { checkCount, contextOf } from '@tensorcat/core/internal';
import type { Field } from '../ipc/schema.js';
import { joinArrays, type OutputArray, type Writing } from './arrays.js';
import {
  cutBatch,
  lengthOf,
  releasing,
  type ArrayBytes,
  type ArrayData,
  type Range,
  type RowBatch,
  type Slice,
  type Slices,
  type Table,
} from './table.js';

/** Of the memory budget, for the batches that wait to be merged. */
const MERGE_SHARE = 1 / 4;
/** What a column of a waiting batch costs in memory, beyond its bytes. */
const SLICE_BYTES = 2 ** 12;

/** With neither, each of the table's batches is one of the output's. */
export interface BatchOptions {
  /** The rows in a batch. It overrides `batchBytes`. */
  batchRows?: number | 'all';
  /** A batch holds about this much, by the mean size of a row, and at least one row. */
  batchBytes?: number;
}

export interface OutputBatch {
  rows: number;
  /** Valid until the next batch is asked for. */
  columns: OutputArray[];
  /** The arrays of the last batch that it has rows of. */
  arrays: ArrayData[];
}

export function checkBatchOptions({ batchRows, batchBytes }: BatchOptions): void {
  if (batchRows !== undefined && batchRows !== 'all') checkCount('batchRows', batchRows);
  if (batchBytes !== undefined) checkCount('batchBytes', batchBytes);
}

export function keepsBatches({ batchRows, batchBytes }: BatchOptions): boolean {
  return batchRows === undefined && batchBytes === undefined;
}

function buffersIn({ buffers, children }: ArrayData): ArrayBytes[] {
  return [...buffers, ...children.flatMap(buffersIn)];
}

/** Parquet's batches are decoded as they are read, in memory, so a pass over them has only a cost. */
export function liesInArrow({ inputs, format }: Dataset): boolean {
  return inputs ? inputs.some(liesInArrow) : format !== 'parquet';
}

/** Declares what it may take to cut the batches that hold these rows. */
export async function expectCuts(table: Table, rows: Range, options?: ReadOptions): Promise<void> {
  if (table.spans?.some(({ dataset }) => liesInArrow(dataset)) === false) return;
  const all = [...table.schema.fields.keys()];
  for await (const { columns } of table.read(all, rows, { ...options, sizesOnly: true })) {
    for (const buffer of columns.flatMap(({ array }) => buffersIn(array)))
      await buffer.expectCuts?.();
  }
}

export async function meanRowBytes(columns: readonly Slice[]): Promise<number> {
  let bytes = 0;
  for (const { array } of columns) {
    for (const buffer of buffersIn(array)) bytes += (await buffer.size()) / array.length;
  }
  return bytes;
}

function costOf({ heldBytes = 0, columns }: RowBatch): number {
  return heldBytes + SLICE_BYTES * columns.length;
}

/**
 * The columns of rows whose batches cost `heldBytes`, which is too much to hold. They are read
 * again, as many together as fit in `room`, since each read of a wide table parses all its headers.
 * A column that does not fit alone is read for each pass over it.
 */
function rereadColumns(
  table: Table,
  rows: Range,
  { heldBytes, room, signal }: ReadOptions & { heldBytes: number; room: number },
): Slices[] {
  const all = [...table.schema.fields.keys()];
  const tooLarge = new Set<number>();
  let group = { first: 0, count: 0, batches: [] as RowBatch[] };

  async function hold(first: number, count: number): Promise<void> {
    const held: RowBatch[] = [];
    let left = room;
    for await (const batch of table.read(all.slice(first, first + count), rows, { signal })) {
      if ((left -= costOf(batch)) < 0) break;
      held.push(batch);
    }
    if (left >= 0) group = { first, count, batches: held };
    else if (count > 1) await hold(first, Math.floor(count / 2));
    else tooLarge.add(first);
  }

  async function* slicesOf(column: number): AsyncGenerator<Slice> {
    const isHeld = (): boolean => column >= group.first && column < group.first + group.count;
    const fitting = Math.floor((all.length * room) / heldBytes / 2);
    if (fitting > 1 && !isHeld() && !tooLarge.has(column)) await hold(column, fitting);
    const at = isHeld() ? column - group.first : 0;
    const batches = isHeld() ? group.batches : table.read([column], rows, { signal });
    for await (const batch of releasing(batches)) yield batch.columns[at]!;
  }
  return all.map((column) => ({ [Symbol.asyncIterator]: () => slicesOf(column) }));
}

/** The table's rows in batches of the chosen size, laid out as `writing.fields`. */
export async function* outputBatches(
  table: Table,
  writing: Writing & { fields: readonly Field[] },
  options: BatchOptions & ReadOptions,
): AsyncGenerator<OutputBatch> {
  const { batchRows, batchBytes, signal } = options;
  const columns = [...table.schema.fields.keys()];
  const total = await table.countRows();
  const { memory } = contextOf(table);
  const share = memory.share();
  const room = MERGE_SHARE * memory.bytes;
  // A batch is full once the weight of its rows reaches this.
  const capacity = (batchRows === 'all' ? undefined : (batchRows ?? batchBytes)) ?? Infinity;
  let rows = { from: 0, to: 0 };
  let weight = 0;
  let heldBytes = 0;
  let waiting: RowBatch[] = [];
  let current: RowBatch | undefined;

  function add(piece: RowBatch): void {
    rows.to += piece.rows;
    heldBytes += costOf(piece);
    if (rows.to - rows.from > piece.rows && heldBytes > room) waiting = [];
    else waiting.push(piece);
    share.hold(waiting.length > 0 ? heldBytes : 0);
  }

  async function* flush(): AsyncGenerator<OutputBatch> {
    if (rows.from === rows.to) return;
    const slices =
      waiting.length > 0
        ? columns.map((column) => waiting.map((piece) => piece.columns[column]!))
        : rereadColumns(table, rows, { heldBytes, room, signal });
    const joined: OutputArray[] = [];
    for (const [at, field] of writing.fields.entries())
      joined.push(await joinArrays(field, slices[at]!, writing));
    const arrays = current!.columns.map(({ array }) => array);
    yield { rows: lengthOf(rows), columns: joined, arrays };
    for (const piece of waiting) if (piece.release !== current!.release) await piece.release?.();
    rows = { from: rows.to, to: rows.to };
    [waiting, weight, heldBytes] = [[], 0, 0];
  }

  try {
    for await (const batch of table.read(columns, { from: 0, to: total }, { signal })) {
      if (batch.rows === 0) continue;
      current = batch;
      const rowWeight =
        batchRows === undefined && batchBytes ? await meanRowBytes(batch.columns) : 1;
      for (let from = 0; from < batch.rows;) {
        if (weight + rowWeight > capacity) yield* flush();
        const fitting = Math.max(1, Math.floor((capacity - weight) / rowWeight));
        const count = Math.min(batch.rows - from, fitting);
        add(cutBatch(batch, from, from + count));
        weight += count * rowWeight;
        from += count;
      }
      if (keepsBatches(options) || weight >= capacity) yield* flush();
      if (waiting.length === 0) await batch.release?.();
    }
    yield* flush();
  } finally {
    for (const batch of [...waiting, current]) await batch?.release?.();
    share.release();
  }
}
