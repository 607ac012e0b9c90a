// A column's values, exactly, in a form that does not depend on how they are laid out.
import { cast, type ReadOptions } from '@tensorcat/core';
import { invalidFile, limitExceeded, tensorFromBytes } from '@tensorcat/core/internal';
import { describeType, dtypeOf } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import { isNamed, type Field } from '../ipc/schema.js';
import { isListView } from '../tensor/plan.js';
import { valuesField } from './fields.js';
import {
  flatLayout,
  indexDType,
  INLINE_BYTES,
  memberOf,
  offsetDType,
  runEndDType,
  VIEW_BYTES,
} from './layouts.js';
import {
  bitReader,
  bytesIn,
  checkRange,
  integerReader,
  loadSlice,
  validityOf,
  type MemoryArray,
} from './memory-array.js';
import { cutInto, releasing, wholeSlice, type Range, type Table } from './table.js';

/**
 * Floats are numbers. Integers, times and decimals are the stored integer. A struct is a list of
 * its members, and a union is its member's index and its value.
 */
export type CellValue = null | boolean | number | bigint | string | Uint8Array | CellValue[];

type CellReader = (at: number) => CellValue;

const ROWS_AT_ONCE = 256;
const MOST_ITEMS = 2 ** 25;

const TEXTS = [Type.Utf8, Type.LargeUtf8, Type.Utf8View];
const BINARIES = [Type.Binary, Type.LargeBinary, Type.BinaryView, Type.FixedSizeBinary];
const LISTS = [Type.List, Type.LargeList, Type.ListView, Type.LargeListView, Type.FixedSizeList];

const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** The same for fields that differ only in layout: large or not, views, runs and dictionaries. */
export function logicalType(field: Field): string {
  const { id } = field.type;
  if (TEXTS.includes(id)) return 'utf8';
  if (BINARIES.includes(id)) return 'binary';
  if (id === Type.RunEndEncoded) return logicalType(field.children[1]!);
  // The names in a map's pairs mean nothing.
  const parts = id === Type.Map ? field.children[0]!.children : field.children;
  const children = parts.map(
    (child) => (isNamed(field) ? `${child.name}: ` : '') + logicalType(child),
  );
  if (LISTS.includes(id)) return `list<${children.join()}>`;
  if (children.length > 0)
    return `${Type[id].replace('_', '').toLowerCase()}<${children.join(', ')}>`;
  return describeType(field.type);
}

/** The first `rows` values of a column, a few at a time. */
export async function* readCells(
  table: Table,
  column: number,
  rows: number,
  options: ReadOptions = {},
): AsyncGenerator<CellValue[], void> {
  for await (const batch of releasing(table.read([column], { from: 0, to: rows }, options))) {
    for (const piece of cutInto(batch, ROWS_AT_ONCE)) {
      options.signal?.throwIfAborted();
      const slice = piece.columns[0]!;
      const array = await loadSlice(slice, options);
      yield cellsIn(array, cellReader(slice.array.field, array), wholeSlice(array));
    }
  }
}

function cellsIn(array: MemoryArray, read: CellReader, { from, to }: Range): CellValue[] {
  checkRange({ array, from, to });
  if (to - from > MOST_ITEMS)
    throw limitExceeded(array, `${to - from} items in a few rows`, MOST_ITEMS);
  const cells: CellValue[] = [];
  for (let at = from; at < to; at++) cells.push(read(at));
  return cells;
}

export function cellReader(field: Field, array: MemoryArray): CellReader {
  const isValid = validityOf(field, array);
  const read = valueReader(field, array);
  return (at) => {
    checkRange({ array, from: at, to: at + 1 });
    // What stands under a null may be anything, so it is not looked at.
    return isValid?.(at) === false ? null : read(at);
  };
}

/** For each valid item of a dictionary-encoded array, its place in the dictionary. */
export function indexReader(field: Field, array: MemoryArray): (at: number) => number {
  const read = integerReader(array, 1, indexDType(array, field));
  return (at) => {
    const index = read(at);
    if (index >= 0 && index < array.dictionary!.length) return index;
    throw invalidFile(array, 'an index is outside its dictionary');
  };
}

/** For each item of a list of any layout, its range of the child. So too for the bytes of text with offsets. */
export function rangeReader(field: Field, array: MemoryArray): (at: number) => Range {
  const { type } = field;
  const size = Number(type.parameters[0]);
  if (type.id === Type.FixedSizeList) return (at) => ({ from: at * size, to: (at + 1) * size });
  const start = integerReader(array, 1, offsetDType(type));
  if (!isListView(field)) return (at) => ({ from: start(at), to: start(at + 1) });
  const length = integerReader(array, 2, offsetDType(type));
  return (at) => ({ from: start(at), to: start(at) + length(at) });
}

