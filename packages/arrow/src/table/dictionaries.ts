// Each input has dictionaries of its own. Where it fits in memory, the output gets one dictionary
// of their distinct values, which every reader takes. Otherwise they are passed on: in a stream that
// keeps its batches each replaces the last, and elsewhere they are written end to end as one.
import type { ReadOptions } from '@tensorcat/core';
import {
  contextOf,
  describeValue,
  fileError,
  offsetsOf,
  type Named,
} from '@tensorcat/core/internal';
import type { Field } from '../ipc/schema.js';
import { joinArrays, type OutputArray, type Renumbering, type Writing } from './arrays.js';
import { meanRowBytes } from './batches.js';
import { createEntries, KEY_BYTES, numberValues, type Entries } from './entries.js';
import { hasDictionary, valuesField } from './fields.js';
import { flatLayout, indexDType, indexTypeFor } from './layouts.js';
import { loadSlices, toArrayData, validityOf, type MemoryArray } from './memory-array.js';
import { sumOver } from './slices.js';
import {
  countOf,
  wholeSlice,
  type ArrayData,
  type DictionaryValues,
  type TableDataset,
} from './table.js';
import { addEntries } from './take.js';
import { bytesReader } from './values.js';

/** Of the memory budget: for all distinct values together, and for any one input's dictionary. */
const MERGE_SHARE = 2 / 3;

/** One dictionary of the output. */
interface Dictionary {
  field: Field;
  /** Whether it lies among the values of another. */
  isInner: boolean;
  /** The inputs' dictionaries, each with the index that its first value has when passed on. */
  inputs: Map<DictionaryValues, number>;
  /** Absent where the inputs' dictionaries are passed on. */
  merged?: Entries;
  replaces?: boolean;
  /** The one that was last written as a replacement. */
  written?: DictionaryValues;
  last?: { values: DictionaryValues; renumbering: Renumbering };
}

export interface DictionaryBatch {
  field: Field;
  values: OutputArray;
}

export interface DictionaryPlan extends Writing {
  /** The output's fields. */
  fields: Field[];
  heldBytes: number;
  /** What comes before the first batch. */
  initial(): AsyncGenerator<DictionaryBatch>;
  /** What comes before a batch that is cut from these arrays, one for each field. */
  replacements(arrays: readonly ArrayData[]): AsyncGenerator<DictionaryBatch>;
}

/** The arrays of indices in `array`, each with the output's field for it. */
function* indexArrays(field: Field, array: ArrayData): Generator<[Field, ArrayData]> {
  if (field.dictionary) return yield [field, array];
  for (const [at, child] of array.children.entries())
    yield* indexArrays(field.children[at]!, child);
}

/** A dictionary of flat values in memory, unless its entries would take more than `room`. */
async function loadWithin(
  field: Field,
  values: DictionaryValues,
  room: number,
  options: ReadOptions,
): Promise<MemoryArray | undefined> {
  const slices = values.filter(({ length }) => length > 0).map(wholeSlice);
  const stored = await sumOver(slices, async (slice) => slice.to * (await meanRowBytes([slice])));
  const left = room - KEY_BYTES * countOf(values);
  if (stored > left) return undefined;
  const array = await loadSlices(slices, options, field);
  // Views may all point at the same bytes, so the values are counted apart from the buffers.
  const [isValid, bytesAt] = [validityOf(field, array), bytesReader(field, array)];
  let bytes = 0;
  for (let at = 0; at < array.length; at++) if (isValid?.(at) ?? true) bytes += bytesAt(at).length;
  return bytes > left ? undefined : array;
}

/** The distinct values of the inputs' dictionaries, if they fit in `room`. */
async function merge(
  { field, inputs }: Dictionary,
  room: number,
  options: ReadOptions,
): Promise<Entries | undefined> {
  if (inputs.size < 2 || !flatLayout(field.type)) return undefined;
  const merged = createEntries(field);
  const all = [...inputs.keys()];
  // The longest is the likeliest to have every category in its place.
  if (field.dictionary!.ordered) all.sort((a, b) => countOf(b) - countOf(a));
  for (const values of all) {
    const array = await loadWithin(merged.field, values, room, options);
    if (array) addEntries(merged, array);
    if (!array || merged.bytes > room) return undefined;
  }
  return merged;
}

function conflictingOrder(table: Named, field: Field, wereCompared: boolean): Error {
  const categories = `has ordered categories in ${describeValue(field.name)}`;
  const problem = wereCompared
    ? `${categories} that make no one order with those of the other inputs. Give each input the same categories.`
    : `${categories} that are nested, or too many to compare with those of the other inputs. Raise \`memory\`.`;
  return fileError(
    'SCHEMA_MISMATCH',
    table,
    `${problem} Or name only the other columns in \`keep\`.`,
    { column: field.name },
  );
}

