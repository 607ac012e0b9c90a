// Snappy in JavaScript. Floats hardly compress, so their pages are a few long literals, which this
// copies whole into memory that is used again. hyparquet's decoder copies them byte by byte.
import { viewOf } from '@tensorcat/arrow/internal';

/** From this length on, the runtime's own copy is quicker than a loop. */
const LONG_BYTES = 48;
/** A literal's tag holds lengths below this, or else the size of the length that follows. */
const LONG_LITERAL = 60;

/** Decodes the elements from byte `from` on. False unless they are sound, and fill `output`. */
export function decodeSnappy(input: Uint8Array, from: number, output: Uint8Array): boolean {
  const view = viewOf(input);
  let to = 0;
  while (from < input.length) {
    const tag = input[from++]!;
    const kind = tag & 3;
    let length = (tag >> 2) + 1;
    if (kind === 0) {
      const lengthBytes = length - LONG_LITERAL;
      if (lengthBytes > 0) length = 1;
      for (let byte = 0; byte < lengthBytes; byte++) length += view.getUint8(from++) * 256 ** byte;
      if (from + length > input.length || to + length > output.length) return false;
      if (length >= LONG_BYTES) output.set(input.subarray(from, from + length), to);
      else for (let done = 0; done < length; done++) output[to + done] = input[from + done]!;
      from += length;
    } else {
      let distance: number;
      if (kind === 1) {
        length = ((tag >> 2) & 7) + 4;
        distance = ((tag >> 5) << 8) | view.getUint8(from);
      } else distance = kind === 2 ? view.getUint16(from, true) : view.getUint32(from, true);
      from += 1 << (kind - 1);
      if (distance === 0 || distance > to || to + length > output.length) return false;
      for (let done = 0; done < length; done++) output[to + done] = output[to + done - distance]!;
    }
    to += length;
  }
  return to === output.length;
}
