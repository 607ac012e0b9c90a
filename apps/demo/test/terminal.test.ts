import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test('the terminal demo shows the example, a verified stream, a table join and the devices', async () => {
  const main = fileURLToPath(new URL('../dist/terminal/main.js', import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [main]);
  expect(stdout).toContain('= float32 [1,4,2,5]');
  expect(stdout).toContain('plane 2: [[-4,-4,-4,-4,-4],[-4,-4,-4,-4,-4]]');
  expect(stdout).toMatch(
    /verified: +every byte of 512 MiB\n +throughput: .+\n +peak memory: .+\n +kernel: +(native|portable)/,
  );
  expect(stdout).toMatch(/5 rows of id, text, emb[^]+201 {2}document 201 {2}\[100.5,50.25,-201\]/);
  expect(stdout).toMatch(/DLA: not eligible[^]+DLA: eligible[^]+ran on: (CPU|GPU|DLA)/);
});
