// The Arrow types of the fields that a user made. An array's is read from its values.
import { TensorcatError, type Tensor } from '@tensorcat/core';
import { describeValue } from '@tensorcat/core/internal';
import { describeType, sameType, STORED_TYPES, type DataType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { MAX_NESTING } from '../limits.js';
import { plainField } from '../table/fields.js';
import { rowOf, tensorField } from '../tensor/write/column.js';

const MILLISECONDS = 1;
const plain = (id: Type): DataType => ({ id, parameters: [] });

const SCALAR_TYPES: Record<string, DataType | undefined> = {
  string: plain(Type.Utf8),
  boolean: plain(Type.Bool),
  number: STORED_TYPES.float64,
  bigint: STORED_TYPES.int64,
};
const OBJECT_TYPES: Record<string, DataType | undefined> = {
  Uint8Array: plain(Type.Binary),
  Date: { id: Type.Timestamp, parameters: [MILLISECONDS, 'UTC'] },
  Object: plain(Type.Struct_),
};
const LIST = plain(Type.List);

type Struct = Record<string, unknown>;

export function isNull(value: unknown): value is null | undefined {
  return value === null || value === undefined;
}

/** The items of all the lists, end to end. */
export function itemsIn(lists: readonly unknown[]): unknown[] {
  return lists.flatMap((list) => Array.from((list ?? []) as ArrayLike<unknown>));
}

export function membersOf(structs: readonly unknown[], name: string): unknown[] {
  return structs.map((struct) =>
    !isNull(struct) && Object.hasOwn(struct, name) ? (struct as Struct)[name] : null,
  );
}

function typeOf(value: unknown): DataType | undefined {
  if (typeof value !== 'object') return SCALAR_TYPES[typeof value];
  if (Array.isArray(value)) return LIST;
  const isTyped = ArrayBuffer.isView(value) && 'length' in value;
  return OBJECT_TYPES[describeValue(value)] ?? (isTyped ? LIST : undefined);
}

function unwritable(column: string, problem: string): TensorcatError {
  return new TensorcatError('UNSUPPORTED_TYPE', `The field ${describeValue(column)} ${problem}`);
}

/** `known`, with what these values add to it. The type stays Null until a value shows it. */
export function inferField(
  known: Field,
  values: readonly unknown[],
  column: string,
  depth = 1,
): Field {
  if (depth > MAX_NESTING) throw unwritable(column, 'is nested too deeply, or contains itself.');
  let { type } = known;
  for (const value of values) {
    if (isNull(value)) continue;
    const own = typeOf(value);
    if (!own) {
      const kinds = 'strings, numbers, bigints, booleans, Dates, bytes, arrays and records';
      throw unwritable(column, `holds ${describeValue(value)}. Use ${kinds}.`);
    }
    if (type.id === Type.Null) type = own;
    if (own === type || sameType(own, type)) continue;
    const both = `${describeType(type)} and ${describeType(own)}`;
    throw unwritable(column, `mixes ${both} values. Give it one type.`);
  }
  if (type.id === Type.List) {
    const item = known.children[0] ?? plainField('item', Type.Null);
    return { ...known, type, children: [inferField(item, itemsIn(values), column, depth + 1)] };
  }
  if (type.id !== Type.Struct_) return { ...known, type };
  const members = new Map(known.children.map((child) => [child.name, child]));
  for (const name of values.flatMap((struct) => Object.keys(struct ?? {}))) {
    if (!members.has(name)) members.set(name, plainField(name, Type.Null));
  }
  const children = Array.from(members, ([name, member]) =>
    inferField(member, membersOf(values, name), column, depth + 1),
  );
  return { ...known, type, children };
}

/** One value to a row makes a plain column, as other programs expect of an id. */
export function fieldOfTensor(column: string, tensor: Tensor, plainList: boolean): Field {
  const isScalar = tensor.shape.length === 1;
  if (isScalar && tensor.dtype === 'bool') return plainField(column, Type.Bool);
  return tensorField(rowOf(tensor), { column, plainList: plainList || isScalar });
}
