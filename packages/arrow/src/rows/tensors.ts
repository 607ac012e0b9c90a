// From arrays in memory to a tensor, and back.
import {
  allocate,
  concat,
  elementSize,
  tensor,
  type AnyTensor,
  type Tensor,
} from '@tensorcat/core';
import {
  bytesOf,
  denseStrides,
  elementCount,
  formatShape,
  isDense,
  isNoTensor,
  sameShape,
  sumOf,
  tensorFromBytes,
} from '@tensorcat/core/internal';
import { packBits, unpackBits } from '../bytes.js';
import { cached } from '../cached.js';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { addRange, childRanges, listBuffers } from '../table/gather.js';
import { NO_BYTES } from '../table/layouts.js';
import {
  bytesIn,
  checkRange,
  validityOf,
  type MemoryArray,
  type MemoryRange,
} from '../table/memory-array.js';
import { lengthOf } from '../table/table.js';
import { cellReader, rangeReader } from '../table/values.js';
import { nullValues, raggedRows } from '../tensor/descend.js';
import { isList, planColumn, type Column } from '../tensor/plan.js';
import { logicalShape } from '../tensor/source.js';
import { place } from '../tensor/walk.js';

const STORED_AS_BITS = ['bfloat16', 'float8_e4m3fn', 'float8_e5m2'];

const plans = new WeakMap<Field, Column>();

/** Refuses a field that holds no numbers. */
export function planField(field: Field, name?: string): Column {
  const schema = { fields: [field], metadata: new Map(), bigEndian: false };
  return cached(plans, field, () => planColumn({ name: name ?? 'The table' }, schema, 0));
}

export function planIfTensor(field: Field, name?: string): Column | undefined {
  try {
    return planField(field, name);
  } catch (error) {
    if (isNoTensor(error)) return undefined;
    throw error;
  }
}

/** Whether its rows are stored flat, permuted or as bits, so that its lists are not the values. */
export function isEncodedTensor(field: Field): boolean {
  const { dtype = '', levels = [], variable } = planIfTensor(field) ?? {};
  return (
    STORED_AS_BITS.includes(dtype) || variable !== undefined || levels.some(({ shape }) => shape)
  );
}

function checkNoNulls({ label }: Column, field: Field, range: MemoryRange): void {
  checkRange(range);
  const isValid = validityOf(field, range.array);
  for (let at = range.from; isValid && at < range.to; at++) {
    if (!isValid(at)) throw nullValues(range.array, label);
  }
}

function flatValues({ dtype, packing }: Column, { array, from, to }: MemoryRange): Tensor {
  const spec = { dtype, shape: [to - from] };
  if (packing === 'bits') {
    const bools = allocate({ ...spec, dtype: 'bool' });
    unpackBits(bytesIn(array, 1, Math.floor(from / 8), Math.ceil(to / 8)), from % 8, bools.data);
    return bools;
  }
  const bytes = bytesIn(array, 1, from * elementSize(dtype), to * elementSize(dtype));
  return tensorFromBytes(
    spec,
    packing === 'nonzero' ? bytes.map((byte) => Math.min(byte, 1)) : bytes,
  );
}

/** The values under the lists. `extents` gets each level's list length, which must be the same throughout. */
function valuesUnder(
  column: Column,
  field: Field,
  ranges: readonly MemoryRange[],
  extents: number[],
  depth = 0,
): Tensor[] {
  for (const range of ranges) checkNoNulls(column, field, range);
  if (!isList(field)) return ranges.map((range) => flatValues(column, range));
  const inner: MemoryRange[] = [];
  for (const { array, from, to } of ranges) {
    const rangeAt = rangeReader(field, array);
    const isFixed = field.type.id === Type.FixedSizeList;
    if (isFixed)
      addRange(inner, array.children[0]!, { from: rangeAt(from).from, to: rangeAt(to).from });
    for (let at = from; !isFixed && at < to; at++) {
      const own = rangeAt(at);
      const extent = own.to - own.from;
      if ((extents[depth] ??= extent) !== extent)
        throw raggedRows(array, column.label, extents[depth], extent);
      addRange(inner, array.children[0]!, own);
    }
  }
  return valuesUnder(column, field.children[0]!, inner, extents, depth + 1);
}

