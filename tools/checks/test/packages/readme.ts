import { join } from 'node:path';
import { requirePython } from '@tensorcat/fixtures';
import { expect } from 'vitest';
import { commandsOf, pages, samplesOf } from '../pages.js';
import { ROOT, run } from '../workspace.js';

export const blocksOf = (page) => samplesOf(pages.find(({ path }) => path === page));

/** Runs the README's examples in a project, and has pyarrow and NumPy check what they wrote. */
export async function expectReadmeRuns(context, project) {
  const python = requirePython(context);
  const script = join(ROOT, 'tools/checks/test/producers/manual.py');
  await run(project, python, [script, 'make', project, 'README.md']);
  const inputs = join(project, 'README.md');
  for (const sample of blocksOf('README.md')) {
    if (sample.language === 'ts') {
      const args = ['--input-type=module', '--eval', sample.code];
      const [, shown] = /^console\.log.*; \/\/ (.*)/m.exec(sample.code);
      expect(await run(inputs, process.execPath, args)).toBe(`${shown}\n`);
    } else if (sample.language === 'console') {
      await run(inputs, 'bash', ['-ec', `../node_modules/.bin/${commandsOf(sample)[0].command}`]);
    }
  }
  expect(await run(project, python, [script, 'judge', project, 'README.md'])).toBe('');
}
