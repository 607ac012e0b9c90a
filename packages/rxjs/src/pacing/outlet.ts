// The emitting side of every source and operator here.
import type { Output } from '@tensorcat/core/toolkit';
import type { Subscriber } from 'rxjs';
import { noteUnheld } from './lag.js';
import { createScope, within, type Scope } from './scope.js';

/** Work that only awaits promises would starve timers and I/O, so it pauses this often. */
const BREATH_MS = 20;

export interface Outlet<R> {
  scope: Scope;
  /** Aborted when the subscription ends, for whatever reason. */
  signal: AbortSignal;
  /**
   * Emits an output, waiting after each value until nothing holds it. Returns a promise only if it
   * could not finish at once.
   */
  send(output: Output<R>): Promise<void> | undefined;
  complete(): void;
  /** Stops reading and emitting, ahead of an error. */
  stop(): void;
}

function nextTask(): Promise<void> {
  return new Promise((resolve) =>
    typeof setImmediate === 'function' ? setImmediate(resolve) : setTimeout(resolve),
  );
}

export function createOutlet<R>(subscriber: Subscriber<R>): Outlet<R> {
  const scope = createScope();
  const controller = new AbortController();
  let active: Iterator<R> | AsyncIterator<R> | undefined;
  let breathed = performance.now();

  function stop(): void {
    scope.closed = true;
    controller.abort();
    const iterator = active;
    active = undefined;
    // A generator may be in mid-step. Nobody is left to hear of a failure in its clean-up.
    Promise.resolve()
      .then(() => iterator?.return?.())
      .catch(() => undefined);
  }

  function emit(value: R): Promise<unknown> | undefined {
    within(scope, () => subscriber.next(value));
    const { holds } = scope;
    if (holds.length === 0) return void noteUnheld(value, scope);
    return holds.length === 1 ? holds.pop() : Promise.all(holds.splice(0));
  }

  async function emitLater(wait: Promise<unknown> | undefined): Promise<void> {
    for (;;) {
      if (wait) await wait;
      if (performance.now() - breathed > BREATH_MS) {
        await nextTask();
        breathed = performance.now();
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

  subscriber.add(stop);
  return {
    scope,
    signal: controller.signal,
    send,
    stop,
    // Operators such as `bufferCount` emit on completion.
    complete: () => within(scope, () => subscriber.complete()),
  };
}