function commonRowShape(
  column: Column,
  field: Field,
  ranges: readonly MemoryRange[],
): number[] | undefined {
  const { shapeChild } = column.variable!;
  let common: number[] | undefined;
  for (const { array, from, to } of ranges) {
    checkNoNulls(column, field, { array, from, to });
    const shapeAt = cellReader(field.children[shapeChild]!, array.children[shapeChild]!);
    for (let row = from; row < to; row++) {
      const shape = ((shapeAt(row) ?? []) as bigint[]).map(Number);
      if (sameShape((common ??= shape), shape)) continue;
      throw raggedRows(array, column.label, formatShape(common), formatShape(shape));
    }
  }
  return common;
}

/** The rows as `[rows, ...row shape]`. It shares the memory of one range of row-major values of whole bytes. */
export function tensorOf(field: Field, given: readonly MemoryRange[]): AnyTensor {
  const file = { name: given[0]?.array.name ?? 'The table' };
  const column = planField(field, file.name);
  const { dtype, variable } = column;
  const ranges = given.filter(({ from, to }) => from < to);
  const rowShape = variable && commonRowShape(column, field, ranges);
  const extents: number[] = [];
  const parts = variable
    ? valuesUnder(
        column,
        field.children[variable.dataChild]!,
        childRanges(ranges, variable.dataChild, 1),
        extents,
      )
    : valuesUnder(column, field, ranges, extents);
  const rows = sumOf(ranges.map(lengthOf));
  const placement = place(file, column, 0, [rows], (depth) => extents[depth], rowShape);
  const shape = logicalShape(placement);
  if (parts.length === 0) return allocate({ dtype, shape });
  const { data } = parts.length === 1 ? parts[0]! : concat(parts, { limits: false });
  const stored = denseStrides(placement.shape);
  const stride = placement.axes.map((axis) => stored[axis]!);
  return isDense(shape, stride)
    ? ({ dtype, shape, data } as AnyTensor)
    : tensor({ dtype, shape, data, stride });
}

/** The inverse of `tensorOf`, for a field that is no variable-shape tensor. It shares the memory where it can. */
export function arrayOfTensor(field: Field, logical: Tensor): MemoryArray {
  const column = planField(field);
  const { axes } = place({}, column, 0, [0], () => undefined, undefined);
  const toStored = (values: readonly number[]): number[] =>
    axes.map((_, axis) => values[axes.indexOf(axis)]!);
  const shape = toStored(logical.shape);
  const stride = toStored(denseStrides(logical.shape));
  const { dtype } = logical;
  const { data } = isDense(shape, stride)
    ? logical
    : tensor({ dtype, shape, data: logical.data, stride });

  /** `rank` counts the stored axes that the levels above have used. */
  function level(own: Field, depth: number, rank: number): MemoryArray {
    const length = elementCount(shape, 0, rank);
    if (!isList(own)) {
      const values = column.packing === 'bits' ? packBits(data as Uint8Array) : bytesOf(data);
      return { length, nulls: 0, buffers: [NO_BYTES, values], children: [] };
    }
    const end = rank + (column.levels[depth]!.shape?.length ?? 1);
    const size = elementCount(shape, rank, end);
    const offsets = new Float64Array(own.type.id === Type.FixedSizeList ? 0 : length + 1).map(
      (_, at) => at * size,
    );
    const buffers = [NO_BYTES, ...listBuffers(own, offsets)];
    return { length, nulls: 0, buffers, children: [level(own.children[0]!, depth + 1, end)] };
  }
  return level(field, 0, 1);
}
