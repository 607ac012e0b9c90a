// Rows as the bytes of a table. The schema comes first in those, so the first rows may wait for it.
import { countRows, TensorcatError, type Rows } from '@tensorcat/core';
import {
  coalesceChunks,
  createRowCutter,
  describeValue,
  sumOf,
  type MetadataOptions,
} from '@tensorcat/core/internal';
import type { Field, Schema } from '../ipc/schema.js';
import { checkBatchOptions, type BatchOptions } from '../table/batches.js';
import { createEntries, numberValues } from '../table/entries.js';
import { sameLayout, someField, valuesField } from '../table/fields.js';
import { indexCapacity, indexTypeFor } from '../table/layouts.js';
import {
  loadSlice,
  toArrayData,
  type MemoryArray,
  type MemoryRange,
} from '../table/memory-array.js';
import { wholeSlice } from '../table/table.js';
import { compactRanges, takeRanges, type TakeOptions } from '../table/take.js';
import { isNull } from '../table/widen-type.js';
import { widenArray } from '../table/widen.js';
import type { ArrowColumn, Origin, Part, SourceTable } from './column.js';
import { createIpcEncoder, type BatchEncoder } from './ipc-encoder.js';
import { checkFits, mergeSchemas, type Origins } from './schema.js';
import { createToColumns, namesInOrder, type Columns } from './to-columns.js';

const MOST_WAITING_BYTES = 2 ** 26;
/** What a waiting column costs in memory, beyond its bytes. */
const COLUMN_BYTES = 2 ** 10;

export interface EncodeRowsOptions extends MetadataOptions {
  /** Rows that are not written. They show the types of arrays whose first values may be null, and of an empty stream. */
  sample?: Rows;
  /** Writes the tensors that you made as fixed-size lists, which Hugging Face `datasets` can load. A field that was read keeps its type. */
  plainList?: boolean;
}

interface RowWriterOptions extends EncodeRowsOptions, BatchOptions {
  /**
   * How long the first 64 MiB may wait, so that later rows can still widen the schema: until the
   * `'end'`, only until each array has shown its `'types'`, or `'never'`.
   */
  waitsFor: 'end' | 'types' | 'never';
  /** Whether all batches share one dictionary for each field, as in an Arrow file. */
  sharesDictionaries?: boolean;
  createEncoder(schema: Schema): BatchEncoder | Promise<BatchEncoder>;
}

/** Each result is used up before the next call. The first chunk of all is the format's head. */
export interface RowWriter {
  write(rows: Rows): AsyncIterable<Uint8Array>;
  end(): AsyncIterable<Uint8Array>;
  close(): Promise<void>;
}

/** The column as one array in the output's type. */
async function arrayOf(
  { parts }: ArrowColumn,
  target: Field,
  options: TakeOptions,
): Promise<MemoryArray> {
  const ranges: MemoryRange[] = [];
  for (const part of parts) {
    const { field } = part.origin;
    if (sameLayout(field, target)) ranges.push(part);
    else {
      const taken = takeRanges(field, [part], { keepsUnused: options.keepsUnused });
      const widened = widenArray(toArrayData(field, taken), target);
      ranges.push(wholeSlice(await loadSlice(wholeSlice(widened), {}, target)));
    }
  }
  return compactRanges(target, ranges, options);
}

/** Whether these are the rows of whole tables, each once. A repeated row must not count for a dropped one. */
function holdsEveryRow(parts: readonly Part[]): boolean {
  const ends = new Map<MemoryArray, number>();
  const counts = new Map<Origin, number>();
  for (const { origin, array, from, to, isTaken } of parts) {
    if (isTaken || from !== (ends.get(array) ?? 0)) return false;
    ends.set(array, to);
    counts.set(origin, (counts.get(origin) ?? 0) + to - from);
  }
  return [...counts].every(([{ table }, count]) => count === table?.rows);
}

/** Widens a dictionary's indices, if one of the groups has more distinct values than they can count. */
function withIndicesFor(field: Field, groups: readonly (readonly Part[])[]): Field {
  if (!field.dictionary) return field;
  let { indexType } = field.dictionary;
  for (const parts of groups) {
    const found = new Map(parts.map(({ origin, array }) => [array.dictionary, origin.field]));
    const most = sumOf(Array.from(found.keys(), (values) => values?.length ?? 0));
    if (most <= indexCapacity(indexType)) continue;
    const entries = createEntries(field);
    for (const [values, own] of found) {
      // Each is read in its own layout, and equal values have one key in all of them.
      if (values) numberValues({ ...entries, field: valuesField(own) }, values);
    }
    indexType = indexTypeFor(indexType, entries.indices.size);
  }
  return { ...field, dictionary: { ...field.dictionary, indexType } };
}

