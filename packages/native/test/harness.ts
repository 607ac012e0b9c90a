import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { naiveConcat, randomBytes, seededRandom } from '@tensorcat/fixtures';
import type { Binding } from '../dist/binding.js';
import { createKernel, type Kernel } from '../dist/kernel.js';
import { tuningFor, type Tuning } from '../dist/tuning.js';

/** `npm run test:sanitize` names its own build. */
export const ADDON =
  process.env.TENSORCAT_TEST_ADDON ??
  fileURLToPath(new URL('../build/tensorcat.node', import.meta.url));

export const binding: Binding = createRequire(import.meta.url)(ADDON);
export const tuning = tuningFor(binding);

export function kernelWith(changes: Partial<Tuning> = {}): Kernel {
  return createKernel(binding, { ...tuning, ...changes });
}

const threaded = { threads: 3, bytesPerThread: 1 };

/** Each way of running, brought within reach of small arrays. */
export const KERNELS = {
  'as tuned': kernelWith(),
  threaded: kernelWith(threaded),
  streaming: kernelWith({ streamBytes: 0 }),
  'threaded and streaming': kernelWith({ ...threaded, streamBytes: 0 }),
  '16-byte vectors': kernelWith({ simd: 1 }),
  '16-byte vectors, streaming': kernelWith({ ...threaded, simd: 1, streamBytes: 0 }),
  'plain C': kernelWith({ simd: 0 }),
  'threaded plain C': kernelWith({ ...threaded, simd: 0 }),
};

export function randomParts(rows: number, widths: number[], seed = 1) {
  const bytes = randomBytes(rows * widths.reduce((sum, width) => sum + width, 0), seed);
  let end = 0;
  // Each in a buffer of exactly its own size, so that AddressSanitizer sees any read past it.
  const parts = widths.map((width) => new Uint8Array(bytes.subarray(end, (end += rows * width))));
  const inputs = parts.map((data, at) => ({
    dtype: 'uint8' as const,
    shape: [rows, widths[at]!],
    data,
  }));
  return { parts, expected: naiveConcat(inputs, 1).data as Uint8Array };
}

/** Arrays of these lengths at odd offsets in one buffer, with known bytes between them. */
function amongGuards(lengths: number[], seed: number) {
  const random = seededRandom(seed);
  let end = 0;
  const starts = lengths.map((length) => (end += random.int(1, 64) + length) - length);
  const memory = Buffer.alloc(end + 64, 0xa5);
  const arrays = starts.map((start, at) => memory.subarray(start, start + lengths[at]!));
  return { memory, arrays };
}

/** Joins and splits with every kernel, and throws unless each writes the right bytes and no other. */
export function checkShape(
  rows: number,
  widths: number[],
  seed = 1,
  kernels: Record<string, Kernel> = KERNELS,
) {
  const { parts, expected } = randomParts(rows, widths, seed);
  const check = (
    action: string,
    wanted: Uint8Array[],
    write: (kernel: Kernel, arrays: Buffer[]) => void,
  ) => {
    const { memory, arrays } = amongGuards(
      wanted.map(({ length }) => length),
      seed,
    );
    arrays.forEach((array, at) => array.set(wanted[at]!));
    const right = Buffer.from(memory);
    for (const [name, kernel] of Object.entries(kernels)) {
      write(kernel, (memory.fill(0xa5), arrays));
      if (memory.equals(right)) continue;
      const at = memory.findIndex((byte, index) => byte !== right[index]);
      const shape = `${rows} rows of ${widths.length} parts [${widths.slice(0, 40)}]`;
      throw new Error(`${action}, ${name}: ${shape}, seed ${seed}, differs at byte ${at}`);
    }
  };
  check('concat', [expected], (kernel, [whole]) => kernel.concat(whole!, parts, rows));
  check('split', parts, (kernel, arrays) => kernel.split(expected, arrays, rows));
}

/** A copy on a SharedArrayBuffer. */
export function shared(array: Uint8Array): Uint8Array {
  const copy = new Uint8Array(new SharedArrayBuffer(array.length));
  copy.set(array);
  return copy;
}
