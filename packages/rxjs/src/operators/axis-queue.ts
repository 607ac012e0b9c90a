// The pieces of one long tensor, queued along an axis. What is read is copied out of them.
import {
  allocate,
  byteSize,
  TensorcatError,
  type Tensor,
  type TensorChunk,
  type TensorSpec,
} from '@tensorcat/core';
import {
  checkJoinable,
  checkTensor,
  copyBox,
  copyRuns,
  createCoverage,
  defaultAxisOf,
  elementCount,
  inheritOrigins,
  invalidChunk,
  origin,
  resolveAxis,
} from '@tensorcat/core/internal';
import { isCutAcross } from './chunks.js';
import { checkPiece, isChunk } from './placer.js';
import { PieceQueue } from './piece-queue.js';

/** Small pieces are copied into blocks of this size, which costs less than a copy of each. */
const BLOCK_BYTES = 2 ** 16;
const DEFAULT_SLAB_BYTES = 256 * 2 ** 20;

interface AxisQueueOptions {
  operator: string;
  axis: number;
  /** Given if pieces come uncopied. It gives what may be kept of one. */
  hold?: <T>(piece: T) => T;
  maxBufferBytes?: number;
}

/** What the first piece settles. One index of the axis is `runs` runs of `step` elements. */
interface Layout {
  first: TensorSpec;
  axis: number;
  step: number;
  runs: number;
  /** Whether the pieces were read from a table, and remember their columns. */
  hasOrigins: boolean;
}

function layoutOf(piece: Tensor & Partial<TensorChunk>, givenAxis: number): Layout {
  const { dtype, outputShape = piece.knownShape } = piece;
  const axis = resolveAxis(givenAxis, piece.shape.length);
  const shape = piece.shape.map((own, dim) => (dim === axis ? own : (outputShape?.[dim] ?? own)));
  const [step, runs] = [elementCount(shape, axis + 1), elementCount(shape, 0, axis)];
  return { first: { dtype, shape }, axis, step, runs, hasOrigins: defaultAxisOf(piece) === 0 };
}

function outOfOrder(chunk: TensorChunk, axis: number, expected: number): TensorcatError {
  return invalidChunk(
    chunk,
    `is out of order: index ${expected} of dimension ${axis} was next. Look for a filter, a retry ` +
      'or a mergeMap before this operator.',
  );
}

/**
 * Gathers chunks that are cut across other dimensions than the axis. Once they cover whole indices
 * of the axis, from `start` on, it gives those as one chunk.
 */
function createSlab(
  axis: number,
  start: number,
  limit: number,
): (chunk: TensorChunk) => TensorChunk | undefined {
  const coverage = createCoverage();
  const chunks: TensorChunk[] = [];
  let [elements, end] = [0, start];
  return (chunk) => {
    const { dtype, offset, outputShape, knownShape } = chunk;
    const whole = outputShape ?? knownShape;
    if (!whole || offset[axis]! < start || coverage.add(chunk)[0] !== chunk)
      throw outOfOrder(chunk, axis, start);
    chunks.push(chunk);
    elements += chunk.data.length;
    end = Math.max(end, offset[axis]! + chunk.shape[axis]!);
    const shape = whole.with(axis, end - start) as number[];
    if (byteSize({ dtype, shape }) > limit) {
      const problem = `is cut across another dimension than ${axis}, and more than ${limit} bytes must wait for whole indices of it.`;
      throw invalidChunk(chunk, `${problem} Raise \`maxBufferBytes\`, or send smaller inputs.`);
    }
    if (elements < elementCount(shape)) return undefined;
    const slab = allocate({ dtype, shape });
    for (const part of chunks) {
      const at = part.offset.with(axis, part.offset[axis]! - start);
      copyBox(part, origin(shape), slab, at, part.shape);
    }
    return { ...slab, offset: origin(shape).with(axis, start), outputShape };
  };
}

export class AxisQueue extends PieceQueue<Tensor> {
  private layout: Layout | undefined;
  private count = 0;
  /** The blocks that small pieces are copied into, and those that can be filled again. */
  private readonly blocks = new WeakSet<Tensor>();
  private readonly spareBlocks: Tensor[] = [];
  /** The last piece, if that is a block. */
  private block: Tensor | undefined;
  /** Where the next chunk must start. It is not known after a gap. */
  private nextChunk: number | undefined = 0;
  private slab: ReturnType<typeof createSlab> | undefined;

