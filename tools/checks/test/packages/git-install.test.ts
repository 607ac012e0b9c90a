import { cpSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { CORPUS_FOLDER, temporaryFolder } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';
import { PUBLISHED, readJson, ROOT, run } from '../workspace.js';
import { requireNpm } from './programs.js';
import { expectReadmeRuns } from './readme.js';

const COMMAND = 'npm install --allow-git=root git+URL';

async function expectInstalls(context, major, repository) {
  const env = requireNpm(context, major);
  const folder = temporaryFolder(context);
  writeFileSync(join(folder, 'package.json'), '{}');
  expect(await run(folder, 'npm', ['--version'], env)).toMatch(new RegExp(`^${major}\\.`));
  const url = pathToFileURL(repository).href.replace(/\/$/, '');
  const [npm, ...words] = COMMAND.replace('URL', url).split(' ');
  await run(folder, npm, [...words, '--prefer-offline', '--no-audit'], env);
  // A later install must keep the links into the package.
  await run(folder, npm, [...words.slice(0, -1), '--prefer-offline', '--no-audit'], env);

  const tensorcat = (...args) => run(folder, join(folder, 'node_modules/.bin/tensorcat'), args);
  const input = join(CORPUS_FOLDER, 'fst_float32.arrow');
  await tensorcat('concat', input, input, '--axis', '1', '-o', 'out.arrow');
  await tensorcat('concat', 'out.arrow', '-o', 'out.parquet');
  for (const output of ['out.arrow', 'out.parquet']) {
    expect(JSON.parse(await tensorcat('inspect', '--json', output))).toMatchObject({
      dtype: 'float32',
      shape: [5, 6, 9],
    });
  }
  expect(await tensorcat('doctor')).toMatch(/native kernel +found/);
  await expectReadmeRuns(context, folder);
  for (const { name } of PUBLISHED)
    await run(folder, process.execPath, ['--input-type=module', '--eval', `import '${name}';`]);
}

/**
 * A stand-in for this repository that saves minutes of building. It has the same files and runtime
 * dependencies, but its `prepare` only moves the built command into place.
 */
async function builtRepository(context) {
  const copy = temporaryFolder(context);
  const take = (path) => cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  function writeManifest(folder, changes = {}) {
    const manifest = { ...readJson(ROOT, folder, 'package.json'), devDependencies: {}, ...changes };
    writeFileSync(join(copy, folder, 'package.json'), JSON.stringify(manifest));
  }
  for (const { folder, files } of PUBLISHED) {
    for (const file of files) if (existsSync(join(ROOT, folder, file))) take(join(folder, file));
    writeManifest(folder);
  }
  take('packages/native/build/tensorcat.node');
  take('.npmrc');
  renameSync(join(copy, 'apps/cli/dist'), join(copy, 'built'));
  writeManifest('', { scripts: { prepare: 'mv built apps/cli/dist || test -d apps/cli/dist' } });
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  await run(copy, 'git', ['init', '--quiet']);
  await run(copy, 'git', ['add', '--all']);
  await run(copy, 'git', [...author, 'commit', '--quiet', '--no-gpg-sign', '--message=Built']);
  return copy;
}

test('the README gives the command that is tested here', () => {
  expect(readFileSync(join(ROOT, 'README.md'), 'utf8')).toContain(COMMAND);
});

test(
  'installing the last commit from git with npm 12 gives the command and the libraries',
  { timeout: 600_000 },
  (context) => expectInstalls(context, 12, ROOT),
);

test.for([10, 11])(
  'the same command works on npm %i',
  { timeout: 600_000 },
  async (major, context) => expectInstalls(context, major, await builtRepository(context)),
);
