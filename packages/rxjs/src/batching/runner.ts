// Runs groups of requests and gives each request its result. A failure is a result like any other,
// so one bad request, or one bad batch, never ends the stream.
import { TensorcatError } from '@tensorcat/core';
import { createGatherer, type BatchResult, type BatchSlot, type Gatherer } from './group.js';
import type { BatchInfo, BatchOptions } from './options.js';
import type { Packer } from './packer.js';

const BATCH_FAILED =
  'The model failed on a batch that held this request and others. `onBatch` is told the cause. ' +
  'Pass `isolateFailures: true` to fail only the request that causes it.';

export type Model = (batch: unknown, info: BatchInfo) => unknown;

export interface BatchRunner<T> extends Gatherer<T> {
  /** Synchronous for as long as `run` is, and never fails. The caller keeps to `concurrency`. */
  run(slots: readonly BatchSlot<T>[]): Promise<void> | undefined;
  /** Fails requests that have no result yet, and aborts a batch that is left with no other. */
  fail(slots: readonly BatchSlot<T>[], error: unknown): void;
}

function splitByKind<T>(slots: readonly BatchSlot<T>[]): BatchSlot<T>[][] {
  const batches = new Map<string, BatchSlot<T>[]>();
  for (const slot of slots) {
    if (!slot.item) continue;
    const { kind } = slot.item;
    if (!batches.has(kind)) batches.set(kind, []);
    batches.get(kind)!.push(slot);
  }
  return [...batches.values()];
}

/** Rejects when `controller` aborts, which it does after `timeoutMs`: a run may never return. */
function untilAborted(
  answer: unknown,
  controller: AbortController,
  timeoutMs: number,
): Promise<unknown> {
  function timeOut(): void {
    const message = `The batch took more than ${timeoutMs} ms. Raise \`runTimeoutMs\`, or make the batches smaller.`;
    controller.abort(new TensorcatError('RUN_TIMEOUT', message, { timeoutMs }));
  }
  const { signal } = controller;
  const timer = timeoutMs === Infinity ? undefined : setTimeout(timeOut, timeoutMs);
  return new Promise((resolve, reject) => {
    Promise.resolve(answer).then(resolve, reject);
    signal.addEventListener('abort', () => reject(signal.reason));
    signal.throwIfAborted();
  }).finally(() => clearTimeout(timer));
}

export function createBatchRunner<T>(
  run: Model,
  options: BatchOptions,
  packer: Packer,
  onResult?: (result: BatchResult<T>) => void,
): BatchRunner<T> {
  const { concurrency = 1, runTimeoutMs = Infinity, isolateFailures = true, onBatch } = options;
  const running = new Map<AbortController, BatchSlot<T>[]>();
  // They take turns, so that one that hangs does not get every batch.
  const freeReplicas = Array.from({ length: concurrency }, (_, replica) => replica);

  function settle(slot: BatchSlot<T>, result: BatchResult<T>): void {
    if (slot.result) return;
    slot.result = result;
    onResult?.(result);
  }

  function fail(slots: readonly BatchSlot<T>[], error: unknown): void {
    for (const slot of slots) settle(slot, { ok: false, request: slot.request, error });
    for (const [controller, members] of running) {
      if (members.every(({ result }) => result)) controller.abort(error);
    }
  }

  /** Calls `run` once, and adds to the front of `queue` whatever must run again. */
  function attempt(queue: BatchSlot<T>[][], replica: number): Promise<void> | undefined {
    const slots = queue.shift()!.filter(({ result }) => !result);
    if (slots.length === 0) return undefined;
    const controller = new AbortController();
    const { signal } = controller;
    let report: ((outcome: { ok: boolean; error?: unknown }) => void) | undefined;

    function answered(values: unknown[]): undefined {
      running.delete(controller);
      report?.({ ok: true });
      slots.forEach((slot, at) => {
        settle(slot, { ok: true, request: slot.request, value: values[at] });
      });
    }

    function failed(error: unknown): undefined {
      running.delete(controller);
      try {
        report?.({ ok: false, error });
      } catch {
        // The first failure is the one to report.
      }
      if (signal.aborted) return void fail(slots, signal.reason);
      if (slots.length === 1) return void fail(slots, error);
      // The error may quote any request of the batch, so no caller gets it.
      if (!isolateFailures)
        return void fail(slots, new TensorcatError('BATCH_FAILED', BATCH_FAILED));
      const half = Math.ceil(slots.length / 2);
      queue.unshift(slots.slice(0, half), slots.slice(half));
    }

    try {
      const { batch, facts, unpack } = packer.pack(slots.map(({ item }) => item!));
      const started = performance.now();
      report = (outcome) => {
        report = undefined;
        onBatch?.({ ...facts, ...outcome, replica, runMs: performance.now() - started });
      };
      running.set(controller, slots);
      const answer = run(batch, { sizes: facts.sizes, lengths: facts.lengths, replica, signal });
      if (typeof (answer as PromiseLike<unknown> | undefined)?.then !== 'function') {
        return answered(unpack(answer));
      }
      return untilAborted(answer, controller, runTimeoutMs)
        .then((value) => answered(unpack(value)))
        .catch(failed);
    } catch (error) {
      return failed(error);
    }
  }

  function runGroup(slots: readonly BatchSlot<T>[]): Promise<void> | undefined {
    const queue = splitByKind(slots);
    const replica = freeReplicas.shift()!;

    function proceed(): Promise<void> | undefined {
      while (queue.length > 0) {
        const waiting = attempt(queue, replica);
        if (waiting) return waiting.then(proceed);
      }
      return void freeReplicas.push(replica);
    }
    return proceed();
  }

  return { ...createGatherer<T>(options, packer), run: runGroup, fail };
}
