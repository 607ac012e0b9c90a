// A small system call on a cached file takes a tenth of the time of a trip through Node's thread
// pool, which decides how quickly 10,000 files are read. So small calls are made in line, but only
// for a few milliseconds in each turn of the event loop: a slow disk never holds up the process.
import type { Stats } from 'node:fs';

// Importing node:fs as an ES module would load its streams and promises too.
const fs = process.getBuiltinModule('node:fs');

const TURN_MS = 4;
const SMALL_READ_BYTES = 2 ** 16;
/** Without O_NONBLOCK, opening a FIFO would wait for its writer, and could not be cancelled. */
const OPEN_FLAGS = fs.constants.O_RDONLY | (fs.constants.O_NONBLOCK ?? 0);

let deadline: number | undefined;

function mayBlock(): boolean {
  if (deadline === undefined) {
    deadline = Date.now() + TURN_MS;
    setImmediate(() => (deadline = undefined));
  }
  return Date.now() < deadline;
}

function inThreadPool<T>(
  start: (done: (error: Error | null, value: T) => void) => void,
): Promise<T> {
  return new Promise((resolve, reject) =>
    start((error, value) => (error ? reject(error) : resolve(value))),
  );
}

export function openForReading(path: string): number | Promise<number> {
  if (mayBlock()) return fs.openSync(path, OPEN_FLAGS);
  return inThreadPool((done) => fs.open(path, OPEN_FLAGS, done));
}

export function statOf(descriptor: number): Stats | Promise<Stats> {
  return mayBlock() ? fs.fstatSync(descriptor) : inThreadPool((done) => fs.fstat(descriptor, done));
}

/** Gives the number of bytes read. */
export function readAt(
  descriptor: number,
  into: Uint8Array,
  position: number,
): number | Promise<number> {
  if (into.length <= SMALL_READ_BYTES && mayBlock()) {
    return fs.readSync(descriptor, into, 0, into.length, position);
  }
  return inThreadPool((done) => fs.read(descriptor, into, 0, into.length, position, done));
}

export function closeDescriptor(descriptor: number): void {
  try {
    fs.closeSync(descriptor);
  } catch {
    // It was only read from, so nothing is lost, and the descriptor is released all the same.
  }
}
