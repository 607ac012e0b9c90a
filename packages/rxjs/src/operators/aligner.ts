// Pairs streams by time. A stream's answer for a time is certain once it has shown a later one or
// has ended, so the results do not depend on the order in which the streams' values arrive.
import { describeValue } from '@tensorcat/core/internal';
import { TensorcatError } from '@tensorcat/core';
import type { MultiInputOptions } from '../pacing/backpressure.js';
import { Fifo, type FifoEntry } from '../pacing/fifo.js';
import type { Machine, Run } from '../pacing/stage.js';
import { weigh } from '../pacing/weigh.js';

/** The values on either side of a time are never refused, however small the cap. */
const NEEDED_VALUES = 2;

export type Match = 'nearest' | 'previous' | 'since';

/** A `Date` counts in milliseconds. Use a bigint for nanoseconds, which a number would round. */
export type Time = number | bigint | Date;

export interface Aligned<V = Record<string, unknown>, At extends Time = number> {
  /** The lead's, as `time` gave it. */
  time: At;
  values: V;
}

export interface Skipped<At extends Time = number> extends Aligned<Record<string, unknown>, At> {
  /** The streams that had no match. `values` has what the others gave. */
  streams: string[];
  /** Results skipped so far, this one included. */
  count: number;
}

export interface AlignByTimeOptions<T = unknown, At extends Time = Time> extends MultiInputOptions {
  /** It never decreases within a stream. */
  time: (value: T, stream: string) => At;
  /** The stream that gives one result for each of its values. */
  lead: string;
  /** The furthest that a match may be from the lead's time. It does not bind `'since'`. */
  tolerance: number | bigint;
  /**
   * By stream. `'nearest'`, the default, takes the earlier on a tie. `'previous'` never looks ahead.
   * `'since'` is an array of all values after the lead's previous time, up to and with this one.
   */
  match?: Readonly<Record<string, Match | undefined>>;
  /** With no match: `'skip'` the result (the default), `'hold'` the last match, or leave it `'empty'`. */
  missing?: 'skip' | 'hold' | 'empty';
  onSkip?: (skipped: Skipped<At>) => void;
  /** How long a stalled stream holds up the others. Default: for ever. */
  maxWaitMs?: number;
  /** `'drop-oldest'` drops from the stream that is too far ahead. */
  overflow?: 'error' | 'drop-oldest';
  /** `count` is the values dropped so far: by `overflow`, or for coming too late for `'since'`. */
  onDrop?: (dropped: { stream: string; count: number }) => void;
}

export type Result = Aligned<Record<string, unknown>, Time>;

/** A time in a form that can be compared. */
type Instant = number | bigint;

interface Stamped extends FifoEntry<unknown> {
  given: Time;
  time: Instant;
  arrival: number;
}

interface Track {
  name: string;
  match: Match;
  queue: Fifo<Stamped>;
  /** The newest time that it has shown. */
  latest: Instant;
  ended?: boolean;
  paced?: boolean;
  /** Since when it has been needed and has given nothing. */
  silentSince?: number;
  matched?: Stamped;
}

/** Of the values up to `time`, only the last can still be a match. */
function forgetBefore({ match, queue }: Track, time: Instant): void {
  if (match === 'since') return;
  while (queue.first?.next && queue.first.next.time <= time) queue.remove(queue.first);
}

function takeUpTo({ queue }: Track, time: Instant): unknown[] {
  const values = [];
  while (queue.first && queue.first.time <= time) values.push(queue.remove(queue.first).value);
  return values;
}

function distance(a: Instant, b: Instant): Instant {
  if (typeof a === 'bigint' && typeof b === 'bigint') return a < b ? b - a : a - b;
  return Math.abs(Number(a) - Number(b));
}

function closest(track: Track, time: Instant): Stamped | undefined {
  forgetBefore(track, time);
  const { first } = track.queue;
  const before = first && first.time <= time ? first : undefined;
  const after = before ? before.next : first;
  if (track.match === 'previous' || !after) return before;
  return before && distance(time, before.time) <= distance(after.time, time) ? before : after;
}

