// An input's array as one of the joined column's type. See widen-type.ts.
import { castSource, elementSize, type DType, type TensorSource } from '@tensorcat/core';
import { describeValue, fileError } from '@tensorcat/core/internal';
import { fillFrom } from '../bytes.js';
import { viewOf } from '../ipc/checked-buffer.js';
import { describeType, dtypeOf, sameType, type DataType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { isListView } from '../tensor/plan.js';
import { sourceBytes, zeros } from './array-bytes.js';
import { countNulls } from './bitmaps.js';
import { conformArray } from './conform.js';
import { flatLayout, offsetDType } from './layouts.js';
import { readItems } from './slices.js';
import type { ArrayBytes, ArrayData, DictionaryValues } from './table.js';
import { commonDType, isNull, matchNames } from './widen-type.js';

const NO_VALUES: DictionaryValues = [];

/** The sizes of the buffers that follow the validity bitmap, for `length` nulls. */
function nullBufferSizes(field: Field, length: number): number[] {
  const { type, dictionary } = field;
  if (dictionary) return [length * flatLayout(dictionary.indexType)!.width];
  const { kind, width = 0 } = flatLayout(type) ?? {};
  if (kind) return kind === 'offsets' ? [(length + 1) * width, 0] : [length * width];
  if (type.id === Type.Bool) return [Math.ceil(length / 8)];
  if (type.id === Type.Struct_ || type.id === Type.FixedSizeList) return [];
  const offsets = (length + 1) * elementSize(offsetDType(type));
  return isListView(field) ? [offsets, offsets] : [offsets];
}

/** Below a null, a field that allows no nulls has zeros. */
export function nullArray(field: Field, length: number, isBelowNull = false): ArrayData {
  const array = { field, length, nulls: length, buffers: [], children: [] };
  if (isNull(field)) return array;
  const buffers = [Math.ceil(length / 8), ...nullBufferSizes(field, length)].map(zeros);
  if (field.dictionary) return { ...array, buffers, dictionary: NO_VALUES };
  const { id, parameters } = field.type;
  const each = id === Type.FixedSizeList ? Number(parameters[0]) : Number(id === Type.Struct_);
  const children = field.children.map((child) => nullArray(child, length * each, true));
  if (field.nullable || !isBelowNull) return { ...array, buffers, children };
  return { ...array, nulls: 0, buffers: buffers.with(0, zeros(0)), children };
}

function castBytes(bytes: ArrayBytes, length: number, from: DType, to: DType): ArrayBytes {
  const stored: TensorSource = {
    dtype: from,
    shape: [length],
    async read(offset, into, options = {}) {
      await fillFrom(into, bytes.chunks(offset, offset + into.length, options));
    },
  };
  return { ...sourceBytes(castSource(stored, to)), expectCuts: bytes.expectCuts };
}

/** The tensors in the one dtype that holds all their values, if there is one. */
export function inCommonDType(tensors: readonly TensorSource[]): TensorSource[] | undefined {
  const dtype = commonDType(tensors.map((tensor) => tensor.dtype));
  return dtype && tensors.map((own) => (own.dtype === dtype ? own : castSource(own, dtype)));
}

/** How many of `to`'s units one of `from`'s is, for times and decimals. */
function scaleFactor(from: DataType, to: DataType): bigint {
  const steps = (at: number): bigint =>
    BigInt(Number(to.parameters[at]) - Number(from.parameters[at]));
  if (to.id === Type.Decimal) return 10n ** steps(1);
  return (to.id === Type.Date ? 86_400_000n : 1000n) ** steps(0);
}

function readInteger(view: DataView, at: number, width: number): bigint {
  if (width === 4) return BigInt(view.getInt32(at, true));
  let value = view.getBigInt64(at + width - 8, true);
  for (let word = width - 16; word >= 0; word -= 8) {
    value = (value << 64n) | view.getBigUint64(at + word, true);
  }
  return value;
}

function writeInteger(view: DataView, at: number, width: number, value: bigint): void {
  if (width === 4) return view.setInt32(at, Number(value), true);
  for (let word = 0; word < width; word += 8) {
    view.setBigUint64(at + word, value >> BigInt(8 * word), true);
  }
}

/** The values of a time or decimal array in the target's finer unit, and its width. */
function rescaledBytes(array: ArrayData, target: Field): ArrayBytes {
  const [narrow, wide] = [flatLayout(array.field.type)!.width, flatLayout(target.type)!.width];
  const factor = scaleFactor(array.field.type, target.type);
  return {
    size: async () => array.length * wide,
    expectCuts: array.buffers[1]!.expectCuts,
    async *chunks(start, end, options) {
      let row = start / wide;
      const slice = { array, from: row, to: end / wide };
      for await (const block of readItems(slice, 1, narrow, options)) {
        const scaled = new Uint8Array((block.length / narrow) * wide);
        const [input, output] = [viewOf(block), viewOf(scaled)];
        for (let at = 0; at * narrow < block.length; at++, row++) {
          const value = readInteger(input, at * narrow, narrow) * factor;
          if (BigInt.asIntN(8 * wide, value) === value)
            writeInteger(output, at * wide, wide, value);
          // Under a null, any value may stand.
          else if ((await countNulls({ array, from: row, to: row + 1 }, options)) === 0) {
            const problem =
              `has a value in ${describeValue(target.name)} that is out of range for ` +
              `${describeType(target.type)}, which another input has. Give the column one type in all inputs.`;
            throw fileError('SCHEMA_MISMATCH', array, problem, { column: target.name });
          }
        }
        yield scaled;
      }
    },
  };
}

/** A struct's fields are found by name, and those that it lacks are nulls. */
function widenChildren({ field, children, length }: ArrayData, target: Field): ArrayData[] {
  if (target.type.id !== Type.Struct_) {
    return children.map((child, at) => widenArray(child, target.children[at]!));
  }
  return matchNames([target.children, field.children]).map(({ twins: [own], places: [, place] }) =>
    place === undefined ? nullArray(own!, length) : widenArray(children[place]!, own!),
  );
}

export function widenArray(array: ArrayData, target: Field): ArrayData {
  if (isNull(array.field)) return { ...nullArray(target, array.length), name: array.name };
  if (array.field.dictionary) return array;
  const { type } = array.field;
  if (flatLayout(type)?.kind === 'fixed' && !sameType(type, target.type)) {
    const values = dtypeOf(type)
      ? castBytes(array.buffers[1]!, array.length, dtypeOf(type)!, dtypeOf(target.type)!)
      : rescaledBytes(array, target);
    return { ...array, field: target, buffers: array.buffers.with(1, values) };
  }
  const children = widenChildren(array, target);
  const field = { ...array.field, children: children.map((child) => child.field) };
  return conformArray({ ...array, field, children }, target);
}
