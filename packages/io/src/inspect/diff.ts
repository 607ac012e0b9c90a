import { createContext, type Context } from '@tensorcat/core';
import {
  describeMetadataValue,
  describeValue,
  invalidOption,
  isDropped,
  isNoTensor,
  optionText,
  sameMetadataValue,
  type MetadataOptions,
} from '@tensorcat/core/internal';
import { expandInputs, type InputRef } from '../inputs/expand.js';
import { describeLocation, parseLocation } from '../stores/location.js';
import {
  compareColumns,
  compareTensors,
  haveSameBytes,
  isLoose,
  type Mismatch,
  type Summarized,
  type Tolerance,
} from './compare-values.js';
import type { ReadFilesOptions } from './inspect.js';
import {
  columnKey,
  createSide,
  summarize,
  UNNAMED_INDEX,
  type ColumnSummary,
  type Side,
  type Stretch,
} from './side.js';
import { checkAllRead, checkApart, folderNamedBy } from './unread-files.js';
import type { ShownValue } from './values.js';

const MOST_SHOWN = 200;
/** NumPy's type codes. */
const [TEXT, COMPLEX] = [/^[<>|][US]\d/, /^[<>]c\d/];

export interface DiffOptions extends ReadFilesOptions, Tolerance {
  /** The metadata keys to leave out of the comparison. */
  dropMetadata?: MetadataOptions['dropMetadata'];
  /** Takes a folder that looks wrong, or that holds files which are not compared. */
  asGiven?: boolean;
}

/** `a` and `b` are what each side has. For a name, they say whether it has it. */
export interface Difference extends Mismatch {
  /** For metadata: every key that differs. `a` and `b` are the values of the first. */
  keys?: string[];
  message: string;
}

export interface DiffResult {
  equal: boolean;
  /** The entries whose values were found to agree. */
  entries: number;
  difference?: Difference;
}

type Options = DiffOptions & { context: Context };

/** An entry of each side. Two single entries may have any names, and then have no `key`. */
interface Pair {
  key?: string;
  left: ColumnSummary;
  right: ColumnSummary;
}

/**
 * Whether two sides have the same names, types, values and metadata, and if not, their first
 * difference. A side is a file or checkpoint of any format, or a folder or glob of shards.
 * @example
 * const { equal, difference } = await diffFiles('shards', 'all.parquet');
 */
export async function diffFiles(
  a: string | InputRef,
  b: string | InputRef,
  given: DiffOptions = {},
): Promise<DiffResult> {
  for (const option of ['rtol', 'atol'] as const) {
    const { [option]: value = 0 } = given;
    if (!Number.isFinite(value) || value < 0)
      throw invalidOption(option, value, 'Give a number, 0 or more.');
  }
  const options = { ...given, context: given.context ?? createContext(given) };
  const sides: Side[] = [];
  const folders: (string | undefined)[] = [];
  for (const input of [a, b]) {
    const refs = typeof input === 'string' ? await expandInputs([input], options) : [input];
    const name = describeLocation(typeof input === 'string' ? input : input.location);
    sides.push(createSide(name, refs, { ...options, readsAll: true }));
    folders.push(typeof input === 'string' ? await folderNamedBy(input) : undefined);
  }
  const isPipe = ({ refs }: Side): boolean =>
    refs.some(({ location }) => parseLocation(location).store === 'stdio');
  if (sides.every(isPipe))
    throw invalidOption('inputs', '-', 'Standard input can be read only once. Save one to a file.');
  for (const [at, side] of sides.entries()) await checkApart(side, folders[at], sides[1 - at]!);
  try {
    const read: Summarized[] = [];
    for (const side of sides) read.push({ ...side, ...(await summarize(side, options)) });
    const result = await compare(read[0]!, read[1]!, options);
    if (!result.equal || options.asGiven || options.select !== undefined) return result;
    for (const [at, folder] of folders.entries())
      if (folder) await checkAllRead(read[at]!, folder, options.context.signal);
    return result;
  } finally {
    for (const side of sides) await side.close();
  }
}

