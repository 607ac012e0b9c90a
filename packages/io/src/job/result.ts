// What a caller is told of a job.
import { selectEntry, type Dataset, type TensorSpec } from '@tensorcat/core';
import { offsetsOf, sumOf } from '@tensorcat/core/internal';
import type { DecodedDataset, Format } from '../formats/driver.js';
import type { WrittenFile } from '../output/options.js';
import type { Built } from './build.js';
import { countRows, withSpec } from './builders/specs.js';
import type { JobRequest } from './options.js';
import {
  bySide,
  isJoin,
  joinsOneTensor,
  keptEntries,
  type Join,
  type Plan,
  type PlannedEntry,
} from './plan.js';
import { prefixesOf, type MergeRule } from './rules/patterns.js';

export interface Forecast {
  /** Set where a file's size is not known beforehand, so that `bytes` counts only its values. */
  atLeast?: boolean;
  /** Set where `bytes` is the size before compression. */
  compressed?: boolean;
  /** The most that temporary data can take. */
  scratchBytes: number;
  /** Whether an output is there already. */
  exists: boolean;
  /** Those that the job writes to and whose free space is known, the output's first. */
  disks: Disk[];
  /** What the real run would fail with: an output in the way, or a lack of room. */
  obstacle?: Error;
}

export interface Disk {
  /** The first output on it, or else the scratch folder. */
  location: string;
  neededBytes: number;
  freeBytes: number;
}

interface Outcome {
  output: string;
  format: Format;
  /** Of all outputs together. */
  bytes: number;
  /** What earlier runs had written. */
  resumedBytes?: number;
  /** The entries that the caller chose to go without. */
  leftOut: string[];
  /** The keys of the metadata that `.npy` and `.npz` have no place for. */
  unstoredMetadata?: string[];
  warnings: string[];
  /** Set by a dry run, which reads no data, and so compares no values. */
  forecast?: Forecast;
}

/** An input or a part, and where it starts on the axis. A table has `rows`, and a tensor its spec. */
export interface Placed extends Partial<TensorSpec> {
  name: string;
  offset: number;
  rows?: number;
}

/** The dtype and shape are set for one tensor, and for a column that `select` or `keep` singles out. */
export interface JobResult extends Outcome, Partial<TensorSpec> {
  axis: number | string;
  /** Set for a table. After an append, the rows, `shape` and `bytes` are those of the grown file. */
  rows?: number;
  /** Set for a table, and for several named tensors. */
  columns?: string[];
  inputs: Placed[];
  /** Set by a split. */
  parts?: Placed[];
  appendedRows?: number;
}

/** What becomes of one name. The dtype and shape are those of the merged tensor. */
export interface MergedName extends Partial<TensorSpec> {
  name: string;
  /** With no pattern, "offsets" is for pieces that record theirs, and "copy" for what one input has. */
  rule: MergeRule | 'copy' | 'offsets';
  /** The one that matched. */
  pattern?: string;
}

export interface MergeResult extends Outcome {
  /** The name of each rank. */
  inputs: string[];
  entries: MergedName[];
  /** How the output's names start, and how many start so. */
  prefixes: { prefix: string; count: number }[];
  files: { location: string; bytes: number }[];
  /**
   * Set for files that do not record how many ranks saved them, where no config.json gives the
   * model's size: the result is whole if there were this many.
   */
  assumedRanks?: number;
}

/** A job that has been planned and built. */
export interface Job extends Pick<MergeResult, 'assumedRanks'> {
  request: JobRequest;
  plan: Plan;
  inputs: readonly Dataset[];
  built: Built;
}

/** What the files of a job came to, or in a dry run would. */
export interface Written {
  files: readonly WrittenFile[];
  warnings: Iterable<string>;
  forecast?: Forecast;
}

function outcomeOf({ request, plan }: Job, { files, warnings, forecast }: Written): Outcome {
  const unstored = new Set(files.flatMap((file) => file.unstoredMetadata));
  return {
    output: request.output,
    format: (files[0]!.format ?? plan.encoding.format) as Format,
    bytes: sumOf(files.map(({ size }) => size)),
    resumedBytes: sumOf(files.map((file) => file.resumedBytes)),
    leftOut: plan.entries.filter(({ rule }) => rule === 'skip').map(({ name }) => name),
    unstoredMetadata: unstored.size > 0 ? [...unstored] : undefined,
    warnings: [...warnings],
    forecast,
  };
}

