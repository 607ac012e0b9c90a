import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { findProgram, TOOLS_HOME } from '@tensorcat/fixtures';

const PREFIX = join(TOOLS_HOME, 'bench-python');
const PACKAGES = ['numpy', 'pytorch-cpu', 'dask-core', 'pyarrow'];
const PROBE = `import importlib.util as u
assert all(map(u.find_spec, ['numpy', 'torch', 'dask', 'pyarrow']))`;

/** Two threads, and no OpenBLAS override that would hold NumPy back. */
export const PYTHON_ENV: NodeJS.ProcessEnv = {
  ...process.env,
  OMP_NUM_THREADS: '2',
  OPENBLAS_CORETYPE: undefined,
  OPENBLAS_L2_SIZE: undefined,
};

/** A Python with NumPy, PyTorch, Dask and pyarrow, installed from conda-forge on first use. */
export async function benchPython(): Promise<string> {
  const installed = join(PREFIX, 'bin', 'python');
  const found = [process.env.TENSORCAT_BENCH_PYTHON, installed].find(
    (python) => python && spawnSync(python, ['-c', PROBE]).status === 0,
  );
  if (found) return found;
  const installer = findProgram('micromamba', 'mamba', 'conda');
  if (!installer) {
    throw new Error(
      'This benchmark needs NumPy, PyTorch, Dask and pyarrow. Put micromamba on the PATH, or ' +
        'set TENSORCAT_BENCH_PYTHON to a Python that has them.',
    );
  }
  console.error(`Installing ${PACKAGES.join(', ')} into ${PREFIX}`);
  const channel = ['--override-channels', '-c', 'conda-forge'];
  execFileSync(installer, ['create', '-q', '-y', '-p', PREFIX, ...channel, ...PACKAGES], {
    stdio: ['ignore', process.stderr, process.stderr],
  });
  return installed;
}
