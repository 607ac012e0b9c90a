import type { EventEmitter } from 'node:events';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  connectCluster,
  startWorker,
  type WorkerEvent,
  type WorkerOptions,
} from '@tensorcat/cluster';
import { readTensor } from '@tensorcat/core';
import {
  assertSameTensor,
  naiveConcat,
  randomTensor,
  requireValkey,
  serveGated,
  temporaryFolder,
} from '@tensorcat/fixtures';
import { openTensor, writeTensor } from '@tensorcat/io';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { expect, vi, type TestContext } from 'vitest';

export const RANGES = { rangeBytes: 2 ** 18 };

export function until(condition: () => unknown) {
  return vi.waitUntil(condition, { timeout: 60_000, interval: 10 });
}

/** A real Valkey, a client, and three inputs in `root` that make an output of five ranges. */
export async function useCluster(context: TestContext) {
  const valkey = await requireValkey(context);
  const outside = temporaryFolder(context);
  const root = join(outside, 'root');
  mkdirSync(root);
  const cluster = await connectCluster(valkey.url);
  const redis = new Redis(valkey.url);
  const queue = new Queue('tensorcat', { connection: redis });
  // Without listeners, a test that kills the server would print each refused connection.
  for (const emitter of [redis, queue] as EventEmitter[]) emitter.on('error', () => undefined);
  context.onTestFinished(async () => {
    await Promise.all([cluster.close(), queue.close()]);
    redis.disconnect();
  });
  const tensors = [3, 5, 1].map((width) => randomTensor('float64', [2 ** 14, width], width));
  const inputs = tensors.map((_, index) => join(root, `in-${index}.npy`));
  for (const [index, input] of inputs.entries()) await writeTensor(input, tensors[index]);
  const request = { inputs, output: join(root, 'out.npy'), axis: 1 };
  const events: WorkerEvent[] = [];

  return {
    valkey,
    redis,
    queue,
    cluster,
    outside,
    root,
    request,
    events,
    async addWorker(options: WorkerOptions = {}) {
      const onEvent = (event) => events.push(event);
      const worker = await startWorker(valkey.url, { roots: [root], onEvent, ...options });
      context.onTestFinished(worker.close);
      return worker;
    },
    async run(changes = {}, options = {}) {
      const submission = await cluster.submit(
        { ...request, ...changes },
        { ...RANGES, ...options },
      );
      return { ...submission, ...(await cluster.follow(submission.id)) };
    },
    /** Serves input 1 over HTTP, where ranges 2 and up stop until they are released. */
    async gate() {
      const gated = await serveGated(context, readFileSync(inputs[1]));
      gated.hold(2 ** 18);
      request.inputs = inputs.with(1, gated.url);
      return { ...gated, roots: [root, new URL('.', gated.url).href] };
    },
    async expectOutput() {
      assertSameTensor(await readTensor(await openTensor(request.output)), naiveConcat(tensors, 1));
    },
    /** No staging folder, and no output but those named. */
    expectOnly(...outputs: string[]) {
      expect(readdirSync(root).filter((name) => !name.startsWith('in-'))).toEqual(outputs);
    },
  };
}
