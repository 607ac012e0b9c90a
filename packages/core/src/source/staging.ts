import { allocate } from '../memory.js';

/** Sizes are rounded up to this, so that near-equal requests share buffers. */
const GRAIN_BYTES = 2 ** 16;
const MOST_IDLE = 8;

/** Held weakly: a busy process reuses them, and an idle one gives the memory back. */
let idle: WeakRef<Uint8Array>[] = [];

/** Lends `task` an aligned buffer with arbitrary contents, until its promise settles. */
export async function withStaging<T>(
  length: number,
  task: (buffer: Uint8Array) => Promise<T>,
): Promise<T> {
  const buffer =
    takeSmallestFit(length) ??
    allocate({ dtype: 'uint8', shape: [Math.ceil(length / GRAIN_BYTES) * GRAIN_BYTES] }).data;
  try {
    return await task(buffer.subarray(0, length));
  } finally {
    if (idle.push(new WeakRef(buffer)) > MOST_IDLE) idle.shift();
  }
}

function takeSmallestFit(length: number): Uint8Array | undefined {
  let best: Uint8Array | undefined;
  for (const reference of idle) {
    const buffer = reference.deref();
    if (buffer && buffer.length >= length && buffer.length < (best?.length ?? Infinity))
      best = buffer;
  }
  idle = idle.filter((reference) => ![best, undefined].includes(reference.deref()));
  return best;
}
