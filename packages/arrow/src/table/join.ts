// Tables row after row, as one table. Joining tables is joining each column. No value is read
// until its rows are.
import {
  castSource,
  concatSources,
  fitEmpty,
  TensorcatError,
  type Context,
  type Dataset,
  type DType,
  type Entry,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';
import {
  collectMismatches,
  forEachConcurrently,
  invalidOption,
  isNoTensor,
  offsetsOf,
  sameShape,
  sumOf,
  withFields,
  type MetadataOptions,
} from '@tensorcat/core/internal';
import type { Field, Schema } from '../ipc/schema.js';
import { joinSchemaMetadata } from '../metadata/schema.js';
import { hasTensorExtension } from '../tensor/extensions.js';
import { elementsOf, innermost } from '../tensor/plan.js';
import { isTensorField } from '../tensor/select.js';
import {
  checkColumns,
  matchColumns,
  membersOf,
  mergeColumn,
  OPENS_AT_ONCE,
  type Member,
} from './columns.js';
import { indexAsColumn } from './computed.js';
import { describeColumn, setColumn, tableDataset } from './derive.js';
import { tableOf, type Table, type TableDataset } from './table.js';
import { untypedMembers, withTypesOf } from './untyped.js';
import { canWiden, isStoredAlike, type Match } from './widen-type.js';
import { inCommonDType, nullArray, widenArray } from './widen.js';

export interface JoinTablesOptions extends MetadataOptions {
  /** The columns to keep. Default: all. */
  keep?: readonly string[] | 'all';
  /** Columns and struct fields that some inputs lack are filled with nulls, and not refused. */
  union?: boolean;
  /** A named pandas range index becomes a column. Default: only in a join of several. */
  storeIndex?: boolean;
  context?: Context;
}

type Closable = Pick<TensorSource, 'close'>;

/** One input, and where it has each of the output's columns. */
interface Part extends Member {
  places: (number | undefined)[];
  /** The same, but only for the columns that it stores in the output's type. */
  unchanged: (number | undefined)[];
}

function checkKeep(keep: unknown): void {
  const isList = Array.isArray(keep) && keep.every((name) => typeof name === 'string');
  if (keep !== 'all' && !isList) {
    throw invalidOption('keep', keep, 'Give column names in an array, or "all".');
  }
}

/**
 * Libraries store the same tensors in different types: Ray's, Arrow's, or plain lists. Where that is
 * all that differs, the column gets the first input's kind of type in every input.
 */
async function withOneTensorType(
  members: Member[],
  { name, places, twins }: Match,
  closables: Closable[],
): Promise<Member[]> {
  if (canWiden(twins) || !twins.every((field) => field && isTensorField(field))) return members;
  const sources: TensorSource[] = [];
  try {
    for (const [at, { dataset }] of members.entries()) {
      closables.push((sources[at] = await dataset.entries[places[at]!]!.open()));
    }
  } catch (error) {
    if (isNoTensor(error)) return members;
    throw error;
  }
  const tensors = inCommonDType(sources);
  if (!tensors || !joinedSpec(tensors)) return members;
  const extension = hasTensorExtension(twins[0]!);
  const options = { replaces: name, extension, plainList: !extension };
  return Promise.all(
    members.map(async (member, at) => {
      const dataset = await setColumn(member.dataset, name, tensors[at]!, options);
      closables.push(dataset);
      return { ...member, dataset, schema: dataset.table.schema };
    }),
  );
}

function joinSchemas(members: Member[], matches: Match[], given: MetadataOptions): Schema {
  return collectMismatches(given, (options) => {
    const columns = matches.map(({ twins }) => ({
      field: mergeColumn(
        twins.map((value, at) => ({ name: members[at]!.name, value })),
        options,
      ),
      twins,
    }));
    return {
      fields: columns.map(({ field }) => field),
      metadata: joinSchemaMetadata(members, columns, options),
      bigEndian: false,
    };
  });
}

function partOf(member: Member, places: Part['places'], { fields }: Schema): Part {
  const unchanged = places.map((place, column) =>
    place !== undefined && isStoredAlike(member.schema.fields[place]!, fields[column]!)
      ? place
      : undefined,
  );
  return withFields(member, { places, unchanged });
}

function readParts(parts: readonly Part[], { fields }: Schema): Table['read'] {
  const starts = offsetsOf(parts.map(({ rows }) => rows));
  return async function* (columns, { from, to }, options) {
    for (const [at, { dataset, rows, places, unchanged }] of parts.entries()) {
      const start = starts[at]!;
      const range = { from: Math.max(0, from - start), to: Math.min(rows, to - start) };
      // An input with no rows may still bring a dictionary.
      if (range.from > range.to || (range.from === range.to && rows > 0)) continue;
      const present = columns.flatMap((column) => places[column] ?? []);
      const batches =
        present.length > 0
          ? tableOf(dataset).read(present, range, options)
          : [{ rows: range.to - range.from, columns: [] }];
      for await (const batch of batches) {
        let next = 0;
        const slices = columns.map((column) => {
          if (places[column] === undefined) {
            return { array: nullArray(fields[column]!, batch.rows), from: 0, to: batch.rows };
          }
          const slice = batch.columns[next++]!;
          if (unchanged[column] !== undefined) return slice;
          return { ...slice, array: widenArray(slice.array, fields[column]!) };
        });
        yield { ...batch, columns: slices };
      }
    }
  };
}

/** Undefined unless each is known to be a tensor, and their rows have one shape. */
function joinedSpec(specs: (TensorSpec | undefined)[], dtype?: DType): TensorSpec | undefined {
  const [first] = specs;
  const fits = (spec?: TensorSpec): boolean =>
    spec !== undefined && sameShape(spec.shape.slice(1), first!.shape.slice(1));
  if (!specs.every(fits)) return undefined;
  const rows = sumOf(specs.map((spec) => spec!.shape[0]!));
  return { dtype: dtype ?? first!.dtype, shape: first!.shape.with(0, rows) };
}

/** The column as a tensor. What opening it opens is added to `opened`. */
function joinedEntry(parts: Part[], column: number, field: Field, opened: Closable[]): Entry {
  const isWidened = parts.some(({ unchanged }) => unchanged[column] === undefined);
  const dtype = isWidened ? elementsOf(innermost(field))?.dtype : undefined;
  const entryIn = ({ dataset, places }: Part): Entry | undefined =>
    dataset.entries[places[column] ?? -1];

  async function openPart(part: Part): Promise<TensorSource> {
    const source = await entryIn(part)?.open();
    if (!source) {
      const message = `${part.name ?? 'An input'} has no column "${field.name}", and a tensor holds no nulls.`;
      throw new TensorcatError('NULL_VALUES', message);
    }
    opened.push(source);
    return dtype && dtype !== source.dtype ? castSource(source, dtype) : source;
  }

  return {
    ...describeColumn(field),
    spec: joinedSpec(
      parts.map((part) => entryIn(part)?.spec),
      dtype,
    ),
    async open() {
      const sources: TensorSource[] = [];
      await forEachConcurrently(parts.entries(), OPENS_AT_ONCE, async ([at, part]) => {
        sources[at] = await openPart(part);
      });
      return concatSources(fitEmpty(sources), { axis: 0, limits: false });
    },
  };
}

/**
 * The inputs' rows, one input after another. Each column keeps its type, or gets the one that holds
 * the values of all inputs. A named pandas range index becomes a column. Closing the result leaves
 * the inputs open.
 * @example
 * const joined = await joinTables([first, second]);
 * for await (const chunk of await encodeTable(joined)) await send(chunk);
 */
export async function joinTables(
  inputs: readonly Dataset[],
  options: JoinTablesOptions = {},
): Promise<TableDataset> {
  const { keep = 'all', union = false, storeIndex = inputs.length > 1 } = options;
  checkKeep(keep);
  const given = await membersOf(inputs);
  const indexed = storeIndex ? indexAsColumn(given) : { members: given, columns: [] };
  const names = keep === 'all' ? keep : [...keep, ...indexed.columns];
  const opened: Closable[] = [];
  const wanted = names === 'all' ? undefined : new Set(names);
  const untyped = untypedMembers(indexed.members);
  let typed = indexed.members.filter((member) => !untyped.has(member));
  for (const match of matchColumns(typed, 'all')) {
    if (wanted?.has(match.name) ?? true) typed = await withOneTensorType(typed, match, opened);
  }
  const typedFields = typed.map(({ schema }) => schema.fields);
  let next = 0;
  const members = indexed.members.flatMap((member) => {
    if (!untyped.has(member)) return typed[next++]!;
    if (!union) return [];
    return {
      ...member,
      schema: { ...member.schema, fields: withTypesOf(member.schema.fields, typedFields) },
    };
  });
  const matches = matchColumns(members, names);
  checkColumns(members, matches, union);
  const schema = joinSchemas(members, matches, options);
  const read = new Set(typed);
  const parts = members.flatMap((member, at) => {
    const places = matches.map((match) => match.places[at]);
    return read.has(member) ? partOf(member, places, schema) : [];
  });
  const rows = sumOf(parts.map((part) => part.rows));
  const tables = parts.map(({ dataset }) => tableOf(dataset));
  const table: Table = {
    schema,
    context: options.context ?? tables[0]!.context,
    spans: parts.map(({ dataset, rows: to, places, unchanged }) => ({
      dataset,
      from: 0,
      to,
      columns: places.map((place, column) =>
        place === undefined ? 'constant' : unchanged[column],
      ),
    })),
    isPart: tables.some(({ isPart }) => isPart),
    isUnbatched: tables.every(({ isUnbatched }) => isUnbatched),
    tensors: tables.flatMap(({ tensors }) => tensors ?? []),
    countRows: async () => rows,
    read: readParts(parts, schema),
  };
  const filled = rows > 0 ? parts.filter((part) => part.rows > 0) : parts;
  const entries = schema.fields.map((field, at) => joinedEntry(filled, at, field, opened));
  return {
    ...tableDataset(inputs, table, rows, entries),
    async close() {
      for (const closable of opened.splice(0).reverse()) await closable.close?.();
    },
  };
}
