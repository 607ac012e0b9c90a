// Runs a state machine as an operator. Every value goes into the machine at once, and the machine is
// then asked for its results. backpressure.ts decides whether the value's producer must wait, and
// the input's cap bounds what queues up from one that cannot. Nothing here is asynchronous unless
// the machine or a consumer is, so an idle pipeline passes a value on within the producer's `next`.
import { Observable, Subscription, UnsubscriptionError, type Subscriber } from 'rxjs';
import { createBackpressure, type Input, type MultiInputOptions } from './backpressure.js';
import { checkBufferOptions, createCap, type BufferOptions } from './cap.js';
import { checkDelay, createDeadline, type DelayOptions } from './deadline.js';
import { createIntake } from './intake.js';
import { checkLag } from './lag.js';
import { listeners } from './listeners.js';
import { createOutlet, type OutletOptions } from './outlet.js';
import { createGate, producerFor } from './scope.js';
import type { Machine, Output, Run } from './stage.js';

type Options = Omit<BufferOptions, 'onDrop'> & DelayOptions & MultiInputOptions & OutletOptions;
type CreateMachine<T, R> = (run: Run) => Machine<T, R>;

/** Checks the options. The result takes the inputs, by the names that messages give them. */
export function machineOperator<T, R>(
  operator: string,
  options: Options,
  createMachine: CreateMachine<T, R>,
): (sources: Record<string, Observable<T>>) => Observable<R> {
  checkBufferOptions(options);
  checkDelay('maxDelayMs', options.maxDelayMs);
  checkDelay('stallTimeoutMs', options.stallTimeoutMs);
  return (sources) =>
    new Observable((subscriber) => start(operator, options, createMachine, sources, subscriber));
}

/** Returns what a teardown threw. Left to RxJS, that would keep the pipeline from ending. */
function release(subscription: Subscription): { error: unknown } | undefined {
  try {
    return void subscription.unsubscribe();
  } catch (error) {
    return { error: error instanceof UnsubscriptionError ? error.errors[0] : error };
  }
}

