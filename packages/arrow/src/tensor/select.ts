import { describeValue, didYouMean, fileError, type Named } from '@tensorcat/core/internal';
import { listNames } from '../errors.js';
import { Type } from '../ipc/generated.js';
import type { Field, Schema } from '../ipc/schema.js';
import { hasTensorExtension, unknownExtensions } from './extensions.js';
import { elementsOf, innermost, isList, isListView, planColumn, type Column } from './plan.js';

function isNumeric(field: Field): boolean {
  return elementsOf(innermost(field)) !== undefined;
}

/** Whether its type is a tensor's: a tensor extension, or lists of numbers with no unknown meaning. */
export function isTensorField(field: Field): boolean {
  if (unknownExtensions(field).length > 0) return false;
  return hasTensorExtension(field) || (isList(field) && isNumeric(field));
}

/** Whether the type gives the length of its lists at every depth. */
export function hasFixedSize(field: Field): boolean {
  return (
    !isList(field) || (field.type.id === Type.FixedSizeList && hasFixedSize(field.children[0]!))
  );
}

/** The default column is the only one that passes the first of these that any passes. */
const PREFERENCES = [
  hasTensorExtension,
  (field: Field) => isList(field) && !isListView(field) && isNumeric(field),
  (field: Field) => isList(field) && isNumeric(field),
];

const REPEATED = -1;
const indexes = new WeakMap<Schema, Map<string, number>>();

function indexNames({ fields }: Schema): Map<string, number> {
  const byName = new Map<string, number>();
  fields.forEach(({ name }, index) => byName.set(name, byName.has(name) ? REPEATED : index));
  return byName;
}

export function columnIndex(file: Named, schema: Schema, name: string): number {
  // A job may look up each of thousands of columns.
  if (!indexes.has(schema)) indexes.set(schema, indexNames(schema));
  const index = indexes.get(schema)!.get(name);
  if (index === undefined) {
    const candidates = schema.fields.map((field) => field.name);
    const problem = `has no column ${describeValue(name)}. ${didYouMean(name, candidates)}Choose from ${listNames(candidates)}.`;
    throw fileError('SELECTION_NOT_FOUND', file, problem, { candidates });
  }
  if (index !== REPEATED) return index;
  const problem = `has several columns named ${describeValue(name)}. Rename all but one.`;
  throw fileError('AMBIGUOUS_SELECTION', file, problem, { candidates: [name] });
}

function defaultIndex(file: Named, { fields }: Schema): number {
  if (fields.length === 1) return 0;
  const preferred = PREFERENCES.map((test) => fields.filter(test)).find(
    (found) => found.length > 0,
  );
  if (preferred?.length === 1) return fields.indexOf(preferred[0]!);
  const candidates = (preferred ?? fields.filter(isNumeric)).map((field) => field.name);
  if (candidates.length === 0) {
    const columns = listNames(fields.map((field) => field.name)) || 'none';
    const problem = `has no column of numbers or booleans. Its columns are ${columns}.`;
    throw fileError('UNSUPPORTED_TYPE', file, problem);
  }
  throw fileError(
    'AMBIGUOUS_SELECTION',
    file,
    `has no one column that is clearly the tensor. Choose from ${listNames(candidates)} with \`select\`.`,
    { candidates },
  );
}

export function selectIndex(file: Named, schema: Schema, select?: string | number): number {
  return select === undefined
    ? defaultIndex(file, schema)
    : columnIndex(file, schema, String(select));
}

export function selectColumn(file: Named, schema: Schema, select?: string | number): Column {
  return planColumn(file, schema, selectIndex(file, schema, select));
}
