// Checks each name's rule against the headers. The result is the output's entries, or one error
// that lists every name whose rule does not fit.
import { TensorcatError, type Dataset, type DType, type TensorSpec } from '@tensorcat/core';
import { findEntry, listSome, sameShape, sumOf } from '@tensorcat/core/internal';
import {
  joinEntriesMetadata,
  type EntryGroup,
  type JoinedMetadata,
} from '../../formats/metadata/join-metadata.js';
import { isFloat } from '../../inspect/values.js';
import type { JobRequest } from '../options.js';
import { keptEntries, type Join, type Plan, type PlannedEntry } from '../plan.js';
import { arePieces, describeHolder, holdersOf, labelOf, wholeOf, type Holder } from './holders.js';
import { plannedInput, type JobInput, type Planned } from './inputs.js';
import { invalidRules, type MergeRule } from './patterns.js';
import { mergedSizes, planRankCuts } from './sections.js';

/** How NumPy names bits that no dtype matches. */
const UNTYPED = /^[<>|]V[1248]$/;

export interface Resolver {
  ruleOf(name: string, holders: readonly Holder[]): { rule?: MergeRule | 'copy'; pattern?: string };
  /** The dtype that a name's values get in the output. */
  dtypeOf(name: string, stored: DType): DType;
  /** For messages: how the caller leaves a name out. */
  skipping: string;
  /** How many equal parts the result will be cut into. */
  ranks?: number;
  /** A further problem of an entry that was made from `parts` tensors. */
  check?(entry: PlannedEntry, parts: number): string | undefined;
  /** Those that are no one name's. Called last. */
  otherProblems?(names: readonly string[]): string[];
}

/** What a name resolves to. A string is its problem, and continues a sentence that starts with it. */
type Resolved = Omit<PlannedEntry, 'name'> | string;

type Converter = (stored: DType) => DType;

export function resolveEntries(inputs: readonly Dataset[], resolver: Resolver): PlannedEntry[] {
  if (inputs.length === 0) {
    throw new TensorcatError('NO_INPUTS', 'There is nothing to merge. Give at least one input.');
  }
  const names = namesIn(inputs);
  const entries: PlannedEntry[] = [];
  const problems: string[] = [];
  for (const name of names) {
    const found = resolveName(name, inputs, resolver);
    if (typeof found === 'string') problems.push(`${JSON.stringify(name)} ${found}`);
    else entries.push(found);
  }
  const others = resolver.otherProblems?.(names) ?? [];
  if (problems.length + others.length === 0) return entries;
  const count = problems.length === 1 ? 'One name' : `${problems.length} names`;
  const heading =
    problems.length > 0 ? `${count} cannot be merged:` : 'The rules do not fit the inputs:';
  throw invalidRules(heading, [...others, ...problems]);
}

function namesIn(inputs: readonly Dataset[]): string[] {
  const lastInput = new Map<string, number>();
  for (const [at, input] of inputs.entries()) {
    for (const { name } of input.entries) {
      if (lastInput.get(name) === at) {
        const location = labelOf(input, at);
        const message = `${location} has two entries named ${JSON.stringify(name)}. Rename one.`;
        throw new TensorcatError('SCHEMA_MISMATCH', message, { location, column: name });
      }
      lastInput.set(name, at);
    }
  }
  return [...lastInput.keys()];
}

function resolveName(
  name: string,
  inputs: readonly Dataset[],
  resolver: Resolver,
): PlannedEntry | string {
  let holders = holdersOf(inputs, name);
  const { rule, pattern } = resolver.ruleOf(name, holders);
  if (rule === 'skip') return { name, pattern, rule };
  const odd = holders.find(({ spec }) => !spec);
  if (odd) {
    const orAs = UNTYPED.test(odd.storedType) ? ', or name its dtype with `as`' : '';
    return `is no tensor in ${odd.input}, but ${odd.storedType}. To go on, ${resolver.skipping}${orAs}.`;
  }
  const { length: parts } = holders;
  const { rawType } = holders[0]!;
  const other = holders.find((holder) => holder.rawType !== rawType);
  if (other) return `is ${describeHolder(holders[0]!, other)}. Check the inputs.`;
  const fromOffsets = arePieces(holders);
  if (fromOffsets) {
    const whole = wholeOf(name, holders);
    if (typeof whole === 'string') return whole;
    holders = [whole];
  } else if (rule !== 'copy' && parts < inputs.length) {
    const present = new Set(holders.map(({ input }) => input));
    const absent = listSome(inputs.map(labelOf).filter((label) => !present.has(label)));
    return `is missing from ${absent}. Check the inputs, or ${resolver.skipping}.`;
  }
  if (rule === undefined) {
    return `has no rule. It is ${describeHolder(holders[0]!)}. Add one, or pass \`axis\`.`;
  }
  const dtypeOf: Converter = (stored) => resolver.dtypeOf(name, stored);
  const found =
    typeof rule === 'string'
      ? resolveWhole(holders, rule, dtypeOf)
      : resolveJoin(
          holders,
          typeof rule === 'number' ? { axis: rule } : rule,
          dtypeOf,
          resolver.ranks,
        );
  if (typeof found === 'string') return found;
  const entry: PlannedEntry = { name, pattern, ...found };
  if (fromOffsets) entry.fromOffsets = true;
  if (rawType) entry.rawType = rawType;
  return resolver.check?.(entry, parts) ?? entry;
}

