import {
  allocate,
  type NewTensor,
  type Rows,
  type Tensor,
  type TensorChunk,
} from '@tensorcat/core';
import { copyBox, isRows, origin, type RowField } from '@tensorcat/core/internal';
import type { OperatorFunction } from 'rxjs';
import type { IntakeOptions } from '../pacing/intake.js';
import { stageOperator } from '../pacing/operator.js';
import type { Stage } from '../pacing/stage.js';
import { createPlacer, type Placer } from './placer.js';
import { RowQueue } from './row-queue.js';

/** Chunks are let go as soon as the shape of the whole is known. */
function collectTensor(placer: Placer): Stage<Tensor, Tensor> {
  let waiting: TensorChunk[] = [];
  let whole: Tensor | undefined;

  function store(chunk: TensorChunk): void {
    const { dtype, outputShape } = chunk;
    waiting.push(chunk);
    whole ??= outputShape && allocate({ dtype, shape: [...outputShape] });
    if (!whole) return;
    for (const part of waiting) copyBox(part, origin(part.shape), whole, part.offset, part.shape);
    waiting = [];
  }

  return {
    push: (value) => void placer.place(value).forEach(store),
    held: () => waiting,
    end() {
      placer.finish().last.forEach(store);
      return [whole!];
    },
  };
}

function collectRows(): Stage<Rows, Rows> {
  const queue = new RowQueue();
  return {
    push: (rows) => void queue.push(rows),
    held: () => queue.held(),
    end: () => [queue.peek(queue.received)],
  };
}

/**
 * Emits the whole stream once, as one value. Chunks are placed by their offset, and plain tensors
 * and rows are appended on axis 0.
 *
 * @example
 * const whole = await lastValueFrom(concatFrom(sources, { axis: 0 }).pipe(collect()));
 */
export function collect<T extends Tensor | Record<keyof T, RowField> = Tensor>(
  options: IntakeOptions = {},
): OperatorFunction<T, T extends Tensor ? NewTensor<T['dtype']> : T> {
  // It needs the whole stream in memory anyway, so a source that runs ahead does no harm.
  const settings = { copy: options.copy, maxBufferBytes: Infinity, makesValues: true };
  return stageOperator<T, never>('collect', settings, (run) => {
    let stage: Stage<never, unknown> = collectTensor(createPlacer(run));
    let count = 0;
    return {
      push(value) {
        if (count++ === 0 && isRows(value)) stage = collectRows();
        return stage.push(value as never) as undefined;
      },
      held: () => stage.held!(),
      end: () => stage.end!() as never[],
    };
  });
}
