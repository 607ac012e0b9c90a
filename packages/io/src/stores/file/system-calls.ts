// A small system call on a cached file takes a tenth of the time of a trip through Node's thread
// pool, which decides how quickly 10,000 files are read. So small calls are made in line, but only
// for a few milliseconds in each turn of the event loop, so that timers and signals are served.
// On a slow disk the rest go to the thread pool, where they overlap.
import type { Stats } from 'node:fs';

// Importing node:fs as an ES module would load its streams and promises too.
const fs = process.getBuiltinModule('node:fs');
const { promisify } = process.getBuiltinModule('node:util');

const TURN_MS = 4;
/** A turn that fits fewer calls than this is on a slow disk. */
const FAST_CALLS = 16;
const SMALL_READ_BYTES = 2 ** 16;
/** Without O_NONBLOCK, opening a FIFO would wait for its writer, and could not be cancelled. */
const OPEN_FLAGS = fs.constants.O_RDONLY | (fs.constants.O_NONBLOCK ?? 0);

interface Turn {
  deadline: number;
  calls: number;
  over: Promise<void>;
}

let turn: Turn | undefined;

function startTurn(): Turn {
  const over = new Promise<void>((end) => setImmediate(() => end((turn = undefined))));
  return { deadline: Date.now() + TURN_MS, calls: 0, over };
}

function smallCall<T>(inLine: () => T, inThreadPool: () => Promise<T>): T | Promise<T> {
  turn ??= startTurn();
  if (Date.now() < turn.deadline) {
    turn.calls++;
    return inLine();
  }
  if (turn.calls < FAST_CALLS) return inThreadPool();
  return turn.over.then(() => smallCall(inLine, inThreadPool));
}

export function openForReading(path: string): number | Promise<number> {
  return smallCall(
    () => fs.openSync(path, OPEN_FLAGS),
    () => promisify(fs.open)(path, OPEN_FLAGS),
  );
}

export function statOf(descriptor: number): Stats | Promise<Stats> {
  return smallCall(
    () => fs.fstatSync(descriptor),
    () => promisify(fs.fstat)(descriptor),
  );
}

/** Gives the number of bytes read. */
export function readAt(
  descriptor: number,
  into: Uint8Array,
  position: number,
): number | Promise<number> {
  const call = [descriptor, into, 0, into.length, position] as const;
  const inThreadPool = async (): Promise<number> => (await promisify(fs.read)(...call)).bytesRead;
  if (into.length > SMALL_READ_BYTES) return inThreadPool();
  return smallCall(() => fs.readSync(...call), inThreadPool);
}

export function closeDescriptor(descriptor: number): void {
  try {
    fs.closeSync(descriptor);
  } catch {
    // It was only read from, so nothing is lost, and the descriptor is released all the same.
  }
}
