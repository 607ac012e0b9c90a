// What the functions that write take and give.
import type { Context, TensorSpec } from '@tensorcat/core';
import type { MetadataOptions } from '@tensorcat/core/internal';
import type { Format, LayoutOptions } from '../formats/driver.js';
import type { CopyOptions, OutputOptions } from '../stores/output.js';

export interface Progress {
  /** Includes `resumedBytes`. */
  bytesWritten: number;
  /** For a file whose size is not known beforehand, an estimate that is corrected as it grows. */
  totalBytes: number;
  /** What earlier runs had written. */
  resumedBytes: number;
}

export interface ReportOptions {
  onProgress?: (progress: Progress) => void;
  onWarning?: (message: string) => void;
}

export interface WriteOptions extends LayoutOptions, OutputOptions, CopyOptions, ReportOptions {
  /** Keep the partial output after a failure, and continue one that an earlier run has left. */
  resume?: boolean;
}

/** What `write` takes. The signal, the progress and the warnings are those of its context. */
export interface WriteSetOptions
  extends LayoutOptions, Omit<OutputOptions & CopyOptions, 'signal'>, MetadataOptions {
  /** Default 'create'. */
  mode?: 'create' | 'resume' | 'append';
  /** Make the folder of each file if it is missing, and remove it again after a failure. */
  createFolders?: boolean;
  /** The caller has named the entries to keep, so an input that has more may be replaced. */
  entriesChosen?: boolean;
  /** For 'resume': JSON values that decide the contents, beyond the inputs. They must not change. */
  settings?: Record<string, unknown>;
  /** For 'append': the file's columns that the new rows lack are filled with nulls. */
  union?: boolean;
  /** For 'append': make every check, and change nothing. */
  dryRun?: boolean;
}

/** One call of `write`, in the form that the stores and the encoders take. */
export interface WriteTask extends WriteSetOptions {
  context: Context;
  signal?: AbortSignal;
  onWarning: (message: string) => void;
}

export interface WrittenFile {
  /** Absent for bytes that the caller supplied. */
  format?: Format;
  /** Of the whole file, in bytes. */
  size: number;
  /** What earlier runs had written. */
  resumedBytes: number;
  /** The metadata keys that the format has no place for. */
  unstoredMetadata: string[];
  appended?: Appended;
}

/** `dtype` and `shape` are set where a tensor was appended. They are those of the grown file. */
export interface Appended extends Partial<TensorSpec> {
  rows: number;
  totalRows: number;
  /** The file's columns, set where the new rows lacked some. */
  columns?: string[];
  /** Set where the header has no room for the new shape, so that the whole file is written again. */
  rewrites?: boolean;
}

export interface WrittenDataset extends WrittenFile {
  format: Format;
}

export interface WriteResult extends TensorSpec, Omit<WrittenDataset, 'appended'> {}

/** `format`, `column` and `plainList` apply only when the file is created. */
export interface AppendOptions extends LayoutOptions, CopyOptions, ReportOptions, MetadataOptions {
  /** Only axis 0 can grow in place. */
  axis?: number;
  /** Make every check, and change nothing. The result's `size` then leaves out new batch headers. */
  dryRun?: boolean;
}

/** `shape` and `size` are those of the file, with the new rows. */
export interface AppendResult extends WriteResult, Pick<Appended, 'rewrites'> {
  appendedRows: number;
}

export interface SinkOptions extends LayoutOptions, OutputOptions, CopyOptions {
  /** 'keep' records an Arrow stream in place, so that its whole batches outlive any failure. */
  onAbort?: 'discard' | 'keep';
}
