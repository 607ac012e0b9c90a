// Runs the kernel's tests on a build with AddressSanitizer and UBSan. Needs Linux and GCC.
import { execFileSync, spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, isAbsolute, join } from 'node:path';
import { compile, findCompiler, ROOT } from './compile.js';

const [compiler, ...words] = findCompiler().command;
const runtime = execFileSync(compiler, [...words, '-print-file-name=libasan.so'])
  .toString()
  .trim();
if (!isAbsolute(runtime)) throw new Error(`${compiler} has no libasan. Install it, or set CC=gcc.`);

const addon = join(ROOT, 'build', 'sanitized.node');
const checks = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all'];
compile(addon, ['-O1', '-g', '-Wall', '-Wextra', '-Werror', ...checks]);

const vitest = dirname(createRequire(import.meta.url).resolve('vitest/package.json'));
const tests = ['properties', 'arguments', 'async', 'workers'];
const { status } = spawnSync(
  process.execPath,
  [join(vitest, 'vitest.mjs'), 'run', ...tests, ...process.argv.slice(2)],
  {
    cwd: ROOT,
    stdio: 'inherit',
    env: {
      ...process.env,
      // Preloaded, it also guards the ends of the buffers that Node allocates.
      LD_PRELOAD: runtime,
      // Node leaves memory for the system to reclaim at exit.
      ASAN_OPTIONS: 'detect_leaks=0',
      TENSORCAT_TEST_ADDON: addon,
    },
  },
);
process.exitCode = status ?? 1;
