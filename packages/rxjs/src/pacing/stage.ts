// Stream work is written as state machines, which take one value at a time and answer with what to
// emit. An answer is lazy, so nothing is read or copied before the consumer pulls it. Who pulls, and
// how the producer is made to wait meanwhile, is left to runner.ts.
import type { Deadline } from './deadline.js';
import type { Intake } from './intake.js';
import type { Scope } from './scope.js';

/** `undefined` is "nothing yet", and costs no allocation. */
export type Output<R> = Iterable<R> | AsyncIterable<R> | Promise<Iterable<R> | void> | undefined;

/** What a state machine may use of the subscription that runs it. */
export interface Run {
  scope: Scope;
  /** Aborts on a failure or a cancellation. On success, that would fail a request that was given it. */
  signal: AbortSignal;
  /** Says that there is a result, although no value has come. */
  wake(this: void): void;
  /** For a user's callback, which may be async. Its rejection fails the stream, as a throw does. */
  guard<E>(callback?: (event: E) => unknown): (event: E) => void;
  /** Set with `maxDelayMs`. */
  deadline?: Deadline;
  /** See `Stage.copiesInput`. */
  hold: Intake;
  /** False if the input comes straight from an operator that makes its values, with no `retry` between. */
  inputMayRepeat: boolean;
  /** The first error. In front of a recording, results are still emitted after it. */
  failure?: { error: unknown };
}

/** A state machine that queues the values of its inputs by itself. */
export interface Machine<T, R> extends Pick<Stage<T, R>, 'keeps' | 'abort'> {
  /** The value may be kept. `paced`: its producer can be made to wait. */
  push(input: number, value: T, paced: boolean): void;
  /** In place of `push` and `next`, while nothing is queued. The value has not been copied. */
  pushIdle?(value: T): Output<R>;
  end(input: number): void;
  /** The next result, if it is ready. For `afterWait`, see `Deadline.passed`. */
  next(afterWait: boolean): Output<R>;
  /** What is gathered and falls short of a result, for a recording whose input has failed. */
  flush?(): Output<R>;
  finished(): boolean;
  /** Whether the next result waits for this input. */
  needs(input: number): boolean;
  queuedBytes(input: number): number;
  /** The number of queued values, or 0 if the next result needs them all: those are never refused. */
  surplus(input: number): number;
  /** Drops a value, or as much as leaves `bytes` queued. False if no more may be dropped. */
  drop(input: number, bytes: number): boolean;
  /** The values of this input that it still refers to. */
  held(input: number): Iterable<unknown>;
}

/** A state machine with one input. Each output is used up before the next call. */
export interface Stage<T, R> {
  /** With `isHeld`, the value has passed through `hold` already, and may be kept as it is. */
  push(value: T, isHeld?: boolean): Output<R>;
  end?(): Output<R>;
  /**
   * Set if `push` may be given a value that has not been copied. The stage must then copy what it
   * wants of the value before `push` returns, or keep only what `hold` gives for it.
   */
  copiesInput?: boolean;
  /** The values that it still refers to after its output has been used up. */
  held?(): Iterable<unknown>;
  /** The values being gathered, if any: the same object until they are let go. */
  gathering?(): object | undefined;
  /** Lets the gathered values go early. */
  flush?(): Output<R>;
  /** For a stage that works in the background: what it has finished. It calls `wake` when that changes. */
  poll?(): Output<R>;
  /** For a stage that must know of dropped values: how far this one would have moved it on. */
  measure?(value: T): number;
  /** Values of this measure in all were dropped before the next one. */
  skip?(length: number): void;
  /** What it has been given outlives a failure, so it wants every value that came before one. */
  keeps?: boolean;
  /** Called once if the stream fails or is cancelled, perhaps while an output is pending. */
  abort?(this: void, reason: unknown): Promise<void>;
}
