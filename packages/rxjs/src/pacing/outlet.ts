// The emitting side of every source and operator here.
import type { Tensor } from '@tensorcat/core';
import { markOwn } from '@tensorcat/core/internal';
import type { Subscriber } from 'rxjs';
import { noteUnheld } from './lag.js';
import {
  announceFinite,
  createQueueWatch,
  listenerOf,
  listeners,
  type Listener,
} from './listeners.js';
import { createScope, within, type Scope } from './scope.js';
import type { Output } from './stage.js';
import { dataOf } from './weigh.js';

/** Work that only awaits promises would starve timers and I/O, so it pauses this often. */
const PAUSE_EVERY_MS = 20;

export interface OutletOptions {
  /** It makes each value itself, in new memory, and emits it once. */
  makesValues?: boolean;
  /** It ends without further input, so the source that started it may wait for it. */
  finite?: boolean;
}

export interface Outlet<R> {
  scope: Scope;
  /** See `Run.signal`. */
  signal: AbortSignal;
  /** The operator of ours that the values reach next. */
  listener?: Listener;
  /**
   * Emits an output, waiting after each value until nothing holds it. Returns a promise only if it
   * could not finish at once.
   */
  send(output: Output<R>): Promise<void> | undefined;
  complete(): void;
  /** Stops emitting, ahead of an error. */
  stop(): void;
}

/** Taken now, so that a test's fake timers do not stop the pipeline. */
const immediate = globalThis.setImmediate as typeof setImmediate | undefined;

function nextTask(): Promise<unknown> {
  return new Promise((resolve) => {
    if (immediate) return void immediate(resolve);
    // Not a timer, which a hidden tab runs once a second.
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(undefined);
  });
}

export function createOutlet<R>(
  subscriber: Subscriber<R>,
  { makesValues, finite }: OutletOptions,
): Outlet<R> {
  const listener = listenerOf(subscriber);
  if (makesValues) listeners.get(subscriber)?.onDirectInput();
  const scope = createScope(!listener);
  const controller = new AbortController();
  let completed = false;
  let active: Iterator<R> | AsyncIterator<R> | undefined;
  let lastPause = performance.now();
  const watchingQueue = createQueueWatch(listener, scope);
  if (finite) announceFinite(listener, scope, subscriber);

  function stop(): void {
    scope.closed = true;
    if (!completed) controller.abort();
    const iterator = active;
    active = undefined;
    // A generator may be in mid-step. Nobody is left to hear of a failure in its clean-up.
    Promise.resolve()
      .then(() => iterator?.return?.())
      .catch(() => undefined);
  }

  function emit(value: R): Promise<unknown> | undefined {
    if (makesValues && dataOf(value as object)) markOwn(value as Tensor);
    watchingQueue(() => within(scope, () => subscriber.next(value)));
    const { holds } = scope;
    if (holds.length === 0) return void noteUnheld(value, scope);
    return holds.length === 1 ? holds.pop() : Promise.all(holds.splice(0));
  }

  async function emitLater(wait: Promise<unknown> | undefined): Promise<void> {
    for (;;) {
      if (wait) await wait;
      if (performance.now() - lastPause > PAUSE_EVERY_MS) {
        await nextTask();
        lastPause = performance.now();
      }
      if (!active) return;
      const step = await active.next();
      if (step.done || scope.closed) return void (active = undefined);
      wait = emit(step.value);
    }
  }

  function emitNow(iterator: Iterator<R>): Promise<void> | undefined {
    active = iterator;
    while (!scope.closed) {
      const step = iterator.next();
      if (step.done) break;
      const wait = emit(step.value);
      if (wait) return emitLater(wait);
    }
    return (active = undefined);
  }

  function send(output: Output<R>): Promise<void> | undefined {
    if (output === undefined) return undefined;
    if ('then' in output) return output.then((values) => (values ? send(values) : undefined));
    if (!(Symbol.asyncIterator in output)) return emitNow(output[Symbol.iterator]());
    active = output[Symbol.asyncIterator]();
    return scope.closed ? void stop() : emitLater(undefined);
  }

  function complete(): void {
    completed = true;
    // Operators such as `bufferCount` emit on completion.
    within(scope, () => subscriber.complete());
  }

  subscriber.add(stop);
  return { scope, signal: controller.signal, listener, send, complete, stop };
}