export function createRowWriter(options: RowWriterOptions): RowWriter {
  checkBatchOptions(options);
  const { sample, waitsFor, batchRows, batchBytes } = options;
  const hasBatchSize = batchRows !== undefined || batchBytes !== undefined;
  const toColumns = createToColumns(options.plainList);
  /** The first piece, or the sample. Every other must have its fields. */
  let first = sample && toColumns(sample);
  let names = first && namesInOrder(first);
  const waiting: Columns[] = [];
  let waitingBytes = 0;
  /** Set once the schema is written. */
  let output: { table: SourceTable; encoder: BatchEncoder } | undefined;
  const checked = new WeakSet<Origin>();
  let cutter: ReturnType<typeof createRowCutter> | undefined;
  /** The columns of which every row was seen. They keep their unused dictionary values, as those are no other row's. */
  const complete = new Set<string>();

  function checkNames(columns: Columns): void {
    names ??= namesInOrder((first = columns));
    const found = Object.keys(columns);
    if (found.length === names.length && names.every((name) => Object.hasOwn(columns, name)))
      return;
    const message = `These rows have the fields ${describeValue(found)}, but those before had ${describeValue(names)}. Give every piece the same fields.`;
    throw new TensorcatError('SCHEMA_MISMATCH', message);
  }

  function originsIn(pieces: readonly Columns[]): Origins {
    return new Map(
      names!.map((name) => [name, new Set(pieces.flatMap((piece) => piece[name]!.origins))]),
    );
  }

  async function* begin(isEnd: boolean): AsyncGenerator<Uint8Array> {
    const origins = originsIn(waiting.length > 0 ? waiting : [first!]);
    const merged = mergeSchemas(origins, options);
    const areJoined = options.sharesDictionaries || hasBatchSize;
    const fields = merged.fields.map((field) => {
      const pieces = waiting.map((piece) => piece[field.name]!.parts);
      if (isEnd && holdsEveryRow(pieces.flat())) complete.add(field.name);
      return withIndicesFor(field, areJoined ? [pieces.flat()] : pieces);
    });
    const schema = { ...merged, fields };
    for (const own of origins.values()) for (const origin of own) checked.add(origin);
    output = {
      table: { name: 'the earlier rows', schema },
      encoder: await options.createEncoder(schema),
    };
    yield output.encoder.head();
  }

  function checkLater(columns: Columns): void {
    const unseen = Object.values(columns).flatMap(({ origins }) =>
      origins.filter((own) => !checked.has(own)),
    );
    if (unseen.length > 0) checkFits(output!.table, originsIn([columns]), options);
    for (const origin of unseen) checked.add(origin);
  }

  async function* encode(batches: readonly Rows[]): AsyncGenerator<Uint8Array> {
    const { table, encoder } = output!;
    for (const batch of batches) {
      const arrays: MemoryArray[] = [];
      for (const field of table.schema.fields) {
        const taking = { entries: encoder.entries, keepsUnused: complete.has(field.name) };
        arrays.push(await arrayOf(batch[field.name] as ArrowColumn, field, taking));
      }
      yield* encoder.batch(countRows(batch), arrays);
    }
  }

  /** Each piece is a batch, unless their size was chosen. */
  function batchesOf(piece: Columns): Rows[] {
    if (!hasBatchSize) return [piece];
    const fitting = Math.max(1, Math.floor((batchBytes! * countRows(piece)) / bytesIn(piece)));
    return (cutter ??= createRowCutter(
      batchRows === 'all' ? Infinity : (batchRows ?? fitting),
    )).push(piece);
  }

  async function* encodeWaiting(): AsyncGenerator<Uint8Array> {
    while (waiting.length > 0) yield* encode(batchesOf(waiting.shift()!));
  }

  function mustWait(columns: Columns): boolean {
    if (waitsFor === 'never' || waitingBytes >= MOST_WAITING_BYTES) return false;
    const isUntyped = ({ origins: [origin] }: ArrowColumn): boolean =>
      !origin!.table && someField(origin!.field, isNull);
    return waitsFor === 'end' || Object.values(columns).some(isUntyped);
  }

  return {
    async *write(rows) {
      const mayKeep = (!output && waitsFor !== 'never') || hasBatchSize;
      const columns = toColumns(rows, mayKeep);
      checkNames(columns);
      if (countRows(columns) === 0) return void (first = columns);
      if (output) checkLater(columns);
      waiting.push(columns);
      waitingBytes += bytesIn(columns) + COLUMN_BYTES * names!.length;
      if (!output && mustWait(columns)) return;
      if (!output) yield* begin(false);
      yield* encodeWaiting();
    },
    async *end() {
      if (!first) {
        throw new TensorcatError(
          'NO_INPUTS',
          'No rows came, so the columns are unknown. Give a `sample` to allow that.',
        );
      }
      if (!output) yield* begin(true);
      yield* encodeWaiting();
      yield* encode(cutter?.end() ?? []);
      yield* output!.encoder.end();
    },
    close: async () => output?.encoder.close(),
  };
}

function bytesIn(columns: Columns): number {
  return sumOf(Object.values(columns).map(({ byteLength }) => byteLength));
}

/**
 * Rows as an Arrow stream, with one batch for each piece. A field that was read is written with the
 * type and the metadata that it had. If the rows fail, the stream ends without its end marker.
 *
 * @example
 * for await (const chunk of encodeRows(toAsyncIterable(rows))) socket.write(chunk);
 */
export async function* encodeRows<R extends Record<keyof R, Rows[string]> = Rows>(
  rows: AsyncIterable<R> | Iterable<R>,
  { sample, plainList, dropMetadata }: EncodeRowsOptions = {},
): AsyncGenerator<Uint8Array, void> {
  const options = { sample, plainList, dropMetadata };
  const createEncoder = (schema: Schema): BatchEncoder => createIpcEncoder(schema, 'stream');
  const writer = createRowWriter({ ...options, waitsFor: 'types', createEncoder });
  // Each chunk is a copy, which outlives the rows that it came from.
  for await (const piece of rows) yield* coalesceChunks(writer.write(piece));
  yield* coalesceChunks(writer.end());
}
