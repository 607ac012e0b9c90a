// The same rows of several streams, side by side: what the command does for tables on an inner axis.
import { concat, TensorcatError, toArray, type Rows, type Tensor } from '@tensorcat/core';
import {
  describeValue,
  inheritOrigins,
  isColumn,
  isTensorField,
  optionText,
  resolveAxis,
  invalidOption,
  type RowField,
} from '@tensorcat/core/internal';

/** A field, and the stream that it came from. */
interface Named {
  stream: string;
  field: RowField;
}

function valuesOf(field: RowField): readonly unknown[] {
  return isTensorField(field) ? (toArray(field) as unknown[]) : Array.from(field);
}

function sameValue(a: unknown, b: unknown): boolean {
  if (Object.is(a ?? null, b ?? null)) return true;
  if (typeof a === 'bigint' && typeof b === 'number') return Number.isInteger(b) && a === BigInt(b);
  if (typeof a === 'number' && typeof b === 'bigint') return sameValue(b, a);
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return false;
  if (a instanceof Date || b instanceof Date) return a.valueOf() === b.valueOf();
  const keys = Object.keys(a);
  const same = (key: string): boolean => sameValue(Reflect.get(a, key), Reflect.get(b, key));
  return keys.length === Object.keys(b).length && keys.every(same);
}

function firstDifference(a: RowField, b: RowField): number {
  if (isColumn(a) && isColumn(b)) return a.firstDifference(b);
  const others = valuesOf(b);
  return valuesOf(a).findIndex((value, row) => !sameValue(value, others[row]));
}

function show(value: unknown): string {
  if (Object.is(value, -0)) return '-0';
  return value instanceof Date ? value.toJSON() : describeValue(value);
}

/** The first stream's field, once every other stream's has proved equal to it. */
function commonField(name: string, [first, ...others]: readonly Named[], start: number): RowField {
  let common = first!.field;
  for (const { stream, field } of others) {
    const at = firstDifference(first!.field, field);
    if (at >= 0) {
      const [expected, found] = [valuesOf(first!.field)[at], valuesOf(field)[at]];
      const remedy = Array.isArray(found)
        ? `If these are vectors to join, read both streams with ${optionText('tensors', [name])}.`
        : 'Rows are paired by position, so look for a producer that started again, or a filter on one stream. If the fields only share a name, rename one with map.';
      throw new TensorcatError(
        'ROW_MISMATCH',
        `Row ${start + at} of ${describeValue(name)} is ${show(found)} in ${stream}, but ${show(expected)} in ${first!.stream}. ${remedy}`,
        { column: name, row: start + at, stream },
      );
    }
    if (isColumn(common) && isColumn(field)) common = common.withOriginsOf(field);
  }
  return common;
}

/**
 * Tensors of one name are joined on `axis`. Any other field that several streams have must be
 * equal row by row, and one that a single stream has is kept. `start` numbers the first row.
 */
export function zipRows(
  pieces: readonly Rows[],
  streams: readonly string[],
  axis: number,
  start: number,
): Rows {
  const names = new Set(pieces.flatMap((rows) => Object.keys(rows)));
  function zipField(name: string): RowField {
    const named = pieces.flatMap((rows, at) =>
      Object.hasOwn(rows, name) ? [{ stream: streams[at]!, field: rows[name]! }] : [],
    );
    const fields = named.map(({ field }) => field);
    // A tensor of rank 1, such as ids, has no axis but its rows.
    if (
      fields.length === 1 ||
      !fields.every((field) => isTensorField(field) && field.shape.length > 1)
    ) {
      return commonField(name, named, start);
    }
    const tensors = named.map(({ stream, field }) => ({
      ...(field as Tensor),
      name: `${describeValue(name)} of ${stream}`,
    }));
    if (resolveAxis(axis, tensors[0]!.shape.length) === 0) {
      throw invalidOption(
        'axis',
        axis,
        `That is the rows of ${describeValue(name)}. Join on another axis.`,
      );
    }
    return inheritOrigins(tensors, concat(tensors, { axis, limits: false }));
  }
  return Object.fromEntries(Array.from(names, (name) => [name, zipField(name)]));
}
