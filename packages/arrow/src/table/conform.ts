// Rows in the types of a schema that is written already, where only their offsets differ.
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { integerSteps, sourceBytes } from './array-bytes.js';
import type { ArrayData } from './table.js';

/** The first two of each can be written from any of it. */
const FAMILIES = [
  [Type.Utf8, Type.LargeUtf8],
  [Type.Binary, Type.LargeBinary],
  [Type.List, Type.LargeList, Type.FixedSizeList],
];

export function conformField(field: Field, model: Field | undefined): Field {
  if (!model) return field;
  const fits = FAMILIES.some(
    (ids) => ids.includes(field.type.id) && ids.slice(0, 2).includes(model.type.id),
  );
  const children = field.children.map((child, at) => conformField(child, model.children[at]));
  return { ...field, type: fits ? model.type : field.type, children };
}

/** Offsets of either width are written as the other, so only fixed-size lists need any. */
export function conformArray(array: ArrayData, target: Field): ArrayData {
  const { field, length, buffers } = array;
  const children = array.children.map((child, at) => conformArray(child, target.children[at]!));
  if (field.type.id !== Type.FixedSizeList || target.type.id === Type.FixedSizeList)
    return { ...array, children };
  const offsets = sourceBytes(integerSteps(0, Number(field.type.parameters[0]), length + 1));
  const type = { id: Type.LargeList, parameters: [] };
  return { ...array, field: { ...field, type }, buffers: [buffers[0]!, offsets], children };
}
