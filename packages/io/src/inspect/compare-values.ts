// The first value that differs between two sides, however each is cut into files and batches.
import type { ColumnRows } from '@tensorcat/arrow/internal';
import { byteSize, elementSize, type Context, type DType, type Entry } from '@tensorcat/core';
import { confirmShape, indexOf, readBlocks, sameShape } from '@tensorcat/core/internal';
import { loadArrow } from '../formats/metadata/entry.js';
import type { CompoundEntry } from '../formats/raw-entry.js';
import { driverNamed } from '../formats/registry.js';
import { overlaps } from './overlaps.js';
import { columnKey, impliedField, isEmpty, type Shard, type Side, type Summary } from './side.js';
import { isFloat, show, valuesIn, type ShownValue } from './values.js';

const BLOCK_BYTES = 2 ** 20;

/** With either, floats agree if |a - b| <= atol + rtol * |b|, or if both are NaN. */
export interface Tolerance {
  /** For floats only: on integers it would let one id pass for the next. */
  rtol?: number;
  atol?: number;
}

export interface Mismatch {
  kind: 'name' | 'dtype' | 'shape' | 'value' | 'metadata';
  /** The entry or column. */
  name?: string;
  /** Of a value: its place in the tensor, or its row in a column. */
  index?: number[];
  a: ShownValue;
  b: ShownValue;
}

export type Summarized = Side & Summary;
type Options = Tolerance & { context: Context };

export function isLoose({ rtol, atol }: Tolerance): boolean {
  return rtol !== undefined || atol !== undefined;
}

function areClose(
  a: number | bigint,
  b: number | bigint,
  { rtol = 0, atol = 0 }: Tolerance,
): boolean {
  if (typeof a === 'bigint' && typeof b === 'bigint') return (a < b ? b - a : a - b) <= atol;
  const [x, y] = [Number(a), Number(b)];
  if (!Number.isFinite(x) || !Number.isFinite(y)) return Object.is(x, y);
  return Math.abs(x - y) <= atol + rtol * Math.abs(y);
}

async function* shardsOf(side: Summarized, files: Iterable<number>): AsyncGenerator<Shard> {
  for (const file of files)
    for (const shard of await side.open(file)) if (side.rows === 0 || !isEmpty(shard)) yield shard;
}

type Numbers = Pick<Entry, 'spec' | 'open'>;

/** With no `key`, the only one. */
function entryIn(entries: Shard['entries'], key?: string): CompoundEntry | undefined {
  return key === undefined ? [...entries.values()][0] : entries.get(key);
}

async function* entriesOf(side: Summarized, key?: string): AsyncGenerator<Numbers> {
  const files = key === undefined ? side.refs.keys() : side.columns.get(key)!.files;
  for await (const { entries } of shardsOf(side, files)) {
    const entry = entryIn(entries, key);
    if (entry) yield entry.raw ?? (entry.openParts ? { open: entry.openParts } : entry);
  }
}

/** The dtypes of an entry's shards, and their shape end to end. Shapes that do not fit are listed. */
async function measure(
  side: Summarized,
  key?: string,
): Promise<{ dtypes: Set<DType>; shape: number[]; misfit?: number[][] }> {
  const dtypes = new Set<DType>();
  let shape: number[] | undefined;
  for await (const entry of entriesOf(side, key)) {
    const source = entry.spec ? undefined : await entry.open();
    await source?.close?.();
    const { dtype, shape: own } = entry.spec ?? source!;
    dtypes.add(dtype);
    if (shape && !sameShape(shape.slice(1), own.slice(1)))
      return { dtypes, shape, misfit: [shape, [...own]] };
    shape = shape ? [(shape[0] ?? 1) + (own[0] ?? 1), ...own.slice(1)] : [...own];
  }
  return { dtypes, shape: shape ?? [0] };
}

async function confirmShapes(
  side: Summarized,
  key: string | undefined,
  { signal }: Context,
): Promise<void> {
  for await (const entry of entriesOf(side, key)) {
    const source = await entry.open();
    await confirmShape(source, { signal }).finally(() => source.close?.());
  }
}

interface Block {
  dtype: DType;
  bytes: Uint8Array;
}

async function* blocksOf(
  side: Summarized,
  key: string | undefined,
  { signal }: Context,
): AsyncGenerator<Block> {
  for await (const entry of entriesOf(side, key)) {
    const source = await entry.open();
    try {
      const reading = { blockBytes: BLOCK_BYTES, reuse: true, signal };
      for await (const bytes of readBlocks(source, 0, byteSize(source), reading))
        yield { dtype: source.dtype, bytes };
    } finally {
      await source.close?.();
    }
  }
}

function cut({ dtype, bytes }: Block, from: number, count: number): Block {
  return {
    dtype,
    bytes: bytes.subarray(from * elementSize(dtype), (from + count) * elementSize(dtype)),
  };
}

/** The index of the first element that differs, or -1. */
function findInBlocks(a: Block, b: Block, tolerance: Tolerance): number {
  if (a.dtype === b.dtype && Buffer.compare(a.bytes, b.bytes) === 0) return -1;
  if (a.dtype === b.dtype && !isLoose(tolerance))
    return Math.floor(a.bytes.findIndex((byte, at) => byte !== b.bytes[at]) / elementSize(a.dtype));
  const [x, y] = [valuesIn(a.dtype, a.bytes), valuesIn(b.dtype, b.bytes)];
  const allowed = isFloat(a.dtype) ? tolerance : { atol: a.dtype === 'bool' ? 0 : tolerance.atol };
  // Comparisons between a bigint and a number are exact.
  return x.findIndex((value, at) =>
    typeof value === typeof y[at]
      ? !areClose(value, y[at]!, allowed)
      : !(value <= y[at]! && value >= y[at]!),
  );
}

