import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { tensor } from '@tensorcat/core';
import { temporaryFolder } from '@tensorcat/fixtures';
import { writeTensor } from '@tensorcat/io';
import { expect, test } from 'vitest';
import { tensorcat } from './run.js';

test('merge prints its problems and its plan', async (context) => {
  const folder = temporaryFolder(context);
  const inputs = [0, 1].map((rank) => join(folder, `${rank}.safetensors`));
  for (const input of inputs)
    await writeTensor(input, tensor([[1, 2]], { dtype: 'float32' }), { column: 'w' });
  const rules = join(folder, 'rules.json');
  writeFileSync(rules, '\uFEFF{"w": {"axis": 1, "length": 3}}\r\n');
  const merge = (...flags) =>
    tensorcat(['merge', ...inputs, '-o', join(folder, 'out.safetensors'), ...flags]);

  expect((await merge()).stderr).toMatch(/cannot be merged:\n {2}"w" has no rule/);
  expect(String((await merge('--rules', rules, '--dry-run')).stdout)).toMatch(
    /^axis 1, length 3 +float32 \[1,3\] +w$/m,
  );
  expect(readdirSync(folder)).toHaveLength(3);
  const { stdout, stderr } = await merge('--rules', rules, '--json', '--quiet');
  expect(stderr).toBe('');
  expect(JSON.parse(String(stdout))).toMatchObject({
    inputs: 2,
    entries: 1,
    warnings: [],
  });
});

test('merge says how many ranks it took files for that record no count', async (context) => {
  const pieces = fileURLToPath(
    new URL('../../../tools/fixtures/pytorch/files/pieces', import.meta.url),
  );
  const { stdout } = await tensorcat([
    'merge',
    pieces,
    '-o',
    join(temporaryFolder(context), 'out.safetensors'),
  ]);
  expect(String(stdout)).toContain('The result is whole if there were 4.');
});