/** For each item of a union, which child has it, and where. */
export function memberReader(field: Field, array: MemoryArray): (at: number) => [number, number] {
  const isSparse = field.type.parameters[0] === 0;
  const [idAt, offsetAt] = [integerReader(array, 0, 'int8'), integerReader(array, 1, 'int32')];
  return (at) => [memberOf(array, field, idAt(at)), isSparse ? at : offsetAt(at)];
}

/** For each item of a run-end encoded array, its run and where that ends. */
export function runReader(field: Field, array: MemoryArray): (at: number) => [number, number] {
  const dtype = runEndDType(array, field);
  const runs = array.children[0]!;
  const endOf = integerReader(runs, 1, dtype);
  return (at) => {
    let [low, high] = [0, runs.length];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (endOf(middle) > at) high = middle;
      else low = middle + 1;
    }
    if (low === runs.length) throw invalidFile(array, 'its runs end before its rows do');
    return [low, endOf(low)];
  };
}

/** For each item of an array with a flat layout, its bytes. */
export function bytesReader(field: Field, array: MemoryArray): (at: number) => Uint8Array {
  const { kind, width = 0 } = flatLayout(field.type) ?? {};
  if (!kind) throw invalidFile(array, `a column has the type ${describeType(field.type)}`);
  if (kind === 'fixed') return (at) => bytesIn(array, 1, at * width, (at + 1) * width);
  const word = integerReader(array, 1, offsetDType(field.type));
  if (kind === 'offsets') return (at) => bytesIn(array, 2, word(at), word(at + 1));
  return (at) => {
    const length = word(4 * at);
    const [buffer, start] =
      length <= INLINE_BYTES ? [1, at * VIEW_BYTES + 4] : [2 + word(4 * at + 2), word(4 * at + 3)];
    return bytesIn(array, buffer, start, start + length);
  };
}

function valueReader(field: Field, array: MemoryArray): CellReader {
  if (field.dictionary) {
    const indexAt = indexReader(field, array);
    const entryAt = cellReader(valuesField(field), array.dictionary!);
    return (at) => entryAt(indexAt(at));
  }
  const { id } = field.type;
  const children = array.children.map((child, at) => cellReader(field.children[at]!, child));
  if (id === Type.Null) return () => null;
  if (id === Type.Bool) return bitReader(array, 1);
  if (id === Type.Struct_) return (at) => children.map((read) => read(at));
  if (id === Type.Union) {
    const memberAt = memberReader(field, array);
    return (at) => {
      const [member, place] = memberAt(at);
      return [BigInt(member), children[member]!(place)];
    };
  }
  if (id === Type.RunEndEncoded) {
    const runAt = runReader(field, array);
    return (at) => children[1]!(runAt(at)[0]);
  }
  if (children.length === 0) return flatReader(field, array);
  const rangeAt = rangeReader(field, array);
  return (at) => cellsIn(array.children[0]!, children[0]!, rangeAt(at));
}

function flatReader(field: Field, array: MemoryArray): CellReader {
  const { type } = field;
  const bytesAt = bytesReader(field, array);
  if (TEXTS.includes(type.id)) return (at) => textOrBytes(bytesAt(at));
  if (BINARIES.includes(type.id)) return (at) => bytesAt(at).slice();
  const { width } = flatLayout(type)!;
  const dtype = dtypeOf(type) ?? (width === 8 ? 'int64' : width === 4 ? 'int32' : undefined);
  if (!dtype) return (at) => signedInteger(bytesAt(at));
  const bytes = bytesIn(array, 1, 0, array.length * width);
  const stored = tensorFromBytes({ dtype, shape: [array.length] }, bytes);
  const { data } = dtype === 'float16' ? cast(stored, 'float32') : stored;
  return type.id === Type.FloatingPoint ? (at) => data[at]! : (at) => BigInt(data[at]!);
}

function signedInteger(littleEndian: Uint8Array): bigint {
  const bits = littleEndian.reduceRight((sum, byte) => sum * 256n + BigInt(byte), 0n);
  return BigInt.asIntN(8 * littleEndian.length, bits);
}

/** It keeps a byte order mark, and gives back bytes that are no UTF-8. */
function textOrBytes(bytes: Uint8Array): string | Uint8Array {
  try {
    return decoder.decode(bytes);
  } catch {
    // Replacement characters would make different bytes look the same.
    return bytes.slice();
  }
}
