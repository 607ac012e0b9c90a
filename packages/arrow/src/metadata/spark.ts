// What Spark writes beside a table. It reads this schema in place of the file's own.
import { describeValue, refuseMetadata } from '@tensorcat/core/internal';
import { dtypeOf } from '../ipc/data-type.js';
import { Type } from '../ipc/generated.js';
import { metadataText, type Field, type Schema } from '../ipc/schema.js';
import { someField } from '../table/fields.js';
import { isList } from '../tensor/plan.js';
import { keptMembers, objectOf } from './json.js';
import type { Convention } from './types.js';

export const SPARK_VERSION = 'org.apache.spark.version';

const SPARK_TYPES: Partial<Record<string | number, string>> = {
  int8: 'byte',
  int16: 'short',
  int32: 'integer',
  int64: 'long',
  float32: 'float',
  float64: 'double',
  [Type.Bool]: 'boolean',
  [Type.Utf8]: 'string',
  [Type.LargeUtf8]: 'string',
  [Type.Utf8View]: 'string',
  [Type.Date]: 'date',
};

/** For the types that a cast or a partition key gives. */
function sparkType(field: Field): unknown {
  if (!isList(field)) return SPARK_TYPES[dtypeOf(field.type) ?? field.type.id];
  const elementType = sparkType(field.children[0]!);
  return elementType && { type: 'array', elementType, containsNull: true };
}

export const spark: Convention = {
  key: 'org.apache.spark.sql.parquet.row.metadata',
  columns: ({ fields }) =>
    Array.isArray(fields) ? new Map(fields.map((own) => [objectOf(own).name, own])) : undefined,
  columnKeys: (description) => objectOf(objectOf(description).metadata),
  update({ columns, options }) {
    const fields = columns.map(({ field, all, fitting, kept }) => ({
      name: field.name,
      type: objectOf(fitting[0]).type ?? sparkType(field),
      nullable: field.nullable,
      metadata: keptMembers(objectOf(all[0]).metadata, kept),
    }));
    const untyped = fields.find(({ type }) => !type);
    if (!untyped) return { type: 'struct', fields };
    // Without this document Spark reads the file's own schema, which has no column metadata.
    for (const key of fields.flatMap(({ metadata }) => Object.keys(metadata))) {
      const problem = `Spark's ${describeValue(key)} cannot be kept beside the type of column ${describeValue(untyped.name)}.`;
      refuseMetadata(key, problem, options);
    }
    return undefined;
  },
};

/** Spark before 3.0 wrote dates in the Julian calendar, and before 3.1 INT96 too, with no key to say so. */
export function impliedCalendar({ metadata, fields }: Schema): string[] {
  const version = metadataText(metadata, SPARK_VERSION) ?? '';
  const isDate = ({ type }: Field): boolean => type.id === Type.Date || type.id === Type.Timestamp;
  if (!/^([012]\.|3\.0\.)/.test(version) || !fields.some((field) => someField(field, isDate)))
    return [];
  const keys = version.startsWith('3') ? ['legacyINT96'] : ['legacyDateTime', 'legacyINT96'];
  return keys.map((key) => `org.apache.spark.${key}`);
}
