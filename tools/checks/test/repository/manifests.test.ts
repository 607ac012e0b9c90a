import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '@tensorcat/fixtures';
import { ESLint } from 'eslint';
import { expect, test } from 'vitest';
import { projectFiles, PUBLISHED, readJson, ROOT, run, tool } from '../workspace.js';

test.for(PUBLISHED)('$name has what a published package needs', (manifest) => {
  expect(Object.keys(manifest)).toEqual(
    expect.arrayContaining(['version', 'license', 'exports', 'files', 'engines', 'sideEffects']),
  );
  const files = ['README.md', 'LICENSE', 'CHANGELOG.md'];
  expect(files.filter((file) => !existsSync(join(ROOT, manifest.folder, file)))).toEqual([]);
});

// An install from git gives the root package. npm links the folders that it names, but does not
// read their manifests, so the root must also name all that they need.
test('the root names every package and all that they need, for an install from git', () => {
  const { dependencies, peerDependencies } = readJson(ROOT, 'package.json');
  const needed = PUBLISHED.map((manifest) => ({
    ...manifest.dependencies,
    ...manifest.optionalDependencies,
  }));
  const ours = Object.fromEntries(PUBLISHED.map(({ name, folder }) => [name, `file:${folder}`]));
  const { rxjs } = readJson(ROOT, 'packages/rxjs/package.json').peerDependencies;
  expect({ ...dependencies, ...peerDependencies }).toEqual(
    Object.assign({ rxjs }, ...needed, ours),
  );
});

// Turbo rebuilds every package after an edit to one that the root depends on, unless it is a peer.
test('an edit to io rebuilds only io and the packages that depend on it', async (context) => {
  const copy = temporaryFolder(context);
  for (const path of projectFiles().filter((file) =>
    /(^|\/)(package|package-lock|turbo)\.json$|^\.gitignore$/.test(file),
  ))
    cpSync(join(ROOT, path), join(copy, path));
  async function builds() {
    const env = { TURBO_TELEMETRY_DISABLED: '1' };
    return JSON.parse(await run(copy, tool('turbo'), ['run', 'build', '--dry=json'], env)).tasks;
  }
  const before = new Set((await builds()).map(({ hash }) => hash));
  writeFileSync(join(copy, 'packages/io/edit.ts'), '');
  const unchanged = (await builds()).filter(({ hash }) => before.has(hash));
  expect(unchanged.map((task) => task.package).sort()).toEqual(
    ['arrow', 'core', 'device', 'fixtures', 'native', 'parquet'].map(
      (name) => `@tensorcat/${name}`,
    ),
  );
});

test('the lint refuses an import against the direction of dependencies', async () => {
  const eslint = new ESLint({ cwd: ROOT });
  const refused = async (target) => {
    const [{ messages }] = await eslint.lintText(`import '${target}';\n`, {
      filePath: 'packages/rxjs/src/trial.js',
    });
    return messages.some(({ ruleId }) => ruleId === 'no-restricted-imports');
  };
  const targets = [
    '@tensorcat/core/internal',
    '@tensorcat/io',
    'tensorcat',
    '../../core/src/tensor/plan.js',
    '@tensorcat/core/dist/tensor/plan.js',
  ];
  expect(await Promise.all(targets.map(refused))).toEqual([false, true, true, true, true]);
});

test("the lint holds io's folders to one direction", async () => {
  const eslint = new ESLint({ cwd: ROOT });
  const problems = async (code) =>
    (await eslint.lintText(code, { filePath: 'packages/io/src/formats/trial.js' }))[0].messages
      .length;
  expect(await problems("import '../stores/store.js';\n")).toBe(0);
  expect(await problems("import '../output/write.js';\n")).toBe(1);
  expect(await problems("await import('../job/plan.js');\n")).toBe(1);
});

test('the lint refuses a cycle of imports, also one of types', async () => {
  const eslint = new ESLint({ cwd: ROOT });
  const code = "export type { Tensor } from '../types.js';\n";
  const [{ messages }] = await eslint.lintText(code, {
    filePath: 'packages/core/src/tensor/dtype.ts',
  });
  expect(messages.map(({ ruleId }) => ruleId)).toEqual(['tensorcat/no-import-cycles']);
});

test('a changeset bumps its package, and others only where their ranges require it', async (context) => {
  const copy = temporaryFolder(context);
  for (const path of projectFiles().filter((file) =>
    /(^|\/)package\.json$|^\.changeset\//.test(file),
  )) {
    mkdirSync(join(copy, path, '..'), { recursive: true });
    cpSync(join(ROOT, path), join(copy, path));
  }
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  const versions = () =>
    PUBLISHED.map(({ folder }) => readJson(copy, folder, 'package.json').version);
  async function bumpedBy(name, kind) {
    const before = versions();
    writeFileSync(join(copy, '.changeset/trial.md'), `---\n'${name}': ${kind}\n---\n\nA trial.\n`);
    await run(copy, tool('changeset'), ['version']);
    return PUBLISHED.filter((_, index) => versions()[index] !== before[index]).map(
      (manifest) => manifest.name,
    );
  }
  // The first run also applies the changesets that are waiting.
  await bumpedBy('@tensorcat/core', 'patch');
  expect(await bumpedBy('@tensorcat/rxjs', 'patch')).toEqual(['@tensorcat/rxjs']);
  // The command holds bundled copies of the packages that it uses, and so pins their versions.
  expect(await bumpedBy('@tensorcat/device', 'patch')).toEqual(['@tensorcat/device', 'tensorcat']);
  expect(await bumpedBy('@tensorcat/core', 'patch')).toEqual(['@tensorcat/core', 'tensorcat']);
  expect(await bumpedBy('@tensorcat/arrow', 'major')).toEqual([
    '@tensorcat/arrow',
    '@tensorcat/io',
    '@tensorcat/parquet',
    'tensorcat',
  ]);
});
