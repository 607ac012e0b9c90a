import { statSync } from 'node:fs';
import { naiveConcat, randomTensor } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';
import { workspace } from './files.js';

const a = randomTensor('float32', [2, 3, 2, 2], 1);
const b = randomTensor('float32', [5, 3, 2, 2], 2);

test.for(['all.npy', 'all.arrows'])(
  'append creates %s and grows it in place',
  async (file, context) => {
    const w = workspace(context, { 'a.npy': a, 'b.npy': b });
    await w.succeeds(`append ${file} a.npy`);
    const { ino } = statSync(w.path(file));
    const { stdout } = await w.succeeds(`append ${file} b.npy a.npy --json`);
    expect(JSON.parse(stdout)).toMatchObject({ shape: [9, 3, 2, 2], appendedRows: 7 });
    expect((await w.succeeds(`append ${file} ${file}`)).stdout).toContain('float32 [18,3,2,2]');
    expect(statSync(w.path(file)).ino).toBe(ino);
    await w.succeeds(`concat ${file} -o out.npy`);
    w.holds('out.npy', naiveConcat([a, b, a, a, b, a], 0));
  },
);

test('append refuses other formats, axes and shapes, and leaves the file alone', async (context) => {
  const w = workspace(context, {
    'a.npy': a,
    'b.npy': b,
    'c.npy': randomTensor('float32', [2, 4, 2, 2]),
  });
  await w.succeeds('concat a.npy -o a.arrow');
  await w.fails(1, 'append a.arrow b.npy', /concat/);
  await w.fails(1, 'append a.npy c.npy --axis 1', /concat/);
  await w.fails(1, 'append a.npy c.npy', /\[2,4,2,2\]/);
  await w.fails(1, 'append a.npy ?.npy', /a\.npy is the output/);
  w.holds('a.npy', a);
});
