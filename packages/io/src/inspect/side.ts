// One side of a comparison: a file, or the shards of a folder or glob. It reads each file for itself,
// and shares no code with a join.
import type { Field, TypeLevel } from '@tensorcat/arrow/internal';
import { byteSize, type Context, type Entry } from '@tensorcat/core';
import {
  isWritersNote,
  withDimNames,
  type EntryMetadata,
  type MetadataOptions,
} from '@tensorcat/core/internal';
import { loadArrow, readMetadata } from '../formats/metadata/entry.js';
import { driverOfName, hasTensorSuffix } from '../formats/registry.js';
import type { InputRef } from '../inputs/expand.js';
import {
  chosenEntries,
  openDatasets,
  type OpenDatasetOptions,
  type OpenedDataset,
} from '../inputs/open-dataset.js';
import { closeAll } from '../formats/held.js';

const MOST_OPEN_FILES = 8;
export const UNNAMED_INDEX = '__index_level_0__';

type Keys = ReadonlyMap<string, string>;
/** The family of each. */
type Types = Map<string, string>;
const NO_KEYS: Keys = new Map();

/** A dataset's or a column's metadata, from one row up to the next stretch's. */
export interface Stretch {
  row: number;
  keys: Keys;
}

/** A column that is not stored: a partition key, or a pandas range index. */
export interface ImpliedColumn {
  type: 'int32' | 'int64' | 'string';
  cellAt(row: number): bigint | string | null;
}

/** One object of one file. */
export interface Shard {
  dataset: OpenedDataset;
  /** By `columnKey`. */
  entries: Map<string, Entry>;
  implied: Map<string, ImpliedColumn>;
  rows: number;
}

export interface ColumnSummary {
  name: string;
  /** The files that have it. */
  files: number[];
  /** For each level of a table's column, the types that it has in any shard. */
  levels?: Map<string, Types>;
  storedType: string;
  /** In a table, its whole type. `storedType` is only the dtype, if the header shows a tensor. */
  columnType?: string;
  /** Its type is no dtype, so its bits or its parts are compared. */
  hasNoDType?: boolean;
  metadata: Stretch[];
}

/** What the headers of a side's shards say. */
export interface Summary {
  columns: Map<string, ColumnSummary>;
  metadata: Stretch[];
  rows: number;
  areTables: boolean;
  /** Set if each shard has one entry, under whatever name. It has the datasets' metadata too. */
  single?: ColumnSummary;
  /** Set for whole tables, in which a column's name counts even if it is the only one. */
  namesCount: boolean;
  bytes: number;
  formats: Set<string>;
}

export interface Side {
  name: string;
  refs: readonly InputRef[];
  /** The tensor files that an index led to. */
  listed: Set<string>;
  /** The shards stay open until several other files have been asked for. */
  open(file: number): Promise<Shard[]>;
  close(): Promise<void>;
}

/** A table may have several columns of one name, which are paired in order. */
export function columnKey(name: string, earlier = 0): string {
  return `${earlier} ${name}`;
}

async function shardOf(dataset: OpenedDataset, { partition = [] }: InputRef): Promise<Shard> {
  const { selection, table } = dataset;
  const entries = new Map<string, Entry>();
  for (const entry of chosenEntries(dataset)) {
    let earlier = 0;
    while (entries.has(columnKey(entry.name, earlier))) earlier++;
    entries.set(columnKey(entry.name, earlier), entry);
  }
  const rows = (await table?.countRows()) ?? [...entries.values()][0]?.spec?.shape[0] ?? 1;
  const implied = new Map<string, ImpliedColumn>();
  const shard = { dataset, entries, implied, rows };
  if (!table || selection !== undefined) return shard;
  for (const { name, type, value } of partition) {
    const cell = typeof value === 'number' ? BigInt(value) : value;
    if (!entries.has(columnKey(name))) implied.set(name, { type, cellAt: () => cell });
  }
  const { rangeIndexOf, indexColumnName } = await loadArrow();
  const range = rangeIndexOf(table.schema.metadata, rows);
  if (range) {
    const name = entries.has(columnKey(indexColumnName(range)))
      ? UNNAMED_INDEX
      : indexColumnName(range);
    const cellAt = (row: number): bigint => BigInt(range.start) + BigInt(row) * BigInt(range.step);
    if (!entries.has(columnKey(name))) implied.set(name, { type: 'int64', cellAt });
  }
  return shard;
}

export function createSide(
  name: string,
  refs: readonly InputRef[],
  options: OpenDatasetOptions & { context: Context },
): Side {
  const opened = new Map<number, { datasets: OpenedDataset[]; shards: Shard[] }>();
  const listed = new Set<string>();
  const checkLocation = (location: string): unknown =>
    hasTensorSuffix(location) && listed.add(location);
  async function closeFile(file: number): Promise<void> {
    await closeAll(opened.get(file)!.datasets);
    opened.delete(file);
  }
  return {
    name,
    refs,
    listed,
    async open(file) {
      if (opened.has(file)) return opened.get(file)!.shards;
      if (opened.size === MOST_OPEN_FILES) await closeFile([...opened.keys()][0]!);
      const ref = refs[file]!;
      const { location, select = options.select } = ref;
      // A table's columns are known from its schema, with no need to find which are tensors.
      const schemaOnly = driverOfName(location)?.table;
      const opening = { ...options, select, checkLocation, schemaOnly };
      const datasets = await openDatasets(location, opening);
      const shards: Shard[] = [];
      opened.set(file, { datasets, shards });
      for (const dataset of datasets) shards.push(await shardOf(dataset, ref));
      return shards;
    },
    async close() {
      for (const file of [...opened.keys()]) await closeFile(file);
    },
  };
}

