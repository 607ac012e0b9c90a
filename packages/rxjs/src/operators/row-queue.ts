import { countRows, takeRows, type Rows } from '@tensorcat/core';
import { checkSameFields, describeFields, joinRows, sliceRows } from '@tensorcat/core/internal';
import { weigh } from '../pacing/weigh.js';
import { PieceQueue } from './piece-queue.js';

export class RowQueue extends PieceQueue<Rows> {
  /** From the first piece: its fields in words, and those fields with no rows. */
  private first: { fields: string; empty: Rows } | undefined;
  measure = countRows;

  push(rows: Rows): void {
    const count = countRows(rows);
    this.first ??= { fields: describeFields(rows), empty: takeRows(rows, []) };
    checkSameFields(this.first.fields, rows);
    this.indexBytes = count > 0 ? Math.ceil(weigh(rows) / count) : (this.indexBytes ?? 0);
    if (count > 0) this.append(rows, count);
  }

  peek(length: number, extent = length): Rows {
    if (length === 0) return joinRows([this.first!.empty], extent);
    const [from, to] = [this.position, this.position + length];
    const parts: Rows[] = [];
    for (let piece = this.pieces.first; piece && piece.start < to; piece = piece.next) {
      const { value, start, end } = piece;
      const [head, tail] = [Math.max(from, start) - start, Math.min(to, end) - start];
      parts.push(tail - head === end - start ? value : sliceRows(value, head, tail));
    }
    return joinRows(parts, extent);
  }
}
