// What pandas writes beside a table: each column's dtype, and which columns are the index.
// https://pandas.pydata.org/docs/development/developer.html
import { describeValue, refuseMetadata } from '@tensorcat/core/internal';
import type { Field, Metadata } from '../ipc/schema.js';
import { isObject, jsonAt, keptMembers, objectOf, withJson, type JsonObject } from './json.js';
import type { Convention, DescribedJoin } from './types.js';

const PANDAS = 'pandas';
const UNNAMED_INDEX = '__index_level_0__';
/** The dtypes that hold a null without turning into floats or objects. */
const NULLABLE_DTYPE = /^(U?Int|Float|boolean)|\[pyarrow\]$/;

/** An index that has no column. */
export interface RangeIndex {
  kind: 'range';
  name: unknown;
  start: number;
  stop: number;
  step: number;
}

interface Frame extends JsonObject {
  index_columns: unknown[];
  columns: JsonObject[];
}

function isFrame(document: JsonObject | undefined): document is Frame {
  const { index_columns: index, columns } = document ?? {};
  return Array.isArray(index) && Array.isArray(columns) && columns.every(isObject);
}

export function frameOf(metadata: Metadata): Frame | undefined {
  const document = jsonAt(metadata, PANDAS);
  return isFrame(document) ? document : undefined;
}

export function statedRange(metadata: Metadata): RangeIndex | undefined {
  const [index, ...more] = frameOf(metadata)?.index_columns ?? [];
  if (!isObject(index) || index.kind !== 'range' || more.length > 0) return undefined;
  const { name = null, start, stop, step } = index as unknown as RangeIndex;
  const isValid = [start, stop, step].every(Number.isSafeInteger);
  return isValid ? { kind: 'range', name, start, stop, step } : undefined;
}

/** As pandas does, it ignores a range that is not as long as the table. */
export function rangeIndexOf(metadata: Metadata, rows: number): RangeIndex | undefined {
  const range = statedRange(metadata);
  const length = range && Math.max(0, Math.ceil((range.stop - range.start) / range.step));
  return length === rows ? range : undefined;
}

/** The column that pandas would store the index in. It has a stand-in name if one of `fields` has its own. */
export function indexColumnName({ name }: RangeIndex, fields: readonly Field[] = []): string {
  if (name === null || fields.some((field) => field.name === name)) return UNNAMED_INDEX;
  return typeof name === 'string' ? name : JSON.stringify(name);
}

export function withIndexInColumn(metadata: Metadata, range: RangeIndex, column: string): Metadata {
  const frame = frameOf(metadata)!;
  const types = { pandas_type: 'int64', numpy_type: 'int64', metadata: null };
  const columns = [...frame.columns, { name: range.name, field_name: column, ...types }];
  return withJson(metadata, PANDAS, { ...frame, index_columns: [column], columns });
}

/** For rows `from` up to `to` of a table that has `rows`. */
export function sliceFrame(metadata: Metadata, rows: number, from: number, to: number): Metadata {
  const range = rangeIndexOf(metadata, rows);
  if (!range) return metadata;
  const [start, stop] = [from, to].map((row) => range.start + row * range.step);
  const index_columns = [{ ...range, start, stop }];
  return withJson(metadata, PANDAS, { ...frameOf(metadata), index_columns });
}

export function withoutUnnamedRange(metadata: Metadata): Metadata {
  const frame = frameOf(metadata);
  const [index] = frame?.index_columns ?? [];
  if (!isObject(index) || (index.name ?? null) !== null) return metadata;
  return withJson(metadata, PANDAS, { ...frame, index_columns: [] });
}

export function countsRows({ name, start, step }: RangeIndex): boolean {
  return name === null && start === 0 && step === 1;
}

/** One range for all the rows, if there is one. A named range that is lost is refused. */
function joinRanges({ inputs, options }: DescribedJoin): RangeIndex | undefined {
  const ranges = inputs.map(({ schema, rows }) => rangeIndexOf(schema.metadata, rows ?? NaN));
  const stated = ranges.filter((range) => range !== undefined);
  const first = stated.find((range) => !countsRows(range)) ?? stated[0];
  if (!first) return undefined;
  if (options.sideBySide) {
    const same = (range: RangeIndex): boolean => JSON.stringify(range) === JSON.stringify(first);
    if (stated.every((range) => countsRows(range) || same(range))) return first;
  } else if (stated.length === ranges.length) {
    const { name, start, step } = stated[0]!;
    let stop = start;
    const follows = stated.map((range, at) => {
      const isNext = range.name === name && range.step === step && range.start === stop;
      stop += inputs[at]!.rows! * step;
      return isNext;
    });
    if (follows.every(Boolean) || stated.every(countsRows)) return { ...stated[0]!, stop };
  }
  const named = stated.find(({ name }) => name !== null);
  if (named) {
    const problem = `The pandas index ${describeValue(named.name)} is not the same in all inputs.`;
    refuseMetadata('pandas_index', problem, options);
  }
  return undefined;
}

/** If the inputs disagree on which columns are the index, those become ordinary columns. */
function joinIndexes(join: DescribedJoin): unknown[] {
  const range = joinRanges(join);
  if (range && range.name !== null) return [range];
  const levels = join.inputs.flatMap(({ document }, at) => {
    const names = isFrame(document) ? document.index_columns : [];
    const kept = names.flatMap(
      (name) => join.columns.find(({ twins }) => twins[at]?.name === name)?.field.name ?? [],
    );
    return join.options.sideBySide && kept.length === 0 ? [] : [kept];
  });
  const [first = []] = levels;
  if (first.length > 0 && levels.every((names) => String(names) === String(first))) return first;
  return range ? [range] : [];
}

export const pandas: Convention = {
  key: PANDAS,
  columns: (document) =>
    isFrame(document)
      ? new Map(document.columns.map((column) => [column.field_name ?? column.name, column]))
      : undefined,
  tableKeys: ({ attributes }) => objectOf(attributes),
  update(join) {
    const { first, kept } = join;
    const index = joinIndexes(join);
    const columns = join.columns.flatMap(({ field: { name }, fitting }) => {
      const found = fitting.map(objectOf);
      const best = found.find((own) => NULLABLE_DTYPE.test(String(own.numpy_type))) ?? found[0];
      if (!best) return [];
      const keepsName =
        (best.field_name ?? best.name) === name && (best.name !== null || index.includes(name));
      return keepsName ? best : { ...best, name, field_name: name };
    });
    // pandas converts every column's name to the type of these labels, which a new name may not fit.
    const labels = JSON.stringify(first.column_indexes);
    const labelsFit =
      join.inputs.every(({ document }) => JSON.stringify(document?.column_indexes) === labels) &&
      join.columns.every(({ field, all }) =>
        all.some((own) => objectOf(own).field_name === field.name),
      );
    return {
      ...first,
      index_columns: index,
      column_indexes: labelsFit ? first.column_indexes : [],
      columns,
      attributes: isObject(first.attributes) ? keptMembers(first.attributes, kept) : undefined,
    };
  },
};

/** A second copy of a frame's `attrs`, which pandas writes to Parquet. */
export const pandasAttrs: Convention = {
  key: 'PANDAS_ATTRS',
  columns: () => new Map(),
  tableKeys: (document) => document,
  update: ({ first, kept }) => keptMembers(first, kept),
};
