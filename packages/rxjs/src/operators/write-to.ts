import {
  countRows,
  release,
  type Rows,
  type RowSink,
  type Tensor,
  type TensorChunk,
  type TensorSink,
  type TensorSpec,
} from '@tensorcat/core';
import { invalidOption, isOwn } from '@tensorcat/core/internal';
import type { Run } from '../pacing/stage.js';
import type { OperatorFunction } from 'rxjs';
import { claimOnce } from './from-pull.js';
import type { BufferOptions } from '../pacing/cap.js';
import { stageOperator } from '../pacing/operator.js';
import { createPlacer } from './placer.js';

/**
 * Writes rows, and emits their number once the sink has closed.
 *
 * @example
 * rows.pipe(writeTo(createRowSink('embeddings.parquet')));
 */
export function writeTo<R extends Record<keyof R, Rows[string]> = Rows>(
  sink: RowSink | (() => RowSink),
  options?: BufferOptions<Rows>,
): OperatorFunction<R, { rows: number }>;
/**
 * Writes chunks by their offset, or appends plain tensors on axis 0, and emits the output's dtype
 * and shape once the sink has closed. An error, a hole or an unsubscription aborts the sink. Pass
 * a function to get a new sink for each subscription, as `retry` needs.
 */
export function writeTo(
  sink: TensorSink | (() => TensorSink),
  options?: BufferOptions<Tensor>,
): OperatorFunction<Tensor, TensorSpec>;
export function writeTo(
  sink: TensorSink | RowSink | (() => TensorSink | RowSink),
  options: BufferOptions<Tensor> | BufferOptions<Rows> = {},
): OperatorFunction<never, unknown> {
  return stageOperator<never, unknown>('writeTo', options as BufferOptions<never>, (run) => {
    const target = typeof sink === 'function' ? sink() : sink;
    if ([target?.write, target?.close, target?.abort].some((call) => typeof call !== 'function')) {
      const remedy = 'Pass one with write, close and abort, such as createTensorSink(target).';
      throw invalidOption('The sink', target, remedy);
    }
    if (target === sink) claimOnce(target, 'The sink');
    const writer = 'takes' in target ? writeRows(target) : writeChunks(target, run);
    let closed = false;
    return {
      keeps: target.keeps,
      push: writer.write,
      async end() {
        const result = await writer.finish();
        await target.close();
        closed = true;
        return [result];
      },
      async abort(reason) {
        if (!closed) await target.abort(reason);
      },
    };
  });
}

interface Writer<T> {
  write(this: void, value: T): Promise<void>;
  /** Gives the result to emit, and throws unless the sink may be closed. */
  finish(): unknown;
}

function writeRows(sink: RowSink): Writer<Rows> {
  let count = 0;
  return {
    async write(rows) {
      count += countRows(rows);
      await sink.write(rows);
    },
    finish: () => ({ rows: count }),
  };
}

function writeChunks(sink: TensorSink, run: Run): Writer<Tensor> {
  const placer = createPlacer(run);
  /** Whether the values come straight from an operator that made them, so nobody else has seen them. */
  let isUnseen: boolean | undefined;

  async function write(chunks: TensorChunk[]): Promise<void> {
    for (const chunk of chunks) {
      await sink.write(chunk);
      run.signal.throwIfAborted();
    }
  }

  return {
    write(value) {
      isUnseen ??= !run.inputMayRepeat;
      const written = write(placer.place(value));
      const { data } = value;
      const isSpare = isUnseen && isOwn(data) && data.byteLength === data.buffer.byteLength;
      return sink.copies && isSpare ? written.then(() => release(value)) : written;
    },
    async finish() {
      const { last, spec } = placer.finish();
      await write(last);
      return spec;
    },
  };
}
