import {
  copyFileSync,
  cpSync,
  existsSync,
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
import {
  CORPUS_FOLDER,
  requireGpu,
  requireProgram,
  requireValkey,
  temporaryFolder,
} from '@tensorcat/fixtures';
import ts from 'typescript';
import { build } from 'vite';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PUBLISHED, readJson, ROOT, run, tool } from '../workspace.js';
import { jobSource } from './jobs.js';
import { requireInstalled, requireNpm } from './programs.js';
import { blocksOf, expectReadmeRuns } from './readme.js';

const shelf = mkdtempSync(join(tmpdir(), 'tensorcat-packed-'));
const tarballs: Record<string, string> = {};
/** The same, but with a prebuilt addon, as the release workflow packs them. */
const released: Record<string, string> = {};

async function addPrebuild(tarball) {
  const prebuilt = `package/prebuilds/${process.platform}-${process.arch}/tensorcat.node`;
  await run(shelf, 'tar', ['-xzf', tarball]);
  cpSync(join(ROOT, 'packages/native/build/tensorcat.node'), join(shelf, prebuilt));
  await run(shelf, 'tar', ['-czf', 'prebuilt.tgz', 'package']);
  return join(shelf, 'prebuilt.tgz');
}

beforeAll(async () => {
  const workspaces = PUBLISHED.map(({ folder }) => `--workspace=${folder}`);
  const packed = JSON.parse(
    await run(ROOT, 'npm', ['pack', '--json', '--pack-destination', shelf, ...workspaces]),
  );
  for (const { name, filename } of Object.values<any>(packed))
    tarballs[name] = join(shelf, filename);
  const native = await addPrebuild(tarballs['@tensorcat/native']);
  Object.assign(released, tarballs, { '@tensorcat/native': native });
});
afterAll(() => rmSync(shelf, { recursive: true }));

