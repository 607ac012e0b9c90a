// One LZ4 block: sequences of literals, each followed by a copy of earlier output. Blocks are at
// most 4 MiB, so all positions here are small integers.
import { viewOf } from '../ipc/checked-buffer.js';

/** Copies go by words and may run this far past their end. */
export const SLACK_BYTES = 16;
/** From this length on, the runtime's own copy is quicker than a loop. */
const LONG_BYTES = 96;

/**
 * Decodes into `output` from `start` on, and returns where it stopped, or -1 for a bad block.
 * Copies may reach back to position 0, and the result may not pass `limit`.
 */
export function decodeBlock(
  input: Uint8Array,
  output: Uint8Array,
  start: number,
  limit: number,
): number {
  const source = viewOf(input);
  const target = viewOf(output);
  const size = input.length;
  let from = 0;
  let to = start;
  while (from < size) {
    const token = input[from++]!;
    let length = token >> 4;
    if (length === 15) {
      for (let more = 255; more === 255 && from < size; length += more) more = input[from++]!;
    }
    if (length > size - from || length > limit - to) return -1;
    if (length < LONG_BYTES && from + length + 8 <= size) {
      for (let done = 0; done < length; done += 8) {
        target.setInt32(to + done, source.getInt32(from + done, true), true);
        target.setInt32(to + done + 4, source.getInt32(from + done + 4, true), true);
      }
    } else {
      output.set(input.subarray(from, from + length), to);
    }
    from += length;
    to += length;
    if (from + 2 > size) break;

    const distance = source.getUint16(from, true);
    from += 2;
    length = token & 15;
    if (length === 15) {
      for (let more = 255; more === 255 && from < size; length += more) more = input[from++]!;
    }
    length += 4;
    if (distance === 0 || distance > to || length > limit - to) return -1;
    const match = to - distance;
    const end = to + length;
    if (length >= LONG_BYTES) {
      // A copy that overlaps itself repeats a pattern, which doubles with each step.
      for (; to < end; to += length) {
        length = Math.min(to - match, end - to);
        output.copyWithin(to, match, match + length);
      }
    } else if (distance >= 4) {
      for (let done = 0; done < length; done += 8) {
        target.setInt32(to + done, target.getInt32(match + done, true), true);
        target.setInt32(to + done + 4, target.getInt32(match + done + 4, true), true);
      }
    } else {
      for (let done = 0; done < length; done++) output[to + done] = output[match + done]!;
    }
    to = end;
  }
  return from === size ? to : -1;
}
