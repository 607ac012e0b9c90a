#!/usr/bin/env node
// CommonJS, by the package.json beside it: starting Node's module loader would slow every run.
// eslint-disable-next-line @typescript-eslint/no-require-imports
require('../dist/bundle/main.cjs').main(process.argv);
