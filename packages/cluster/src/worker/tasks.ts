// What a worker does. Delivery is at least once, so every step is safe to repeat.
import { blocksOf, sumOf } from '@tensorcat/core/internal';
import { outputStoreFor, rangeCount, rangeOf, type StagedOutput } from '@tensorcat/io';
import { chunksOf, commitSet, stagingLost } from '@tensorcat/io/internal';
import type { Job, Queue } from 'bullmq';
import {
  decodeFailure,
  discardStaging,
  endJob,
  errorOf,
  isCancelled,
  jobCancelled,
  RANGE_TASK,
  rangesOf,
  type CommitResult,
  type JobData,
  type QueuedOutput,
} from '../job.js';
import { isRemote, versionOfAll } from '../locations.js';
import {
  parseJobData,
  parseRangeIndex,
  parseResults,
  parseStaged,
  type RangeResult,
} from '../validate.js';
import type { OpenJob, TaskContext } from './job-cache.js';
import { checkUnchanged } from './open-plan.js';
import { confine, type Roots } from './roots.js';

const CLEAN_UP_MS = 30_000;
const RANGES_A_BATCH = 500;

/** For every task, since a link may appear mid-job. The store follows none to its staging folder. */
async function confineOutput(roots: Roots, staged: QueuedOutput): Promise<QueuedOutput> {
  return { ...staged, location: await confine(roots, staged.location) };
}

/**
 * A staging for a further attempt at a whole file. An earlier attempt may still be writing, and
 * another host's compressor may give other bytes, so no two share one.
 */
async function stageAgain(parent: Job, output: number, first: StagedOutput): Promise<StagedOutput> {
  const store = await outputStoreFor(first.location);
  const staged = await store.begin(first.location, 0, { force: first.force });
  // Whoever ends the job deletes the first staging before reading the log.
  const recorded = parent.log(`${output} ${staged.id}`).then(() => store.holds(first, []));
  if (await recorded.catch(() => false)) return staged;
  await store.abort(staged);
  throw stagingLost(first.location);
}

export async function writeRange(
  { roots, rangeMemory: memory }: TaskContext,
  job: OpenJob,
  task: Job,
  lockLost: AbortSignal,
): Promise<RangeResult> {
  const { context, blockBytes } = job;
  const signal = AbortSignal.any([lockLost, context.signal!]);
  const ranges = rangesOf(job);
  const index = parseRangeIndex(task.data, ranges.length);
  const { output, range } = ranges[index]!;
  const staged = await confineOutput(roots, job.outputs[output]!);
  const store = await outputStoreFor(staged.location);
  const file = await job.encode(output);
  if (file.kind === 'sequential' || job.plan.files[output]!.whole) {
    const own = task.attemptsStarted > 1 ? await stageAgain(job.parent, output, staged) : staged;
    const options = { memory, signal, context };
    const filled = await store.writeChunks(own, chunksOf(file, options), options);
    await job.release(output);
    return { index, staged: filled.staged, receipts: [...filled.receipts] };
  }
  const { offset, length } = rangeOf(staged, range);
  // Only an open input can say where its bytes lie, which S3 needs to copy them by itself.
  if (isRemote(staged.location) && length > 0)
    await file.read(offset, new Uint8Array(1), { signal });
  const receipt = await store.writeRange(staged, range, file, { memory, blockBytes, signal });
  return { index, receipts: [receipt] };
}

/** In batches, so that the server is never held up for long. */
async function queueRanges(queue: Queue, parent: Job, indices: number[]): Promise<void> {
  const options = {
    attempts: parent.opts.attempts,
    stackTraceLimit: 0,
    parent: { id: parent.id!, queue: parent.queueQualifiedName },
    // A range that fails for good wakes the parent, which then cleans up.
    continueParentOnFailure: true,
    removeOnComplete: true,
    removeOnFail: true,
  };
  for (const { offset, length } of blocksOf(0, indices.length, RANGES_A_BATCH)) {
    await queue.addBulk(
      indices.slice(offset, offset + length).map((index) => ({
        name: RANGE_TASK,
        data: { index },
        opts: { ...options, jobId: `${parent.id}-${index}` },
      })),
    );
  }
}

/** The results of all ranges, or undefined once the parent has gone to wait for those it lacks. */
async function collectResults(
  parent: Job,
  queue: Queue,
  data: JobData,
): Promise<RangeResult[] | undefined> {
  do {
    if (await isCancelled(queue, parent.id!)) throw jobCancelled(parent.id!);
    const results = parseResults(Object.values(await parent.getChildrenValues()), data);
    if (results.every((result) => result !== undefined)) return results;
    const [reason] = Object.values(await parent.getIgnoredChildrenFailures());
    if (reason !== undefined) throw errorOf(decodeFailure(reason), { ofRange: true });
    const missing = [...results.keys()].filter((index) => results[index] === undefined);
    await queueRanges(queue, parent, missing);
    // It cannot wait if other workers have ended every range in the meantime.
  } while (!(await parent.moveToWaitingChildren(parent.token!)));
  return undefined;
}

async function commitOutputs(
  { plan, outputs }: JobData,
  results: RangeResult[],
  roots: Roots,
): Promise<StagedOutput[]> {
  const left = [...results];
  const filled = await Promise.all(
    outputs.map(async (staged) => {
      const own = left.splice(0, rangeCount(staged));
      return {
        staged: { ...staged, ...own[0]!.staged },
        receipts: own.flatMap(({ receipts }) => receipts),
        store: await outputStoreFor(staged.location),
      };
    }),
  );
  const first = filled[0]!;
  await checkUnchanged(plan, roots).catch(async (error: unknown) => {
    // Once an earlier try has taken a staged output, the inputs no longer matter. It may even
    // have replaced one, and to report a failure would have the job run again on its own result.
    if (await first.store.holds(first.staged, first.receipts).catch(() => true)) throw error;
  });
  await commitSet(filled);
  return filled.map(({ staged }) => staged);
}

/** Queues the ranges and returns undefined, or commits once all are written. */
export async function advanceJob(
  { queue, roots, checkReach }: TaskContext,
  parent: Job,
  onCommit: () => void,
): Promise<CommitResult | undefined> {
  const { plan, outputs: given } = parseJobData(parent.data);
  const outputs = await Promise.all(given.map((staged) => confineOutput(roots, staged)));
  const results = await collectResults(parent, queue, { plan, outputs });
  if (!results) return undefined;
  onCommit();
  await checkReach([...outputs, ...plan.objects]);
  const committed = await commitOutputs({ plan, outputs }, results, roots);
  await discardStaging(queue, parent.id!, outputs, new Set(committed.map(({ id }) => id)));
  return { version: await versionOfAll(outputs), size: sumOf(committed.map(({ size }) => size)) };
}

/** After a task's last failure: drops the ranges that wait, and with the parent the partial outputs. */
export async function cleanUp({ queue, roots, checkReach }: TaskContext, task: Job): Promise<void> {
  // A worker that has lost its lock leaves the job to the one that has it now.
  if (!(await task.extendLock(task.token!, CLEAN_UP_MS))) return;
  if (task.parent?.id) return (await queue.getJob(task.parent.id))?.removeUnprocessedChildren();
  const outputs = await Promise.all(parseStaged(task.data).map((one) => confineOutput(roots, one)));
  await checkReach(outputs);
  await endJob(queue, task, outputs);
}
