import {
  allocate,
  TensorcatError,
  type Tensor,
  type TensorChunk,
  type TensorSpec,
} from '@tensorcat/core';
import {
  checkJoinable,
  checkTensor,
  createCoverage,
  isSource,
  refuseRows,
} from '@tensorcat/core/internal';
import { slabAt, toChunk } from './chunks.js';
import { createReplayCheck } from './replay.js';

export const isChunk = (value: Tensor): value is TensorChunk =>
  Array.isArray((value as TensorChunk).offset);

/** Checks value number `input` of an operator that takes only tensors in memory. */
export function checkPiece(value: Tensor, input: number, operator: string): void {
  if (isSource(value)) {
    const message = `Input ${input} is a source, not a tensor. Read it with fromSource or concatAlong.`;
    throw new TensorcatError('INVALID_TENSOR', message, { input });
  }
  if (input === 0) refuseRows(value, operator);
  checkTensor(value, input);
}

/** Turns what a pipeline emits into chunks that hold each element of one tensor once. */
export interface Placer {
  place(value: Tensor): TensorChunk[];
  /** The chunk that ends a run of plain tensors, if any, and the whole. Throws on a hole. */
  finish(): { last: TensorChunk[]; spec: TensorSpec };
}

/** Where the input may repeat, a chunk that comes again is compared with the first. */
export function createPlacer(run: { inputMayRepeat: boolean }): Placer {
  const coverage = createCoverage();
  const checkReplay = createReplayCheck();
  let count = 0;
  /** Set when the values are plain tensors, which are appended on axis 0. */
  let firstPlain: TensorSpec | undefined;
  let rows = 0;

  function place(value: Tensor): TensorChunk[] {
    const input = count++;
    checkPiece(value, input, 'A tensor sink');
    const plain = !isChunk(value);
    if (input === 0 && plain) firstPlain = { dtype: value.dtype, shape: [...value.shape] };
    if (plain !== (firstPlain !== undefined)) {
      throw new TensorcatError(
        'INVALID_CHUNK',
        `Input ${input} ${plain ? 'has no' : 'has an'} offset, unlike those before it. Send only ` +
          'chunks, which are placed, or only plain tensors, which are appended.',
        { input },
      );
    }
    if (!firstPlain) {
      const fresh = coverage.add(value as TensorChunk);
      if (run.inputMayRepeat) checkReplay(value as TensorChunk, fresh);
      return fresh;
    }
    checkJoinable(firstPlain, value, input, 0);
    const start = rows;
    rows += value.shape[0]!;
    return [toChunk(value, slabAt(value.shape, 0, start, false))];
  }

  function finish(): ReturnType<Placer['finish']> {
    if (!firstPlain) return { last: [], spec: coverage.finish() };
    const { dtype, shape } = firstPlain;
    const empty = allocate({ dtype, shape: shape.with(0, 0) });
    const last = [toChunk(empty, slabAt(empty.shape, 0, rows, true))];
    return { last, spec: { dtype, shape: shape.with(0, rows) } };
  }

  return { place, finish };
}
