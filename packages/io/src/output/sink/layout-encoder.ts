// Encodes by a file layout. While the shape is still growing, that of a larger tensor stands in:
// data lies at the same offsets in both, so only headers need correcting afterwards.
import type { DType, Scratch } from '@tensorcat/core';
import {
  coalesceWrites,
  piecesWithin,
  sameShape,
  type FileLayout,
  type LayoutPiece,
} from '@tensorcat/core/internal';
import type { LayoutOptions } from '../../formats/driver.js';
import { layoutFor } from '../../formats/layout.js';
import { copyBlocks } from '../../stores/blocks.js';
import type { ByteWriter, CopyOptions, FileWriter } from '../../stores/output.js';
import { staysInPlace } from './boxes.js';
import type { Encoder } from './encoder.js';

function samePlace(a: LayoutPiece, b: LayoutPiece | undefined): boolean {
  if (a.at !== b?.at) return false;
  return 'bytes' in a
    ? 'bytes' in b && a.bytes.length === b.bytes.length
    : 'length' in b && a.length === b.length;
}

/** Makes the first `size` bytes of a file follow `next`. False if its data would have to move. */
async function patchHeaders(
  file: FileWriter,
  size: number,
  current: FileLayout,
  next: FileLayout,
): Promise<boolean> {
  // Few differ: the file's header, and that of a last batch which is not full.
  const patches: { at: number; bytes: Uint8Array }[] = [];
  const wanted = piecesWithin(next, 0, size);
  for (const piece of piecesWithin(current, 0, size)) {
    const other = wanted.next().value as LayoutPiece | undefined;
    if (!samePlace(piece, other)) return false;
    if (!('bytes' in piece && other && 'bytes' in other)) continue;
    if (other.bytes.some((byte, at) => byte !== piece.bytes[at])) patches.push(other);
  }
  for (const { at, bytes } of patches) await file.patch(at, bytes);
  return true;
}

/** Unless `out` is a file, the first shape that it is given must be the final one. */
export function layoutEncoder(
  out: ByteWriter | FileWriter,
  dtype: DType,
  options: LayoutOptions & CopyOptions,
): Encoder {
  const file = 'patch' in out ? out : undefined;
  const coalesced = coalesceWrites(out.write);
  let adopted: { shape: readonly number[]; layout: FileLayout } | undefined;
  let position = 0;

  async function adopt(shape: readonly number[], layout: FileLayout): Promise<boolean> {
    await coalesced.flush();
    if (position > 0 && !(file && (await patchHeaders(file, position, adopted!.layout, layout)))) {
      return false;
    }
    adopted = { shape, layout };
    return true;
  }

  /** Twice as large, so that the headers are gone through only now and then. */
  function roomier(shape: readonly number[]): [readonly number[], FileLayout] {
    const outermost = shape.findIndex((extent) => extent > 1);
    const doubled = shape.map((extent, dim) => (dim === outermost ? 2 * extent : extent));
    try {
      return [doubled, layoutFor({ dtype, shape: doubled }, options)];
    } catch {
      // The format has a limit between the two.
      return [shape, layoutFor({ dtype, shape }, options)];
    }
  }

  async function put(bytes: Uint8Array): Promise<void> {
    await coalesced.write(bytes);
    position += bytes.length;
  }

  return {
    writer: out,
    async reshape(shape, final) {
      const current = adopted?.shape;
      if (current && sameShape(current, shape)) return true;
      if (final) return adopt(shape, layoutFor({ dtype, shape }, options));
      const fits = current?.every((extent, dim) => extent >= shape[dim]!);
      return (fits && staysInPlace(shape, current!)) || adopt(...roomier(shape));
    },
    async write(data) {
      const { layout } = adopted!;
      let done = 0;
      for (const piece of piecesWithin(layout, position, layout.size)) {
        if (done === data.length) break;
        if ('bytes' in piece) await put(piece.bytes);
        else await put(data.subarray(done, (done = Math.min(data.length, done + piece.length))));
      }
      // Whoever reads a stream is waiting for it.
      if (!file) await coalesced.flush();
    },
    async finish() {
      const { layout } = adopted!;
      for (const piece of piecesWithin(layout, position, layout.size)) {
        if ('bytes' in piece) await put(piece.bytes);
      }
      await coalesced.flush();
    },
    takeBack:
      file &&
      (async (scratch: Scratch) => {
        await coalesced.flush();
        const saved = coalesceWrites((bytes) => scratch.write(scratch.size, bytes));
        async function saveData(block: Uint8Array, start: number): Promise<void> {
          for (const piece of piecesWithin(adopted!.layout, start, start + block.length)) {
            const at = piece.at - start;
            if ('length' in piece) await saved.write(block.subarray(at, at + piece.length));
          }
        }
        await copyBlocks(file, 0, position, saveData, options);
        await saved.flush();
        await file.truncate(0);
        [adopted, position] = [undefined, 0];
      }),
  };
}
