import { invalidOption } from '@tensorcat/core/internal';
import { asyncScheduler, type SchedulerLike, type Subscription } from 'rxjs';

/** A longer timer fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface DelayOptions {
  /** The longest that a value waits for others to join it. */
  maxDelayMs?: number;
  /** Runs the timer. Default `asyncScheduler`. */
  scheduler?: SchedulerLike;
}

/** When the values that a stage is gathering must go. */
export interface Deadline {
  now(): number;
  /** Notes what is gathered, if anything. Its time counts from the `arrival` that first names it. */
  track(group: unknown, arrival: number): void;
  /** The clock counts only after a wait: values that come in one tick stay together. */
  passed(afterWait: boolean): boolean;
  /** Starts the timer, if something is gathered and it is not running. */
  arm(): void;
}

export function checkDelay(option: string, ms = 0): void {
  if (typeof ms === 'number' && ms >= 0 && (ms <= LONGEST_TIMER_MS || ms === Infinity)) return;
  throw invalidOption(option, ms, `Give 0 to ${LONGEST_TIMER_MS}, or Infinity.`);
}

export function createDeadline(
  { maxDelayMs = Infinity, scheduler = asyncScheduler }: DelayOptions,
  wake: () => void,
): Deadline | undefined {
  if (maxDelayMs === Infinity) return undefined;
  let tracked: unknown;
  let due = 0;
  let fired = false;
  let timer: Subscription | undefined;
  return {
    now: () => scheduler.now(),
    track(group, arrival) {
      if (group === tracked) return;
      timer?.unsubscribe();
      [tracked, due, fired, timer] = [group, arrival + maxDelayMs, false, undefined];
    },
    passed: (afterWait) => tracked !== undefined && (fired || (afterWait && scheduler.now() > due)),
    arm() {
      if (tracked === undefined || timer) return;
      const delay = Math.min(maxDelayMs, Math.max(0, due - scheduler.now()));
      timer = scheduler.schedule(() => {
        fired = true;
        wake();
      }, delay);
    },
  };
}
