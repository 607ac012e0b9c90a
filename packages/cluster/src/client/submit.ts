import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { TensorcatError } from '@tensorcat/core';
import { checkCount } from '@tensorcat/core/internal';
import type { BeginOptions, JobOptions, JobResult, MergeResult } from '@tensorcat/io';
import {
  checkDistinct,
  isModelFolder,
  stageSet,
  storedOutputOf,
  withFoldersOf,
} from '@tensorcat/io/internal';
import type { Connection } from '../connection.js';
import {
  CANCELLED,
  discardStaging,
  endJob,
  MAX_RANGES,
  PARENT_TASK,
  RETENTION,
  type CommitResult,
  type QueuedOutput,
} from '../job.js';
import { isRemote, versionOfAll } from '../locations.js';
import { PLAN_VERSION, planQueuedJob, type ClusterRequest, type JobPlan } from '../plan.js';
import { parseStaged } from '../validate.js';
import { fetchJob } from './status.js';

/** An NFS client writes whole pages, so two hosts must never share one. None is larger than this. */
const PAGE_BYTES = 2 ** 16;

export interface SubmitOptions extends Pick<JobOptions, 'signal' | 'onWarning'> {
  /**
   * Default 64 MiB. It is raised to a multiple of 64 KiB, and to keep within 10,000 ranges and
   * S3's part limits.
   */
  rangeBytes?: number;
  /** How often in a row every worker must meet an I/O error before the job fails. Default 6. */
  attempts?: number;
}

export interface Submission {
  id: string;
  /** The same job was already running, or had finished and its output is unchanged. */
  joined: boolean;
  /** What the job is to write, as the local call would report it. Its `bytes` may be an estimate. */
  result: JobResult | MergeResult;
}

type Queued = Omit<Submission, 'result'>;

/** Names the output: one job at a time may write it. The ids of its jobs start alike. */
function outputKey({ output }: JobPlan): string {
  return createHash('sha256').update(output.replace(/\/$/, '')).digest('hex');
}

/** It has a letter, since BullMQ refuses an id that reads as an integer. */
export function newJobId(prefix: string, random: Buffer = randomBytes(4)): string {
  const id = prefix + random.toString('hex');
  return /[a-f]/.test(id) ? id : `${id.slice(0, -1)}a`;
}

/** As JSON, in which a field that is undefined and one that is absent are the same. */
function samePlan(...plans: [JobPlan, JobPlan]): boolean {
  const [a, b] = plans.map((plan): unknown => JSON.parse(JSON.stringify(plan)));
  return isDeepStrictEqual(a, b);
}

async function joinRunning(connection: Connection, id: string, plan: JobPlan): Promise<Queued> {
  if (samePlan((await fetchJob(connection, id)).plan, plan)) return { id, joined: true };
  throw new TensorcatError(
    'OUTPUT_BUSY',
    `Job ${id} is writing ${plan.output} from other inputs or with other options. Wait for it, or cancel it.`,
    { location: plan.output, job: id },
  );
}

async function joinEarlier(connection: Connection, plan: JobPlan): Promise<Queued | undefined> {
  const { queue } = connection;
  const runningId = await queue.getDeduplicationJobId(outputKey(plan));
  const running = runningId && (await queue.getJob(runningId));
  if (running) {
    const isOutdated = Object(running.data).plan?.version < PLAN_VERSION;
    if (!isOutdated) return joinRunning(connection, runningId, plan);
    // No worker of this release could run it.
    await running.log(CANCELLED);
    await endJob(queue, running, parseStaged(running.data));
  }
  const prefix = outputKey(plan).slice(0, 8);
  const id = (await queue.getRanges(['completed'], 0, -1)).find((id) => id.startsWith(prefix));
  const newest =
    id === undefined ? undefined : await fetchJob(connection, id).catch(() => undefined);
  if (!newest || !samePlan(newest.plan, plan)) return undefined;
  const committed = (newest.parent.returnvalue as CommitResult | null)?.version;
  const intact = committed && committed === (await versionOfAll(plan.files));
  return intact ? { id: newest.id, joined: true } : undefined;
}

export async function submitJob(
  connection: Connection,
  request: ClusterRequest,
  { rangeBytes = 2 ** 26, attempts = 6, ...options }: SubmitOptions = {},
): Promise<Submission> {
  checkCount('rangeBytes', rangeBytes);
  checkCount('attempts', attempts);
  const { plan, result } = await planQueuedJob(request, options);
  const earlier = await joinEarlier(connection, plan);
  if (earlier) return { ...earlier, result };
  // The queue never asks for a finished range again, so it must outlive its worker's host.
  const staging = { force: request.force, durable: true, signal: options.signal };
  const staged = await stageOutputs(plan, {
    ...staging,
    rangeBytes: rangeBytesFor(plan, rangeBytes),
  });
  return { ...(await queueJob(connection, plan, staged, attempts)), result };
}

/** The last range of each file may be short. */
function rangeBytesFor(plan: JobPlan, preferred: number): number {
  const count = plan.files.length;
  if (count > MAX_RANGES) {
    const message = `That makes ${count} files, and a job may have ${MAX_RANGES}. Make fewer and larger ones.`;
    throw new TensorcatError('LIMIT_EXCEEDED', message, { limit: MAX_RANGES });
  }
  return (
    Math.ceil(Math.max(preferred, plan.size / (MAX_RANGES - count + 1)) / PAGE_BYTES) * PAGE_BYTES
  );
}

async function stageOutputs(plan: JobPlan, options: BeginOptions): Promise<QueuedOutput[]> {
  const inFolders = isModelFolder(plan) ? plan.files.map(({ location }) => location) : [];
  const inNewFolders = inFolders.filter((file) => !isRemote(file) && !existsSync(dirname(file)));
  return withFoldersOf(inNewFolders, async () => {
    const targets = await Promise.all(
      plan.files.map(async ({ location, size, whole }) => ({
        ...(await storedOutputOf(location)),
        size: whole ? 0 : size,
      })),
    );
    checkDistinct(targets);
    const staged = await stageSet(targets, options);
    return staged.map((one, at) => ({
      ...one,
      inNewFolder: inNewFolders.includes(targets[at]!.name),
    }));
  });
}

async function queueJob(
  connection: Connection,
  plan: JobPlan,
  staged: QueuedOutput[],
  attempts: number,
): Promise<Queued> {
  const id = newJobId(outputKey(plan).slice(0, 8));
  let accepted: string | undefined;
  try {
    const parent = await connection.queue.add(
      PARENT_TASK,
      { plan, staged },
      {
        attempts,
        stackTraceLimit: 0,
        jobId: id,
        deduplication: { id: outputKey(plan) },
        removeOnComplete: RETENTION,
        removeOnFail: RETENTION,
      },
    );
    accepted = parent.id!;
  } finally {
    if (accepted !== id) await discardStaging(connection.queue, id, staged);
  }
  // Of two submissions at the same moment, BullMQ takes one and gives both its id.
  return accepted === id ? { id, joined: false } : joinRunning(connection, accepted, plan);
}
