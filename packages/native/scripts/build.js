// Puts the addon in build/. It never fails: without an addon core runs its portable kernel, and
// passes on the reason that is left here.
//
//   --install    does nothing if a prebuilt binary runs on this machine
//   --prebuild   makes that prebuilt binary, for a release, and does fail
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, ROOT } from './compile.js';

const PREBUILT = join(ROOT, 'prebuilds', `${process.platform}-${process.arch}`, 'tensorcat.node');
const BUILD = join(ROOT, 'build');

/** In another process, since a binary for another C library may crash the one that loads it. */
function loads(file) {
  const probe = ['-e', 'require(process.argv[1])', file];
  return existsSync(file) && spawnSync(process.execPath, probe).status === 0;
}

function build() {
  const [binary, failure] = [join(BUILD, 'tensorcat.node'), join(BUILD, 'failure.txt')];
  mkdirSync(BUILD, { recursive: true });
  try {
    compile(binary);
    rmSync(failure, { force: true });
  } catch (error) {
    // A binary from older sources must not go on running in the place of these.
    rmSync(binary, { force: true });
    writeFileSync(failure, error.message);
    throw error;
  }
}

if (process.argv.includes('--prebuild')) {
  compile(PREBUILT);
  rmSync(`${PREBUILT}.sha256`);
  if (!loads(PREBUILT)) throw new Error(`${PREBUILT} was compiled, but does not load.`);
  console.log(PREBUILT);
} else if (!(process.argv.includes('--install') && loads(PREBUILT))) {
  try {
    build();
  } catch (error) {
    console.warn(`@tensorcat/native was not compiled, so the portable kernel will run.`);
    console.warn(error.message);
  }
}
