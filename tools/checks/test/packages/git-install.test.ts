import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { CORPUS_FOLDER, temporaryFolder } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';
import { ROOT, run } from '../workspace.js';

test(
  'installing the last commit from git gives a command that joins Arrow files',
  { timeout: 600_000 },
  async (context) => {
    const folder = temporaryFolder(context);
    writeFileSync(join(folder, 'package.json'), '{}');
    await run(folder, 'npm', [
      'install',
      '--prefer-offline',
      `git+${pathToFileURL(ROOT).href.replace(/\/$/, '')}`,
    ]);
    const tensorcat = (...args) => run(folder, join(folder, 'node_modules/.bin/tensorcat'), args);
    const input = join(CORPUS_FOLDER, 'fst_float32.arrow');
    await tensorcat('concat', input, input, '--axis', '1', '-o', 'out.arrow');
    expect(JSON.parse(await tensorcat('inspect', '--json', 'out.arrow'))).toMatchObject({
      dtype: 'float32',
      shape: [5, 6, 9],
    });
    expect(await tensorcat('doctor')).toMatch(/native/);
  },
);
