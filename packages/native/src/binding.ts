import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Plain C; SSSE3 or NEON; AVX2. */
export type SimdLevel = 0 | 1 | 2;

/** Runs one of `slices` shares of a job. The parts come as further arguments, or as one array. */
export type Entry<Result> = (
  whole: ArrayBufferView,
  rows: number,
  threads: number,
  simd: SimdLevel,
  stream: boolean,
  slice: number,
  slices: number,
  ...parts: (ArrayBufferView | readonly ArrayBufferView[])[]
) => Result;

/** What the compiled addon exports. */
export interface Binding {
  concat: Entry<void>;
  /** Does nothing, and returns no promise, unless all the memory is shared. */
  concatInBackground: Entry<Promise<void> | undefined>;
  split: Entry<void>;
  adviseHugePages(this: void, array: ArrayBufferView): void;
  /** The best that this processor has. */
  simd: SimdLevel;
  /** 0 if the system does not say. */
  cacheBytes: number;
}

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const TARGET = `${process.platform}-${process.arch}`;

/** The prebuilt binary, or else the compiled one. Throws, with the remedy, if neither loads. */
export function loadBinding(): Binding {
  const problems: string[] = [];
  for (const folder of [join('prebuilds', TARGET), 'build']) {
    const file = join(ROOT, folder, 'tensorcat.node');
    if (!existsSync(file)) continue;
    try {
      return createRequire(import.meta.url)(file) as Binding;
    } catch (error) {
      problems.push(`The binary in ${folder} cannot run here (${(error as Error).message}).`);
    }
  }
  if (problems.length === 0) problems.push(`There is no prebuilt binary for ${TARGET}.`);
  const failure = join(ROOT, 'build', 'failure.txt');
  if (existsSync(failure)) problems.push(readFileSync(failure, 'utf8'));
  else if (!existsSync(join(ROOT, 'build'))) {
    problems.push('The install script has not run: pnpm and --ignore-scripts skip it.');
  }
  const script = join(ROOT, 'scripts', 'build.js');
  throw new Error(`${problems.join(' ')} To compile the addon, run: node "${script}"`);
}
