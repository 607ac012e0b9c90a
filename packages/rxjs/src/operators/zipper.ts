// Joins streams that arrive side by side. They pair by position along one dimension, so all the
// queues always stand at the same position.
import {
  checkInputCount,
  checkJoinable,
  checkVolume,
  inheritOrigins,
  invalidOption,
  isRows,
  resolveAxis,
} from '@tensorcat/core/internal';
import { TensorcatError, type Rows, type Tensor, type TensorChunk } from '@tensorcat/core';
import { AxisQueue } from './axis-queue.js';
import { CHUNK_BYTES, joinParts, slabAt, toChunk, type JoinOptions } from './chunks.js';
import type { MultiInputOptions } from '../pacing/backpressure.js';
import type { Machine, Output, Run } from '../pacing/stage.js';
import { weigh } from '../pacing/weigh.js';
import type { PieceQueue } from './piece-queue.js';
import { RowQueue } from './row-queue.js';
import { zipRows } from './zip-rows.js';

type Piece = Tensor | Rows;

export interface ZipConcatOptions extends JoinOptions, MultiInputOptions {
  /** The axis on which the streams are joined. */
  axis: number;
  /** The dimension along which each stream arrives in pieces. Default 0. */
  along?: number;
  /** Indices of `along` in a chunk; the last may have fewer. Default: those that are ready. */
  size?: number;
  /** When the streams differ in length: fail (the default), or end with the shortest. */
  onUneven?: 'error' | 'truncate';
  /** `'drop-oldest'` skips the same positions in every stream, so the pairs stay true. */
  overflow?: 'error' | 'drop-oldest';
  /** `count` is the number of positions skipped so far, and `stream` the one that overflowed. */
  onDrop?: (dropped: { stream: string; count: number }) => void;
}

export function checkDistinct(axis: number, along: number): void {
  if (axis !== along) return;
  const remedy = 'That is also `along`. Join on another axis, or end to end with concatAlong.';
  throw invalidOption('axis', axis, remedy);
}