function resolveWhole(holders: Holder[], rule: 'same' | 'copy', dtypeOf: Converter): Resolved {
  const [first] = holders as [Holder];
  const { dtype, shape } = first.spec!;
  const other = holders.find(({ spec }) => spec!.dtype !== dtype || !sameShape(spec!.shape, shape));
  if (!other) return { rule, dtype: dtypeOf(dtype), shape };
  return `should be the same, but is ${describeHolder(first, other)}. Check the inputs, or give it an axis.`;
}

function resolveJoin(holders: Holder[], rule: Join, dtypeOf: Converter, ranks = 1): Resolved {
  const [first] = holders as [Holder];
  const { dtype: stored, shape } = first.spec!;
  const dtype = dtypeOf(stored);
  if (rule.axis >= shape.length || rule.axis < -shape.length) {
    return `has no axis ${rule.axis}: it is ${describeHolder(first)}. Give it another rule or axis.`;
  }
  const axis = (rule.axis + shape.length) % shape.length;
  const fits = (spec: TensorSpec): boolean =>
    dtypeOf(spec.dtype) === dtype &&
    spec.shape.length === shape.length &&
    sameShape(spec.shape.with(axis, 0), shape.with(axis, 0));
  const other = holders.find(({ spec }) => !fits(spec!));
  if (other) {
    const mayCast = dtypeOf(other.spec!.dtype) !== dtype && isFloat(dtype);
    const remedy = mayCast ? 'Pass `cast`.' : 'Check the inputs and the axis.';
    return `cannot be joined on axis ${axis}: it is ${describeHolder(first, other)}. ${remedy}`;
  }
  const join = { ...rule, axis };
  const sizes = mergedSizes(holders, join, ranks);
  if (typeof sizes === 'string') return sizes;
  const merged = { rule: join, dtype, shape: shape.with(axis, sumOf(sizes)) };
  if (ranks === 1) return merged;
  const cuts = planRankCuts(sizes, join, holders.length, ranks);
  if (typeof cuts === 'string') return cuts;
  return cuts.length === 1 && cuts[0]!.pieces === ranks ? merged : { ...merged, cuts };
}

/** Each kept entry's metadata is compared with that of the entries that it is joined to. */
export function groupsOf(inputs: readonly Dataset[], entries: PlannedEntry[]): EntryGroup[] {
  return keptEntries({ entries }).map((planned) => ({
    parts: inputs.flatMap((dataset) => {
      const entry = findEntry(dataset, planned.name);
      return entry ? { dataset, entry } : [];
    }),
    spec: planned as TensorSpec,
  }));
}

/** Gives the entries what was found for their groups. */
export function withMetadata(
  entries: PlannedEntry[],
  found: JoinedMetadata,
): Pick<Plan, 'entries' | 'metadata'> {
  keptEntries({ entries }).forEach((planned, at) => {
    const { metadata, dimNames } = found.entries[at]!;
    if (metadata?.size) planned.metadata = [...metadata];
    if (dimNames) planned.dimNames = dimNames;
  });
  return { entries, metadata: [...found.metadata] };
}

export async function planTensors(
  request: JobRequest,
  opened: JobInput[],
  datasets: Dataset[],
  entries: PlannedEntry[],
): Promise<Planned> {
  const found = await joinEntriesMetadata(groupsOf(datasets, entries), request);
  const inputs = opened.map((input) => plannedInput(input));
  return { form: 'tensors', inputs, datasets, ...withMetadata(entries, found) };
}
