import { expect, test } from 'vitest';
import { expectJoins, runOnHeaders, writeInputs, type Job } from './joins.js';

test.for([
  ['a 3 GiB .npy', 'big.npy', 786_432],
  ['an Arrow file with one batch of 2.24 GB', 'big.arrow', 546_875],
] as const)('%s takes one more row', async ([, name, rows], context) => {
  const inputs = { [name]: rows, 'row.npy': 1 };
  const job: Job = { dtype: 'float32', shape: [rows + 1, 1024], axis: 0, inputs, batchRows: 'all' };
  const folder = await writeInputs(context, job);
  const { stdout } = await runOnHeaders(['inspect', name, '--json'], folder);
  expect(JSON.parse(stdout)).toMatchObject({ dtype: 'float32', shape: [rows, 1024] });
  await expectJoins(context, folder, job, ['out.arrow', 'out.npy']);
});
