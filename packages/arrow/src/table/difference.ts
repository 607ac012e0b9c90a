// Compares two columns by their values, whatever their layouts. It shares no rule with the join, so
// that it can find what a join lost.
import type { ReadOptions } from '@tensorcat/core';
import { dtypeOf, sameType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import { isNamed, type Field } from '../ipc/schema.js';
import { extensionKey, fieldKeys } from '../metadata/fields.js';
import { byteLengthOf } from './arrays.js';
import { haveSameChildren, valuesField } from './fields.js';
import { loadSlice, type MemoryArray } from './memory-array.js';
import type { Slice } from './table.js';
import { cellReader, logicalType, type CellValue } from './values.js';

const BYTES_AT_ONCE = 2 ** 18;
const NANOSECONDS = [10n ** 9n, 10n ** 6n, 1000n, 1n];
const TIMES = [Type.Timestamp, Type.Time, Type.Duration];

/** One level of a column's type. */
export interface TypeLevel {
  /** Such as ".address.lines[]". It is "" for the column itself. */
  path: string;
  /** Absent for the null type. */
  type?: string;
  /** The same for types whose values can be compared, such as int16 and float32. */
  family: string;
  /** The metadata of a level inside a struct, a union or a map. */
  keys?: Map<string, string>;
}

function valueField(field: Field): Field {
  return field.type.id === Type.RunEndEncoded ? valueField(field.children[1]!) : field;
}

/** Parquet has no seconds, and no dates in milliseconds, so those count as what it stores. */
function kindOf(field: Field): string {
  const type = logicalType(field);
  if (field.children.length > 0) return type.split('<')[0]!;
  return field.type.id === Type.Date ? 'Date' : type.replace(/^(Timestamp|Time)\(s\b/, '$1(ms');
}

export function typeLevels(stored: Field, path = '', isInner = false): TypeLevel[] {
  const field = valueField(stored);
  const { id, parameters } = field.type;
  const kind = kindOf(field);
  const scaled = [...TIMES, Type.Date, Type.Decimal].includes(id);
  const family = scaled ? `${id} ${id === Type.Timestamp ? parameters[1] : ''}` : kind;
  const marks = `${extensionKey(field)
    .replace(/undefined|\[\]/g, '')
    .trim()}${field.dictionary?.ordered ? ' ordered' : ''}`;
  const level = {
    path,
    type: id === Type.Null ? undefined : `${kind} ${marks.trim()}`.trim(),
    family: `${dtypeOf(field.type) ? 'number' : family} ${marks}`,
    keys: isInner ? fieldKeys(field) : undefined,
  };
  const children = id === Type.Map ? field.children[0]!.children : field.children;
  const below = children.flatMap((child, at) => {
    const step = isNamed(field) ? `.${child.name}` : id === Type.Map ? `[${at}]` : '[]';
    return typeLevels(child, path + step, isInner || step !== '[]');
  });
  return [level, ...below];
}

/** What a stored integer is multiplied by, and divided by, to give it in a common unit. */
function unitOf({ type: { id, parameters } }: Field): [bigint, bigint] {
  const [first = 0, second = 0] = parameters.map(Number);
  if (TIMES.includes(id)) return [NANOSECONDS[first] ?? 1n, 1n];
  if (id === Type.Date) return [first === 0 ? 86_400_000n : 1n, 1n];
  if (id !== Type.Decimal) return [1n, 1n];
  const power = 10n ** BigInt(Math.min(Math.abs(second), 1000));
  return second < 0 ? [power, 1n] : [1n, power];
}

type IsClose = (a: number | bigint, b: number | bigint) => boolean;
type SameCell = (a: CellValue | undefined, b: CellValue | undefined) => boolean;

/** A column or a struct's field that one side lacks is equal to nulls. */
export function cellComparer(storedA?: Field, storedB?: Field, isClose?: IsClose): SameCell {
  if (!storedA || !storedB) return (a = null, b = null) => a === null && b === null;
  const same = valueComparer(valueField(storedA), valueField(storedB), isClose);
  return (a = null, b = null) => (a === null || b === null ? a === b : same(a, b));
}

function valueComparer(a: Field, b: Field, isClose?: IsClose): SameCell {
  const itemsOf = (cell: CellValue | undefined): CellValue[] => cell as CellValue[];
  if (a.type.id === Type.Struct_ && b.type.id === Type.Struct_) {
    const namesOf = ({ children }: Field): string[] =>
      children.map(
        ({ name }, at) =>
          `${children.slice(0, at).filter((own) => own.name === name).length} ${name}`,
      );
    const [namesA, namesB] = [namesOf(a), namesOf(b)];
    const members = [...new Set([...namesA, ...namesB])].map((name) => {
      const [atA, atB] = [namesA.indexOf(name), namesB.indexOf(name)];
      return { atA, atB, same: cellComparer(a.children[atA], b.children[atB], isClose) };
    });
    return (x, y) => members.every(({ atA, atB, same }) => same(itemsOf(x)[atA], itemsOf(y)[atB]));
  }
  if (a.type.id === Type.Union && b.type.id === Type.Union) {
    const members = a.children.map((child, at) => cellComparer(child, b.children[at], isClose));
    return (x, y) =>
      itemsOf(x)[0] === itemsOf(y)[0] &&
      members[Number(itemsOf(x)[0])]!(itemsOf(x)[1], itemsOf(y)[1]);
  }
  if (a.children.length > 0 && b.children.length > 0) {
    // The names in a map's pairs mean nothing.
    const pairOf = ({ type, children: [item] }: Field): Field =>
      type.id === Type.Map
        ? { ...item!, children: item!.children.map((own) => ({ ...own, name: '' })) }
        : item!;
    const same = cellComparer(pairOf(a), pairOf(b), isClose);
    return (x, y) =>
      itemsOf(x).length === itemsOf(y).length &&
      itemsOf(x).every((item, at) => same(item, itemsOf(y)[at]));
  }
  const [[timesA, overA], [timesB, overB]] = [unitOf(a), unitOf(b)];
  const isScaled = timesA * overB !== timesB * overA;
  return (x, y) => {
    if (isScaled) return (x as bigint) * timesA * overB === (y as bigint) * timesB * overA;
    if (Object.is(x, y)) return true;
    if (x instanceof Uint8Array && y instanceof Uint8Array) return sameBytes(x, y);
    if (!isNumber(x) || !isNumber(y)) return false;
    // Comparisons between a bigint and a number are exact.
    return (typeof x !== typeof y && x <= y && x >= y) || (isClose?.(x, y) ?? false);
  };
}

function isNumber(value: unknown): value is number | bigint {
  return typeof value === 'number' || typeof value === 'bigint';
}

function sameBytes(a: Uint8Array, b: Uint8Array): boolean {
  // Node compares at the speed of memory.
  const { Buffer } = globalThis as { Buffer?: { compare(a: Uint8Array, b: Uint8Array): number } };
  if (Buffer) return Buffer.compare(a, b) === 0;
  return a.length === b.length && a.every((byte, at) => byte === b[at]);
}

/** Equal values nearly always have equal bytes, which are much faster to compare. */
function areStoredAlike(fieldA: Field, a: MemoryArray, fieldB: Field, b: MemoryArray): boolean {
  return (
    !fieldA.dictionary &&
    !fieldB.dictionary &&
    sameType(fieldA.type, fieldB.type) &&
    a.length === b.length &&
    a.buffers.length === b.buffers.length &&
    a.buffers.every((bytes, at) => sameBytes(bytes, b.buffers[at]!)) &&
    haveSameChildren(fieldA, fieldB, (x, y, at) =>
      areStoredAlike(x, a.children[at]!, y, b.children[at]!),
    )
  );
}

/** Some rows of a column: stored ones, or ones that follow from their number, as a partition key does. */
export type ColumnRows = Slice | { field?: Field; from: number; cellAt(row: number): CellValue };

export interface CellDifference {
  /** Counted from the first row compared. Absent if an ordered dictionary's values are in another order. */
  row?: number;
  a: CellValue;
  b: CellValue;
}

interface Loaded {
  field?: Field;
  array?: MemoryArray;
  cellAt(row: number): CellValue;
}

async function load(
  rows: ColumnRows,
  at: number,
  length: number,
  options: ReadOptions,
): Promise<Loaded> {
  const from = rows.from + at;
  if (!('array' in rows)) return { field: rows.field, cellAt: (row) => rows.cellAt(from + row) };
  const { field } = rows.array;
  const array = await loadSlice({ array: rows.array, from, to: from + length }, options);
  let read: Loaded['cellAt'] | undefined;
  return { field, array, cellAt: (row) => (read ??= cellReader(field, array))(row) };
}

const checkedOrders = new WeakMap<MemoryArray, MemoryArray>();

/** The values that two ordered dictionaries share must be in one order. */
function compareOrder(a: Loaded, b: Loaded): CellDifference | undefined {
  if (!a.field?.dictionary?.ordered || !b.field?.dictionary?.ordered) return undefined;
  if (checkedOrders.get(a.array!.dictionary!) === b.array!.dictionary) return undefined;
  checkedOrders.set(a.array!.dictionary!, b.array!.dictionary!);
  const [x, y] = [a, b].map(({ field, array }) => {
    const read = cellReader(valuesField(field!), array!.dictionary!);
    return new Set(Array.from({ length: array!.dictionary!.length }, (_, at) => String(read(at))));
  }) as [Set<string>, Set<string>];
  const shared = [...y].filter((value) => x.has(value));
  const inOrder = [...x].filter((value) => y.has(value)).every((value, at) => value === shared[at]);
  return inOrder ? undefined : { a: [...x], b: [...y] };
}

/** The first of `count` rows that differs. The columns' types must be of one family at each level. */
export async function findDifference(
  a: ColumnRows,
  b: ColumnRows,
  count: number,
  options: ReadOptions & { isClose?: IsClose },
): Promise<CellDifference | undefined> {
  for (let at = 0, step = 4; at < count;) {
    options.signal?.throwIfAborted();
    const length = Math.min(step, count - at);
    const [x, y] = [await load(a, at, length, options), await load(b, at, length, options)];
    if (!x.array || !y.array || !areStoredAlike(x.field!, x.array, y.field!, y.array)) {
      const order = compareOrder(x, y);
      if (order) return order;
      const same = cellComparer(x.field, y.field, options.isClose);
      for (let row = 0; row < length; row++) {
        if (!same(x.cellAt(row), y.cellAt(row)))
          return { row: at + row, a: x.cellAt(row), b: y.cellAt(row) };
      }
    }
    at += length;
    const bytes = Math.max(length, ...[x, y].map(({ array }) => (array ? byteLengthOf(array) : 0)));
    step = Math.ceil(Math.min(16 * step, (length * BYTES_AT_ONCE) / bytes));
  }
  return undefined;
}
