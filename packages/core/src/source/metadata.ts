// The one rule for metadata, whatever the format: a key that is equal in all inputs is kept, and any
// other is refused unless the caller drops it.
import { describeValue, invalidOption, optionText, TensorcatError } from '../errors/errors.js';
import { limitExceeded } from '../errors/file-errors.js';

/** What an entry says of its values. */
export interface EntryMetadata {
  metadata?: ReadonlyMap<string, string>;
  /** Of the last axes. An axis with no name has "". */
  dimNames?: readonly string[];
}

/** What the file of one tensor says beside its values. */
export interface TensorMetadata {
  /** A schema's metadata, or safetensors' `__metadata__`. */
  dataset?: Record<string, string>;
  /** That of the column, or of the Tensor message. */
  entry?: Record<string, string>;
  /** One for each axis. An axis with no name has "". */
  dimNames?: readonly string[];
}

export interface MetadataHolder {
  name?: string;
  metadata: ReadonlyMap<string, string>;
}

export interface MetadataOptions {
  /** The keys to leave out of the output. "all" stands for every key that would be refused. */
  dropMetadata?: readonly string[] | 'all';
}

interface Mismatch {
  problem: string;
  inputs: string[];
}

export interface MergeMetadataOptions extends MetadataOptions {
  /** For messages. Default "metadata". */
  subject?: string;
  /** Set by `collectMismatches`. It holds the first mismatch of each key. */
  mismatches?: Map<string, Mismatch>;
}

/** The key of an entry's metadata that has NumPy's name of a time type, such as "datetime64[ns]". */
export const TIME_TYPE_KEY = 'numpy.dtype';
const DIM_NAMES = 'dim_names';
const SHOWN_LENGTH = 120;
const SHOWN_PROBLEMS = 10;
const MAX_JSON_DEPTH = 32;
/** pandas writes six values for each column. */
const MAX_JSON_VALUES = 600_000;

/** Keys with which known writers describe themselves or their storage, and not the values. */
const WRITERS_NOTES = new Set([
  'created_by',
  'original.created.by',
  'writer.model.name',
  'org.apache.spark.version',
  'com.databricks.spark.clusterId',
  'com.databricks.spark.jobGroupId',
  'content_defined_chunking',
  'PARQUET:field_id',
  '_PL_CATEGORICAL',
  '_PL_CATEGORICAL2',
]);

/** Such a key is kept if all inputs agree on it, and otherwise goes in silence. */
export function isWritersNote(key: string, value: string): boolean {
  // With `format`, a safetensors file names the framework that saved it.
  return WRITERS_NOTES.has(key) || (key === 'format' && /^(pt|np|tf|flax|mlx)$/.test(value));
}

export function isDropped(key: string, { dropMetadata = [] }: MetadataOptions): boolean {
  return dropMetadata !== 'all' && dropMetadata.includes(key);
}

