// Callers wait on their own promises, so unlike the operator this keeps no order between batches,
// and a request can leave the queue at any place.
import { release, TensorcatError, type Tensor } from '@tensorcat/core';
import type { DeclaredAxes } from './axes.js';
import { checkBatchOptions, DEFAULT_DELAY_MS, type BatchOptions } from './options.js';
import { createPacker } from './packer.js';
import { createBatchRunner, type Model } from './runner.js';
import type { BatchResult, BatchSlot } from './group.js';
import type { Answer, Batch, BatchRequest, RunBatch } from './types.js';
import { checkBufferOptions, createCap } from '../pacing/cap.js';
import { createDeadline } from '../pacing/deadline.js';
import { Fifo, type FifoEntry } from '../pacing/fifo.js';
import { createIntake } from '../pacing/intake.js';
import { within } from '../pacing/scope.js';
import { weigh } from '../pacing/weigh.js';

/** Takes requests of type `Q`, and gives answers of type `A`. */
export interface Batcher<Q, A> {
  /**
   * This request's own answer or failure. An aborted request leaves the queue, and a batch whose
   * callers have all gone is aborted.
   */
  submit(request: Q, options?: { signal?: AbortSignal }): Promise<A>;
  /** The requests that have no answer yet, queued or running. */
  readonly pending: number;
  /** Takes no more requests, and resolves when those it has are answered. */
  close(): Promise<void>;
}

interface Call {
  request: unknown;
  arrival: number;
  settle(result: BatchResult<Call>): void;
}

type Slot = BatchSlot<Call>;

/**
 * Joins the requests of callers that each await their own answer, such as a server's handlers.
 * A batch runs when it is full, or `maxDelayMs` (default 5) after its first request came.
 *
 * @example
 * const batcher = createBatcher((batch, { replica }) => models[replica](batch), {
 *   inputs: { ids: ['batch', 'length'] },
 *   outputs: { hidden: ['batch', 'length', 768] },
 *   concurrency: models.length,
 *   pad: { side: 'start', mask: 'mask' },
 * });
 * const { hidden } = await batcher.submit({ ids }, { signal });
 */
export function createBatcher<
  const I extends DeclaredAxes,
  const O extends DeclaredAxes,
  R,
  M extends string = never,
  B extends Batch<I, M> = Batch<I, M>,
>(
  run: RunBatch<B, R>,
  options: BatchOptions<I, O, M, NoInfer<BatchRequest<I, B>>> & {
    /** Who is refused with `BUFFER_OVERFLOW` when the queue is full. Default: the newest caller. */
    overflow?: 'drop-oldest' | 'drop-newest';
  },
): Batcher<BatchRequest<I, B>, Answer<O, R>>;
export function createBatcher(run: Model, options = {} as BatchOptions): Batcher<unknown, unknown> {
  const { concurrency = 1, maxDelayMs = DEFAULT_DELAY_MS } = options;
  checkBatchOptions(run, options);
  checkBufferOptions(options);
  const runner = createBatchRunner<Call>(run, options, createPacker(options), (result) =>
    result.request.settle(result),
  );
  const unanswered = new Set<Tensor[]>();
  const intake = createIntake(options, 'submit', () => unanswered);
  const deadline = createDeadline({ ...options, maxDelayMs }, advance);
  const queue = new Fifo<FifoEntry<Slot>>();
  const cap = createCap(options.maxBufferBytes, false);
  const dropped = { count: 0, bytes: 0 };
  let group = runner.createGroup();
  let [pending, running] = [0, 0];
  let closed: Promise<void> | undefined;
  let onIdle: (() => void) | undefined;

  /** An empty queue takes any request, however large. */
  function enqueue(entry: FifoEntry<Slot>): void {
    queue.push(entry);
    while (queue.count > 1 && cap.exceeded(queue.bytes, queue.count, false)) {
      refuse(queue.remove(options.overflow === 'drop-oldest' ? queue.first! : queue.last!));
    }
  }

  function refuse({ value: slot, bytes }: FifoEntry<Slot>): void {
    dropped.count++;
    dropped.bytes += bytes;
    try {
      options.onDrop?.({ value: slot.request.request, ...dropped });
    } catch (error) {
      return runner.fail([slot], error);
    }
    const message = 'Too many requests are queued. Try again later, or raise `maxBufferBytes`.';
    runner.fail([slot], new TensorcatError('BUFFER_OVERFLOW', message, { count: dropped.count }));
  }

  /** Starts every batch that is due and has a replica. */
  function advance(afterRun = false): void {
    while (running < concurrency) {
      while (queue.first && !group.isFull() && group.add(queue.first.value))
        queue.remove(queue.first);
      const { slots } = group;
      const first = slots[0]?.request;
      deadline?.track(first, first?.arrival ?? 0);
      if (!first) return;
      const due = group.isFull() || queue.first || closed || deadline?.passed(afterRun);
      if (!due) return deadline?.arm();
      deadline?.track(undefined, 0);
      group = runner.createGroup();
      start(slots);
    }
  }

  function start(slots: Slot[]): void {
    running++;
    // The caller waits on its promise, so no producer above it is to be held.
    within(undefined, () => {
      const finished = runner.run(slots);
      if (!finished) return void running--;
      void finished.then(() => {
        running--;
        advance(true);
      });
    });
  }

  function withdraw(entry: FifoEntry<Slot>, reason: unknown): void {
    const slot = queue.remove(entry).value;
    if (group.slots.includes(slot)) {
      const others = group.slots.filter((other) => other !== slot);
      group = runner.createGroup();
      for (const other of others) group.add(other);
    }
    runner.fail([slot], reason);
    // Not at once: the same signal may be about to withdraw others.
    queueMicrotask(advance);
  }

  async function submit(
    request: unknown,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<unknown> {
    signal?.throwIfAborted();
    if (closed) {
      throw new TensorcatError('ALREADY_CONSUMED', 'The batcher is closed. Create a new one.');
    }
    const result = await new Promise<BatchResult<Call>>((resolve) => {
      const abort = (): void => withdraw(entry, signal!.reason);
      function settle(own: BatchResult<Call>): void {
        signal?.removeEventListener('abort', abort);
        unanswered.delete(held);
        // Nobody else has seen the copies, and the batch is a copy of those.
        held.filter(({ data }, at) => data !== given[at]!.data).forEach(release);
        resolve(own);
        if (--pending === 0) onIdle?.();
      }
      const slot = runner.admit({ request, arrival: deadline?.now() ?? 0, settle }, () => request);
      if (slot.result) return resolve(slot.result);
      const given = slot.item!.tensors;
      intake.check(given);
      const held = (slot.item!.tensors = intake(
        given.map(({ dtype, shape, data }) => ({ dtype, shape, data }) as Tensor),
      ));
      pending++;
      unanswered.add(held);
      signal?.addEventListener('abort', abort);
      const entry = { value: slot, bytes: weigh(held) };
      enqueue(entry);
      advance();
    });
    if (result.ok) return result.value;
    throw result.error;
  }

  return {
    submit,
    get pending() {
      return pending;
    },
    close() {
      closed ??= new Promise((resolve) => (onIdle = resolve));
      if (pending === 0) onIdle?.();
      advance();
      return closed;
    },
  };
}