async function compare(a: Summarized, b: Summarized, options: Options): Promise<DiffResult> {
  let [entries, done] = [0, 0];
  function differ(found: Mismatch): DiffResult {
    const message = describe(found, a.name, b.name);
    return { equal: false, entries, difference: { ...found, message } };
  }
  const pairs = pairColumns(a, b);
  if (!Array.isArray(pairs)) return differ(pairs);
  const areTables = a.areTables && b.areTables;
  if (areTables && a.rows !== b.rows) return differ({ kind: 'shape', a: [a.rows], b: [b.rows] });

  function onBytes(count: number): void {
    done += count;
    options.context.onProgress?.({ phase: 'reading', done, total: Math.max(done, a.bytes) });
  }
  /** Why the first entry that is neither numbers nor a column could not be compared. */
  let uncompared: Error | undefined;
  /** Undefined if a table's column turns out to be no tensor. */
  async function asTensors({ key, left, right }: Pair): Promise<{ found?: Mismatch } | undefined> {
    const isPlain = !left.hasNoDType && !right.hasNoDType;
    try {
      const tolerance =
        isPlain || COMPLEX.test(left.storedType) ? options : { context: options.context };
      const found = await compareTensors(a, b, key, { ...tolerance, onBytes });
      if (!isPlain && left.storedType !== right.storedType)
        return { found: { kind: 'dtype', a: left.storedType, b: right.storedType } };
      return { found: found && TEXT.test(left.storedType) ? inCharacters(found) : found };
    } catch (error) {
      if (!isNoTensor(error)) throw error;
      if (a.areTables || b.areTables) return undefined;
      if (left.name !== right.name) throw error;
      uncompared ??= error as Error;
      return {};
    }
  }

  const columns: Pair[] = [];
  for (const pair of pairs) {
    const { left, right } = pair;
    const types: Mismatch | undefined = areTables
      ? compareTypes(left, right)
      : {
          kind: 'dtype',
          a: left.columnType ?? left.storedType,
          b: right.columnType ?? right.storedType,
        };
    // One tensor can be stored as several Arrow types, and a dtype that Arrow lacks as its bits.
    const tensors = types || isLoose(options) || options.as ? await asTensors(pair) : undefined;
    // Lists of one type may have another length in each shard, so their rows decide.
    const isTensor = tensors && (types || options.as || tensors.found?.kind !== 'shape');
    const found = isTensor ? tensors.found : types;
    if (found) return differ({ ...found, name: left.name });
    if (isTensor) entries++;
    else columns.push(pair);
  }
  const keys = columns.map(({ key }) => key);
  const cell = keys.length > 0 && (await compareColumns(a, b, keys, options));
  if (cell) {
    const { key, ...found } = cell;
    const pair = columns.find((own) => own.key === key)!;
    // In a tensor, the element that differs says more than its row.
    const element =
      found.kind === 'value' && Array.isArray(found.a) ? (await asTensors(pair))?.found : undefined;
    return differ({ ...(element?.kind === 'value' ? element : found), name: pair.left.name });
  }
  if (uncompared && !(await haveSameBytes(a, b, options.context))) throw uncompared;
  entries += columns.length;
  const difference = compareMetadata(a, b, pairs, options);
  return difference ? { equal: false, entries, difference } : { equal: true, entries };
}

/** Strings are compared as the codes of their characters, and padded with zeros. */
function inCharacters(found: Mismatch): Mismatch {
  const character = (code: ShownValue): ShownValue =>
    typeof code === 'number' && code <= 0x10ffff
      ? String.fromCodePoint(code).replace('\0', '')
      : code;
  return { ...found, a: character(found.a), b: character(found.b) };
}

function pairColumns(a: Summarized, b: Summarized): Pair[] | Mismatch {
  // A pandas index that only numbers the rows is compared where either side stores it as a column.
  const index = columnKey(UNNAMED_INDEX);
  if (![a, b].some(({ columns }) => columns.get(index)?.metadata.length)) {
    for (const { columns } of [a, b]) columns.delete(index);
  }
  if (a.single && b.single && !(a.namesCount && b.namesCount))
    return [{ left: a.single, right: b.single }];
  const lone = [...a.columns.keys(), ...b.columns.keys()].find(
    (key) => a.columns.has(key) !== b.columns.has(key),
  );
  if (lone === undefined)
    return Array.from(a.columns, ([key, left]) => ({ key, left, right: b.columns.get(key)! }));
  const { name } = (a.columns.get(lone) ?? b.columns.get(lone))!;
  return { kind: 'name', name, a: a.columns.has(lone), b: b.columns.has(lone) };
}

