// Inputs with no rows, whose writers often had no values to take types from.
import { Type } from '../ipc/generated.js';
import type { Field } from '../ipc/schema.js';
import { extensionName } from '../tensor/extensions.js';
import { isList } from '../tensor/plan.js';
import type { Member } from './columns.js';
import { isNull, isStoredAlike, matchNames } from './widen-type.js';

/** The tables with no rows that have other columns than the first with rows. They are not read. */
export function untypedMembers(members: Member[]): Set<Member> {
  const model = members.find(({ rows }) => rows > 0)?.schema.fields;
  const expected = new Map(model?.map((field) => [field.name, field]));
  const fits = (field: Field): boolean =>
    expected.has(field.name) && isStoredAlike(field, expected.get(field.name)!);
  const isUntyped = ({ schema: { fields }, rows }: Member): boolean =>
    rows === 0 && !(fields.length === expected.size && fields.every(fits));
  return new Set(model && members.filter(isUntyped));
}

/** The fields to take an untyped table to have. Its own types count only where `others` give none. */
export function withTypesOf(fields: Field[], others: Field[][]): Field[] {
  return matchNames([fields, ...others]).map(({ twins: [own, ...twins] }) =>
    own ? withTypeOf(own, twins) : twins.find(Boolean)!,
  );
}

function withTypeOf(own: Field, twins: (Field | undefined)[]): Field {
  const typed = twins.filter((field) => field && !isNull(field)) as Field[];
  const [model] = typed;
  if (!model) return own;
  // Fields cannot be added inside these.
  if (model.dictionary || own.dictionary || extensionName(model) !== '') return model;
  if (isList(own) && isList(model)) {
    const items = typed.map(({ children }) => children[0]);
    return { ...model, children: [withTypeOf(own.children[0]!, items)] };
  }
  if (own.type.id !== Type.Struct_ || model.type.id !== Type.Struct_) return model;
  const members = typed.map(({ children }) => children);
  return { ...model, children: withTypesOf(own.children, members) };
}
