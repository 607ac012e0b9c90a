// How a file takes more rows. The new data always goes where no reader looks, and is synced,
// before one small write makes it part of the file.
import {
  TensorcatError,
  type ByteSource,
  type Dataset,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';

export interface WritableFile {
  write(offset: number, bytes: Uint8Array): Promise<void>;
  sync(): Promise<void>;
  truncate(length: number): Promise<void>;
  /** Notes the first bytes that go behind the data, so that a later run may drop them. */
  declare(intent: { at: number; start: Uint8Array; mostSize?: number }): Promise<void>;
}

/** A locked file. Its `size` is that before the append. */
export interface GrowingFile extends ByteSource, WritableFile {
  name: string;
  /** Refuses bytes from `end` on that no run had declared. `doubt` is what else they may be. */
  checkLeftovers(end: number, doubt: string): Promise<void>;
  dropLeftovers(end: number): Promise<void>;
}

/** A file of one tensor that has been checked and not yet changed. */
export interface AppendableTensor extends TensorSpec {
  /** Where its rows end. What follows may be left over from an unfinished write. */
  end: number;
  /** Its data, if its header has no room for `shape`, so that it must be written again. */
  dataToRewrite?(shape: readonly number[]): TensorSource | undefined;
  /** Clears away what a crash left. The growth takes the data of the new rows. */
  grow(shape: readonly number[]): Promise<Growth>;
}

/** A table's file that has been checked and not yet changed. */
export interface AppendableTable extends Pick<Dataset, 'close'> {
  rows: number;
  newRows: number;
  columns: string[];
  /** The new rows, encoded. Each chunk is valid until the next. */
  chunks: AsyncIterable<Uint8Array>;
  /** Clears away what a crash left. The growth takes the chunks. */
  grow(): Promise<Growth>;
}

/** Rows being added to a file. Until `publish`, readers see the file as it was. */
export interface Growth {
  write(bytes: Uint8Array): Promise<void>;
  /**
   * After a `write`: counts up to `most` of the next bytes as written, and says where in the file
   * the caller must put them. It may leave room for none.
   */
  leaveRoom?(most: number): { position: number; length: number };
  publish(): Promise<void>;
  /** Removes what has not been published. */
  retract(): Promise<void>;
}

export function cannotAppend(
  location: string,
  reason: string,
  remedy = 'Join the old and the new into another file with concat.',
): TensorcatError {
  return new TensorcatError('CANNOT_APPEND', `Cannot append to ${location}: ${reason}. ${remedy}`, {
    location,
  });
}
