// Making fields, and looking through them.
import { sameType, type DataType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import { isNamed, type Field } from '../ipc/schema.js';

export function plainField(name: string, type: DataType | Type, children: Field[] = []): Field {
  const full = typeof type === 'number' ? { id: type, parameters: [] } : type;
  return { name, nullable: true, type: full, children, metadata: new Map() };
}

/** The field of a dictionary's values. */
export function valuesField(field: Field): Field {
  return { ...field, dictionary: undefined };
}

/** Whether the field, or one at any level below it, passes the test. */
export function someField(field: Field, test: (field: Field) => unknown): boolean {
  return Boolean(test(field)) || field.children.some((child) => someField(child, test));
}

export function hasDictionary(field: Field): boolean {
  return someField(field, ({ dictionary }) => dictionary);
}

/** Whether the two have the same children, by `isSame`. The names of a list's children mean nothing. */
export function haveSameChildren(
  a: Field,
  b: Field,
  isSame: (a: Field, b: Field, at: number) => boolean,
): boolean {
  return (
    a.children.length === b.children.length &&
    a.children.every(
      (child, at) =>
        (!isNamed(a) || child.name === b.children[at]!.name) && isSame(child, b.children[at]!, at),
    )
  );
}

/** Whether equal values have equal bytes in both. */
export function sameLayout(a: Field, b: Field, comparesIndices = true): boolean {
  const [left, right] = [a.dictionary?.indexType, b.dictionary?.indexType];
  return (
    sameType(a.type, b.type) &&
    (left && right ? !comparesIndices || sameType(left, right) : left === right) &&
    haveSameChildren(a, b, (x, y) => sameLayout(x, y, comparesIndices))
  );
}
