// Each entry of a plan as a lazy tensor, by its rule, and then its part in each output.
import {
  byteSize,
  concatInGroups,
  concatSources,
  regionSource,
  splitInOnePass,
  splitSource,
  TensorcatError,
  type Dataset,
  type Entry,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';
import { sumOf, withFields } from '@tensorcat/core/internal';
import type { DecodedDataset } from '../../formats/driver.js';
import { zeros } from '../../formats/pieces.js';
import { checkedReplicas } from '../../formats/replicas.js';
import { rawEntry } from '../../formats/raw-entry.js';
import { holdersOf, wholeOf } from '../rules/holders.js';
import { replicasOf } from '../rules/sections.js';
import { sizesOnAxis } from '../cut.js';
import type { JobBackend } from '../options.js';
import {
  isJoin,
  joinsOneTensor,
  keptEntries,
  type Join,
  type Plan,
  type PlannedEntry,
  type RankCut,
} from '../plan.js';
import { castTo, operandsOf } from './operands.js';
import { createFileFinder } from './files-of-names.js';
import type { Joined, Owner } from './types.js';

/** Up to this many entries stay open while their file is written. */
const FEW_ENTRIES = 2000;

function specOf({ dtype, shape }: Partial<TensorSpec>): TensorSpec {
  return { dtype: dtype!, shape: shape! };
}

function entryOf(planned: PlannedEntry, open: Entry['open'], spec = specOf(planned)): Entry {
  const { name, dtype, metadata, dimNames, rawType } = planned;
  const entry: Entry = {
    name,
    storedType: rawType ?? dtype!,
    spec,
    metadata: metadata && new Map(metadata),
    dimNames,
    open,
  };
  return rawType ? rawEntry('The result', entry, rawType) : entry;
}

function datasetOf({ metadata }: Pick<Plan, 'metadata'>, entries: Entry[]): Dataset {
  const close = async (): Promise<void> => {};
  return { format: 'tensors', name: 'the result', entries, metadata: new Map(metadata), close };
}

/** The inputs' entries of one name, as one tensor. */
async function combine(
  { name, rule, dtype, fromOffsets }: PlannedEntry,
  inputs: readonly Dataset[],
  plan: Pick<Plan, 'unsafe'>,
): Promise<TensorSource> {
  const holders = holdersOf(inputs, name);
  const whole = fromOffsets && wholeOf(name, holders);
  if (typeof whole === 'string')
    throw new TensorcatError('INVALID_RULES', `${JSON.stringify(name)} ${whole}`);
  const sources = await Promise.all((whole ? [whole] : holders).map(({ open }) => open()));
  const cast = (source: TensorSource): TensorSource => castTo(source, dtype, plan);
  // Replicas are compared as stored: a cast could round their difference away.
  if (!isJoin(rule)) return cast(checkedReplicas(name, sources));
  const merged =
    sources.length === 1
      ? cast(sources[0]!)
      : join(distinctPieces(name, sources, rule).map(cast), rule.axis);
  return rule.length === undefined ? merged : rangeOf(merged, rule.axis, 0, rule.length);
}

/** Section after section, with one piece for each run of ranks that repeat it. */
function distinctPieces(name: string, sources: TensorSource[], rule: Join): TensorSource[] {
  if (!rule.sections && !rule.replicas) return sources;
  const sections = transpose(sources.map((source) => sectionsOf(source, rule)));
  return replicasOf(rule).flatMap((repeats, section) =>
    Array.from({ length: sources.length / repeats }, (_, at) =>
      checkedReplicas(name, sections[section]!.slice(at * repeats, (at + 1) * repeats)),
    ),
  );
}

/** The named tensors of a plan, which are opened when they are written. */
export function combineEntries(
  plan: Pick<Plan, 'entries' | 'metadata' | 'unsafe'>,
  inputs: readonly Dataset[],
): Dataset {
  const open = async (planned: PlannedEntry): Promise<TensorSource> =>
    withFields(await combine(planned, inputs, plan), { tensorName: planned.name });
  const entries = keptEntries(plan).map((planned) => entryOf(planned, open.bind(null, planned)));
  return datasetOf(plan, entries);
}

/** The operator's own join: on a device if there is a backend, and in groups for very many inputs. */
async function joinOneTensor(
  plan: Plan,
  inputs: readonly Dataset[],
  { context, own }: Owner,
  backend?: JobBackend,
): Promise<Omit<Joined, 'parts'>> {
  const given = await Promise.all(inputs.map(({ entries }) => entries[0]!.open()));
  const { sources, axis } = operandsOf({ ...plan, limits: false }, given);
  const joining = { axis, limits: false };
  const joined = own(
    backend?.(sources, joining) ?? concatInGroups(sources, { ...joining, context }),
  );
  const whole = datasetOf(plan, [entryOf(plan.entries[0]!, async () => joined)]);
  return { whole, operands: sources };
}

export async function buildTensors(
  plan: Plan,
  inputs: readonly Dataset[],
  owner: Owner,
  backend?: JobBackend,
): Promise<Joined> {
  // One entry of a distributed checkpoint may have a piece from each of a thousand ranks.
  const areMany =
    plan.entries.length > FEW_ENTRIES ||
    inputs.some(({ format }) => format === 'torch-distributed');
  const entryFiles = areMany && !joinsOneTensor(plan) ? createFileFinder(inputs) : undefined;
  if (plan.ranks !== undefined) {
    return { whole: datasetOf(plan, []), parts: cutToRanks(plan, inputs, plan.ranks, entryFiles) };
  }
  const { whole, operands } = joinsOneTensor(plan)
    ? await joinOneTensor(plan, inputs, owner, backend)
    : { whole: withFields(combineEntries(plan, inputs), { entryFiles }), operands: undefined };
  return {
    whole,
    operands,
    parts: [whole],
    ...(plan.cut && (await cutAlongAxis(plan, whole, owner))),
  };
}

/** Each part has its range of the joined entries, and all of the others. */
async function cutAlongAxis(
  plan: Plan,
  whole: Dataset,
  owner: Owner,
): Promise<Omit<Joined, 'whole'>> {
  const entries = keptEntries(plan);
  const joined = entries.flatMap(({ rule, dtype, shape }) =>
    isJoin(rule) ? { axis: rule.axis, dtype: dtype!, shape: shape! } : [],
  );
  const sizes = await sizesOnAxis(plan, joined);
  const cuts: Entry[][] = [];
  for (const [at, planned] of entries.entries()) {
    const { rule } = planned;
    const entry = whole.entries[at]!;
    const parts =
      isJoin(rule) && cutInOnePass(await (entry.raw ?? entry).open(), rule.axis, sizes, owner);
    cuts.push(
      sizes.map((_, part) =>
        parts ? entryOf(planned, async () => parts[part]!, specOf(parts[part]!)) : entry,
      ),
    );
  }
  return { sizes, parts: transpose(cuts).map((ofPart) => datasetOf(plan, ofPart)) };
}

export function cutInOnePass(
  source: TensorSource,
  axis: number,
  sizes: readonly number[],
  { context, own }: Owner,
): readonly TensorSource[] {
  const total = byteSize(source);
  const onProgress = (done: number): void =>
    context.onProgress?.({ phase: 'reading', done, total });
  // The writer has the other half.
  const memory = Math.floor(context.memory.bytes / 2);
  const { signal } = context;
  return own(splitInOnePass(source, { axis, sizes, context, memory, signal, onProgress })).parts;
}

/** Cuts each entry again by its own rule. What is not cut goes to every rank. */
function cutToRanks(
  plan: Plan,
  inputs: readonly Dataset[],
  count: number,
  entryFiles: DecodedDataset['entryFiles'],
): Dataset[] {
  async function openIn(rank: number, planned: PlannedEntry): Promise<TensorSource> {
    const merged = await combine(planned, inputs, plan);
    if (!isJoin(planned.rule)) return merged;
    return pieceOfRank(merged, planned.rule.axis, cutsOf(planned, count), rank, count);
  }
  const kept = keptEntries(plan);
  // A name has one shape in all ranks.
  const specs = kept.map((planned) => {
    const { rule, dtype, shape } = planned;
    if (!isJoin(rule)) return specOf(planned);
    const extents = cutsOf(planned, count).map(({ size, pieces }) => Math.ceil(size / pieces));
    return specOf({ dtype, shape: shape!.with(rule.axis, sumOf(extents)) });
  });
  const entriesIn = (rank: number): Entry[] =>
    kept.map((planned, at) => entryOf(planned, openIn.bind(null, rank, planned), specs[at]));
  // Ranks are written in turn, so only one has its entries at a time.
  let latest: { rank: number; entries: Entry[] } | undefined;
  return Array.from({ length: count }, (_, rank) => ({
    ...datasetOf(plan, []),
    entryFiles,
    get entries(): Entry[] {
      if (latest?.rank !== rank) latest = { rank, entries: entriesIn(rank) };
      return latest.entries;
    },
  }));
}

function cutsOf({ rule, shape, cuts }: PlannedEntry, ranks: number): readonly RankCut[] {
  return cuts ?? [{ size: shape![(rule as Join).axis]!, pieces: ranks }];
}

/** A section that does not divide, which only a rule with a length allows, is padded with zeros. */
function pieceOfRank(
  merged: TensorSource,
  axis: number,
  sections: readonly RankCut[],
  rank: number,
  count: number,
): TensorSource {
  const parts: TensorSource[] = [];
  let start = 0;
  for (const { size, pieces } of sections) {
    const extent = Math.ceil(size / pieces);
    const from = Math.min(size, extent * Math.floor((rank * pieces) / count));
    const stored = Math.min(extent, size - from);
    parts.push(rangeOf(merged, axis, start + from, stored));
    const padding = { dtype: merged.dtype, shape: merged.shape.with(axis, extent - stored) };
    if (stored < extent) parts.push(zeros(padding));
    start += size;
  }
  return join(parts, axis);
}

function rangeOf(source: TensorSource, axis: number, from: number, extent: number): TensorSource {
  const offset = source.shape.map((_, at) => (at === axis ? from : 0));
  return regionSource(source, offset, source.shape.with(axis, extent));
}

function sectionsOf(source: TensorSource, { axis, sections = [1] }: Join): TensorSource[] {
  if (sections.length === 1) return [source];
  const unit = source.shape[axis]! / sumOf(sections);
  return splitSource(source, { axis, sizes: sections.map((share) => share * unit) });
}

/** A model's embedding may pass the limits that are there for TensorRT's sake. */
function join(sources: TensorSource[], axis: number): TensorSource {
  return sources.length === 1 ? sources[0]! : concatSources(sources, { axis, limits: false });
}

function transpose<T>(rows: T[][]): T[][] {
  return rows[0]!.map((_, column) => rows.map((row) => row[column]!));
}