export function createZipper(
  names: readonly string[],
  options: ZipConcatOptions,
  run: Run,
): Machine<Piece, Piece> {
  const { axis, size, onUneven, along = 0, maxBufferBytes } = options;
  const operator = 'zipConcat, once a tensor has come,';
  let queues: PieceQueue<Piece>[] = names.map(
    () => new AxisQueue({ operator, axis: along, maxBufferBytes }),
  );
  /** The first piece of any stream decides. */
  let takesRows: boolean | undefined;
  const ended = names.map(() => false);
  /** For each stream: its pieces since the next chunk last waited for it, and the newest's size. */
  const recent = names.map(() => ({ pieces: 0, pieceBytes: 0 }));
  const onDrop = run.guard(options.onDrop);
  let [emitted, skipped] = [0, 0];
  /** Stays set if a join fails, after which a recording must get no later chunk. */
  let isJoining = false;
  let finished = false;
  /** The most indices in one result. It is known once every stream has shown a piece. */
  let chunkExtent: number | undefined;

  const needs = (stream: number): boolean =>
    !ended[stream] && queues[stream]!.available < (size ?? 1);
  const queuedBytes = (stream: number): number =>
    queues[stream]!.available * (queues[stream]!.indexBytes ?? 0);

  function push(stream: number, piece: Piece): void {
    const own = recent[stream]!;
    own.pieces = needs(stream) ? 1 : own.pieces + 1;
    own.pieceBytes = weigh(piece) || own.pieceBytes;
    if (takesRows === undefined && (takesRows = isRows(piece))) {
      if (along !== 0)
        throw invalidOption('along', along, 'Rows arrive along axis 0. Leave it out.');
      const { backend } = options;
      if (backend)
        throw invalidOption('backend', backend.name, 'Rows are joined on the CPU. Leave it out.');
      queues = names.map(() => new RowQueue());
    }
    try {
      queues[stream]!.push(piece);
    } catch (error) {
      if (!(error instanceof TensorcatError)) throw error;
      const facts = { ...error, stream: names[stream] };
      throw new TensorcatError(error.code, `In ${names[stream]}: ${error.message}`, facts);
    }
  }

  /** Checks streams of tensors against each other. */
  function checkFrames(): void {
    const frames = queues.map((queue, at) => ({
      ...(queue.peek(0, 1) as Tensor),
      name: `a frame of ${names[at]}`,
    }));
    const rank = frames[0]!.shape.length;
    checkDistinct(resolveAxis(axis, rank), resolveAxis(along, rank));
    frames.forEach((frame, at) => checkJoinable(frames[0]!, frame, at, axis));
  }

  function settle(): number {
    if (!takesRows) checkFrames();
    const frameBytes = queues.reduce((sum, { indexBytes }) => sum + indexBytes!, 0);
    return size ?? Math.max(1, Math.floor(CHUNK_BYTES / frameBytes));
  }

  function joinTensors(parts: Tensor[], start: number, last: boolean): Output<TensorChunk> {
    const rank = parts[0]!.shape.length;
    const growing = resolveAxis(along, rank);
    const place = (joined: Tensor): TensorChunk[] => {
      const { dtype, shape } = joined;
      if (options.limits === true)
        checkVolume({ dtype, shape: shape.with(growing, start + shape[growing]!) });
      isJoining = false;
      return [toChunk(inheritOrigins(parts, joined), slabAt(shape, growing, start, last))];
    };
    const joined = joinParts(parts, resolveAxis(axis, rank), options, run.signal);
    return 'then' in joined ? joined.then(place) : place(joined);
  }

  function take(extent: number, last: boolean): Output<Piece> {
    const start = emitted;
    emitted += extent;
    finished = last;
    isJoining = true;
    const parts = queues.map((queue) => queue.peek(extent));
    for (const queue of queues) queue.advance(extent);
    if (!takesRows) return joinTensors(parts as Tensor[], start, last);
    // Only a table with no rows at all needs an empty piece, to tell the sink of its columns.
    const rows = extent > 0 || start === 0 ? [zipRows(parts as Rows[], names, axis, start)] : [];
    isJoining = false;
    return rows;
  }

  function uneven(short: number, long: number): TensorcatError {
    const [found, expected] = [queues[short]!.received, queues[long]!.received];
    return new TensorcatError(
      'UNEVEN_STREAMS',
      `${names[short]} ended at length ${found}, but ${names[long]} has ` +
        `${ended[long] ? '' : 'at least '}${expected}. If a producer started again, as after a retry, ` +
        "the pairs so far are wrong: send rows with ids, which are compared. If the streams do differ in length, pass `onUneven: 'truncate'`.",
      { stream: names[short], input: short, found, expected },
    );
  }

  const countReady = (): number =>
    queues.reduce((least, queue) => Math.min(least, queue.available), Infinity);

  const hasShown = ({ indexBytes }: PieceQueue<Piece>): boolean => indexBytes !== undefined;

  function next(): Output<Piece> {
    if (finished) return undefined;
    queues.forEach((queue, at) => ended[at] && queue.end?.());
    const ready = countReady();
    if (!chunkExtent && queues.every(hasShown)) chunkExtent = settle();
    const short = queues.findIndex((queue, at) => ended[at] && queue.available === ready);
    const long = short < 0 ? -1 : queues.findIndex((q) => q.received > queues[short]!.received);
    const last = short >= 0 && (onUneven === 'truncate' || (long < 0 && !ended.includes(false)));
    if (chunkExtent) {
      const extent = Math.min(ready, chunkExtent);
      if (last && extent === ready) return take(extent, true);
      if (ready >= (size ?? 1)) return take(extent, false);
    }
    // An empty stream leaves the output's shape unknown, so there is no last chunk to give.
    if (last && queues.some((queue, at) => ended[at] && !hasShown(queue))) checkInputCount(0);
    if (long >= 0) throw uneven(short, long);
    return undefined;
  }

  return {
    push,
    held: (stream) => queues[stream]!.held(),
    end: (stream) => void (ended[stream] = true),
    needs,
    queuedBytes,
    surplus(stream) {
      const { pieces, pieceBytes } = recent[stream]!;
      return pieces === 1 ? 0 : Math.min(pieces, Math.ceil(queuedBytes(stream) / pieceBytes) || 0);
    },
    drop(stream, bytes) {
      const queue = queues[stream]!;
      const count = queue.available - Math.max(size ?? 1, Math.floor(bytes / queue.indexBytes!));
      if (count <= 0) return false;
      for (const each of queues) each.advance(count);
      onDrop({ stream: names[stream]!, count: (skipped += count) });
      return true;
    },
    next,
    flush() {
      const extent = chunkExtent && !finished && !isJoining && Math.min(countReady(), chunkExtent);
      return extent ? take(extent, false) : undefined;
    },
    finished: () => finished,
  };
}
