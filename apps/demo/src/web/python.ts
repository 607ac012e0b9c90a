import type { Format } from '@tensorcat/io';
import { driverFor } from '@tensorcat/io/internal';
import type { Result } from './job.js';

/** A string literal of Python, and of TypeScript too, so that any name stays text. */
export const literal: (text: string) => string = JSON.stringify;

/** The line that loads the result, and takes its tensor or its first entry as `x`. */
export function pythonFor(path: string, { tensor, kept, rows }: Result): string {
  const { name = kept[0] ?? '', dtype = '', shape = [] } = tensor ?? {};
  const [file, key] = [literal(path), literal(name)];
  const numpyLacksIt = /^(bfloat|float8)/.test(dtype);
  const numpy = (load: string): string =>
    numpyLacksIt
      ? `import ml_dtypes, numpy as np; x = ${load}.view(ml_dtypes.${dtype})`
      : `import numpy as np; x = ${load}`;
  const isArray = rows === undefined && shape.length > 1 && !numpyLacksIt && dtype !== 'bool';
  const arrow = (open: string): string =>
    `import pyarrow as pa; table = pa.ipc.${open}(${file}).read_all(); x = table[${key}]` +
    (isArray ? '.combine_chunks().to_numpy_ndarray()' : '');
  const lines: Partial<Record<Format, string>> = {
    'arrow-file': arrow('open_file'),
    'arrow-stream': arrow('open_stream'),
    'arrow-tensor-message': `import pyarrow as pa; x = pa.ipc.read_tensor(pa.memory_map(${file})).to_numpy()`,
    parquet: `import pyarrow.parquet as pq; table = pq.read_table(${file}); x = table[${key}]`,
    safetensors: `from safetensors.${numpyLacksIt ? 'torch' : 'numpy'} import load_file; x = load_file(${file})[${key}]`,
    npy: numpy(`np.load(${file})`),
    npz: numpy(`np.load(${file})[${key}]`),
  };
  return lines[driverFor(undefined, path).name] ?? '';
}
