import type { Context } from '@tensorcat/core';
import { sumOf } from '@tensorcat/core/internal';
import { dataBytesOf, type OutputFile } from './encode.js';

/** The share of one file in the progress of its set. */
export interface FileProgress {
  add(bytes: number): void;
  /** Counts bytes that an earlier run wrote. */
  resume(bytes: number): void;
  /** Replaces the estimate of the file's size by what was counted. */
  finish(): { size: number; resumedBytes: number };
}

/** Reports the progress of files that are expected to have these sizes. */
export function trackProgress({ onProgress }: Context, sizes: readonly number[]): FileProgress[] {
  const all = { done: 0, total: sumOf(sizes), resumed: 0 };
  return sizes.map((expected) => {
    const own = { size: 0, resumedBytes: 0 };
    function count(bytes: number, least = expected): void {
      own.size += bytes;
      all.done += bytes;
      all.total -= expected;
      expected = Math.max(least, own.size);
      all.total += expected;
      onProgress?.({ phase: 'writing', ...all });
    }
    return {
      add: (bytes) => count(bytes),
      resume(bytes) {
        own.resumedBytes += bytes;
        all.resumed += bytes;
        count(bytes);
      },
      finish() {
        if (expected > own.size) count(0, 0);
        return own;
      },
    };
  });
}

/** A file's size, or an estimate where that is not known and anyone is told of the progress. */
export async function expectedSizeOf(
  file: OutputFile,
  size: number | undefined,
  { onProgress }: Context,
): Promise<number> {
  return size ?? (onProgress && 'dataset' in file ? dataBytesOf(file.dataset) : 0);
}
