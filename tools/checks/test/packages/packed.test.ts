import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { CORPUS_FOLDER, requireProgram, requireValkey, temporaryFolder } from '@tensorcat/fixtures';
import { build } from 'vite';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PUBLISHED, ROOT, run, tool } from '../workspace.js';
import { jobSource } from './jobs.js';

const shelf = mkdtempSync(join(tmpdir(), 'tensorcat-packed-'));
const tarballs: Record<string, string> = {};

beforeAll(async () => {
  const workspaces = PUBLISHED.map(({ folder }) => `--workspace=${folder}`);
  const packed = JSON.parse(
    await run(ROOT, 'npm', ['pack', '--json', '--pack-destination', shelf, ...workspaces]),
  );
  for (const { name, filename } of Object.values<any>(packed))
    tarballs[name] = join(shelf, filename);
});
afterAll(() => rmSync(shelf, { recursive: true }));

/** An empty project that asks for one package. Overrides only say where to find ours, if needed. */
function projectFor(context, name, others = {}) {
  const folder = temporaryFolder(context);
  const overrides = Object.fromEntries(
    Object.entries(tarballs).map(([key, path]) => [key, `file:${path}`]),
  );
  const manifest = {
    private: true,
    dependencies: { [name]: overrides[name], ...others },
    overrides,
    pnpm: { overrides },
  };
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  return folder;
}

const npmInstall = (folder, env = {}) =>
  run(folder, 'npm', ['install', '--prefer-offline', '--no-audit', '--no-fund'], env);

test.for(PUBLISHED)('$name passes publint and are-the-types-wrong', async ({ name }) => {
  await run(ROOT, tool('publint'), ['run', tarballs[name], '--strict']);
  // The packages are ES modules, which `require` loads from Node 20.19 on: the next test shows it.
  const report = await run(ROOT, tool('attw'), [
    tarballs[name],
    '--profile',
    'esm-only',
    '--no-definitely-typed',
  ]);
  expect(report).toContain(name);
});

test.for(PUBLISHED)(
  '$name works alone, by import and by require',
  async ({ name, peerDependencies }, context) => {
    const queued = name === '@tensorcat/cluster';
    const folder = projectFor(context, name, queued ? peerDependencies : {});
    await npmInstall(folder);
    copyFileSync(join(CORPUS_FOLDER, 'npy_float32.npy'), join(folder, 'in.npy'));
    const source = jobSource(name, queued ? (await requireValkey(context)).url : '');
    for (const file of ['job.mts', 'job.cts']) writeFileSync(join(folder, file), source);
    await run(folder, tool('tsc'), [
      '--strict',
      '--module',
      'nodenext',
      '--target',
      'es2023',
      '--skipDefaultLibCheck',
      'job.mts',
      'job.cts',
    ]);
    expect(readFileSync(join(folder, 'job.cjs'), 'utf8')).toContain(`require("${name}")`);
    for (const file of ['job.mjs', 'job.cjs'])
      expect(await run(folder, process.execPath, [file])).toBe('1,2\n');

    const command =
      name === 'tensorcat' ? join(folder, 'node_modules/.bin/tensorcat') : tool('tensorcat');
    if (name === 'tensorcat')
      await run(folder, command, ['concat', 'in.npy', 'in.npy', '-o', 'out.npy']);
    if (name === 'tensorcat' || queued) {
      expect(
        JSON.parse(await run(folder, command, ['inspect', '--json', 'out.npy'])).shape,
      ).toEqual([26, 12]);
    }
  },
);

async function expectPortableKernel(folder) {
  const code = `const { activeKernel, concat, tensor } = require('@tensorcat/core');
    const column = tensor(Int32Array.from({ length: 50000 }, (_, index) => index), { shape: [50000, 1] });
    console.log(JSON.stringify({ ...activeKernel(), last: concat([column, column], { axis: 1 }).data.at(-1) }))`;
  expect(JSON.parse(await run(folder, process.execPath, ['-e', code]))).toEqual({
    name: 'portable',
    reason: expect.stringContaining('@tensorcat/native'),
    last: 49_999,
  });
}

test('core installs and works with no compiler', async (context) => {
  const folder = projectFor(context, '@tensorcat/core');
  const bin = join(folder, 'bin');
  mkdirSync(bin);
  for (const name of ['node', 'npm', 'sh'])
    symlinkSync(requireProgram(context, name), join(bin, name));
  await npmInstall(folder, { PATH: bin, CC: '' });
  await expectPortableKernel(folder);
});

test('core works under pnpm, which skips install scripts', async (context) => {
  const folder = projectFor(context, '@tensorcat/core');
  await run(folder, tool('pnpm'), ['install', '--store-dir', join(folder, 'store')]);
  await expectPortableKernel(folder);
});

test('importing only concat costs at most 8 KiB gzipped in a Vite build', async (context) => {
  const root = projectFor(context, '@tensorcat/core');
  await npmInstall(root);
  const main = `import { concat } from '@tensorcat/core';
    const column = { dtype: 'int32', shape: [50000, 1], data: new Int32Array(50000).fill(7) };
    console.log(concat([column, column], { axis: 1 }).data.at(-1));`;
  writeFileSync(join(root, 'main.js'), main);
  await build({
    root,
    configFile: false,
    logLevel: 'warn',
    build: { rolldownOptions: { input: join(root, 'main.js') } },
  });
  const files = readdirSync(join(root, 'dist/assets')).map((file) =>
    join(root, 'dist/assets', file),
  );
  expect(files).toHaveLength(1);
  const size = gzipSync(readFileSync(files[0])).length;
  console.log(`concat alone: ${size} bytes gzipped`);
  expect(size).toBeLessThanOrEqual(8192);
  expect(await run(root, process.execPath, files)).toContain('7');
});
