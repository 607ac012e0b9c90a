import { checkCount } from '@tensorcat/core/internal';
import { createOrderedWork } from '../pacing/ordered-work.js';
import type { OperatorFunction } from 'rxjs';
import type { BufferOptions } from '../pacing/cap.js';
import { stageOperator } from '../pacing/operator.js';

export interface PacedMapOptions<T> extends BufferOptions<T> {
  /** How many values may be in work, or finished behind an earlier one, at once. Default 1. */
  concurrency?: number;
}

/**
 * `concatMap` for promises that keeps the pacing. Results and failures come in the order of the
 * values, whatever the concurrency. The signal aborts if the subscription fails or is cancelled.
 *
 * @example
 * texts.pipe(pacedMap((text, { signal }) => embed(text, signal), { concurrency: 4 }));
 */
export function pacedMap<T, R>(
  project: (value: T, context: { signal: AbortSignal }) => R | PromiseLike<R>,
  options: PacedMapOptions<T> = {},
): OperatorFunction<T, R> {
  const { concurrency = 1 } = options;
  checkCount('concurrency', concurrency);
  return stageOperator<T, R>('pacedMap', options, ({ signal, wake }) => {
    const work = createOrderedWork<R>(concurrency, wake);
    const start = async (value: T): Promise<R[]> => [await project(value, { signal })];
    return { push: (value) => work.add(start(value)), poll: work.poll, end: work.drain };
  });
}
