// A worker fetches a job's plan once, and keeps its inputs open while ranges of it keep coming.
import { setTimeout as sleep } from 'node:timers/promises';
import { createContext, type Context } from '@tensorcat/core';
import { anyOf, unlessAborted } from '@tensorcat/io/internal';
import type { Job, Queue } from 'bullmq';
import { isCancelled, jobCancelled, type JobData } from '../job.js';
import { invalidJob, parseJobData } from '../validate.js';
import { openPlan, type OpenPlan } from './open-plan.js';
import type { CheckReach } from './reach.js';
import type { Roots } from './roots.js';

const IDLE_MS = 5000;
const WATCH_MS = 1000;

/** The context's signal is aborted when the job is cancelled, or its data stops answering. */
export type OpenJob = JobData & OpenPlan & { parent: Job; context: Context };

export interface TaskContext {
  queue: Queue;
  roots: Roots;
  checkReach: CheckReach;
  /** For the buffers of all ranges together, and of one. */
  memory: number;
  rangeMemory: number;
}

export interface JobCache {
  use<T>(id: string, work: (job: OpenJob) => Promise<T>): Promise<T>;
  close(): void;
}

interface Entry {
  job: Promise<OpenJob>;
  stop: AbortController;
  users: number;
  idle?: NodeJS.Timeout;
}

export function createJobCache({ queue, roots, memory, checkReach }: TaskContext): JobCache {
  const entries = new Map<string, Entry>();

  async function watch(id: string, { plan, outputs }: JobData, signal: AbortSignal): Promise<void> {
    do await sleep(WATCH_MS, [...outputs, ...plan.objects], { signal }).then(checkReach);
    while (!(await isCancelled(queue, id)));
    throw jobCancelled(id);
  }

  async function open(id: string, stop: AbortController): Promise<OpenJob> {
    const parent = await queue.getJob(id);
    if (!parent) throw invalidJob('its plan is not in the queue');
    const data = parseJobData(parent.data);
    watch(id, data, stop.signal).catch((error: unknown) => stop.abort(error));
    const context = createContext({ memory, signal: stop.signal });
    return { ...data, ...(await openPlan(data.plan, roots, context)), parent, context };
  }

  /** The entry goes when it is stopped. Nothing waits for work on it, which might never end. */
  function add(id: string): Entry {
    const stop = new AbortController();
    const entry: Entry = { job: open(id, stop), stop, users: 0 };
    entry.job.catch((error: unknown) => stop.abort(error));
    stop.signal.addEventListener('abort', () => {
      entries.delete(id);
      entry.job.then((job) => job.close()).catch(() => undefined);
    });
    entries.set(id, entry);
    return entry;
  }

  return {
    use(id, work) {
      const entry = entries.get(id) ?? add(id);
      const { job, stop } = entry;
      clearTimeout(entry.idle);
      entry.users++;
      return unlessAborted(job.then(work), anyOf(stop.signal)).finally(() => {
        if (--entry.users === 0) entry.idle = setTimeout(() => stop.abort(), IDLE_MS).unref();
      });
    },
    close: () => entries.forEach(({ stop }) => stop.abort()),
  };
}
