import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
export const tool = (name) => join(ROOT, 'node_modules/.bin', name);

export const PUBLISHED = [
  ...readdirSync(join(ROOT, 'packages')).map((name) => `packages/${name}`),
  'apps/cli',
].map((folder) => ({ folder, ...readJson(ROOT, folder, 'package.json') }));

/** The project's own files, as paths from the root. */
export function projectFiles(folder = ''): string[] {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    if (/^(node_modules|dist|build|prebuilds|\.git|\.turbo)$/.test(entry.name)) return [];
    return entry.isDirectory()
      ? projectFiles(join(folder, entry.name))
      : [join(folder, entry.name)];
  });
}

// npm hands this repository's settings and folders down to scripts; a user would have neither.
const OURS =
  /^(npm_(package|lifecycle|command|config_(ignore_scripts|local_prefix|workspace|loglevel))|INIT_CWD|VITEST|NODE_ENV|NODE_PATH)/i;
const USER_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !OURS.test(name)),
);

/** Runs a program as a user would, and gives its stdout. A failure shows all its output. */
export function run(cwd, command, args, env = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(
      command,
      args,
      { cwd, env: { ...USER_ENV, ...env }, maxBuffer: 2 ** 26 },
      (error, stdout) =>
        error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}