/** Reads every dictionary that the rows use, and settles how each of the output's is encoded. */
export async function planDictionaries(
  dataset: TableDataset,
  mayReplace: boolean,
  options: ReadOptions,
): Promise<DictionaryPlan> {
  const { table, name } = dataset;
  const { signal } = options;
  const dictionaries = new Map<Field, Dictionary>();

  /** Inner dictionaries come first, as readers need them. */
  function outputField(input: Field, isInner: boolean): Field {
    const within = isInner || input.dictionary !== undefined;
    const field = { ...input, children: input.children.map((child) => outputField(child, within)) };
    if (field.dictionary) dictionaries.set(field, { field, isInner, inputs: new Map() });
    return field;
  }

  function collect(outer: Field, array: ArrayData): void {
    for (const [field, indices] of indexArrays(outer, array)) {
      indexDType(indices, indices.field);
      const { inputs } = dictionaries.get(field)!;
      if (inputs.has(indices.dictionary!)) continue;
      inputs.set(indices.dictionary!, 0);
      for (const values of indices.dictionary!) collect(valuesField(field), values);
    }
  }

  const fields = table.schema.fields.map((field) => outputField(field, false));
  const columns = [...fields.keys()].filter((column) => hasDictionary(fields[column]!));
  const rows = await table.countRows();
  if (columns.length > 0) {
    for await (const batch of table.read(columns, { from: 0, to: rows }, { signal })) {
      batch.columns.forEach(({ array }, at) => collect(fields[columns[at]!]!, array));
    }
  }

  const room = MERGE_SHARE * contextOf(table).memory.bytes;
  let heldBytes = 0;
  for (const [id, dictionary] of [...dictionaries.values()].entries()) {
    const { field, inputs, isInner } = dictionary;
    indexDType(dataset, field);
    const merged = await merge(dictionary, room - heldBytes, options);
    const replaces = mayReplace && !merged && !isInner && inputs.size > 1 && rows > 0;
    const counts = Array.from(inputs.keys(), countOf);
    const starts = offsetsOf(counts);
    if (!replaces) [...inputs.keys()].forEach((values, at) => inputs.set(values, starts[at]!));
    Object.assign(dictionary, { merged, replaces });
    heldBytes += merged?.bytes ?? 0;
    const { ordered, indexType } = field.dictionary!;
    if (ordered && counts.filter(Boolean).length > 1 && !merged?.isInOrder) {
      throw conflictingOrder(dataset, field, merged !== undefined);
    }
    const count = counts.reduce((a, b) => (replaces ? Math.max(a, b) : a + b), 0);
    field.dictionary = {
      id: BigInt(id),
      indexType: indexTypeFor(indexType, merged?.indices.size ?? count),
      ordered,
    };
  }

  async function renumberingOf(
    { merged, inputs }: Dictionary,
    values: DictionaryValues,
  ): Promise<Renumbering> {
    if (!merged) {
      const [start, count] = [inputs.get(values)!, countOf(values)];
      return (index) => (index >= 0 && index < count ? start + index : undefined);
    }
    const array = await loadSlices(values.map(wholeSlice), options, merged.field);
    const { indices } = numberValues(merged, array);
    return (index) => indices[index];
  }

  async function passOn(field: Field, values: DictionaryValues): Promise<DictionaryBatch> {
    return { field, values: await joinArrays(valuesField(field), values.map(wholeSlice), plan) };
  }

  const plan: DictionaryPlan = {
    name,
    signal,
    isPart: table.isPart,
    fields,
    heldBytes,
    async renumbering(target, values) {
      const dictionary = dictionaries.get(target)!;
      if (dictionary.last?.values !== values) {
        dictionary.last = { values, renumbering: await renumberingOf(dictionary, values) };
      }
      return dictionary.last.renumbering;
    },
    async *initial() {
      for (const { field, merged, inputs, replaces } of dictionaries.values()) {
        const distinct = merged?.parts.map((part) => toArrayData(merged.field, part));
        if (!replaces) yield await passOn(field, distinct ?? [...inputs.keys()].flat());
      }
    },
    async *replacements(arrays) {
      for (const column of columns) {
        for (const [field, indices] of indexArrays(fields[column]!, arrays[column]!)) {
          const values = indices.dictionary!;
          const dictionary = dictionaries.get(field)!;
          if (!dictionary.replaces || dictionary.written === values) continue;
          dictionary.written = values;
          yield await passOn(field, values);
        }
      }
    },
  };
  return plan;
}
