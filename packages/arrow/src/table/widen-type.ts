// Shards are often typed one at a time, so a column drifts: all null in one, int16 in the next.
import { elementSize, type DType } from '@tensorcat/core';
import { dtypeOf, sameType, STORED_TYPES, type DataType } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import { EXTENSION_NAME, type Field } from '../ipc/schema.js';
import { extensionKey } from '../metadata/fields.js';
import { haveSameChildren, someField } from './fields.js';
import { widerType } from './layouts.js';

/** From the narrowest up, and integers first. */
const NUMBERS = [
  'int8',
  'uint8',
  'int16',
  'uint16',
  'int32',
  'uint32',
  'int64',
  'uint64',
  'float16',
  'float32',
  'float64',
] as const;

const TIMES = [Type.Date, Type.Time, Type.Timestamp, Type.Duration];
/** The most digits that a decimal of each width holds. */
const DECIMAL_DIGITS = [
  [32, 9],
  [64, 18],
  [128, 38],
  [256, 76],
] as const;

export function isNull({ type, dictionary }: Field): boolean {
  return type.id === Type.Null && !dictionary;
}

/** False for the null type, and for lists of it. */
export function holdsValues(field: Field): boolean {
  return !isNull(field) && (field.children.length === 0 || field.children.some(holdsValues));
}

/** Whether each value of `narrow` is exactly one of `wide`. */
function holds(wide: DType, narrow: DType): boolean {
  if (wide === narrow) return true;
  if (elementSize(wide) <= elementSize(narrow)) return false;
  return (
    wide.startsWith('float') ||
    narrow.startsWith('uint') ||
    (wide.startsWith('int') && narrow.startsWith('int'))
  );
}

/** The dtype that holds all their values, without loss. */
export function commonDType(dtypes: readonly DType[]): DType | undefined {
  if (dtypes.every((dtype) => dtype === dtypes[0])) return dtypes[0];
  if (!dtypes.every((dtype) => dtype in STORED_TYPES)) return undefined;
  return NUMBERS.find((wide) => dtypes.every((dtype) => holds(wide, dtype)));
}

/** As many digits before the point, and after it, as any has. */
function commonDecimal(types: readonly DataType[]): DataType | undefined {
  const most = (pick: (parameters: number[]) => number): number =>
    types.reduce((found, type) => Math.max(found, pick(type.parameters as number[])), -Infinity);
  const scale = most(([, own]) => own!);
  const precision = scale + most(([digits, own]) => digits! - own!);
  const leastBits = most(([, , own]) => own!);
  const [bits] =
    DECIMAL_DIGITS.find(([own, digits]) => own >= leastBits && digits >= precision) ?? [];
  return bits && { id: Type.Decimal, parameters: [precision, scale, bits] };
}

/** The finest unit. Timestamps must be in one time zone. */
function commonTime(types: readonly DataType[]): DataType | undefined {
  const finest = types.reduce((a, b) => (b.parameters[0]! > a.parameters[0]! ? b : a));
  const isSameZone = ({ parameters }: DataType): boolean => parameters[1] === finest.parameters[1];
  return finest.id !== Type.Timestamp || types.every(isSameZone) ? finest : undefined;
}

/** The type that holds all their values, without loss. Children are not looked at. */
export function commonType(types: readonly DataType[]): DataType | undefined {
  const [first] = types as [DataType];
  if (types.every((type) => sameType(type, first))) return first;
  const dtypes = types.map(dtypeOf);
  if (dtypes.every((dtype) => dtype !== undefined)) {
    return STORED_TYPES[commonDType(dtypes) as keyof typeof STORED_TYPES];
  }
  if (types.every(({ id }) => id === first.id)) {
    if (first.id === Type.Decimal) return commonDecimal(types);
    if (TIMES.includes(first.id)) return commonTime(types);
  }
  // Lists of a fixed size are lists too.
  const hasLists = types.some(({ id }) => id === Type.List || id === Type.LargeList);
  const others = hasLists ? types.filter(({ id }) => id !== Type.FixedSizeList) : types;
  return others.reduce<DataType | undefined>((a, b) => a && widerType(a, b), others[0]);
}

/** One column: its index and its field in each table that has it. */
export interface Match {
  name: string;
  places: (number | undefined)[];
  twins: (Field | undefined)[];
}

/** Fields of one name, one from each list that has it. A name that repeats is matched by its turn. */
export function matchNames(lists: readonly (readonly Field[] | undefined)[]): Match[] {
  const byName = new Map<string, Match[]>();
  const matches: Match[] = [];
  for (const [at, fields = []] of lists.entries()) {
    for (const [place, field] of fields.entries()) {
      const { name } = field;
      const named = byName.get(name) ?? [];
      let match = named.find(({ twins }) => !twins[at]);
      if (!match) {
        match = { name, places: lists.map(() => undefined), twins: lists.map(() => undefined) };
        matches.push(match);
        byName.set(name, [...named, match]);
      }
      match.places[at] = place;
      match.twins[at] = field;
    }
  }
  return matches;
}

/** The children that belong together: a struct's by name, and others by position, with no name. */
export function alignChildren(twins: readonly (Field | undefined)[]): Omit<Match, 'places'>[] {
  const first = twins.find(Boolean);
  if (first?.type.id === Type.Struct_) return matchNames(twins.map((field) => field?.children));
  return (first?.children ?? []).map((_, at) => ({
    name: '',
    twins: twins.map((field) => field?.children[at]),
  }));
}

function areSameKind(a: Field, b: Field): boolean {
  return a.dictionary?.ordered === b.dictionary?.ordered && extensionKey(a) === extensionKey(b);
}

/** Whether they differ at most in their offsets and indices, which are rewritten in any case. */
export function isStoredAlike(a: Field, b: Field): boolean {
  return (
    widerType(a.type, b.type) !== undefined &&
    areSameKind(a, b) &&
    haveSameChildren(a, b, isStoredAlike)
  );
}

/** Whether one field can hold the values of all, and nulls for those that are missing. */
export function canWiden(twins: readonly (Field | undefined)[]): boolean {
  const typed = twins.filter((field): field is Field => field !== undefined && !isNull(field));
  const [first] = typed;
  if (!first) return true;
  const areAlike = typed.every((field) => isStoredAlike(first, field));
  // These have no validity bitmap to make nulls with.
  if (someField(first, ({ type }) => type.id === Type.Union || type.id === Type.RunEndEncoded))
    return areAlike && typed.length === twins.length;
  // A dictionary's values are not converted, and an extension type may depend on its storage.
  if (areAlike || first.dictionary || first.metadata.has(EXTENSION_NAME)) return areAlike;
  return (
    commonType(typed.map(({ type }) => type)) !== undefined &&
    typed.every((field) => areSameKind(first, field)) &&
    alignChildren(typed).every((child) => canWiden(child.twins))
  );
}
