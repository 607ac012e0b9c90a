// Decides which inputs of an operator may go on, and which must wait.
//
// The simple rule is to pause an input until the next result needs it. That fails when two inputs
// are branches of one shared source: pausing the fast branch pauses the source, and the slow branch
// never gets its values. So there are three cases for an input that is ahead:
//
// 1. It is known to share its source with an input that is needed. It goes on, up to its cap.
// 2. It might, because the needed input has been silent. After a second it reads ahead by a quarter
//    of its cap, and if that wakes nothing, the stream fails after `stallTimeoutMs`.
// 3. Otherwise it waits.
import { TensorcatError } from '@tensorcat/core';
import { asyncScheduler, type SchedulerLike, type Subscription } from 'rxjs';
import type { Cap } from './cap.js';
import type { Intake, IntakeOptions } from './intake.js';
import { lineage, type Gate, type Scope } from './scope.js';
import type { Machine } from './stage.js';

const SILENCE_MS = 1000;
const DEFAULT_STALL_MS = 30_000;
/** Small enough that the piece which crosses this share of the cap still fits under the cap. */
const READ_AHEAD_SHARE = 1 / 4;

export interface Input {
  index: number;
  /** Empty for the input of an operator that takes only one. */
  name: string;
  hold: Intake;
  /** Pauses its producer. */
  gate: Gate;
  cap: Cap;
  /** Where its newest value came from, if that source can be paused. */
  producer?: Scope;
  hasEmitted?: boolean;
}

export interface MultiInputOptions extends IntakeOptions {
  /** The most that one stream that cannot be paused may run ahead. Default 256 MiB. */
  maxBufferBytes?: number;
  /** How long a shared source may be held for a stream that could be its branch. Default 30 s. */
  stallTimeoutMs?: number;
  /** Default `asyncScheduler`. */
  scheduler?: SchedulerLike;
}

interface Backpressure {
  /** For an operator that is idle. It may start the timers of the second case. */
  mayRun(input: Input): boolean;
  /** Something has happened, so the stream has not stalled. */
  resetStallTimer(): void;
  close(): void;
}

function shareSource(a: Input, b: Input): boolean {
  if (!a.producer || !b.producer) return false;
  const ancestors = lineage(a.producer);
  return [...lineage(b.producer)].some((scope) => ancestors.has(scope));
}

function isMulticast({ producer }: Input): boolean {
  return producer !== undefined && [...lineage(producer)].some(({ multicast }) => multicast);
}

/** Whether `silent` may come from the source of `ahead`, although none of its values has shown it. */
function mightShareSource(ahead: Input, silent: Input): boolean {
  const hasOwnSource = silent.producer && !silent.producer.closed;
  if (!ahead.producer || hasOwnSource) return false;
  return !silent.hasEmitted || isMulticast(ahead);
}

export function createBackpressure(
  operator: string,
  inputs: readonly Input[],
  queues: Machine<never, unknown>,
  { scheduler = asyncScheduler, stallTimeoutMs = DEFAULT_STALL_MS }: MultiInputOptions,
  { wake, fail }: { wake: () => void; fail: (error: unknown) => void },
): Backpressure {
  let silenceTimer: Subscription | undefined;
  let silenceHasPassed = false;
  let stallTimer: Subscription | undefined;

  function stalled(ahead: Input, silent: Input, bytes: number): TensorcatError {
    return new TensorcatError(
      'BUFFER_OVERFLOW',
      `${operator} has held ${ahead.name}, whose source is shared, ${bytes} bytes ahead of ` +
        `${silent.name} for ${stallTimeoutMs} ms. If that is a branch of the same source, it cannot ` +
        'go on: look for a filter that drops too much, or raise `maxBufferBytes`. If it is only ' +
        'slow, raise `stallTimeoutMs`.',
      { operator, stream: silent.name, bytes },
    );
  }

  function mayReadAhead(input: Input, silent: Input): boolean {
    silenceTimer ??= scheduler.schedule(() => {
      silenceHasPassed = true;
      wake();
    }, SILENCE_MS);
    if (!silenceHasPassed) return false;
    const [bytes, values] = [queues.queuedBytes(input.index), queues.surplus(input.index)];
    if (!input.cap.exceeded(bytes / READ_AHEAD_SHARE, values / READ_AHEAD_SHARE, false))
      return true;
    if (isMulticast(input) && stallTimeoutMs !== Infinity) {
      stallTimer ??= scheduler.schedule(() => fail(stalled(input, silent, bytes)), stallTimeoutMs);
    }
    return false;
  }

  function resetStallTimer(): void {
    stallTimer?.unsubscribe();
    stallTimer = undefined;
  }

  return {
    mayRun(input) {
      if (queues.needs(input.index)) return true;
      const needed = inputs.filter(({ index }) => queues.needs(index));
      if (needed.some((other) => shareSource(input, other))) return true;
      const silent = needed.find((other) => mightShareSource(input, other));
      return silent !== undefined && mayReadAhead(input, silent);
    },
    resetStallTimer,
    close() {
      silenceTimer?.unsubscribe();
      resetStallTimer();
    },
  };
}
