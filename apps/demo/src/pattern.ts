// Generated data whose every byte follows from its position, so that a result of any size can be
// checked without keeping the inputs. The period is a prime: no shift by a power of two hides in it.
import type { TensorSource, TensorSpec } from '@tensorcat/core';

const PERIOD = 65_521;
const BYTES = Uint8Array.from(
  { length: 2 * PERIOD },
  (_, index) => Math.imul(index % PERIOD, 0x9e3779b1) >>> 24,
);

export function patternByte(position: number): number {
  return BYTES[position % PERIOD]!;
}

/** A tensor that holds the pattern from byte `start` on. `onRead` counts the bytes given out. */
export function patternSource(
  spec: TensorSpec,
  start: number,
  onRead?: (bytes: number) => void,
): TensorSource {
  return {
    ...spec,
    async read(byteOffset, into) {
      const period = BYTES.subarray((start + byteOffset) % PERIOD).subarray(0, PERIOD);
      for (let at = 0; at < into.length; at += PERIOD)
        into.set(period.subarray(0, into.length - at), at);
      onRead?.(into.length);
    },
  };
}
