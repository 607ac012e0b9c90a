// The memory that callers have released. Using it again is quicker than new memory, whose pages the
// system must first map and zero, and which the processor's cache does not hold.
import { freeBuffer } from '../kernel/select.js';

/** A smaller buffer is freed at once: the allocator reuses it as well as the pool would. */
const LEAST_BYTES = 2 ** 19;
const MOST_BUFFERS = 64;
/** The newest buffer is kept even if it is larger. */
const MOST_BYTES = 2 ** 28;
/** The pool is emptied this often, so that an idle process holds nothing. */
const EMPTY_AFTER_MS = 5000;
/** A buffer that is this little larger than the last belongs to something that grows, such as a cache. */
const SLOW_GROWTH = 1.01;

/** Oldest first. They hold their last owner's bytes. */
const idle: ArrayBuffer[] = [];
let idleBytes = 0;
let lastBytes = 0;
let timer: ReturnType<typeof setTimeout> | undefined;

function takeAt(index: number): ArrayBuffer {
  const [buffer] = idle.splice(index, 1);
  idleBytes -= buffer!.byteLength;
  return buffer!;
}

function empty(): void {
  timer = undefined;
  while (idle.length > 0) freeBuffer(takeAt(0));
}

/** Detaches a buffer and keeps its memory. False if it is of a kind that cannot be detached. */
export function recycle(buffer: ArrayBuffer): boolean {
  const { byteLength } = buffer;
  const keeps = byteLength >= LEAST_BYTES && !(buffer as { resizable?: boolean }).resizable;
  // Its size will not be asked for again.
  const isOutgrown = byteLength > lastBytes && byteLength < SLOW_GROWTH * lastBytes;
  if (keeps) {
    lastBytes = byteLength;
    timer ??= setTimeout(empty, EMPTY_AFTER_MS);
    (timer as { unref?(): void }).unref?.();
  }
  if ((!keeps || isOutgrown) && freeBuffer(buffer)) return true;
  let moved: ArrayBuffer;
  try {
    moved = structuredClone(buffer, { transfer: [buffer] });
  } catch {
    return false;
  }
  // Node 20 copies a buffer that it may not transfer.
  if (buffer.byteLength > 0) return false;
  if (!keeps) return true;
  idle.push(moved);
  idleBytes += byteLength;
  while (idle.length > MOST_BUFFERS || (idleBytes > MOST_BYTES && idle.length > 1))
    freeBuffer(takeAt(0));
  return true;
}

/**
 * Whether new memory is likely to be outside the processor's cache. It is, unless results are being
 * released: the garbage collector frees them only after tens of megabytes more have been written.
 */
export function isNewMemoryCold(): boolean {
  return timer === undefined;
}

/** A released buffer of exactly this size. The taker must overwrite all of it. */
export function takeRecycled(bytes: number): ArrayBuffer | undefined {
  if (bytes < LEAST_BYTES || idle.length === 0) return undefined;
  const index = idle.findLastIndex(({ byteLength }) => byteLength === bytes);
  if (index >= 0) return takeAt(index);
  // Sizes are changing. Freeing as much as is about to be allocated lets the allocator reuse it.
  const goal = idleBytes - bytes;
  while (idle.length > 0 && idleBytes > goal) freeBuffer(takeAt(idle.length - 1));
  return undefined;
}
