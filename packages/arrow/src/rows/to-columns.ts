// Every field of rows as an Arrow column: tensors and arrays are given a type and laid out.
import { concat, countRows, type Rows, type Tensor } from '@tensorcat/core';
import {
  isColumn,
  isOwn,
  isTensorField,
  mapFields,
  originsOf,
  sameShape,
} from '@tensorcat/core/internal';
import { cached } from '../cached.js';
import { Type } from '../ipc/generated.js';
import { rebuiltField } from '../metadata/tensor.js';
import { plainField, sameLayout } from '../table/fields.js';
import { hasTensorExtension } from '../tensor/extensions.js';
import { rowOf } from '../tensor/write/column.js';
import { ArrowColumn, partOf, type Origin } from './column.js';
import { arrayOfValues } from './from-values.js';
import { fieldOfTensor, inferField } from './infer-types.js';
import { arrayOfTensor, planField } from './tensors.js';

export type Columns = Record<string, ArrowColumn>;

/** With `copies`, the result shares no memory that the caller may refill. */
type ToColumns = (rows: Rows, copies?: boolean) => Columns;

function isAsRead({ row, field }: Origin, { dtype, shape }: Tensor): boolean {
  return row?.dtype === dtype && sameShape(row.shape, shape.slice(1)) && !planField(field).variable;
}

/** For a tensor that was cast or joined. A list stays a list, and an extension type stays one. */
function changedOrigin({ field, table }: Origin, tensor: Tensor, extension: boolean): Origin {
  const options = { column: field.name, extension };
  return {
    field: rebuiltField([{ name: table?.name, value: field }], rowOf(tensor), options),
    table,
    source: field,
  };
}

/** One for each stream of rows, since the type of an array is learnt from all its pieces so far. */
export function createToColumns(asLists = false): ToColumns {
  /** The types that were made up here. Each is made once, so that a sink checks it once. */
  const ofArrays = new Map<string, Origin>();
  const ofTensors = new Map<string, Origin>();
  const ofChanged = new WeakMap<Origin, Map<string, Origin>>();

  function originsOfTensor(name: string, tensor: Tensor): readonly Origin[] {
    const origins = originsOf(tensor.data) as readonly Origin[] | undefined;
    const spec = `${tensor.dtype} ${tensor.shape.slice(1).join()}`;
    if (!origins) {
      const make = (): Origin => ({ field: fieldOfTensor(name, tensor, asLists) });
      return [cached(ofTensors, `${spec} ${name}`, make)];
    }
    if (origins.every((origin) => isAsRead(origin, tensor))) return origins;
    const extension = origins.some(({ field }) => hasTensorExtension(field));
    return origins.map((origin) => {
      const made = cached(ofChanged, origin, () => new Map<string, Origin>());
      return cached(made, `${spec} ${extension}`, () => changedOrigin(origin, tensor, extension));
    });
  }

  function originOfArray(name: string, values: readonly unknown[]): Origin {
    const known = ofArrays.get(name);
    const field = inferField(known?.field ?? plainField(name, Type.Null), values, name);
    if (!known || !sameLayout(known.field, field)) ofArrays.set(name, { field });
    return ofArrays.get(name)!;
  }

  return (rows, copies = false) => {
    countRows(rows);
    return mapFields(rows, (field, name) => {
      if (isColumn(field)) return field;
      if (!isTensorField(field)) {
        const origin = originOfArray(name, field as unknown[]);
        return new ArrowColumn([partOf(origin, arrayOfValues(origin.field, field as unknown[]))]);
      }
      const [origin, ...others] = originsOfTensor(name, field);
      const tensor =
        copies && !isOwn(field.data) ? concat([field], { axis: 0, limits: false }) : field;
      return new ArrowColumn([partOf(origin!, arrayOfTensor(origin!.field, tensor))], others);
    }) as Columns;
  };
}

/** A record puts names such as "2024" first, so those go back to their places in the table. */
export function namesInOrder(columns: Columns): string[] {
  const names = Object.keys(columns);
  const fields = columns[names[0]!]!.origins[0]!.table?.schema.fields;
  if (!fields || !/^\d+$/.test(names[0]!)) return names;
  const places = new Map(fields.map(({ name }, at) => [name, at]));
  return names.sort((a, b) => (places.get(a) ?? fields.length) - (places.get(b) ?? fields.length));
}