function checkTime({ name, latest }: Track, time: Instant): void {
  const isTime = typeof time === 'bigint' || Number.isFinite(time);
  if (isTime && time >= latest) return;
  const problem = isTime
    ? `went back from ${latest} to ${time}. Sort its values, or use a clock that never goes back.`
    : `is ${describeValue(time)}. Make \`time\` return a finite number, a bigint or a Date.`;
  throw new TensorcatError('TIME_ORDER', `The time of stream ${name} ${problem}`, { stream: name });
}

export function createAligner(
  names: readonly string[],
  options: AlignByTimeOptions,
  run: Run,
): Machine<unknown, Result> {
  const { deadline } = run;
  const { tolerance, missing = 'skip', maxWaitMs = Infinity } = options;
  const matches = new Map(Object.entries(options.match ?? {}));
  const tracks = names.map((name): Track => {
    const match = matches.get(name) ?? 'nearest';
    return { name, match, queue: new Fifo(), latest: -Infinity };
  });
  const lead = tracks[names.indexOf(options.lead)]!;
  const [onSkip, onDrop] = [run.guard(options.onSkip), run.guard(options.onDrop)];
  const now = (): number => deadline?.now() ?? 0;
  /** The time of the lead's last value to have been dealt with. */
  let reached: Instant = -Infinity;
  let [skipped, dropped] = [0, 0];

  function push(stream: number, value: unknown, paced: boolean): void {
    const track = tracks[stream]!;
    const given = options.time(value, track.name);
    const time = given instanceof Date ? given.getTime() : given;
    checkTime(track, time);
    track.latest = time;
    track.paced = paced;
    track.silentSince = undefined;
    if (track.match === 'since' && time <= reached)
      return onDrop({ stream: track.name, count: ++dropped });
    track.queue.push({ value, given, time, bytes: weigh(value), arrival: now() });
    if (track !== lead) forgetBefore(track, lead.queue.first?.time ?? reached);
  }

  function isAwaited(track: Track): boolean {
    const { first } = lead.queue;
    if (track.ended) return false;
    return track === lead ? !first : first !== undefined && track.latest <= first.time;
  }

  /** Whether the result for the lead's first value is certain, or has waited long enough. */
  function isDue({ arrival }: Stamped): boolean {
    let since = -Infinity;
    for (const track of tracks) {
      if (!isAwaited(track)) continue;
      // A paced value arrives when we ask for it, so only the length of a silence shows a stall.
      since = Math.max(since, lead.paced || track.paced ? (track.silentSince ??= now()) : arrival);
    }
    if (since === -Infinity) return true;
    deadline?.track(since, since);
    return deadline?.passed(false) || since + maxWaitMs <= now();
  }

  function resolve({ time, given, value }: Stamped): Result | undefined {
    const unmatched: string[] = [];
    function valueOf(track: Track): unknown {
      if (track === lead) return value;
      if (track.match === 'since') return takeUpTo(track, time);
      const found = closest(track, time);
      if (found && distance(found.time, time) <= tolerance) return (track.matched = found).value;
      if (missing === 'hold' && track.matched) return track.matched.value;
      if (missing !== 'empty') unmatched.push(track.name);
      return undefined;
    }
    const values = Object.fromEntries(tracks.map((track) => [track.name, valueOf(track)]));
    reached = time;
    if (unmatched.length === 0) return { time: given, values };
    onSkip({ time: given, values, streams: unmatched, count: ++skipped });
    return undefined;
  }

  return {
    push,
    end: (stream) => void (tracks[stream]!.ended = true),
    needs: (stream) => isAwaited(tracks[stream]!),
    queuedBytes: (stream) => tracks[stream]!.queue.bytes,
    surplus(stream) {
      const { count } = tracks[stream]!.queue;
      return count > NEEDED_VALUES ? count : 0;
    },
    drop(stream) {
      const { name, queue } = tracks[stream]!;
      queue.remove(queue.first!);
      onDrop({ stream: name, count: ++dropped });
      return true;
    },
    held(stream) {
      const { queue, matched } = tracks[stream]!;
      return [...queue.values(), missing === 'hold' && matched?.value];
    },
    next() {
      while (lead.queue.first && isDue(lead.queue.first)) {
        const result = resolve(lead.queue.remove(lead.queue.first));
        if (result) return [result];
      }
      if (!lead.queue.first) deadline?.track(undefined, 0);
      return undefined;
    },
    finished: () => lead.ended === true && !lead.queue.first,
  };
}
