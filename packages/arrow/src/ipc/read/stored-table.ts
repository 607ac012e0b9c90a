// An IPC file or stream as a Table. The first walk of its messages notes where each batch is.
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import {
  CALL_BYTES,
  contextOf,
  fileError,
  indexAt,
  loadOnce,
  readBlocks,
  readBytes,
} from '@tensorcat/core/internal';
import { bufferTooShort, decodeBuffer, decodedLength, scanBuffer } from '../buffers/decode.js';
import { segmentReader } from '../buffers/segments.js';
import { arraysOf, buffersOf, type StoredArray } from '../arrays.js';
import { messagesAt, type LocatedMessage, type TableMessages } from '../container.js';
import type { StoredBuffer } from '../message.js';
import type { Field } from '../schema.js';
import { FIRST_READ_BYTES, groupNeighbours, spansIn, withCachedSpan } from '../window.js';
import type { WalkOptions } from '../../options.js';
import { createNumberList, pushNumbers, type NumberList } from '../number-list.js';
import type { ArrayBytes, ArrayData, RowBatch, Table } from '../../table/table.js';

const MOST_HELD_BYTES = 2 ** 23;
/** Of the memory budget, for one batch's prefetched buffers. */
const PREFETCH_SHARE = 1 / 12;
const LEAST_PREFETCH_BYTES = 2 ** 18;
/** Decoding this much for nothing, at each cut of a buffer, costs less than keeping a decoder. */
const SMALL_BUFFER_BYTES = 2 ** 16;
const CUT_READ_BYTES = 2 ** 20;
const NO_VALUES: ArrayData[] = [];

/** A dictionary and its deltas. */
interface StoredDictionary {
  messages: Pick<LocatedMessage<'dictionary'>, 'batch' | 'at'>[];
  values: Map<Field, ArrayData[]>;
}

interface Index {
  rows: number;
  /** In bytes. */
  length: number;
  firstRows: number[];
  /** For each batch, where its header is, and how much to read there. */
  spans: NumberList;
  /** For each id, its versions, and where in the file each starts to apply. */
  dictionaries: Map<bigint, { starts: number[]; versions: StoredDictionary[] }>;
}

export interface StoredTable extends Table {
  /** Visits every batch, with the arrays of all columns. Only `column`'s values may be wanted. */
  walk(
    visit: (cached: ByteSource, arrays: StoredArray[]) => unknown,
    column?: number,
  ): Promise<void>;
  measure(): Promise<number>;
}

export function storedTable(
  bytes: ByteSource,
  { format, schema, messages }: TableMessages,
  options: WalkOptions,
): StoredTable {
  let indexing: Promise<Index> | undefined;

  async function scan(visit?: Parameters<StoredTable['walk']>[0], column?: number): Promise<Index> {
    const spans = createNumberList();
    const index: Index = { rows: 0, length: 0, firstRows: [], spans, dictionaries: new Map() };
    const onEnd = (length: number): void => void (index.length = length);
    for await (const message of messages({ ...options, column }, onEnd)) {
      if (message.kind === 'dictionary') {
        noteDictionary(index, message);
        continue;
      }
      const { cached, batch, at, headerLength } = message;
      await visit?.(cached, arraysOf(bytes, schema.fields, batch));
      index.firstRows.push(index.rows);
      pushNumbers(spans, at, headerLength);
      index.rows += batch.rows;
    }
    return index;
  }
  const indexed = (): Promise<Index> => (indexing ??= scan());

  /** `at` is where the batch that needs the dictionary stands. */
  function dictionaryFor(index: Index, field: Field, at: number): ArrayData[] {
    const { starts = [], versions = [] } = index.dictionaries.get(field.dictionary!.id) ?? {};
    const version = format === 'arrow-file' ? versions.at(-1) : versions[indexAt(starts, at)];
    // A column of nulls needs none.
    if (!version) return NO_VALUES;
    if (version.values.has(field)) return version.values.get(field)!;
    const plain = { ...field, dictionary: undefined };
    const values = version.messages.map(({ batch, at: own }) => {
      const [array] = arraysOf(bytes, [plain], batch);
      return arrayData(bytes, plain, array!, (inner) => dictionaryFor(index, inner, own));
    });
    version.values.set(field, values);
    return values;
  }

  return {
    schema,
    context: bytes.context,
    async walk(visit, column) {
      indexing = Promise.resolve(await scan(visit, column));
    },
    measure: async () => (await indexed()).length,
    countRows: async () => (await indexed()).rows,
    async *read(columns, { from, to }, { signal } = {}): AsyncGenerator<RowBatch> {
      const index = await indexed();
      const { firstRows, rows } = index;
      let number = from === 0 ? 0 : indexAt(firstRows, from);
      const end = to >= rows ? firstRows.length : indexAt(firstRows, to - 1) + 1;
      const spans = spansIn(index.spans, number, end);
      for await (const { cached, batch, at } of messagesAt(bytes, spans, 'batch', { signal })) {
        const first = firstRows[number++]!;
        if (first + batch.rows !== (firstRows[number] ?? rows)) {
          throw fileError(
            'SOURCE_CHANGED',
            bytes,
            'changed while it was read. Run the join again.',
          );
        }
        const arrays = pick(arraysOf(bytes, schema.fields, batch), columns);
        const cut = { from: Math.max(0, from - first), to: Math.min(batch.rows, to - first) };
        const isCut = cut.to - cut.from < batch.rows;
        const [bodyLength, wanted] = [lengthOf(batch.buffers), lengthOf(arrays.flatMap(buffersOf))];
        // A small body has come with its header.
        const held = isCut || bodyLength <= FIRST_READ_BYTES ? cached : prefetching(cached, arrays);
        const readers = new Map<StoredBuffer, ByteSource>();
        const valuesOf = (field: Field): ArrayData[] => dictionaryFor(index, field, at);
        yield {
          rows: cut.to - cut.from,
          columns: columns.map((column, nth) => ({
            array: arrayData(held, schema.fields[column]!, arrays[nth]!, valuesOf, readers),
            ...cut,
          })),
          // The header's read may have run on through a small body, which is then prefetched too.
          heldBytes: 2 * Math.min(MOST_HELD_BYTES, bodyLength < CALL_BYTES ? bodyLength : wanted),
          async release() {
            for (const reader of readers.values()) await reader.close?.();
            readers.clear();
          },
        };
      }
    },
  };
}

