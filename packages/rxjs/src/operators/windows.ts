// Cuts a stream of tensors or of rows into windows, across the borders of its pieces.
import {
  TensorcatError,
  type DType,
  type NewTensor,
  type Rows,
  type Tensor,
} from '@tensorcat/core';
import {
  checkChoice,
  checkCount,
  checkKnownOptions,
  type RowField,
} from '@tensorcat/core/internal';
import type { OperatorFunction } from 'rxjs';
import type { BufferOptions } from '../pacing/cap.js';
import type { DelayOptions } from '../pacing/deadline.js';
import { stageOperator } from '../pacing/operator.js';
import type { Stage } from '../pacing/stage.js';
import { AxisQueue } from './axis-queue.js';
import type { PieceQueue } from './piece-queue.js';
import { RowQueue } from './row-queue.js';

const ROW_OPTIONS = [
  ...['size', 'hop', 'partial', 'maxDelayMs', 'scheduler'],
  ...['maxBufferBytes', 'overflow', 'onDrop', 'copy'],
];

interface WindowOptions {
  /** Default 0. */
  axis?: number;
  /** Indices of the axis in a window. */
  size: number;
  /** Indices from one window's start to the next. Default `size`. */
  hop?: number;
  /**
   * When the stream ends with data that no window has held: emit a short window (`'keep'`, the
   * default), fill it up with zeros (`'pad'`), `'drop'` it, or fail (`'error'`).
   */
  partial?: 'keep' | 'pad' | 'drop' | 'error';
}

export interface TensorWindow<D extends DType = DType> extends Tensor<D> {
  /** Its first index on the stream's axis. */
  start: number;
  /** Indices that hold data: `size`, but for a partial window. */
  filled: number;
}

export type NewWindow<D extends DType = DType> = NewTensor<D> & Omit<TensorWindow, keyof Tensor>;

export interface WindowAlongOptions extends WindowOptions, BufferOptions<Tensor> {}

export interface WindowRowsOptions
  extends Omit<WindowOptions, 'axis'>, DelayOptions, BufferOptions<Rows> {}

function checkWindowOptions({ size, hop = size, partial = 'keep' }: WindowOptions): void {
  checkCount('size', size);
  checkCount('hop', hop);
  checkChoice('partial', partial, ['keep', 'pad', 'drop', 'error']);
}

function toWindow({ dtype, shape, data }: Tensor, start: number, filled: number): TensorWindow {
  return { dtype, shape, data, start, filled };
}

/**
 * Windows of `size` indices, one every `hop`, across the borders of the inputs. Each is a copy.
 * Under a drop policy, the windows that a dropped input would have been in are left out whole.
 *
 * @example
 * microphone.pipe(windowAlong({ size: 400, hop: 160, partial: 'pad' }));
 */
export function windowAlong<T extends Tensor = Tensor>(
  options: WindowAlongOptions,
): OperatorFunction<T, NewWindow<T['dtype']>> {
  checkWindowOptions({ ...options });
  const { axis = 0, copy, maxBufferBytes } = options;
  const settings = { ...options, makesValues: true };
  const operator: unknown = stageOperator<Tensor, TensorWindow>('windowAlong', settings, (run) => {
    const hold = copy === false ? undefined : run.hold;
    const queue = new AxisQueue({ operator: 'windowAlong', axis, maxBufferBytes, hold });
    return { ...windowStage(queue, options, toWindow, false), copiesInput: true };
  });
  return operator as OperatorFunction<T, NewWindow<T['dtype']>>;
}

/**
 * Windows of `size` rows, one every `hop`, with every field cut alike. `maxDelayMs` sends a short
 * window that long after its first new row came. Padding is zeros in a tensor and null elsewhere.
 *
 * @example
 * fromPull(() => readRows('documents.parquet')).pipe(windowRows({ size: 32 }), pacedMap(embed));
 */
export function windowRows<R extends Record<keyof R, RowField> = Rows>(
  options: WindowRowsOptions,
): OperatorFunction<R, R> {
  checkKnownOptions({ ...options }, ROW_OPTIONS);
  checkWindowOptions({ ...options });
  const { maxDelayMs = Infinity, partial = 'keep' } = options;
  const operator: unknown = stageOperator<Rows, Rows>('windowRows', options, () => {
    const queue = new RowQueue();
    const stage = windowStage(queue, options, (rows) => rows, maxDelayMs !== Infinity);
    // A table with no rows gives one empty window, which tells the sink of its columns.
    const isEmptyTable = (): boolean => queue.received === 0 && queue.indexBytes !== undefined;
    return {
      ...stage,
      end: () => (partial === 'keep' && isEmptyTable() ? [queue.peek(0)] : stage.end!()),
    };
  });
  return operator as OperatorFunction<R, R>;
}

/** With `timed`, a short window may be asked for whatever `partial` says of the last one. */
function windowStage<T, W>(
  queue: PieceQueue<T>,
  { size, hop = size, partial = 'keep' }: WindowOptions,
  label: (piece: T, start: number, filled: number) => W,
  timed: boolean,
): Stage<T, W> {
  const mayFlush = timed || partial === 'keep' || partial === 'pad';
  /** Where the last window ended. */
  let reached = 0;
  let gathered: object | undefined;

  function take(filled: number): W {
    const start = queue.position;
    const piece = queue.peek(filled, partial === 'pad' ? size : filled);
    reached = start + filled;
    gathered = undefined;
    // After a short window too, the next one overlaps it by `size - hop`.
    queue.advance(Math.max(0, filled - size + hop));
    return label(piece, start, filled);
  }

  function* windows(): Generator<W> {
    while (queue.available >= size) yield take(size);
  }

  const holdsNew = (): boolean => queue.available > 0 && queue.received > reached;

  return {
    push(piece) {
      queue.push(piece);
      return queue.available >= size ? windows() : undefined;
    },
    measure: (piece) => queue.measure(piece),
    held: () => queue.held(),
    // The windows that would touch the gap are left out, and the others stay where they were.
    skip(length) {
      queue.skip(length);
      queue.advance(Math.ceil(queue.available / hop) * hop);
      gathered = undefined;
    },
    gathering: () => (mayFlush && holdsNew() ? (gathered ??= {}) : undefined),
    flush: () => [take(queue.available)],
    end() {
      queue.end?.();
      const [start, filled] = [queue.position, queue.available];
      if (!holdsNew() || partial === 'drop') return undefined;
      if (partial !== 'error') return [take(filled)];
      throw new TensorcatError(
        'PARTIAL_WINDOW',
        `The stream ended at index ${queue.received}, which leaves ${filled} of ${size} indices for ` +
          `the window at ${start}. Set \`partial\` to 'keep', 'pad' or 'drop' to allow that.`,
        { start, found: filled, expected: size },
      );
    },
  };
}
