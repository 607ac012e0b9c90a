// A Parquet footer gives only the mean length of a column's lists. Here it is 2, as for a tensor.
import { runPython } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';
import { workspace } from './files.js';

const SOURCE = `import os, sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
tokens = [[1, 2], [3], [4, 5, 6]]
pq.write_table(pa.table({'tokens': tokens}), 'ragged.parquet')
pq.write_table(pa.table({'tokens': tokens, 'vector': [[1.0, 2.0]] * 3}), 'table.parquet')
np.save('wide.npy', np.zeros((3, 3), 'i8'))
for folder in ('shards', 'copy'):
    os.mkdir(folder)
    for n in (2, 3): pq.write_table(pa.table({'tokens': [[0.5] * n]}), f'{folder}/{n}.parquet')`;

test('ragged rows whose mean length is whole are not taken for a tensor', async (context) => {
  const w = workspace(context);
  await runPython(context, SOURCE, w.cwd);
  expect((await w.run('diff ragged.parquet wide.npy')).stdout).toBe(
    'tokens differs in dtype: List<int64> in ragged.parquet, int64 in wide.npy\n',
  );
  await w.succeeds('diff shards copy --rtol 1e-5');
  await w.fails(1, 'dla check ragged.parquet', /ragged rows[^]*dla check has no --rows/);
  await w.succeeds('concat table.parquet table.parquet --axis 1 -o joined.parquet');
  const { stdout } = await w.succeeds('inspect joined.parquet');
  expect(stdout).toMatch(/#tokens: List<int64>, 3 rows.*\n.*#vector: float64 \[3,4\]/);
});
