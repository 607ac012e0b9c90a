// A cursor is a decoder paused in mid-buffer. All of them in the process share one budget, so that
// memory does not grow with the number of open files.
import type { ByteSource } from '@tensorcat/core';
import type { StoredBuffer } from '../ipc/message.js';
import { decodeBuffer, type Decoding } from './decode.js';

const IDLE_BYTES = 48 * 2 ** 20;
/** What a cursor costs beyond its buffers. */
const OVERHEAD_BYTES = 2 ** 16;
const RUNNING_AT_ONCE = 8;

export interface Cursor extends Decoding {
  chunks: AsyncGenerator<Uint8Array, void>;
  /** The chunk decoded last, and where it starts in the buffer. */
  chunk: Uint8Array;
  at: number;
  stop: AbortController;
}

/** Least recently used first, each with its cost. */
const idle = new Map<Cursor, number>();
let idleBytes = 0;
let running = 0;
const waiting = new Set<() => void>();

export function openCursor(bytes: ByteSource, buffer: StoredBuffer): Cursor {
  const stop = new AbortController();
  const cursor = { chunk: new Uint8Array(0), at: 0, stop, signal: stop.signal } as Cursor;
  cursor.chunks = decodeBuffer(bytes, buffer, cursor);
  return cursor;
}

/** Takes a parked cursor back. False if it has been closed to make room. */
export function resumeCursor(cursor: Cursor): boolean {
  idleBytes -= idle.get(cursor) ?? 0;
  return idle.delete(cursor);
}

export async function closeCursor(cursor: Cursor): Promise<void> {
  resumeCursor(cursor);
  cursor.chunk = new Uint8Array(0);
  await cursor.chunks.return();
}

/** The newest always stays, so that one reader goes straight through however large its window. */
export function parkCursor(cursor: Cursor): void {
  const cost = OVERHEAD_BYTES + (cursor.memoryBytes ?? 0);
  for (const oldest of idle.keys()) {
    if (idleBytes + cost <= IDLE_BYTES) break;
    void closeCursor(oldest);
  }
  idle.set(cursor, cost);
  idleBytes += cost;
}

/** Runs a decoding task when there is room for one more, in the order of the calls. */
export async function whenRoom(task: () => Promise<void>, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (running < RUNNING_AT_ONCE) running++;
  else {
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        waiting.delete(enter);
        reject(signal.reason);
      };
      const enter = (): void => {
        signal.removeEventListener('abort', leave);
        resolve();
      };
      signal.addEventListener('abort', leave, { once: true });
      waiting.add(enter);
    });
  }
  try {
    await task();
  } finally {
    const [next] = waiting;
    if (next && waiting.delete(next)) next();
    else running--;
  }
}