/** Compares an entry of each side as tensors. It rejects if either is no tensor. */
export async function compareTensors(
  a: Summarized,
  b: Summarized,
  key: string | undefined,
  options: Options & { onBytes(count: number): void },
): Promise<Mismatch | undefined> {
  const [left, right] = [await measure(a, key), await measure(b, key)];
  const [[dtypeA, ...moreA], [dtypeB, ...moreB]] = [[...left.dtypes], [...right.dtypes]];
  if (dtypeA !== dtypeB && moreA.length + moreB.length === 0)
    return { kind: 'dtype', a: dtypeA!, b: dtypeB! };
  if (left.misfit || right.misfit || !sameShape(left.shape, right.shape)) {
    for (const side of [a, b])
      if (side.formats.has('parquet')) await confirmShapes(side, key, options.context);
    return { kind: 'shape', a: left.misfit ?? left.shape, b: right.misfit ?? right.shape };
  }
  const lengthOf = ({ dtype, bytes }: Block): number => bytes.length / elementSize(dtype);
  const { context } = options;
  const pieces = overlaps(blocksOf(a, key, context), blocksOf(b, key, context), lengthOf);
  for await (const { done, fromA, fromB, count, ...blocks } of pieces) {
    const pair = [cut(blocks.a, fromA, count), cut(blocks.b, fromB, count)] as const;
    const at = findInBlocks(...pair, options);
    if (at >= 0) {
      const elements = pair.map((block) => cut(block, at, 1));
      const shown = elements.map(({ dtype, bytes }) => show(valuesIn(dtype, bytes)[0]!, dtype));
      // Two NaNs, say, differ only in their bits.
      const [first, second] =
        shown[0] === shown[1] ? elements.map(({ bytes }) => show(bytes.toReversed())) : shown;
      return { kind: 'value', index: indexOf(done + at, left.shape), a: first!, b: second! };
    }
    options.onBytes(pair[0].bytes.length);
  }
  return undefined;
}

/** Whether the sides' files are byte for byte the same. A folder's own file does not hold its data. */
export async function haveSameBytes(
  a: Summarized,
  b: Summarized,
  { signal }: Context,
): Promise<boolean> {
  async function digestOf(side: Summarized): Promise<string> {
    const hash = (await import('node:crypto')).createHash('sha256');
    for await (const { dataset } of shardsOf(side, side.refs.keys())) {
      const { bytes } = dataset.object;
      for await (const block of readBlocks(bytes, 0, bytes.size, { reuse: true, signal }))
        hash.update(block);
    }
    return hash.digest('hex');
  }
  if ([...a.formats, ...b.formats].some((format) => driverNamed(format)?.marker)) return false;
  return (await digestOf(a)) === (await digestOf(b));
}

interface Batch {
  rows: number;
  columns: ColumnRows[];
}

/** The columns of all of a side's rows. One that a shard lacks is null there. */
async function* batchesOf(
  side: Summarized,
  keys: readonly (string | undefined)[],
  { signal }: Context,
): AsyncGenerator<Batch> {
  for await (const { dataset, entries, implied, rows } of shardsOf(side, side.refs.keys())) {
    const places = new Map(dataset.entries.map((entry, at) => [entry, at]));
    const indices = keys.map((key) => places.get(entryIn(entries, key)!));
    const others = new Map<string | undefined, Omit<Exclude<ColumnRows, { to: number }>, 'from'>>();
    for (const [name, { type, cellAt }] of implied)
      others.set(columnKey(name), { field: await impliedField(type), cellAt });
    let from = 0;
    const stored = indices.filter((index) => index !== undefined);
    const batches =
      stored.length > 0
        ? dataset.table!.read(stored, { from: 0, to: rows }, { signal })
        : [{ rows, columns: [], release: undefined }];
    for await (const batch of batches) {
      let next = 0;
      const columns = keys.map((key, at) =>
        indices[at] === undefined
          ? { cellAt: () => null, ...others.get(key), from }
          : batch.columns[next++]!,
      );
      try {
        yield { rows: batch.rows, columns };
      } finally {
        await batch.release?.();
      }
      from += batch.rows;
    }
  }
}

/** Compares columns of two sides that are tables of as many rows, in one pass over both. */
export async function compareColumns(
  a: Summarized,
  b: Summarized,
  keys: readonly (string | undefined)[],
  options: Options,
): Promise<(Mismatch & { key?: string }) | undefined> {
  const { findDifference } = await loadArrow();
  const { context } = options;
  const isClose = (x: number | bigint, y: number | bigint): boolean => areClose(x, y, options);
  const reading = { signal: context.signal, isClose: isLoose(options) ? isClose : undefined };
  const [ofA, ofB] = [batchesOf(a, keys, context), batchesOf(b, keys, context)];
  const pieces = overlaps(ofA, ofB, ({ rows }) => rows);
  for await (const { a: left, b: right, done, fromA, fromB, count } of pieces) {
    for (const [at, key] of keys.entries()) {
      const [x, y] = [left.columns[at]!, right.columns[at]!];
      const found = await findDifference(
        { ...x, from: x.from + fromA },
        { ...y, from: y.from + fromB },
        count,
        reading,
      );
      if (!found) continue;
      const index = found.row === undefined ? undefined : [done + found.row];
      return { key, kind: index ? 'value' : 'dtype', index, a: show(found.a), b: show(found.b) };
    }
    const read = Math.round((a.bytes * (done + count)) / a.rows);
    context.onProgress?.({ phase: 'reading', done: read, total: a.bytes });
  }
  return undefined;
}