/** Types must be equal. Where a side's own shards differ in type, one family is enough: the values decide. */
function compareTypes(left: ColumnSummary, right: ColumnSummary): Mismatch | undefined {
  for (const path of new Set([...left.levels!.keys(), ...right.levels!.keys()])) {
    const [x, y] = [left, right].map(({ levels }) => levels!.get(path));
    if (x && y && x.size > 0 === y.size > 0) {
      const types = new Set([...x.keys(), ...y.keys()]);
      const families = new Set([...x.values(), ...y.values()]);
      if (types.size <= 1 || (families.size === 1 && Math.max(x.size, y.size) > 1)) continue;
    }
    const [a, b] = [x, y].map((own) => (own ? [...own.keys()].join(' and ') || 'null' : 'absent'));
    const where = path && `${left.name}${path} is `;
    return { kind: 'dtype', a: where + a!, b: b! };
  }
  return undefined;
}

/** A key's value from each row at which it changes. */
function valuesOf(stretches: readonly Stretch[], key: string): { row: number; value?: string }[] {
  return stretches
    .map(({ row, keys }, at) => ({ row: at && row, value: keys.get(key) }))
    .filter(({ value }, at, all) => at === 0 || !sameMetadataValue(value, all[at - 1]!.value));
}

function compareMetadata(
  a: Summarized,
  b: Summarized,
  pairs: readonly Pair[],
  options: Options,
): Difference | undefined {
  if (options.dropMetadata === 'all') return undefined;
  const scopes = pairs.map(
    ({ left, right }) => [left.name, left.metadata, right.metadata] as const,
  );
  // A single entry has its dataset's metadata among its own.
  if (pairs[0]?.left !== a.single || !a.single) scopes.unshift(['', a.metadata, b.metadata]);
  const textOf = (values: { value?: string }[]): string =>
    values
      .slice(0, 3)
      .map(({ value }) => describeMetadataValue(value))
      .join(', then ') || 'absent';
  let first: Difference | undefined;
  const keys = new Set<string>();
  for (const [name, left, right] of scopes) {
    const paths = [...left, ...right].flatMap((stretch) => [...stretch.keys.keys()]);
    for (const path of new Set(paths)) {
      const key = path.split('\0').at(-1)!;
      const [x, y] = [valuesOf(left, path), valuesOf(right, path)];
      const agree =
        x.length === y.length &&
        x.every(
          ({ row, value }, at) => row === y[at]!.row && sameMetadataValue(value, y[at]!.value),
        );
      if (agree || isDropped(key, options)) continue;
      keys.add(key);
      const what = `${describeValue(key)}${name ? ` of ${name}` : ''}`;
      const message = `The values are the same, but the metadata ${what} is ${textOf(x)} in ${a.name}, and ${textOf(y)} in ${b.name}.`;
      const values = { a: x[0]?.value ?? null, b: y[0]?.value ?? null };
      first ??= { kind: 'metadata', name: name || undefined, ...values, message };
    }
  }
  if (!first) return undefined;
  const option = optionText('dropMetadata', [...(options.dropMetadata ?? []), ...keys]);
  const message = `${first.message} To compare the rest, pass ${option}.`;
  return { ...first, keys: [...keys], message };
}

function describe({ kind, name, index, a, b }: Mismatch, nameA: string, nameB: string): string {
  if (kind === 'name') return `${name} is only in ${a ? nameA : nameB}`;
  const both = `${shorten(a)} in ${nameA}, ${shorten(b)} in ${nameB}`;
  if (name === undefined)
    return `The number of rows differs: ${String(a)} in ${nameA}, ${String(b)} in ${nameB}`;
  return `${name} differs ${index ? `at [${index.join()}]` : `in ${kind}`}: ${both}`;
}

function shorten(value: ShownValue): string {
  const text = typeof value === 'string' && /^\S+$/.test(value) ? value : JSON.stringify(value);
  return text.length > MOST_SHOWN ? `${text.slice(0, MOST_SHOWN)}...` : text;
}
