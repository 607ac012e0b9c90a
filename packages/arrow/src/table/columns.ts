// Which columns of several tables belong together, and the one field that fits each in all of them.
import { TensorcatError, type Dataset } from '@tensorcat/core';
import {
  describeValue,
  fileError,
  forEachConcurrently,
  listSome,
  type MergeMetadataOptions,
  type MetadataOptions,
} from '@tensorcat/core/internal';
import { describeField, type Field, type Schema } from '../ipc/schema.js';
import { mergeFieldMetadata } from '../metadata/fields.js';
import type { Held } from '../metadata/types.js';
import { columnIndex } from '../tensor/select.js';
import { tableOf } from './table.js';
import {
  alignChildren,
  canWiden,
  commonType,
  isNull,
  matchNames,
  type Match,
} from './widen-type.js';

export const OPENS_AT_ONCE = 8;
const MOST_LISTED = 20;

/** One of the tables that are joined. */
export interface Member {
  dataset: Dataset;
  name?: string;
  schema: Schema;
  rows: number;
}

export async function membersOf(inputs: readonly Dataset[]): Promise<Member[]> {
  if (inputs.length === 0) throw new TensorcatError('NO_INPUTS', 'Give at least one table.');
  const members: Member[] = [];
  await forEachConcurrently(inputs.entries(), OPENS_AT_ONCE, async ([at, dataset]) => {
    const { schema, countRows } = tableOf(dataset);
    members[at] = { dataset, name: dataset.name, schema, rows: await countRows() };
  });
  return members;
}

export function checkByteOrder(table: Pick<Member, 'name' | 'schema'>): void {
  if (!table.schema.bigEndian) return;
  const problem =
    'is big-endian, and only its tensors can be read. Read and write it with pyarrow first.';
  throw fileError('UNSUPPORTED_FORMAT', table, problem);
}

/** The columns to keep, in the order in which the members first have them. */
export function matchColumns(members: readonly Member[], keep: readonly string[] | 'all'): Match[] {
  members.forEach(checkByteOrder);
  const all = matchNames(members.map(({ schema }) => schema.fields));
  if (keep === 'all') return all;
  const known = new Set(all.map(({ name }) => name));
  // This throws, and suggests the names that there are.
  for (const name of keep) if (!known.has(name)) columnIndex(members[0]!, members[0]!.schema, name);
  const wanted = new Set(keep);
  return all.filter(({ name }) => wanted.has(name));
}

function nameOf(members: readonly Member[], at: number): string {
  return members[at]!.name ?? `input ${at}`;
}

/** A sentence for the column, or each struct field in it, that some members lack. */
function describeGaps(
  members: readonly Member[],
  path: string,
  twins: readonly (Field | undefined)[],
  expected: readonly boolean[],
): string[] {
  const lacking = [...twins.keys()].filter((at) => expected[at] && !twins[at]);
  const names = listSome(lacking.map((at) => nameOf(members, at)));
  const owner = nameOf(members, twins.findIndex(Boolean));
  const own = `${describeValue(path)} is in ${owner}, but not in ${names}.`;
  const typed = twins.map((field) => (field && !isNull(field) ? field : undefined));
  const inner = alignChildren(typed).flatMap(({ name, twins: children }) =>
    describeGaps(members, name === '' ? path : `${path}.${name}`, children, typed.map(Boolean)),
  );
  return lacking.length > 0 ? [own, ...inner] : inner;
}

/** A sentence that names two members whose types for the column have no common one. */
function describeClash(members: readonly Member[], { name, twins }: Match): string {
  const firstOfType = new Map<string, number>();
  twins.forEach((field, at) => {
    if (field && !firstOfType.has(describeField(field))) firstOfType.set(describeField(field), at);
  });
  const kinds = [...firstOfType.values()];
  const pairs = kinds.flatMap((b, count) => kinds.slice(0, count).map((a) => [a, b]));
  const clash = pairs.find((pair) => !canWiden(pair.map((at) => twins[at]))) ?? kinds;
  const types = clash.map((at) => `${describeField(twins[at]!)} in ${nameOf(members, at)}`);
  return `${describeValue(name)} is ${types.join(', but ')}.`;
}

/** Refuses, with every cause, columns that some members lack or that no one type can hold. */
export function checkColumns(
  members: readonly Member[],
  matches: readonly Match[],
  union: boolean,
): void {
  const clashing = matches.filter(({ twins }) => !canWiden(twins));
  const all = members.map(() => true);
  const gaps = union
    ? []
    : matches.flatMap((match) =>
        clashing.includes(match) ? [] : describeGaps(members, match.name, match.twins, all),
      );
  const causes = [...clashing.map((match) => describeClash(members, match)), ...gaps];
  if (causes.length === 0) return;
  const lines = ['The inputs have different columns:', ...causes.slice(0, MOST_LISTED)];
  if (causes.length > MOST_LISTED) lines.push(`There are ${causes.length - MOST_LISTED} more.`);
  const remedies = [
    clashing.length > 0 && 'Give each column one type, or name only the others in `keep`.',
    gaps.length > 0 && 'To fill what is missing with nulls, pass `union: true`.',
  ];
  const message = `${lines.join('\n  ')}\n${remedies.filter(Boolean).join(' ')}`;
  throw new TensorcatError('SCHEMA_MISMATCH', message, { column: clashing[0]?.name });
}

function indexBits({ dictionary }: Field): number {
  return Number(dictionary?.indexType.parameters[0]);
}

function merge(all: readonly Held<Field | undefined>[], options: MergeMetadataOptions): Field {
  const present = all.filter((held): held is Held<Field> => held.value !== undefined);
  const typed = present.filter(({ value }) => !isNull(value));
  const held = typed.length > 0 ? typed : present;
  const twins = held.map(({ value }) => value);
  const { dictionary } = twins.reduce((a, b) => (indexBits(b) > indexBits(a) ? b : a));
  const children = alignChildren(twins).map((child) =>
    merge(
      child.twins.map((value, at) => ({ name: held[at]!.name, value })),
      options,
    ),
  );
  return {
    name: twins[0]!.name,
    type: commonType(twins.map(({ type }) => type))!,
    nullable: held.length < all.length || twins.some((field) => field.nullable),
    metadata: mergeFieldMetadata(held, options),
    children,
    dictionary,
  };
}

/** The one field for a column that has passed `checkColumns`. */
export function mergeColumn(
  twins: readonly Held<Field | undefined>[],
  options: MetadataOptions,
): Field {
  const { name } = twins.find(({ value }) => value)!.value!;
  return merge(twins, { ...options, subject: `metadata of column ${describeValue(name)}` });
}
