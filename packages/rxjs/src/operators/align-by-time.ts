import { checkChoice, checkKnownOptions, invalidOption } from '@tensorcat/core/internal';
import { isObservable, type Observable, type ObservedValueOf } from 'rxjs';
import { checkDelay } from '../pacing/deadline.js';
import { machineOperator } from '../pacing/runner.js';
import {
  createAligner,
  type AlignByTimeOptions,
  type Aligned,
  type Match,
  type Result,
  type Time,
} from './aligner.js';

const OPTIONS = [
  ...['time', 'lead', 'tolerance', 'match', 'missing', 'onSkip', 'maxWaitMs'],
  ...['maxBufferBytes', 'overflow', 'onDrop', 'copy', 'stallTimeoutMs', 'scheduler'],
];

type Streams = Readonly<Record<string, Observable<unknown>>>;
type Matches<S> = { readonly [K in keyof S]?: Match };
type Missing = 'skip' | 'hold' | 'empty';

type Matched<V, M, E> = M extends 'since' ? V[] : 'empty' extends E ? V | undefined : V;

export type AlignedValues<S extends Streams, L, M, E> = {
  -readonly [K in keyof S]: K extends L
    ? ObservedValueOf<S[K]>
    : Matched<ObservedValueOf<S[K]>, K extends keyof M ? M[K] : 'nearest', E>;
};

/**
 * For each value of the lead, the values of the other streams that match its time, as pandas'
 * `merge_asof` pairs them. A result comes once every stream has shown a later time or has ended.
 *
 * @example
 * alignByTime({ camera, depth, imu }, {
 *   time: (value) => value.time, lead: 'camera', tolerance: 10, match: { imu: 'since' },
 * }).subscribe(({ time, values }) => console.log(time, values.depth, values.imu.length));
 */
export function alignByTime<
  S extends Streams,
  L extends keyof S & string,
  const M extends Matches<S> = Record<never, never>,
  E extends Missing = 'skip',
  At extends Time = number,
>(
  streams: S,
  options: Omit<
    AlignByTimeOptions<ObservedValueOf<S[keyof S]>, At>,
    'lead' | 'match' | 'missing'
  > & {
    lead: L;
    match?: M;
    missing?: E;
  },
): Observable<Aligned<AlignedValues<S, L, M, E>, At>>;
export function alignByTime(streams: Streams, options: AlignByTimeOptions): Observable<Result> {
  const names = Object.keys(streams ?? {});
  const sources = Object.values(streams ?? {});
  if (names.length === 0 || !sources.every(isObservable)) {
    throw invalidOption('streams', streams, 'Give observables by name: { camera, imu }.');
  }
  checkOptions(names, { ...options });
  const settings = { ...options, maxDelayMs: options.maxWaitMs };
  const align = machineOperator('alignByTime', settings, (run) =>
    createAligner(names, options, run),
  );
  return align(streams);
}

function checkOptions(names: readonly string[], options: AlignByTimeOptions): void {
  checkKnownOptions(options, OPTIONS);
  checkDelay('maxWaitMs', options.maxWaitMs);
  checkChoice('overflow', options.overflow ?? 'error', ['error', 'drop-oldest']);
  const { time, lead, tolerance, match = {}, missing = 'skip' } = options;
  if (typeof time !== 'function') {
    throw invalidOption('time', time, 'Give a function: (value) => value.time.');
  }
  checkChoice('lead', lead, names);
  if (!['number', 'bigint'].includes(typeof tolerance) || !(tolerance >= 0)) {
    throw invalidOption('tolerance', tolerance, 'Give 0 or more in the unit of time, or Infinity.');
  }
  if (typeof match !== 'object' || match === null) {
    throw invalidOption('match', match, "Give one for each stream: { imu: 'since' }.");
  }
  for (const [name, rule = 'nearest'] of Object.entries(match)) {
    checkChoice('A name in match', name, names);
    const choices = name === lead ? ['nearest'] : ['nearest', 'previous', 'since'];
    checkChoice(`match.${name}`, rule, choices);
  }
  checkChoice('missing', missing, ['skip', 'hold', 'empty']);
}
