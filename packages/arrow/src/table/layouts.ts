// How each type lays out its values. Writers choose differently for the same values: pyarrow's
// strings are Utf8, and polars' Utf8View. Each can be written as a later one of its family.
import type { DType } from '@tensorcat/core';
import { invalidFile, type Named } from '@tensorcat/core/internal';
import { isView } from '../ipc/arrays.js';
import { dtypeOf, integerType, sameType, type DataType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { isListView } from '../tensor/plan.js';

/** 32-bit offsets, 64-bit offsets, views. */
const FAMILIES = [
  [Type.Utf8, Type.LargeUtf8, Type.Utf8View],
  [Type.Binary, Type.LargeBinary, Type.BinaryView],
  [Type.List, Type.LargeList],
];

export const NO_BYTES = new Uint8Array(0);
export const VIEW_BYTES = 16;
/** A view holds a value of up to this length itself, and `PREFIX_BYTES` of a longer one. */
export const INLINE_BYTES = 12;
export const PREFIX_BYTES = 4;

/** Values of one width; or offsets of that width and then data; or 16-byte views and then data. */
export interface FlatLayout {
  kind: 'fixed' | 'offsets' | 'views';
  width: number;
}

/** The one of the two types that the other can be written as, if there is one. */
export function widerType(a: DataType, b: DataType): DataType | undefined {
  if (sameType(a, b)) return a;
  const family = FAMILIES.find((ids) => ids.includes(a.id) && ids.includes(b.id));
  return family && (family.indexOf(a.id) > family.indexOf(b.id) ? a : b);
}

/** For a type that has offsets. */
export function offsetDType({ id }: DataType): 'int32' | 'int64' {
  const large = [Type.LargeUtf8, Type.LargeBinary, Type.LargeList, Type.LargeListView];
  return large.includes(id) ? 'int64' : 'int32';
}

/** Undefined for a type that has children, or values of less than a byte. */
export function flatLayout({ id, parameters }: DataType): FlatLayout | undefined {
  const [first = 0, second = 0, third = 0] = parameters.map(Number);
  if (id === Type.Utf8 || id === Type.Binary) return { kind: 'offsets', width: 4 };
  if (id === Type.LargeUtf8 || id === Type.LargeBinary) return { kind: 'offsets', width: 8 };
  if (id === Type.Utf8View || id === Type.BinaryView) return { kind: 'views', width: 16 };
  const widths: Partial<Record<Type, number>> = {
    [Type.Int]: first / 8,
    [Type.FloatingPoint]: 2 * 2 ** first,
    [Type.Decimal]: third / 8,
    [Type.Date]: 4 * 2 ** first,
    [Type.Time]: second / 8,
    [Type.Timestamp]: 8,
    [Type.Duration]: 8,
    [Type.Interval]: 4 * 2 ** first,
    [Type.FixedSizeBinary]: first,
  };
  const width = widths[id] ?? 0;
  return Number.isInteger(width) && width > 0 ? { kind: 'fixed', width } : undefined;
}

export function indexDType(file: Named, { dictionary }: Field): DType {
  const dtype = dtypeOf(dictionary!.indexType);
  if (!dtype) throw invalidFile(file, 'a dictionary has indices of an impossible width');
  return dtype;
}

export function runEndDType(file: Named, { children }: Field): DType {
  const ends = children.length === 2 ? children[0] : undefined;
  const dtype = ends && !ends.dictionary && dtypeOf(ends.type);
  if (dtype === 'int16' || dtype === 'int32' || dtype === 'int64') return dtype;
  throw invalidFile(file, 'a run-end encoded column has no run ends');
}

/** The child of a union that has this type id. */
export function memberOf(file: Named, { type, children }: Field, id: number): number {
  const ids = type.parameters[1] as number[];
  const member = ids.length > 0 ? ids.indexOf(id) : id;
  if (!children[member]) throw invalidFile(file, 'a union has no such member');
  return member;
}

/** How many dictionary values indices of this type can count. */
export function indexCapacity({ parameters: [bits, signed] }: DataType): number {
  return 2 ** (Number(bits) - Number(signed));
}

/** The type, or a wider one if `count` dictionary values need it. */
export function indexTypeFor(type: DataType, count: number): DataType {
  const [bits, signed] = type.parameters as [number, boolean];
  return count <= indexCapacity(type) ? type : indexTypeFor(integerType(2 * bits, signed), count);
}

/** Whether a range of its items may leave values of other items in between theirs. */
export function isScattered(field: Field): boolean {
  return isView(field) || isListView(field) || field.type.id === Type.Union;
}
