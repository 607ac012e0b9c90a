// Runs a task on a clone in any state, installing dependencies first if they are missing or stale.
//   run.js TASK [TURBO ARGUMENTS]             a turbo task, in every workspace
//   run.js --build WORKSPACE SCRIPT [ARGS]    builds a workspace and the command, then runs a script
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const STAMP = 'node_modules/.tensorcat-lock-hash';

process.chdir(fileURLToPath(new URL('../..', import.meta.url)));
process.env.TURBO_TELEMETRY_DISABLED = '1';

function run(command, args, stdio = 'inherit') {
  const { status, error } = spawnSync(command, args, { stdio });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

function npm(args, stdio) {
  // On Windows `npm` is a batch file, which cannot be started without a shell.
  const script = process.env.npm_execpath;
  if (script) run(process.execPath, [script, ...args], stdio);
  else run('npm', args, stdio);
}

/** Set-up reports on stderr, so that stdout holds only the task's own output. */
const TO_STDERR = ['ignore', 2, 2];

function install() {
  const hash = createHash('sha256').update(readFileSync('package-lock.json')).digest('hex');
  if (existsSync(STAMP) && readFileSync(STAMP, 'utf8') === hash) return;
  npm(
    ['install', '--no-save', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund'],
    TO_STDERR,
  );
  writeFileSync(STAMP, hash);
}

function turbo(args, stdio) {
  run(process.execPath, ['node_modules/turbo/bin/turbo', 'run', ...args], stdio);
}

install();
const args = process.argv.slice(2);
if (args[0] === '--build') {
  const [, workspace, script, ...rest] = args;
  turbo(['build', `--filter=${workspace}`, '--filter=tensorcat'], TO_STDERR);
  npm(['run', '--silent', script, `--workspace=${workspace}`, '--', ...rest]);
} else {
  turbo(args);
}