/** An empty project that asks for one package. Overrides only say where to find ours, if needed. */
function projectFor(context, name, others = {}, packs = tarballs) {
  const folder = temporaryFolder(context);
  const overrides = Object.fromEntries(
    Object.entries(packs).map(([key, path]) => [key, `file:${path}`]),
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

test("the README's examples run on the packed packages, installed as the manual says", async (context) => {
  const folder = temporaryFolder(context);
  const [pack, install] = blocksOf('docs/install.md')
    .filter(({ code }) => code.includes('/tmp/packed'))
    .map(({ code }) =>
      code.replace('npm run build', '').replaceAll('/tmp/packed', join(folder, 'packed')),
    );
  writeFileSync(join(folder, 'package.json'), '{}');
  await run(ROOT, 'bash', ['-ec', pack]);
  await run(folder, 'bash', ['-ec', install], { npm_config_prefer_offline: 'true' });
  await expectReadmeRuns(context, folder);
}, 300_000);

test('doctor --test passes on WebGPU, with no clone', async (context) => {
  requireGpu(context);
  const folder = projectFor(context, 'tensorcat', { webgpu: '0.6.2' }, released);
  await npmInstall(folder);
  const command = join(folder, 'node_modules/.bin/tensorcat');
  const { VK_ADD_DRIVER_FILES } = process.env;
  const report = await run(folder, command, ['doctor', '--test'], { VK_ADD_DRIVER_FILES });
  for (const backend of ['native kernel', 'portable kernel', 'WebGPU'])
    expect(report).toMatch(new RegExp(`^${backend} +passed`, 'm'));
  expect(report).toMatch(/plain copy .* GB\/s/);
});

test.for(['17.0.0', '18.1.0', '21.1.0'])(
  "arrow shares the user's one copy of apache-arrow %s",
  async (version, context) => {
    const folder = projectFor(context, '@tensorcat/arrow', { 'apache-arrow': version });
    await npmInstall(folder);
    expect(
      existsSync(join(folder, 'node_modules/@tensorcat/arrow/node_modules/apache-arrow')),
    ).toBe(false);
    copyFileSync(join(ROOT, 'packages/arrow/test/with-peer.mjs'), join(folder, 'main.mjs'));
    const views = join(ROOT, 'packages/arrow/test/views.arrows');
    expect(await run(folder, process.execPath, ['main.mjs', views])).toBe(
      'longer than a view holds\n',
    );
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

/** How each installs with no install script allowed, and what then runs the programs. */
const MANAGERS = {
  'npm 12': (context) => ({
    install: ['npm', 'install', '--prefer-offline'],
    env: requireNpm(context, 12),
    runtime: process.execPath,
  }),
  pnpm: () => ({
    install: [tool('pnpm'), 'install', '--store-dir', join(shelf, 'pnpm')],
    runtime: process.execPath,
  }),
  Bun: (context) => ({
    install: [requireInstalled(context, 'bun'), 'install'],
    env: { BUN_INSTALL_CACHE_DIR: join(shelf, 'bun'), DO_NOT_TRACK: '1' },
    runtime: requireInstalled(context, 'bun'),
  }),
};

test.for(Object.keys(MANAGERS))(
  'the packages work under %s, and a prebuild gives the native kernel with scripts blocked',
  async (manager, context) => {
    const { install, env, runtime } = MANAGERS[manager](context);
    // The cluster's job needs its peers and a server, and runs above.
    const names = Object.keys(released).filter((name) => name !== '@tensorcat/cluster');
    const wanted = Object.fromEntries(names.map((name) => [name, `file:${released[name]}`]));
    const folder = projectFor(context, 'tensorcat', { ...wanted, rxjs: '^7.8.0' }, released);
    await run(folder, install[0], install.slice(1), env);
    expect(existsSync(join(folder, 'node_modules/@tensorcat/native/build'))).toBe(false);

    for (const name of names) {
      const options = { compilerOptions: { target: 'es2023', module: 'esnext' } };
      writeFileSync(
        join(folder, 'job.mjs'),
        ts.transpileModule(jobSource(name), options).outputText,
      );
      expect(await run(folder, runtime, ['job.mjs'], env), name).toBe('1,2\n');
    }
    const tensorcat = (...args) =>
      run(folder, runtime, ['node_modules/tensorcat/bin/tensorcat.js', ...args], env);
    const input = join(CORPUS_FOLDER, 'npy_float32.npy');
    await tensorcat('concat', input, input, '-o', 'out.parquet');
    expect(JSON.parse(await tensorcat('inspect', '--json', 'out.parquet')).shape).toEqual([26, 12]);
  },
);

test('core works in Deno with no permission, and natively without --allow-env', async (context) => {
  const deno = requireInstalled(context, 'deno');
  const folder = projectFor(context, '@tensorcat/core', {}, released);
  await npmInstall(folder);
  const main = `import { activeKernel, concat } from '@tensorcat/core';
    const column = { dtype: 'int32', shape: [50000, 1], data: new Int32Array(50000).fill(7) };
    console.log(concat([column, column], { axis: 1 }).data.at(-1), activeKernel().name);`;
  writeFileSync(join(folder, 'main.mjs'), main);
  const env = { DENO_DIR: join(folder, 'deno'), DENO_NO_UPDATE_CHECK: '1', NO_COLOR: '1' };
  const runWith = (...flags) =>
    run(folder, deno, ['run', '--no-prompt', ...flags, 'main.mjs'], env);
  expect(await runWith()).toBe('7 portable\n');
  expect(await runWith('--allow-read', '--allow-ffi')).toBe('7 native\n');
});

test("a browser's tsconfig gets the browser's types, and none of Node's", async (context) => {
  // The main entry of arrow is left out: it names apache-arrow's classes, which bring Node's types.
  const names = ['core', 'parquet', 'rxjs', 'device', 'io'].map((name) => `@tensorcat/${name}`);
  const wanted = Object.fromEntries(names.map((name) => [name, `file:${tarballs[name]}`]));
  const folder = projectFor(context, '@tensorcat/io', wanted);
  await npmInstall(folder, { npm_config_ignore_scripts: 'true' });
  const main = join(folder, 'main.ts');
  const imports = names.map((name, index) => `export * as _${index} from '${name}';`);
  writeFileSync(
    main,
    `${imports.join('\n')}\nexport { concatFiles, openTensor } from '@tensorcat/io';`,
  );
  function compile(more = {}) {
    const { compilerOptions } = readJson(ROOT, 'tools/checks/test/types/tsconfig.json');
    const { options } = ts.convertCompilerOptionsFromJson({ ...compilerOptions, ...more }, folder);
    const program = ts.createProgram([main], options);
    const files = program.getSourceFiles();
    const problems = files
      .filter(({ fileName }) => fileName === main || fileName.includes('/@tensorcat/'))
      .flatMap((file) => program.getSemanticDiagnostics(file))
      .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, ' '));
    return {
      problems,
      hasNodeTypes: files.some(({ fileName }) => fileName.includes('@types/node')),
    };
  }
  expect(compile()).toEqual({
    problems: [expect.stringMatching(/no exported member.*'concatFiles'/)],
    hasNodeTypes: false,
  });
  expect(compile({ customConditions: ['node'] })).toEqual({ problems: [], hasNodeTypes: false });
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
