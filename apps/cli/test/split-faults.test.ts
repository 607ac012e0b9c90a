// The input comes over HTTP through a gate, which holds the split in its third part.
import { randomTensor, requireValkey, serveGated } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';
import { launch, until } from './cluster-setup.js';
import { npyBytes, workspace } from './files.js';

const PART_BYTES = 2 ** 24;
const tensor = randomTensor('int32', [4 * 4096, 1024]);

test.for(['npy', 'parquet'])(
  'a split into %s that is killed and resumed gives the parts of a local run',
  async (suffix, context) => {
    const w = workspace(context, { 'in.npy': tensor });
    await w.succeeds(`split in.npy --parts 4 -o local-{}.${suffix}`);
    const before = w.list();
    const gate = await serveGated(context, npyBytes(tensor));
    gate.hold(3.5 * PART_BYTES);
    const line = `split ${gate.url} --parts 4 --memory 8M --resume --json -o part-{}.${suffix}`;
    const killed = launch(context, line.split(' '), { cwd: w.cwd });
    await until(() => gate.held.length > 0 || killed.child.exitCode !== null);
    killed.child.kill('SIGKILL');
    expect((await killed.finished).signal, killed.stderr).toBe('SIGKILL');
    expect(w.list().filter((name) => !name.startsWith('.'))).toEqual(before);

    gate.release();
    expect(JSON.parse((await w.succeeds(line)).stdout).resumedBytes).toBeGreaterThan(0);
    const parts = [0, 1, 2, 3].map((number) => `part-${number}.${suffix}`);
    expect(w.list()).toEqual([...before, ...parts]);
    for (const part of parts)
      expect(w.read(part).equals(w.read(part.replace('part', 'local'))), part).toBe(true);
  },
);

test('a queued split names its parts as they were typed', async (context) => {
  const { url } = await requireValkey(context);
  const w = workspace(context, { 'in.npy': randomTensor('int8', [4, 2]) });
  launch(context, ['worker', '--queue', url], { cwd: w.cwd });
  const line = 'split in.npy --parts 2 --force -o ./part-{}.npy';
  const local = await w.succeeds(line);
  expect(local.stdout).toMatch(/^Wrote \.\/part-0\.npy to \.\/part-1\.npy/);
  expect((await w.succeeds(`${line} --queue ${url}`)).stdout).toBe(local.stdout);
});
