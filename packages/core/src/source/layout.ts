// Once a tensor's shape is known, so is every offset of its encoded file. The file is therefore
// readable by byte range, like the tensor: files, pipes, resume, S3 parts and workers all use this.
import { bytesOf } from '../memory.js';
import type { ByteSource, RangeReader } from '../types.js';
import { checkRange } from './bytes.js';
import { forEachConcurrently } from './concurrency.js';

const READS_AT_ONCE = 4;

/** A stretch of a file, starting at `at`: fixed bytes, or a range of the tensor's data. */
export type LayoutPiece =
  { at: number; bytes: Uint8Array } | { at: number; dataOffset: number; length: number };

export interface FileLayout {
  size: number;
  /** Every piece that overlaps the span, whole and in order. Pieces tile the file with no gap. */
  pieces(from: number, to: number): Iterable<LayoutPiece>;
}

function lengthOf(piece: LayoutPiece): number {
  return 'bytes' in piece ? piece.bytes.length : piece.length;
}

/** The layout of a format that is a header and then the data. */
export function headerLayout(header: Uint8Array, dataBytes: number): FileLayout {
  const all: LayoutPiece[] = [
    { at: 0, bytes: header },
    { at: header.length, dataOffset: 0, length: dataBytes },
  ];
  return {
    size: header.length + dataBytes,
    pieces: (from, to) => all.filter((piece) => piece.at < to && piece.at + lengthOf(piece) > from),
  };
}

/** The pieces of a span, cut to fit it. */
export function* piecesWithin(
  layout: FileLayout,
  from: number,
  to: number,
): Generator<LayoutPiece> {
  for (const piece of layout.pieces(from, to)) {
    const at = Math.max(from, piece.at);
    const length = Math.min(to, piece.at + lengthOf(piece)) - at;
    if (length <= 0) continue;
    const skip = at - piece.at;
    yield 'bytes' in piece
      ? { at, bytes: piece.bytes.subarray(skip, skip + length) }
      : { at, dataOffset: piece.dataOffset + skip, length };
  }
}

/** The encoded file, as a source. `data` is the tensor that the layout was made for. */
export function encodedBytes(layout: FileLayout, data: RangeReader): ByteSource {
  return {
    size: layout.size,
    async read(byteOffset, into, options) {
      checkRange({ name: 'the encoded file' }, layout.size, byteOffset, into.length);
      const pieces = piecesWithin(layout, byteOffset, byteOffset + into.length);
      await forEachConcurrently(pieces, READS_AT_ONCE, async (piece) => {
        if ('bytes' in piece) into.set(piece.bytes, piece.at - byteOffset);
        else
          await data.read(
            piece.dataOffset,
            bytesOf(into, piece.at - byteOffset, piece.length),
            options,
          );
      });
    },
    locate(byteOffset, length) {
      const [piece] = piecesWithin(layout, byteOffset, byteOffset + length);
      if (!piece || 'bytes' in piece || piece.length !== length) return undefined;
      return data.locate?.(piece.dataOffset, length);
    },
  };
}
