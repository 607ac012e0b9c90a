import type { NewChunk, Tensor, TensorSource } from '@tensorcat/core';
import { checkChunkOptions } from './chunks.js';
import { createConcatStage } from './concat-stage.js';
import type { ConcatFromOptions } from './source-chunks.js';
import type { OperatorFunction } from 'rxjs';
import type { BufferOptions } from '../pacing/cap.js';
import type { DelayOptions } from '../pacing/deadline.js';
import { stageOperator } from '../pacing/operator.js';

export interface ConcatAlongOptions
  extends ConcatFromOptions, DelayOptions, BufferOptions<Tensor | TensorSource> {}

/**
 * Joins each value, as one whole input, to those before it. Large inputs are cut and small ones
 * gathered. Only the last chunk, which may be empty, has `outputShape`. It closes no source.
 * @example
 * microphone.pipe(
 *   concatAlong({ axis: 0, maxDelayMs: 250 }),
 *   writeTo(createTensorSink('take.arrows', { onAbort: 'keep' })),
 * );
 */
export function concatAlong<T extends Tensor | TensorSource = Tensor | TensorSource>(
  options: ConcatAlongOptions = {},
): OperatorFunction<T, NewChunk<T['dtype']>> {
  checkChunkOptions(options);
  const operator: unknown = stageOperator(
    'concatAlong',
    { ...options, makesValues: true },
    ({ signal, hold }) => createConcatStage(options, signal, hold),
  );
  return operator as OperatorFunction<T, NewChunk<T['dtype']>>;
}