/** Undefined if it is no JSON. Parsing takes dozens of bytes for each value, so they are counted first. */
export function parseMetadataJson(text = ''): unknown {
  const starts = /[,[{]/g;
  for (let values = 0; starts.test(text); values++) {
    if (values < MAX_JSON_VALUES) continue;
    const remedy = 'Write the file again without that metadata.';
    throw limitExceeded('A metadata value', 'too many JSON values', MAX_JSON_VALUES, remedy);
  }
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function sameJson(a: unknown, b: unknown, depth = 0): boolean {
  if (!a || !b || typeof a !== 'object' || typeof b !== 'object') return Object.is(a, b);
  const members = new Map(Object.entries(b));
  return (
    depth < MAX_JSON_DEPTH &&
    Array.isArray(a) === Array.isArray(b) &&
    Object.keys(a).length === members.size &&
    Object.entries(a).every(([key, value]) => sameJson(value, members.get(key), depth + 1))
  );
}

/** JSON objects and arrays are equal whatever their spacing and the order of their members. */
export function sameMetadataValue(a: string | undefined, b: string | undefined): boolean {
  if (a === b) return true;
  // JSON.parse rounds an integer of 16 digits or more.
  if (!/^[[{]/.test(a ?? '') || /(?<![.\d])\d{16}/.test(`${a} ${b}`)) return false;
  const value = parseMetadataJson(a);
  return value !== undefined && sameJson(value, parseMetadataJson(b));
}

/** A value, short and safe to put in a message. */
export function describeMetadataValue(text: string | undefined): string {
  if (text === undefined) return 'absent';
  const json = /^[[{][ -_a-~]*$/.test(text) ? text : JSON.stringify(text);
  return json.length > SHOWN_LENGTH ? `${json.slice(0, SHOWN_LENGTH)}...` : json;
}

function checkDropMetadata({ dropMetadata: keys = [] }: MetadataOptions): void {
  if (keys === 'all' || (Array.isArray(keys) && keys.every((key) => typeof key === 'string')))
    return;
  throw invalidOption('dropMetadata', keys, 'Give keys in an array, or "all".');
}

/** Runs merges, and then throws one METADATA_MISMATCH for all the keys that they refused. */
export function collectMismatches<O extends MergeMetadataOptions, T>(
  options: O,
  merge: (options: O & MergeMetadataOptions) => T,
): T {
  if (options.mismatches) return merge(options);
  checkDropMetadata(options);
  const mismatches = new Map<string, Mismatch>();
  const result = merge({ ...options, mismatches });
  if (mismatches.size === 0) return result;
  const keys = [...mismatches.keys()];
  const found = [...mismatches.values()];
  const problems = found.slice(0, SHOWN_PROBLEMS).map(({ problem }) => problem);
  if (found.length > SHOWN_PROBLEMS)
    problems.push(`${found.length - SHOWN_PROBLEMS} more keys are refused.`);
  const drop = [...(options.dropMetadata ?? []), ...keys];
  const option = optionText('dropMetadata', drop.length <= 100 ? drop : 'all');
  const remedy = `To go on without ${keys.length > 1 ? 'these keys' : 'this key'}, pass ${option}.`;
  const { inputs } = found[0]!;
  throw new TensorcatError('METADATA_MISMATCH', [...problems, remedy].join(' '), {
    key: keys[0],
    keys,
    inputs,
    location: inputs[1],
  });
}

/** For a key that the output cannot have. It is a mismatch, unless the caller drops it. */
export function refuseMetadata(
  key: string,
  problem: string,
  options: MergeMetadataOptions,
  inputs: string[] = [],
): void {
  collectMismatches(options, ({ dropMetadata, mismatches }) => {
    if (dropMetadata === 'all' || isDropped(key, options) || mismatches!.has(key)) return;
    mismatches!.set(key, { problem, inputs });
  });
}

/** The keys that are equal in all inputs, and not dropped. Any other key is refused. */
export function mergeMetadata(
  inputs: readonly MetadataHolder[],
  options: MergeMetadataOptions = {},
): Map<string, string> {
  return collectMismatches(options, (collecting) => {
    const merged = new Map<string, string>();
    for (const key of new Set(inputs.flatMap(({ metadata }) => [...metadata.keys()]))) {
      if (isDropped(key, options)) continue;
      const valueIn = ({ metadata }: MetadataHolder): string | undefined => metadata.get(key);
      const first = inputs[0]!;
      const other = inputs.find((input) => !sameMetadataValue(valueIn(first), valueIn(input)));
      if (!other) merged.set(key, valueIn(first)!);
      else if (
        inputs.map(valueIn).some((value) => value !== undefined && !isWritersNote(key, value))
      ) {
        const names = [first.name ?? 'one input', other.name ?? 'another'];
        const [a, b] = [first, other].map((input) => describeMetadataValue(valueIn(input)));
        if (key === TIME_TYPE_KEY) {
          // Counts of different units must not be joined just because `dropMetadata` is "all".
          const message = `The time type is ${a} in ${names[0]}, but ${b} in ${names[1]}. Convert them to one type, as with NumPy's astype.`;
          throw new TensorcatError('DTYPE_MISMATCH', message, {
            found: valueIn(other),
            expected: valueIn(first),
          });
        }
        const where = `${describeValue(key)} in the ${options.subject ?? 'metadata'}`;
        refuseMetadata(
          key,
          `${where} is ${a} in ${names[0]}, but ${b} in ${names[1]}.`,
          collecting,
          names,
        );
      }
    }
    return merged;
  });
}

/** An entry's metadata, with the names of its `rank` axes under the key "dim_names". */
export function withDimNames(
  { metadata = new Map(), dimNames = [] }: EntryMetadata,
  rank: number,
): ReadonlyMap<string, string> {
  if (!dimNames.some(Boolean)) return metadata;
  const names = Array.from({ length: rank }, (_, axis) => dimNames.at(axis - rank) ?? '');
  return new Map(metadata).set(DIM_NAMES, JSON.stringify(names));
}

/** The inverse of `withDimNames`. */
export function takeDimNames(entry: EntryMetadata, rank: number): EntryMetadata {
  const names = entry.metadata?.has(DIM_NAMES) && parseMetadataJson(entry.metadata.get(DIM_NAMES));
  const isList = Array.isArray(names) && names.every((name) => typeof name === 'string');
  if (!isList || names.length !== rank) return entry;
  const metadata = new Map(entry.metadata);
  metadata.delete(DIM_NAMES);
  return { metadata, dimNames: names };
}

/** As `mergeMetadata`, for tensors of one rank. The result's `dimNames` has a name for each axis. */
export function mergeEntryMetadata(
  inputs: readonly (EntryMetadata & { name?: string })[],
  rank: number,
  options: MergeMetadataOptions = {},
): EntryMetadata {
  const entries = inputs.map((input) => takeDimNames(input, rank));
  // A column cannot name its first axis, so that one may be named in some inputs only.
  const firstName = ({ dimNames }: EntryMetadata): string | undefined => dimNames?.at(-rank);
  const known = entries.map(firstName).find(Boolean) ?? '';
  const holders = entries.map((entry, at) => {
    const dimNames = entry.dimNames?.some(Boolean)
      ? [firstName(entry) || known, ...entry.dimNames.slice(entry.dimNames.length - rank + 1)]
      : undefined;
    return { name: inputs[at]!.name, metadata: withDimNames({ ...entry, dimNames }, rank) };
  });
  return takeDimNames({ metadata: mergeMetadata(holders, options) }, rank);
}
