// The pieces of one long tensor or table, which are read by index across their borders.
import { Fifo, type FifoEntry } from '../pacing/fifo.js';

/** A value that holds the indices from `start` up to `end`. */
interface Piece<T> extends FifoEntry<T> {
  start: number;
  end: number;
}

export abstract class PieceQueue<T> {
  /** Indices received in all. */
  received = 0;
  /** The index at the front. It may be ahead of `received`: what comes before it is dropped. */
  position = 0;
  /** The size of one index. It is known once a piece has come. */
  indexBytes: number | undefined;
  protected pieces = new Fifo<Piece<T>>();

  /** A piece's number of indices. */
  abstract measure(piece: T): number;
  abstract push(piece: T): void;
  /** Copies the first `length` indices into a new piece of `extent`, with padding after them. */
  abstract peek(length: number, extent?: number): T;
  /** Refuses a stream that ends inside a piece. */
  end?(): void;
  /** Is told of a piece that is no longer needed. */
  protected onRead?(piece: T): void;

  /** Indices that wait to be read. */
  get available(): number {
    return Math.max(0, this.received - this.position);
  }

  protected append(value: T, extent: number): void {
    this.pieces.push({ value, bytes: 0, start: this.received, end: (this.received += extent) });
    this.advance(0);
  }

  advance(length: number): void {
    this.position += length;
    for (let piece; (piece = this.pieces.first) && piece.end <= this.position;) {
      this.pieces.remove(piece);
      this.onRead?.(piece.value);
    }
  }

  /** Counts indices that never came, and forgets those before them. Advance past them next. */
  skip(length: number): void {
    this.received += length;
    this.pieces = new Fifo();
  }

  /** The pieces that it still refers to. */
  held(): Iterable<T> {
    return this.pieces.values();
  }
}
