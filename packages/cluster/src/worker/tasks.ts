// The two things that a worker does. Delivery is at least once, so both are safe to repeat.
import { TensorcatError } from '@tensorcat/core';
import { outputStoreFor, rangeOf, type StagedOutput } from '@tensorcat/io';
import type { Job, Queue } from 'bullmq';
import {
  decodeFailure,
  discardStaging,
  isCancelled,
  jobCancelled,
  type CommitResult,
  type RangeResult,
} from '../job.js';
import { isRemote, versionOf } from '../locations.js';
import { parseJobData, parseRangeIndex, parseReceipts } from '../validate.js';
import type { JobCache } from './job-cache.js';
import { checkUnchanged } from './open-plan.js';
import { confine, type Roots } from './roots.js';

const CANCEL_POLL_MS = 1000;
/** Failures that another try, or another host, may not meet. */
const PASSING_CODES = ['IO_ERROR', 'NO_SPACE'];

export interface TaskContext {
  queue: Queue;
  roots: Roots;
  jobs: JobCache;
  /** For the buffers of one range. */
  memory: number;
}

/** Whether BullMQ should try the task again. A range's failure is final for the commit. */
export function willRetry(task: Job, error: unknown): boolean {
  const passing =
    !(error instanceof TensorcatError) || (PASSING_CODES.includes(error.code) && !error.ofRange);
  return passing && task.attemptsMade + 1 < (task.opts.attempts ?? 1);
}

/** For every task, since a link may appear mid-job. The store follows none to its staging folder. */
async function confineOutput(roots: Roots, staged: StagedOutput): Promise<StagedOutput> {
  return { ...staged, location: await confine(roots, staged.location) };
}

export async function writeRange(
  { queue, roots, jobs, memory }: TaskContext,
  id: string,
  task: Job,
  lockLost: AbortSignal | undefined,
): Promise<RangeResult> {
  const cancel = new AbortController();
  const signal = AbortSignal.any([cancel.signal, ...(lockLost ? [lockLost] : [])]);
  const lookForCancel = async (): Promise<void> => {
    if (await isCancelled(queue, id).catch(() => false)) cancel.abort(jobCancelled(id));
  };
  await lookForCancel();
  signal.throwIfAborted();
  const watch = setInterval(() => void lookForCancel(), CANCEL_POLL_MS);
  try {
    return await jobs.use(id, async (job) => {
      const index = parseRangeIndex(task.data, job);
      const staged = await confineOutput(roots, job.staged);
      const { offset, length } = rangeOf(staged, index);
      // Only an open input can say where its bytes lie, which S3 needs to copy them by itself.
      if (isRemote(staged.location) && length > 0)
        await job.bytes.read(offset, new Uint8Array(1), { signal });
      const store = await outputStoreFor(staged.location);
      const options = { memory, blockBytes: job.blockBytes, signal };
      const receipt = await store.writeRange(staged, index, job.bytes, options);
      return { index, receipt };
    });
  } finally {
    clearInterval(watch);
  }
}

/** Runs once every range is written, or as soon as one has failed for good. */
export async function commit({ queue, roots }: TaskContext, task: Job): Promise<CommitResult> {
  let staged: StagedOutput | undefined;
  try {
    const data = parseJobData(task.data);
    staged = await confineOutput(roots, data.staged);
    if (await isCancelled(queue, task.id!)) throw jobCancelled(task.id!);
    const [reason] = Object.values(await task.getIgnoredChildrenFailures());
    if (reason !== undefined) {
      const { code, message } = decodeFailure(reason);
      throw new TensorcatError(code, message, { ofRange: true });
    }
    const receipts = parseReceipts(Object.values(await task.getChildrenValues()), data);
    await checkUnchanged(data.plan, roots);
    await (await outputStoreFor(staged.location)).commit(staged, receipts);
    return { version: await versionOf(staged.location).catch(() => undefined) };
  } catch (error) {
    if (!willRetry(task, error)) {
      await task.removeUnprocessedChildren();
      if (staged) await discardStaging(staged);
    }
    throw error;
  }
}