/** A function of its own, so that no closure keeps the other columns' arrays alive. */
function pick(arrays: readonly StoredArray[], columns: readonly number[]): StoredArray[] {
  return columns.map((column) => arrays[column]!);
}

function lengthOf(buffers: readonly StoredBuffer[]): number {
  return buffers.reduce((sum, { length }) => sum + length, 0);
}

function noteDictionary(
  index: Index,
  { id, isDelta, batch, at }: LocatedMessage<'dictionary'>,
): void {
  const history = index.dictionaries.get(id) ?? { starts: [], versions: [] };
  index.dictionaries.set(id, history);
  if (!isDelta || history.versions.length === 0) {
    history.starts.push(at);
    history.versions.push({ messages: [], values: new Map() });
  }
  history.versions.at(-1)!.messages.push({ batch, at });
}

/** The same bytes. The first read fetches the arrays' small neighbouring buffers together. */
function prefetching(bytes: ByteSource, arrays: readonly StoredArray[]): ByteSource {
  const fetched = loadOnce(async (options) => {
    const buffers = arrays.flatMap(buffersOf).filter(({ length }) => length > 0);
    buffers.sort((a, b) => a.at - b.at);
    let cached = bytes;
    const share = Math.max(LEAST_PREFETCH_BYTES, PREFETCH_SHARE * contextOf(bytes).memory.bytes);
    const most = Math.min(MOST_HELD_BYTES, share);
    let room = most;
    for (const { at, length } of groupNeighbours(buffers, (span) => span)) {
      if (length > room) continue;
      room -= Math.max(length, most / 64);
      cached = withCachedSpan(cached, at, await readBytes(bytes, at, length, options));
    }
    return cached;
  });
  const { name, context, size } = bytes;
  return {
    name,
    context,
    size,
    read: async (offset, into, options) => (await fetched(options)).read(offset, into, options),
  };
}

/** `valuesOf` gives a field's dictionary. `readers` is as for `storedBytes`. */
export function arrayData(
  bytes: ByteSource,
  field: Field,
  { length, nulls, buffers, children }: StoredArray,
  valuesOf: (field: Field) => ArrayData[],
  readers?: Map<StoredBuffer, ByteSource>,
): ArrayData {
  return {
    name: bytes.name,
    field,
    length,
    nulls,
    buffers: buffers.map((buffer) => storedBytes(bytes, buffer, readers)),
    children: children.map((child, at) =>
      arrayData(bytes, field.children[at]!, child, valuesOf, readers),
    ),
    dictionary: field.dictionary && valuesOf(field),
  };
}

/** With `readers`, the cuts of a large compressed buffer share a decoder that is kept there. */
function storedBytes(
  bytes: ByteSource,
  buffer: StoredBuffer,
  readers?: Map<StoredBuffer, ByteSource>,
): ArrayBytes {
  let decoded: Promise<number> | undefined;
  const size = (): Promise<number> => (decoded ??= decodedLength(bytes, buffer));

  async function* decompress(
    from: number,
    to: number,
    signal?: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    const length = await size();
    if (from < 0 || to < from || to > length) throw bufferTooShort(bytes);
    if (to - from === length) return yield* decodeBuffer(bytes, buffer, { signal });
    if (!readers || length <= SMALL_BUFFER_BYTES + 2 * (to - from)) {
      return yield* scanBuffer(bytes, buffer, { at: from, length: to - from }, signal);
    }
    const reader = readers.get(buffer) ?? segmentReader(bytes, [{ buffer, skip: 0, length }]);
    readers.set(buffer, reader);
    yield* readBlocks(reader, from, to, { blockBytes: CUT_READ_BYTES, depth: 1, signal });
  }

  async function read(from: number, into: Uint8Array, options: ReadOptions): Promise<void> {
    if (from < 0 || from + into.length > buffer.length) throw bufferTooShort(bytes);
    await bytes.read(buffer.at + from, into, options);
  }

  return {
    size,
    read: buffer.codec ? undefined : read,
    async expectCuts() {
      if (!buffer.codec || (await size()) <= SMALL_BUFFER_BYTES) return;
      contextOf(bytes).scratch.expectDecoded(await size());
    },
    chunks(from, to, { signal }) {
      if (from === to) return [];
      if (buffer.codec) return decompress(from, to, signal);
      if (from < 0 || to < from || to > buffer.length) throw bufferTooShort(bytes);
      return decodeBuffer(bytes, { at: buffer.at + from, length: to - from }, { signal });
    },
  };
}