function asWritten({ rule, fromOffsets }: PlannedEntry): MergedName['rule'] {
  if (fromOffsets && rule === 'copy') return 'offsets';
  return isJoin(rule) && Object.keys(rule).length === 1 ? rule.axis : rule;
}

export function mergeResultOf(job: Job, written: Written): MergeResult {
  const { plan, inputs, built, assumedRanks } = job;
  return {
    ...outcomeOf(job, written),
    assumedRanks,
    inputs: inputs.map(({ name = '' }) => name),
    entries: plan.entries.map((entry) => {
      const { name, pattern, dtype, shape } = entry;
      return { name, rule: asWritten(entry), pattern, dtype, shape };
    }),
    prefixes: prefixesOf(keptEntries(plan).map(({ name }) => name)),
    files: built.files.map(({ location }, at) => ({ location, bytes: written.files[at]!.size })),
  };
}

/** The inputs are looked at before `write` is called, since the output may be one of them. */
export async function joinResultOf(job: Job, write: () => Promise<Written>): Promise<JobResult> {
  const { request, plan, built } = job;
  const { whole, parts, sizes, files } = built;
  const spec = await specOf(job, whole);
  const inputs = await placeInputs(job);
  const written = await write();
  const { rows: appendedRows, totalRows, dtype, shape, columns } = written.files[0]!.appended ?? {};
  const starts = offsetsOf(sizes ?? []);
  return {
    ...outcomeOf(job, written),
    dtype: dtype ?? spec?.dtype,
    shape: shape ?? (totalRows === undefined ? spec?.shape : spec?.shape.with(0, totalRows)),
    axis: plan.axis ?? request.axis!,
    rows: plan.form === 'table' ? (totalRows ?? whole.rows) : undefined,
    columns: joinsOneTensor(plan) ? undefined : whole.entries.map(({ name }) => name),
    inputs,
    parts: sizes?.map((size, at) => ({
      name: files[at]!.location,
      offset: starts[at]!,
      ...(spec && { dtype: spec.dtype, shape: spec.shape.with(plan.axis!, size) }),
      ...(plan.form === 'table' && { rows: parts[at]!.rows }),
    })),
    appendedRows,
    ...(columns && { columns, rows: totalRows }),
  };
}

/** To find the shape of a column may take a read of every input, so it is not done unasked. */
async function specOf({ request, plan }: Job, whole: Dataset): Promise<TensorSpec | undefined> {
  if (joinsOneTensor(plan)) return whole.entries[0]!.spec;
  const isSingledOut =
    whole.entries.length === 1 || request.keep || request.keepFrom || request.cast || request.slice;
  if (plan.form !== 'table' || plan.target === undefined || !isSingledOut) return undefined;
  return (await withSpec(selectEntry(whole, plan.column ?? plan.target))).spec;
}

async function placeInputs({ plan, inputs, built: { operands } }: Job): Promise<Placed[]> {
  if (operands) {
    const offsets = offsetsOf(operands.map(({ shape }) => shape[plan.axis!]!));
    return operands.map(({ name = '', dtype, shape }, at) => ({
      name,
      dtype,
      shape,
      offset: offsets[at]!,
    }));
  }
  const placed: Placed[] = [];
  for (const side of bySide(plan, [...inputs.keys()])) {
    let offset = 0;
    for (const at of side) {
      const extent = await extentOf(plan, inputs[at]!, plan.inputs[at]!.select);
      const rows = plan.form === 'table' ? extent : undefined;
      placed.push({ name: inputs[at]!.name ?? '', offset, rows });
      offset += extent;
    }
  }
  return placed;
}

/** An input's rows or, among named tensors, its extent on the axis of the first that is joined. */
async function extentOf(plan: Plan, input: DecodedDataset, select?: string): Promise<number> {
  if (plan.form === 'table') return countRows(input, select);
  const { name, rule } = plan.entries.find((entry) => isJoin(entry.rule))!;
  return selectEntry(input, name).spec!.shape[(rule as Join).axis]!;
}
