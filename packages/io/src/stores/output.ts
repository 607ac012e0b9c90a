// An output is staged, filled range by range, and committed once. A local run, a resumed one and a
// cluster's workers all drive a store through these calls, on a filesystem or in a bucket.
import { TensorcatError, type ByteSource, type Context, type RangeReader } from '@tensorcat/core';
import { fileError, isCount, type Block } from '@tensorcat/core/internal';

export interface OutputOptions {
  /** Replace an existing output. */
  force?: boolean;
  /** Sync the file and its folder to the disk. Default true. One that replaces a file always is. */
  durable?: boolean;
  signal?: AbortSignal;
}

export interface CopyOptions {
  /** Bounds the buffers, those that a concatenation stages included. Default 96 MiB. */
  memory?: number;
  /** The size of each read, as far as `memory` allows. Raise it for many inputs on an inner axis. */
  blockBytes?: number;
  signal?: AbortSignal;
}

export interface RangeOptions extends CopyOptions {
  /** Called with the length of each block, once it is written. */
  onBytes?: (count: number) => void;
}

export interface BeginOptions extends OutputOptions {
  /** The preferred size of a range. The store may change it. */
  rangeBytes?: number;
  /** Starts the id of a staged file that one process fills, so that it is recognised if that dies. */
  label?: string;
  /** The caller checks the room itself, for several outputs together. */
  skipRoomCheck?: boolean;
}

export interface WriterOptions extends OutputOptions {
  /** The output's size, where it is known. */
  size?: number;
  memory?: number;
  context?: Context;
  /** On abort, end a stream instead of destroying it, so that its reader gets what was written. */
  keep?: boolean;
}

/** An output that has been begun and not yet committed. Plain JSON: it may cross hosts. */
export interface StagedOutput {
  /** The target: an absolute path with symlinks resolved, or a URL. */
  location: string;
  size: number;
  /** The length of every range but the last. */
  rangeBytes: number;
  id: string;
  force: boolean;
  durable: boolean;
  /** What stood at the target at first. A commit replaces nothing else. */
  replaces?: string;
  /** Which file was staged. By this, a repeated commit tells its own result. */
  file?: string;
}

/** Proof that a range was written, to be handed to `commit`. */
export type Receipt = string | number;

/** An output written from front to back. Calls must not overlap. */
export interface ByteWriter {
  /** Once this has settled, the caller may reuse `bytes`. */
  write(bytes: Uint8Array): Promise<void>;
  commit(): Promise<void>;
  abort(reason?: unknown): Promise<void>;
}

/** A staged file, which can be corrected and read back until it is committed. */
export interface FileWriter extends ByteWriter, RangeReader {
  /** The target's folder. */
  folder: string;
  patch(offset: number, bytes: Uint8Array): Promise<void>;
  truncate(length: number): Promise<void>;
}

export interface TargetState {
  exists: boolean;
  /** Absent where it cannot be known. */
  freeBytes?: number;
  /** The part of `freeBytes` that killed runs hold, and a write to this target clears first. */
  leftoverBytes?: number;
}

export interface FilledOutput {
  staged: StagedOutput;
  receipts: readonly Receipt[];
}

export interface OutputStore {
  /** How many ranges one process should write at a time. Default 1. */
  rangesAtOnce?: number;
  inspect(location: string): Promise<TargetState>;
  begin(location: string, size: number, options?: BeginOptions): Promise<StagedOutput>;
  /** Idempotent, and for any process to call. `bytes` is the whole output. */
  writeRange(
    staged: StagedOutput,
    index: number,
    bytes: ByteSource,
    options?: RangeOptions,
  ): Promise<Receipt>;
  /**
   * Fills an output whose size was not known to `begin`, in place of its ranges. Any process may
   * call it, once. The result has the real size, and is what `commit` takes.
   */
  writeChunks(
    staged: StagedOutput,
    chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    options?: WriterOptions,
  ): Promise<FilledOutput>;
  /** Whether the first ranges, for which these are the receipts, are still staged. */
  holds(staged: StagedOutput, receipts: readonly Receipt[]): Promise<boolean>;
  /** Takes effect once, however often it is called. A failure leaves the output staged. */
  commit(staged: StagedOutput, receipts: readonly Receipt[]): Promise<void>;
  /** Commits all or none. Only a store that can take a commit back has it. */
  commitAll?(outputs: readonly FilledOutput[]): Promise<void>;
  /** Idempotent, and never touches a committed output. */
  abort(staged: StagedOutput): Promise<void>;
}

/** What a store makes of one location. */
export interface Output {
  name: string;
  open(options: WriterOptions): Promise<ByteWriter | FileWriter>;
  /** Absent for what can only be written in order, such as a pipe. */
  store?: OutputStore;
  /** A file's real path. */
  path?: string;
}

export type StoredOutput = Pick<Output, 'name' | 'path'> & { store: OutputStore };

type Ranged = Pick<StagedOutput, 'size' | 'rangeBytes'>;

/** At least 1: an empty output has one empty range. */
export function rangeCount({ size, rangeBytes }: Ranged): number {
  return Math.max(1, Math.ceil(size / rangeBytes));
}

export function rangeOf(staged: Ranged, index: number): Block {
  const count = rangeCount(staged);
  if (!isCount(index) || index >= count) {
    const message = `The output has no range ${index}. Give an index from 0 to ${count - 1}.`;
    throw new TensorcatError('INVALID_RANGE', message, { index, count });
  }
  const offset = index * staged.rangeBytes;
  return { offset, length: Math.min(staged.rangeBytes, staged.size - offset) };
}

/** How many bytes the first `ranges` ranges hold. */
export function bytesIn({ size, rangeBytes }: Ranged, ranges: number): number {
  return Math.min(size, ranges * rangeBytes);
}

/** Refuses an output that lacks a range. `proves` judges the receipt for one of that length. */
export function checkFilled(
  { staged, receipts }: FilledOutput,
  proves: (receipt: Receipt | undefined, length: number) => boolean,
): StagedOutput {
  const [count, { location }] = [rangeCount(staged), staged];
  for (let index = 0; index < Math.max(count, receipts.length); index++) {
    if (index < count && proves(receipts[index], rangeOf(staged, index).length)) continue;
    const problem = `has ${count} ranges, and range ${index} has no valid receipt. Write each once before committing.`;
    throw fileError('INCOMPLETE_OUTPUT', location, problem, { index });
  }
  return staged;
}
