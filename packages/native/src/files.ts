import { constants } from 'node:os';
import type { Binding } from './binding.js';
import type { Tuning } from './tuning.js';

/**
 * The threads are Node's, which has four. Writes to one file take turns, so more gain nothing. Even
 * on two cores the third is of use, while another waits for the disk or for its next slab.
 */
const THREADS = 3;
/** What a thread reads, interleaves and writes at a time: little enough to stay in its cache. */
const BLOCK_BYTES = 2 ** 20;
/** With many inputs, a block grows until it takes this much of each. */
const READ_BYTES = 2 ** 16;
const NARROWINGS = [undefined, 'float16', 'bfloat16'];
const DECLINED = -1;

/** Cells that start `stride` bytes apart in a file, and give `width` bytes to each row. */
export interface Strand {
  /** What the file must still be after each read. Without a descriptor, each read opens `path`. */
  file: {
    path: string;
    descriptor?: number;
    size: number;
    ino: number;
    mtimeMs: number;
    ctimeMs: number;
  };
  offset: number;
  stride: number;
  width: number;
  /** The file holds float32, so a cell takes twice `width` there. */
  narrow?: 'float16' | 'bfloat16';
}

export interface FileKernel {
  /** How many fills are worth running at once. */
  threads: number;
  /**
   * Writes rows to the descriptor `output`, on one thread and with two buffers of at most
   * `mostBlockBytes`. Every descriptor must stay open until it settles. It rejects if a write
   * fails, and is false if an input changed or could not be read, or a value overflowed. Rows
   * follow each other, unless they start `pitch` bytes apart. With `willSync`, the disk starts on
   * them at once.
   */
  fill(
    output: number,
    position: number,
    extent: { rows: number; strands: readonly Strand[]; pitch?: number },
    mostBlockBytes: number,
    willSync?: boolean,
  ): Promise<boolean>;
  /** Makes a coming write quicker, where the filesystem can. The file's size stays as it is. */
  preallocate(this: void, output: number, position: number, length: number): Promise<void>;
}

export function createFileKernel(
  { fillFile, preallocateFile }: Binding,
  tuning: Tuning,
): FileKernel | undefined {
  if (!fillFile || !preallocateFile) return undefined;
  return {
    threads: THREADS,
    preallocate: preallocateFile,
    async fill(output, position, { rows, strands, pitch = 0 }, mostBlockBytes, willSync = false) {
      const forReads = rows > 1 ? strands.length * READ_BYTES : 0;
      const blockBytes = Math.min(mostBlockBytes, Math.max(BLOCK_BYTES, forReads));
      const numbers = [output, position, rows, pitch, blockBytes, tuning.simd, Number(willSync)];
      for (const { file, offset, stride, width, narrow } of strands) {
        numbers.push(offset, stride, width, NARROWINGS.indexOf(narrow));
        numbers.push(file.size, file.ino, file.mtimeMs, file.ctimeMs);
      }
      const files = strands.map(({ file }) => file.descriptor ?? file.path);
      const outcome = await fillFile(new Float64Array(numbers), files);
      if (outcome > 0) throw writeError(-outcome);
      return outcome !== DECLINED;
    },
  };
}

/** `util.getSystemErrorName` would not know EDQUOT. */
function writeError(errno: number): Error {
  const known = Object.entries(constants.errno).find(([, number]) => number === -errno);
  const code = known?.[0] ?? 'UNKNOWN';
  return Object.assign(new Error(`${code}: the write failed.`), { code, errno, syscall: 'write' });
}
