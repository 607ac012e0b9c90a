// A job is a BullMQ parent and its children. The parent holds the plan, and runs twice: first to
// queue one child for each range of the output, then to commit. A child holds only its index.
// Scheduling, locks and retries are all BullMQ's.
import { TensorcatError } from '@tensorcat/core';
import { outputStoreFor, type Receipt, type StagedOutput } from '@tensorcat/io';
import type { JobsOptions, Queue } from 'bullmq';
import type { JobPlan } from './plan.js';

export const QUEUE_NAME = 'tensorcat';
export const PARENT_TASK = 'job';
export const RANGE_TASK = 'range';
export const MAX_RANGES = 10_000;
/** How long, in seconds, and how many finished jobs are kept. Finished ranges are not kept. */
export const RETENTION = { age: 7 * 24 * 3600, count: 50 };

export function retries(attempts: number | undefined): JobsOptions {
  return { attempts, backoff: { type: 'exponential', delay: 1000 }, stackTraceLimit: 0 };
}

export interface JobData {
  plan: JobPlan;
  staged: StagedOutput;
}

export interface RangeResult {
  index: number;
  receipt: Receipt;
}

export interface CommitResult {
  /** Of the output, by which a later submission can tell that it is still there. */
  version?: string;
}

export interface Failure {
  code: string;
  message: string;
}

/** BullMQ keeps a failure as one string. */
export function encodeFailure({ code, message }: Failure): string {
  return `${code}: ${message}`;
}

export function decodeFailure(reason: string): Failure {
  const [, code = 'JOB_FAILED', message = reason] = /^([A-Z][A-Z_]+): (.*)$/s.exec(reason) ?? [];
  return { code, message };
}

export function jobCancelled(id: string): TensorcatError {
  const message = `Job ${id} was cancelled, and wrote no output. Submit it again to run it.`;
  return new TensorcatError('JOB_CANCELLED', message, { job: id });
}

/** The mark is a line in the job's log: cheap to read, and deleted with the job. */
export async function markCancelled(queue: Queue, id: string): Promise<void> {
  await queue.addJobLog(id, 'cancelled', 1);
}

export async function isCancelled(queue: Queue, id: string): Promise<boolean> {
  return (await queue.getJobLogs(id, 0, 0)).count > 0;
}

/** The worker that ends a job tries, and so does whoever watches it: either may be unable to. */
export async function discardStaging(staged: StagedOutput): Promise<void> {
  await outputStoreFor(staged.location)
    .then((store) => store.abort(staged))
    .catch(() => undefined);
}
