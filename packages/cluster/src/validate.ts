// Whoever can write to the queue can send anything, so a worker checks every field that it takes.
// A field that is not listed here does not reach it, so each list `satisfies` its type's keys.
import { isAbsolute } from 'node:path';
import { DTYPES, TensorcatError } from '@tensorcat/core';
import { describeValue } from '@tensorcat/core/internal';
import { rangeCount } from '@tensorcat/io';
import * as v from 'valibot';
import { MAX_RANGES, rangesOf, type JobData, type QueuedOutput } from './job.js';
import { isRemote } from './locations.js';
import { PLAN_VERSION, type JobPlan } from './plan.js';

type Fields<T> = Record<keyof T, unknown>;

const integer = v.pipe(v.number(), v.safeInteger());
const count = v.pipe(integer, v.minValue(0));
const positive = v.pipe(integer, v.minValue(1));
const text = v.optional(v.string());
const flag = v.optional(v.boolean());
const names = v.array(v.string());
const pairs = v.optional(v.array(v.tuple([v.string(), v.string()])));
const dtype = v.picklist(DTYPES);
const shape = v.array(count);
const location = v.pipe(
  v.string(),
  v.check((value) => !value.includes('\0') && (isRemote(value) || isAbsolute(value))),
);

const INPUT = v.object({
  location,
  offset: v.optional(count),
  select: text,
  side: v.optional(v.pipe(count, v.maxValue(2 ** 20))),
  partition: v.optional(
    v.array(
      v.object({
        name: v.string(),
        type: v.picklist(['int32', 'string']),
        value: v.nullable(v.union([integer, v.string()])),
      }),
    ),
  ),
  tensor: v.optional(v.object({ dtype, shape })),
} satisfies Fields<JobPlan['inputs'][number]>);

const ENTRY = v.object({
  name: v.string(),
  rule: v.union([
    v.picklist(['same', 'copy', 'skip']),
    v.object({
      axis: integer,
      sections: v.optional(v.array(positive)),
      replicas: v.optional(v.union([positive, v.array(positive)])),
      length: v.optional(positive),
    } satisfies Fields<Extract<JobPlan['entries'][number]['rule'], object>>),
  ]),
  pattern: text,
  fromOffsets: flag,
  cuts: v.optional(v.array(v.object({ size: count, pieces: positive }))),
  rawType: text,
  dtype: v.optional(dtype),
  shape: v.optional(shape),
  metadata: pairs,
  dimNames: v.optional(names),
} satisfies Fields<JobPlan['entries'][number]>);

const PLAN = v.object({
  version: v.literal(PLAN_VERSION),
  operation: v.picklist(['concat', 'stack', 'split', 'merge']),
  form: v.picklist(['table', 'tensors']),
  inputs: v.pipe(v.array(INPUT), v.nonEmpty()),
  as: v.optional(dtype),
  raw: v.optional(v.union([v.string(), v.object({ dtype, shape: v.array(integer) })])),
  prefix: text,
  entries: v.array(ENTRY),
  metadata: pairs,
  dropMetadata: v.optional(v.union([v.literal('all'), names])),
  axis: v.optional(integer),
  union: flag,
  target: text,
  cast: v.optional(dtype),
  unsafe: flag,
  slice: text,
  column: text,
  output: location,
  cut: v.optional(v.object({ sizes: v.array(count) })),
  ranks: v.optional(v.pipe(positive, v.maxValue(MAX_RANGES))),
  maxShardBytes: v.optional(positive),
  modelFiles: v.optional(
    v.array(
      v.union([
        v.object({ name: v.string(), location }),
        v.object({ name: v.string(), text: v.string() }),
      ]),
    ),
  ),
  limits: flag,
  encoding: v.object({
    format: v.string(),
    column: text,
    batchRows: v.optional(v.union([v.literal('all'), positive])),
    batchBytes: v.optional(positive),
    plainList: flag,
    compression: text,
  } satisfies Fields<Omit<JobPlan['encoding'], 'metadata'>>),
  objects: v.array(v.object({ location, version: v.string() })),
  files: v.array(v.object({ location, size: count, whole: flag })),
  size: count,
  dtype: v.optional(dtype),
  shape: v.optional(shape),
  rows: v.optional(count),
} satisfies Fields<JobPlan>);

const STAGED = v.object({
  location,
  size: count,
  rangeBytes: positive,
  id: v.string(),
  force: v.boolean(),
  durable: v.boolean(),
  replaces: text,
  file: text,
  inNewFolder: flag,
} satisfies Fields<QueuedOutput>);

const RESULT = v.object({
  index: count,
  receipts: v.array(v.union([v.string(), count])),
  // For a file that was written whole.
  staged: v.optional(v.pick(STAGED, ['id', 'file', 'size', 'rangeBytes'])),
});

export type RangeResult = v.InferOutput<typeof RESULT>;

export function invalidJob(detail: string): TensorcatError {
  return new TensorcatError(
    'INVALID_JOB',
    `The job is not valid: ${detail}. Submit it again, with the same version of tensorcat on every host.`,
  );
}

/** A copy of `value` with only the fields of `schema`. */
function parse<T>(schema: v.GenericSchema<unknown, T>, value: unknown, name: string): T {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const [{ path = [], input }] = result.issues;
  const steps = path.map(({ key }) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`));
  throw invalidJob(`${name}${steps.join('')} is ${describeValue(input)}`);
}

/** Read apart from the plan, so that the partial outputs of a job that is refused can be deleted. */
export function parseStaged(value: unknown): QueuedOutput[] {
  return parse(v.array(STAGED), [Object(value).staged].flat(), 'data.staged');
}

export function parseJobData(value: unknown): JobData {
  const plan = parse(PLAN, Object(value).plan, 'data.plan') as JobData['plan'];
  const outputs = parseStaged(value);
  const sizes = plan.files.map(({ size, whole }) => (whole ? 0 : size));
  if (outputs.map(({ size }) => size).join() !== sizes.join())
    throw invalidJob('its plan and its output differ in size');
  if (outputs.reduce((sum, output) => sum + rangeCount(output), 0) > MAX_RANGES)
    throw invalidJob(`it has over ${MAX_RANGES} ranges`);
  return { plan, outputs };
}

export function parseRangeIndex(value: unknown, ranges: number): number {
  return parse(v.object({ index: v.pipe(count, v.maxValue(ranges - 1)) }), value, 'range').index;
}

/** Each range's result, in order, or undefined where it has none yet. */
export function parseResults(values: unknown[], data: JobData): (RangeResult | undefined)[] {
  const results = new Map(parse(v.array(RESULT), values, 'results').map((one) => [one.index, one]));
  return rangesOf(data).map((_, index) => results.get(index));
}