function start<T, R>(
  operator: string,
  options: Options,
  createMachine: CreateMachine<T, R>,
  sources: Record<string, Observable<T>>,
  subscriber: Subscriber<R>,
): void {
  const outlet = createOutlet(subscriber, options);
  const { scope, signal } = outlet;
  if (scope.closed) return;
  const inputs = Object.keys(sources).map((key, index): Input => {
    const hold = createIntake(options, operator, () => machine.held(index));
    const cap = createCap(options.maxBufferBytes);
    return { index, name: key && `stream ${key}`, hold, cap, gate: createGate() };
  });
  const { hold } = inputs[0]!;
  const deadline = createDeadline(options, wake);
  const run: Run = { scope, signal, wake, guard, deadline, hold, inputMayRepeat: true };
  const machine = createMachine(run);
  const recorded = machine.keeps || outlet.listener?.recorded;
  const backpressure = createBackpressure(operator, inputs, machine, options, { wake, fail });
  const upstream = new Subscription();
  // Several inputs are all subscribed first, so that synchronous ones show their whole lengths.
  let busy = inputs.length > 1;
  let wasWoken = false;
  let hasMachineFailed = false;
  let aborted: Promise<void> | undefined;

  const mayRun = (input: Input): boolean => !busy && backpressure.mayRun(input);

  function wake(): void {
    if (busy) wasWoken = true;
    else work();
  }

  function nextOutput(afterWait: boolean): Output<R> {
    const output = hasMachineFailed ? undefined : machine.next(afterWait);
    return output ?? (run.failure && !scope.closed ? machine.flush?.() : undefined);
  }

  /** Emits every result that is ready, and then lets the inputs go on that may. */
  function work(afterWait = false, output?: Output<R>): void {
    busy = true;
    backpressure.resetStallTimer();
    try {
      for (; !scope.closed && (output ??= nextOutput(afterWait)); output = undefined) {
        const sending = outlet.send(output);
        if (sending) return void sending.then(() => work(true), machineFailed);
      }
    } catch (error) {
      return machineFailed(error);
    }
    if (scope.closed) return;
    if (run.failure) return fail(run.failure.error);
    if (machine.finished()) {
      const teardown = release(upstream);
      return teardown ? fail(teardown.error) : outlet.complete();
    }
    busy = false;
    for (const input of inputs) if (mayRun(input)) input.gate.open();
    deadline?.arm();
  }

  /** The short path, for a value that is only gathered: audio sends millions of them. */
  function pushIdle(value: T): void {
    // The machine may run a user's function, which may feed this operator.
    busy = true;
    wasWoken = false;
    try {
      const output = machine.pushIdle!(value);
      if (output || wasWoken || deadline) work(false, output);
      else busy = false;
    } catch (error) {
      machineFailed(error);
    }
  }

  /** The first error is reported, after the clean-up, so whoever catches it finds no partial output. */
  function fail(error: unknown): void {
    if (scope.closed) return;
    const first = (run.failure ??= { error }).error;
    outlet.stop();
    letProducersGo();
    release(upstream);
    if (aborted) void aborted.then(() => subscriber.error(first));
    else subscriber.error(first);
  }

  /** In front of a recording, the error waits until what is queued and gathered has been emitted. */
  function failAfterQueued(error: unknown): void {
    if (!recorded) return fail(error);
    run.failure ??= { error };
    release(upstream);
    wake();
  }

  /** What is gathered is still wanted, but not the values behind the one that it failed on. */
  function machineFailed(error: unknown): void {
    if (hasMachineFailed) return fail(error);
    hasMachineFailed = true;
    busy = false;
    failAfterQueued(error);
  }

  function guard<E>(callback?: (event: E) => unknown): (event: E) => void {
    return (event) => {
      const result = callback?.(event);
      if (result instanceof Promise) result.catch(failAfterQueued);
    };
  }

  function enforceCap(input: Input): void {
    const { index, name, cap, producer } = input;
    for (let values; (values = machine.surplus(index)) > 0;) {
      const bytes = machine.queuedBytes(index);
      // A producer that is about to be paused brings at most one burst.
      if (!cap.exceeded(bytes, values, producer !== undefined && !mayRun(input))) return;
      if ((options.overflow ?? 'error') === 'error')
        throw cap.error(name ? `${operator} in ${name}` : operator, bytes, values);
      if (!machine.drop(index, Math.min(cap.limit, bytes - 1))) return;
    }
  }

  function receive(input: Input, value: T): void {
    const { index, hold, cap } = input;
    const producer = (input.producer = producerFor(scope));
    if (!producer && !cap.subscribing) checkLag(operator, value, cap.limit);
    input.hasEmitted = true;
    hold.check(value);
    if (busy || !machine.pushIdle) {
      const burstBytes = cap.subscribing ? machine.queuedBytes(index) : undefined;
      machine.push(index, hold(value, burstBytes), producer !== undefined);
      wake();
      if (!scope.closed) enforceCap(input);
    } else pushIdle(value);
    if (!scope.closed && !mayRun(input)) input.gate.hold(producer);
  }

  /** Through a subscriber of our own, which can end a source that emits while it is subscribed. */
  function listen(input: Input, source: Observable<T>): void {
    let own: Subscription;
    const onDirectInput = (): void => void (run.inputMayRepeat = false);
    new Observable<T>((inner) => {
      listeners.set(inner, { recorded, scope, next: outlet.listener, onDirectInput });
      upstream.add((own = inner));
      return source.subscribe(inner);
    }).subscribe({
      next(value) {
        try {
          receive(input, value);
        } catch (error) {
          failAfterQueued(error);
        }
      },
      error(error) {
        release(own);
        failAfterQueued(error);
      },
      complete() {
        const teardown = release(own);
        if (teardown) return failAfterQueued(teardown.error);
        machine.end(input.index);
        wake();
      },
    });
    input.cap.subscribing = false;
  }

  function letProducersGo(): void {
    deadline?.track(undefined, 0);
    backpressure.close();
    for (const { gate } of inputs) gate.open();
  }

  signal.addEventListener('abort', () => {
    aborted = machine.abort?.(run.failure ? run.failure.error : signal.reason).catch(() => {});
  });
  subscriber.add(letProducersGo);
  subscriber.add(upstream);
  Object.values(sources).forEach((source, index) => scope.closed || listen(inputs[index]!, source));
  if (inputs.length > 1) work();
}