  constructor(private readonly options: AxisQueueOptions) {
    super();
  }

  push(given: Tensor): void {
    const { operator, hold, axis: givenAxis } = this.options;
    checkPiece(given, this.count, operator);
    const { first, axis, step, runs, hasOrigins } = (this.layout ??= layoutOf(given, givenAxis));
    this.indexBytes ??= byteSize({ dtype: first.dtype, shape: [runs, step] });
    const piece = isChunk(given) ? this.inOrder(given, axis) : given;
    if (!piece) return;
    checkJoinable(first, piece, this.count++, givenAxis);
    const extent = piece.shape[axis]!;
    if (extent === 0) return;
    const bytes = piece.data.byteLength;
    if (hold && !hasOrigins && bytes > 0 && bytes <= BLOCK_BYTES / 8)
      return this.copyIntoBlock(piece, extent);
    this.append(hold && piece === given ? hold(piece) : piece, extent);
  }

  /** The chunk if it continues the one before, or the slab that it completes. */
  private inOrder(given: TensorChunk, axis: number): Tensor | undefined {
    const { hold, maxBufferBytes = DEFAULT_SLAB_BYTES } = this.options;
    let chunk: TensorChunk | undefined = given;
    if (this.slab || isCutAcross(given, axis)) {
      this.slab ??= createSlab(axis, this.nextChunk ?? given.offset[axis]!, maxBufferBytes);
      chunk = this.slab(hold?.(given) ?? given);
      if (!chunk) return undefined;
      this.slab = undefined;
    }
    const start = chunk.offset[axis]!;
    if (start !== (this.nextChunk ?? start)) throw outOfOrder(chunk, axis, this.nextChunk!);
    const end = start + chunk.shape[axis]!;
    this.nextChunk = end === chunk.outputShape?.[axis] ? 0 : end;
    return chunk;
  }

  private copyIntoBlock({ dtype, shape, data }: Tensor, extent: number): void {
    const { axis, step, runs } = this.layout!;
    const room = Math.floor(BLOCK_BYTES / this.indexBytes!);
    let piece = this.pieces.last;
    if (!piece || piece.value !== this.block || piece.end + extent > piece.start + room) {
      this.block = this.spareBlocks.pop() ?? allocate({ dtype, shape: shape.with(axis, room) });
      this.blocks.add(this.block);
      piece = { value: this.block, bytes: 0, start: this.received, end: this.received };
      this.pieces.push(piece);
    }
    const to = {
      data: piece.value.data,
      start: (piece.end - piece.start) * step,
      stride: room * step,
    };
    copyRuns({ data, start: 0, stride: extent * step }, to, extent * step, runs);
    piece.end = this.received += extent;
    this.advance(0);
  }

  protected override onRead(piece: Tensor): void {
    if (this.blocks.has(piece)) this.spareBlocks.push(piece);
  }

  peek(length: number, extent = length): Tensor {
    const { first, axis, step, runs, hasOrigins } = this.layout!;
    const result = allocate({ dtype: first.dtype, shape: first.shape.with(axis, extent) });
    const parts: Tensor[] = [];
    for (let piece = this.pieces.first!, filled = 0; filled < length; piece = piece.next!) {
      const { value, start, end } = piece;
      const skip = this.position + filled - start;
      const taken = Math.min(end - start - skip, length - filled);
      const from = { data: value.data, start: skip * step, stride: value.shape[axis]! * step };
      const to = { data: result.data, start: filled * step, stride: extent * step };
      copyRuns(from, to, taken * step, runs);
      parts.push(value);
      filled += taken;
    }
    return hasOrigins ? inheritOrigins(parts, result) : result;
  }

  measure(piece: Tensor): number {
    checkTensor(piece, 'A dropped value');
    const axis = resolveAxis(this.options.axis, piece.shape.length);
    if (!isCutAcross(piece, axis)) return piece.shape[axis]!;
    const problem = 'is a part of several indices, so it cannot be dropped. Leave out `overflow`.';
    throw invalidChunk(piece as TensorChunk, problem);
  }

  override end(): void {
    if (!this.slab) return;
    const message = `The stream ended inside index ${this.received}: some of its chunks never came. Look for a filter or a take before this operator.`;
    throw new TensorcatError('INCOMPLETE_OUTPUT', message);
  }

  override skip(length: number): void {
    super.skip(length);
    this.nextChunk = undefined;
  }
}