/** The metadata that is compared. Leading axes with no name are left out of `dim_names`. */
function keysOf(entry: EntryMetadata): Keys {
  const { metadata, dimNames = [] } = entry;
  if (!metadata?.size && dimNames.length === 0) return NO_KEYS;
  const all = metadata?.has('dim_names') ? metadata : withDimNames(entry, dimNames.length);
  const compared = [...all].filter(([key, value]) => !isWritersNote(key, value));
  return new Map(
    compared.map(([key, value]) => [
      key,
      key === 'dim_names' ? value.replace(/^\[("",)+/, '[') : value,
    ]),
  );
}

function extend(stretches: Stretch[], row: number, keys: Keys): void {
  const last = stretches.at(-1)?.keys;
  if (last?.size !== keys.size || [...keys].some(([key, value]) => last.get(key) !== value))
    stretches.push({ row, keys });
}

/** A column's metadata at all levels. Undefined for a column of the null type, which has no values. */
async function columnKeys(
  field: Field,
  levels: readonly TypeLevel[],
  own: Keys,
): Promise<Keys | undefined> {
  if (levels.at(-1)!.type === undefined && levels.every(({ keys }) => !keys)) return undefined;
  const keys = new Map(own);
  const [extension] = (await loadArrow()).unknownExtensions(field);
  // With its parameters, since columns of different types can still be equal as tensors.
  if (extension)
    keys.set('extension', levels.find(({ type }) => type?.includes(extension))?.type ?? extension);
  for (const { path, keys: metadata } of levels)
    for (const [key, value] of keysOf({ metadata })) keys.set(`${path}\0${key}`, value);
  return keys;
}

async function addShard(
  summary: Summary,
  shard: Shard,
  file: number,
  options: MetadataOptions,
): Promise<void> {
  const { dataset, entries, implied } = shard;
  const read = await readMetadata(dataset, options);
  const shared = keysOf(read);
  const arrow = dataset.table && (await loadArrow());
  /** Adds this shard to a column's summary, or begins that. */
  function add(
    known: ColumnSummary | undefined,
    { name, storedType, spec }: Pick<Entry, 'name' | 'storedType' | 'spec'>,
    levels: readonly TypeLevel[] = [],
    keys?: Keys,
  ): ColumnSummary {
    const column: ColumnSummary = known ?? {
      name,
      files: [],
      storedType: spec?.dtype ?? storedType,
      columnType: arrow && storedType,
      hasNoDType: !arrow && !spec,
      metadata: [],
    };
    if (column.files.at(-1) !== file) column.files.push(file);
    for (const { path, type, family } of levels) {
      const types =
        (column.levels ??= new Map<string, Types>()).get(path) ?? new Map<string, string>();
      column.levels.set(path, type === undefined ? types : types.set(type, family));
    }
    if (keys) extend(column.metadata, summary.rows, keys);
    return column;
  }
  const isSingle =
    entries.size === 1 &&
    [...implied.keys()].every((name) => name === UNNAMED_INDEX) &&
    (summary.single || summary.formats.size === 0);
  if (!isSingle) summary.single = undefined;
  const fields = new Map(
    dataset.table?.schema.fields.map((field, at) => [dataset.entries[at], field]),
  );
  for (const [key, entry] of entries) {
    const field = fields.get(entry);
    const levels = field && arrow!.typeLevels(field);
    const own = keysOf(read.of(entry));
    const keys = levels ? await columnKeys(field, levels, own) : own;
    summary.columns.set(key, add(summary.columns.get(key), entry, levels, keys));
    if (!field && entry.spec) summary.bytes += byteSize(entry.spec);
    if (!isSingle) continue;
    // A Tensor message has one place for the metadata of both the file and its entry.
    const both = new Map(shared);
    for (const [name, value] of keys ?? [])
      both.set((both.get(name) ?? value) === value ? name : `\0${name}`, value);
    summary.single = add(summary.single, entry, levels, both);
  }
  for (const [name, { type }] of implied) {
    const [key, levels] = [columnKey(name), arrow!.typeLevels(await impliedField(type))];
    summary.columns.set(key, add(summary.columns.get(key), { name, storedType: type }, levels));
  }
  extend(summary.metadata, summary.rows, shared);
  summary.rows += shard.rows;
  if (arrow) summary.bytes += dataset.object.bytes.size;
  summary.areTables &&= Boolean(arrow);
  summary.namesCount ||= dataset.selection === undefined && Boolean(arrow?.isTable(dataset));
  summary.formats.add(dataset.format);
}

export async function impliedField(type: ImpliedColumn['type']): Promise<Field> {
  const { STORED_TYPES, Type } = await loadArrow();
  const stored = type === 'string' ? { id: Type.Utf8, parameters: [] } : STORED_TYPES[type];
  return { name: '', nullable: true, type: stored, children: [], metadata: new Map() };
}

/** A shard with no rows often has no real types either, so it counts only if all are such. */
export function isEmpty({ dataset, entries, rows }: Shard): boolean {
  return rows === 0 && (Boolean(dataset.table) || entries.size === 1);
}

export async function summarize(
  side: Side,
  options: MetadataOptions & { context: Context },
): Promise<Summary> {
  const [filled, empty] = [0, 1].map((): Summary => ({
    columns: new Map(),
    metadata: [],
    rows: 0,
    areTables: true,
    namesCount: false,
    bytes: 0,
    formats: new Set(),
  })) as [Summary, Summary];
  for (const file of side.refs.keys()) {
    for (const shard of await side.open(file))
      await addShard(isEmpty(shard) ? empty : filled, shard, file, options);
    options.context.onProgress?.({ phase: 'headers', done: file + 1, total: side.refs.length });
  }
  return filled.formats.size > 0 ? filled : empty;
}
