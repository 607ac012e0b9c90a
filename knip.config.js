// Finds source files and exports that nothing uses: `npm run lint:exports`.
import { readdirSync, readFileSync } from 'node:fs';

const TESTS = ['test/**/*.{ts,js,mjs}', 'examples/**/*.js', 'scripts/*.js'];

/** The source files that a manifest's `exports` or `imports` lead to. */
function sourcesIn(targets) {
  if (typeof targets !== 'string') return Object.values(targets ?? {}).flatMap(sourcesIn);
  return targets.endsWith('.js') ? targets.replace('./dist/', 'src/').replace(/js$/, 'ts') : [];
}

function library(name) {
  const { exports, imports } = JSON.parse(readFileSync(`packages/${name}/package.json`, 'utf8'));
  return [`packages/${name}`, { entry: [...sourcesIn([exports, imports]), ...TESTS] }];
}

export default {
  include: ['files', 'exports', 'duplicates'],
  // An export of an /internal entry must have a user too.
  includeEntryExports: true,
  typedoc: false,
  // These are loaded by a name that knip cannot follow, or are tests.
  ignoreIssues: Object.fromEntries(
    [
      '**/browser.ts',
      '**/test/**',
      'apps/cli/src/main.ts',
      'tools/bench/src/suites/*',
      'tools/checks/*.js',
    ].map((files) => [files, ['exports']]),
  ),
  workspaces: {
    '.': { entry: ['tools/scripts/*.js'] },
    ...Object.fromEntries(readdirSync('packages').map(library)),
    'apps/cli': { entry: ['src/{index,internal,main,program}.ts', ...TESTS] },
    'apps/demo': { entry: ['src/**/main.ts', ...TESTS] },
    'tools/bench': { entry: ['src/**/*.ts'] },
    'tools/checks': { entry: ['typedoc.js', ...TESTS] },
    'tools/large': { entry: ['src/*.ts', ...TESTS] },
  },
};
