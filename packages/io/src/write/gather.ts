/** From this length on, a write is worth its own system call. */
const LARGE_BYTES = 2 ** 17;
const BUFFER_BYTES = 2 ** 20;

interface Gatherer {
  write(bytes: Uint8Array): Promise<void>;
  flush(): Promise<void>;
}

/** Joins small writes into large ones, and never cuts one in two. */
export function gather(write: (bytes: Uint8Array) => Promise<void>): Gatherer {
  let buffer: Uint8Array | undefined;
  let used = 0;
  async function flush(): Promise<void> {
    if (used === 0) return;
    const held = buffer!.subarray(0, used);
    used = 0;
    await write(held);
  }
  return {
    flush,
    async write(bytes) {
      const large = bytes.length >= LARGE_BYTES;
      if (large || used + bytes.length > BUFFER_BYTES) await flush();
      if (large) return write(bytes);
      (buffer ??= new Uint8Array(BUFFER_BYTES)).set(bytes, used);
      used += bytes.length;
    },
  };
}
