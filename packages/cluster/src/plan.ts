// A job's plan as the queue holds it: io's, with names that every host shares, the version of each
// object that is read, and the size of each file that is written.
import {
  TensorcatError,
  type Context,
  type ContextOptions,
  type TensorSpec,
} from '@tensorcat/core';
import { forEachConcurrently, sumOf } from '@tensorcat/core/internal';
import type {
  JobInputs,
  JobOptions,
  JobResult,
  JoinFilesOptions,
  MergeFilesOptions,
  MergeResult,
  SplitFileOptions,
} from '@tensorcat/io';
import {
  checkRequest,
  dataBytesOf,
  encodeFile,
  joinResultOf,
  lineageOf,
  mergeResultOf,
  withJob,
  type Encoded,
  type Job,
  type JobRequest,
  type Plan,
} from '@tensorcat/io/internal';
import {
  explainRedirect,
  notShared,
  OPENS_AT_ONCE,
  sharedLocation,
  unversioned,
  versionIn,
} from './locations.js';

/** A worker refuses any other, since it would ignore the fields that it does not know. */
export const PLAN_VERSION = 5;

/** Options that workers could not honour. */
const REFUSED = ['http', 'dryRun', 'backend', 'rows'] as const;

/** Those, and the options that concern one process, which a job on many hosts has no use for. */
type Local =
  | (typeof REFUSED)[number]
  | keyof ContextOptions
  | 'context'
  | 'redirect'
  | 'resume'
  | 'durable'
  | 'fallback';

type PlanJobOptions = Pick<JobOptions, 'signal' | 'onWarning'>;

interface Request {
  /** Files, objects, folders or globs, which every host must see under the same names. */
  inputs: JobInputs;
  output: string;
  /** Let the queue store input URLs that have a query, such as presigned ones. */
  storeUrls?: boolean;
}

export interface ConcatRequest extends Request, Omit<JoinFilesOptions, Local> {
  operation?: 'concat' | 'stack';
}

export interface MergeRequest extends Request, Omit<MergeFilesOptions, Local> {
  operation: 'merge';
}

export interface SplitRequest extends Request, Omit<SplitFileOptions, Local> {
  operation: 'split';
}

export type ClusterRequest = ConcatRequest | SplitRequest | MergeRequest;

export interface StoredObject {
  location: string;
  version: string;
}

/** Plain JSON. Two equal plans give the same bytes. The dtype and shape are a lone tensor's. */
export interface JobPlan extends Plan, Partial<TensorSpec> {
  version: typeof PLAN_VERSION;
  /** Every object that is read. One input of the job may be a folder of them. */
  objects: StoredObject[];
  /** In the order of their commits. One worker writes a `whole` file, whose size is an estimate. */
  files: { location: string; size: number; whole?: boolean }[];
  /** Of all files together, in bytes. */
  size: number;
  /** Of a table. */
  rows?: number;
}

export interface PlannedJob {
  plan: JobPlan;
  /** What the job is to write, as the local call would report it. */
  result: JobResult | MergeResult;
}

async function withSharedLocations<T extends object>(items: readonly T[]): Promise<T[]> {
  const shared = [...items];
  await forEachConcurrently(items.entries(), OPENS_AT_ONCE, async ([at, item]) => {
    if ('location' in item)
      shared[at] = { ...item, location: await sharedLocation(item.location as string, 'input') };
  });
  return shared;
}

/** The objects that the sources read. They are the same on every host with the same mounts. */
export function storedObjectsOf(sources: Encoded['sources']): Promise<StoredObject[]> {
  const versions = new Map<string, string>();
  for (const { origin, derivedFrom, name } of lineageOf(sources)) {
    if (origin?.version) versions.set(origin.location, versionIn(origin));
    else if (!derivedFrom) throw unversioned(name ?? 'An input');
  }
  return withSharedLocations([...versions].map(([location, version]) => ({ location, version })));
}

async function shareJob(job: Job, context: Context): Promise<PlannedJob> {
  const { plan, built } = job;
  const encoded: Encoded[] = [];
  const files: JobPlan['files'] = [];
  for (const file of built.files) {
    // As in a local run, encoding stops at the first sequential file: the rest might read data.
    if (!files.at(-1)?.whole) encoded.push(await encodeFile(file, plan.encoding, context));
    const [{ location }, last] = [file, encoded.at(-1)!];
    if (last.kind === 'ranged') files.push({ location, size: last.size });
    else if ('dataset' in file)
      files.push({ location, size: await dataBytesOf(file.dataset), whole: true });
  }
  const inputs = await withSharedLocations(plan.inputs);
  const modelFiles = await withSharedLocations(plan.modelFiles ?? []);
  const written = files.map(({ size }, at) => ({
    ...(encoded[at] ?? encoded[0]!),
    size,
    resumedBytes: 0,
  }));
  const outcome = { files: written, warnings: [] };
  const result =
    plan.operation === 'merge'
      ? mergeResultOf(job, outcome)
      : await joinResultOf(job, async () => outcome);
  const { dtype, shape, rows } = result as Partial<JobResult>;
  const objects = await storedObjectsOf(encoded.flatMap(({ sources }) => sources));
  // To find the parts' sizes again might cost each worker a read of the inputs.
  const cut = built.sizes && { sizes: built.sizes };
  const reading = { inputs, modelFiles, objects };
  const writing = { cut, files, size: sumOf(files.map(({ size }) => size)), dtype, shape, rows };
  return { plan: { ...plan, version: PLAN_VERSION, ...reading, ...writing }, result };
}

export async function planQueuedJob(
  { inputs, operation = 'concat', storeUrls, ...given }: ClusterRequest,
  { signal, onWarning }: PlanJobOptions,
): Promise<PlannedJob> {
  for (const name of REFUSED) {
    const remedy = `Workers cannot take \`${name}\`. Leave it out, or work without the queue.`;
    if ((given as JobRequest)[name])
      throw new TensorcatError('INVALID_OPTION', remedy, { option: name });
  }
  const request: JobRequest = {
    ...given,
    operation,
    // The suffix that counts is the one given, not that of a link's target.
    format: checkRequest({ ...given, operation }).format,
    output: await sharedLocation(given.output, 'output'),
    ...{ signal, onWarning, redirect: 'error' },
    checkInput: (location) => sharedLocation(location, 'input'),
  };
  const planned = await withJob(inputs, request, shareJob).catch(explainRedirect);
  const { inputs: named, objects } = planned.plan;
  // An input that gives the output nothing is no object, but the plan still names it.
  const signed = [...named, ...objects].find(({ location }) => /^https?:[^#]*\?/i.test(location));
  if (!signed || storeUrls) return planned;
  const reason = 'its query may be a signature, which anyone who reads the queue could use.';
  throw notShared(signed.location, `${reason} Give an s3:// URL, or pass \`storeUrls: true\`.`);
}

/** Reads each input's header and checks that the job can run on workers. It needs no queue. */
export async function planJob(
  request: ClusterRequest,
  options: PlanJobOptions = {},
): Promise<JobPlan> {
  return (await planQueuedJob(request, options)).plan;
}
