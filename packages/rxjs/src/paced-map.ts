import type { OperatorFunction } from 'rxjs';
import type { BufferOptions } from './pacing/cap.js';
import { stageOperator } from './pacing/operator.js';

/** `concatMap` for promises that keeps the pacing. The signal aborts when the subscription ends. */
export function pacedMap<T, R>(
  project: (value: T, context: { signal: AbortSignal }) => R | PromiseLike<R>,
  options: BufferOptions<T> = {},
): OperatorFunction<T, R> {
  return stageOperator<T, R>('pacedMap', options, (signal) => ({
    push: async (value) => [await project(value, { signal })],
  }));
}
