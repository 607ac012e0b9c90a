import { elementSize, type DType } from '../../tensor/dtype.js';
import { byteSize } from '../../tensor/shape.js';
import { checkRange } from '../bytes.js';
import { readByElements } from '../source.js';
import type { TensorSource } from '../../types.js';

/** Swapped while it is still in the cache from being read. */
const BLOCK_BYTES = 2 ** 21;

/** The same tensor with the bytes of each element reversed: big-endian data as little-endian. */
export function swapBytes<D extends DType>(source: TensorSource<D>): TensorSource<D> {
  const size = elementSize(source.dtype);
  if (size === 1) return source;
  const elements = { size, most: BLOCK_BYTES / size };
  return {
    ...source,
    locate: undefined,
    async read(byteOffset, into, options) {
      checkRange(source, byteSize(source), byteOffset, into.length);
      await readByElements(elements, byteOffset, into, async (first, room) => {
        await source.read(first * size, room, options);
        swapInPlace(room, size);
      });
    },
  };
}

function swapInPlace({ buffer, byteOffset, length }: Uint8Array, size: number): void {
  const view = new DataView(buffer, byteOffset, length);
  if (size === 2) {
    for (let at = 0; at < length; at += 2) view.setUint16(at, view.getUint16(at), true);
  } else if (size === 4) {
    for (let at = 0; at < length; at += 4) view.setInt32(at, view.getInt32(at), true);
  } else {
    for (let at = 0; at < length; at += 8) {
      const high = view.getInt32(at);
      view.setInt32(at, view.getInt32(at + 4), true);
      view.setInt32(at + 4, high, true);
    }
  }
}
