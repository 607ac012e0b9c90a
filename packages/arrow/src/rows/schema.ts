// The one schema that fits all the pieces of a stream of rows, by the rules of a join of tables.
import { TensorcatError } from '@tensorcat/core';
import { collectMismatches, describeValue, type MetadataOptions } from '@tensorcat/core/internal';
import { describeField, type Field, type Schema } from '../ipc/schema.js';
import { joinSchemaMetadata } from '../metadata/schema.js';
import { mergeColumn } from '../table/columns.js';
import { conformField } from '../table/conform.js';
import { sameLayout } from '../table/fields.js';
import { canWiden } from '../table/widen-type.js';
import type { Origin, SourceTable } from './column.js';

/** For each column of the output, in order, where its rows came from. */
export type Origins = Map<string, Set<Origin>>;

function describeOrigin({ field, table }: Origin): string {
  return `${describeField(field)} in ${table ? (table.name ?? 'a stream') : 'rows that you made'}`;
}

function mergeOrigins(name: string, origins: readonly Origin[], options: MetadataOptions): Field {
  const twins = origins.map(({ field }) => ({ ...field, name }));
  const held = twins.map((value, at) => ({ name: origins[at]!.table?.name, value }));
  if (canWiden(twins)) return mergeColumn(held, options);
  const firstOfType = new Map(
    origins.toReversed().map((origin) => [describeField(origin.field), origin]),
  );
  const types = [...firstOfType.values()].reverse().map(describeOrigin).join(', but ');
  const message = `The field ${describeValue(name)} is ${types}. Give it one type, or leave it out.`;
  throw new TensorcatError('SCHEMA_MISMATCH', message, { column: name });
}

/** Columns of different tables may use the same ids. Inner dictionaries come first. */
function numberDictionaries(fields: readonly Field[], ids = { next: 0n }): Field[] {
  return fields.map((field) => {
    const children = numberDictionaries(field.children, ids);
    return {
      ...field,
      children,
      dictionary: field.dictionary && { ...field.dictionary, id: ids.next++ },
    };
  });
}

export function mergeSchemas(origins: Origins, options: MetadataOptions): Schema {
  return collectMismatches(options, (collecting) => {
    const lists = Array.from(origins.values(), (own) => [...own]);
    const fields = Array.from(origins.keys(), (name, at) =>
      mergeOrigins(name, lists[at]!, collecting),
    );
    const tables = [...new Set(lists.flat().flatMap(({ table }) => table ?? []))];
    const columns = fields.map((field, at) => {
      const sources = new Map(
        lists[at]!.map((origin) => [origin.table, origin.source ?? origin.field]),
      );
      return { field, twins: tables.map((table) => sources.get(table)) };
    });
    const sideBySide = columns.some(
      ({ twins }) => twins.includes(undefined) && twins.some(Boolean),
    );
    // Their numbers of rows are left out, since a filter may have changed them.
    const inputs = tables.map(({ name, schema }) => ({ name, schema }));
    return {
      fields: numberDictionaries(fields),
      metadata: joinSchemaMetadata(inputs, columns, { ...collecting, sideBySide }),
      bigEndian: false,
    };
  });
}

function allowsNullsOf(written: Field, merged: Field): boolean {
  return (
    (written.nullable || !merged.nullable) &&
    written.children.every((child, at) => allowsNullsOf(child, merged.children[at]!))
  );
}

/** Refuses rows that would have changed a schema that is written already. */
export function checkFits(
  written: SourceTable,
  origins: Origins,
  { dropMetadata }: MetadataOptions,
): void {
  const { fields } = written.schema;
  const all: Origins = new Map();
  for (const field of fields)
    all.set(field.name, new Set([{ field, table: written }, ...origins.get(field.name)!]));
  // "all" cannot take back a key that is written, so the refusal says which keys to name.
  const merged = mergeSchemas(all, {
    dropMetadata: dropMetadata === 'all' ? undefined : dropMetadata,
  });
  for (const [at, field] of fields.entries()) {
    const needed = conformField(merged.fields[at]!, field);
    const fits = sameLayout(needed, field, false);
    if (fits && allowsNullsOf(field, needed)) continue;
    const [origin] = origins.get(field.name)!;
    const change = describeOrigin(origin!) + (fits ? ' and may be null' : '');
    const remedy = origin!.table
      ? 'Give all the inputs to one readRows call, which finds their common type first.'
      : 'Give the sink a `sample`: rows that show every type.';
    throw new TensorcatError(
      'SCHEMA_MISMATCH',
      `The field ${describeValue(field.name)} is now ${change}, but earlier rows were written as ${describeField(field)}. ${remedy}`,
      { column: field.name },
    );
  }
}
