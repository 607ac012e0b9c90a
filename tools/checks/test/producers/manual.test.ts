// Runs the manual's examples, each page from top to bottom in a folder of its own. manual.py makes
// their inputs. With `--update`, the real output is written into the pages' `console` blocks.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { freePort, requireMinio, requireProgram, requirePython } from '@tensorcat/fixtures';
import { afterAll, expect, test } from 'vitest';
import { commandsOf, pages, samplesOf } from '../pages.js';
import { ROOT, run, tool } from '../workspace.js';

/** The blocks that are not run, with the reason. repository/docs.test.ts still checks their syntax. */
const NOT_RUN = [
  [/\b(npm (install|pack)|micromamba)\b/, 'needs a registry; test/packages installs our packages'],
  [/^(npm (start|test|run)|npx vitest)\b/m, "runs the repository's own scripts"],
  [/https:\/\/example\.com/, 'needs a web server'],
  [/--no-fallback|doctor --test/, "prints what this machine's devices do; doctor.test.ts runs it"],
  [/^declare |^import .*\btype\b/m, 'has types, so it is only type-checked'],
  [/\.listen\(|startWorker\(/, 'is a server, which its package tests'],
] as const;

const MODULES = ['pyarrow', 'safetensors', 'onnx', 'torch', 'xarray', 'zarr', 'datasets'];
const top = mkdtempSync(join(tmpdir(), 'tensorcat-manual-'));
symlinkSync(join(ROOT, 'node_modules'), join(top, 'node_modules'));
afterAll(() => rmSync(top, { recursive: true }));

function python(context, step) {
  const args = [join(import.meta.dirname, 'manual.py'), step, top];
  return run(top, requirePython(context, MODULES), args, { HF_HUB_OFFLINE: '1' });
}
let inputs;

/** A page's commands in order. A `json` block is a file, named in backticks just before it. */
function stepsOf({ path, text }) {
  return samplesOf({ path, text })
    .filter(({ code }) => !NOT_RUN.some(([pattern]) => pattern.test(code)))
    .flatMap((sample) => {
      const { language, code, index } = sample;
      const save = (name) => `cat > ${name} <<'END'\n${code}END\n`;
      if (language === 'sh' || language === 'console') return commandsOf(sample);
      if (language === 'ts') {
        const comments = code.matchAll(/^ *console\.log\(.*; \/\/ (.*)/gm);
        const logs = [...comments].map(([, printed]) => printed);
        return { command: `${save('example.mjs')}node example.mjs\n`, logs };
      }
      const name = /`(\S+\.json)`:\s*$/.exec(text.slice(0, index))?.[1];
      return language === 'json' && name ? { command: save(name) } : [];
    });
}

async function environmentFor(context, script) {
  const folders = [dirname(tool('tensorcat')), process.env.PATH];
  if (script.includes('valkey-server')) {
    folders.push(dirname(requireProgram(context, 'valkey-server')));
  }
  const bucket = script.includes('s3://') ? (await requireMinio(context)).env : {};
  // The locale decides the order in which a shell expands `*`.
  const plain = { LC_ALL: 'C', FORCE_COLOR: '0', XDG_STATE_HOME: join(top, 'state') };
  return { ...process.env, ...plain, ...bucket, PATH: folders.join(delimiter) };
}

/** Runs the steps in one shell, as a reader would, and gives all that each printed. */
async function runSteps(context, folder, steps) {
  const logOf = (index) => `${folder}.${index}.log`;
  const script = steps
    .map(({ command, shown }, index) => {
      // A command may fail only where the page shows a refusal or a difference.
      const mayFail = /^tensorcat: | differs /m.test(shown ?? '');
      return `{\n${command}} > '${logOf(index)}' 2>&1${mayFail ? ' || true' : ''}\n`;
    })
    .join('')
    .replaceAll('6379', String(await freePort()));
  const env = await environmentFor(context, script);
  const cleanUp = "trap 'kill $(jobs -p) || true' EXIT\n";
  const shell = spawn('bash', ['-ec', cleanUp + script], { cwd: folder, env, stdio: 'ignore' });
  context.onTestFinished(() => void shell.kill());
  const [status] = await once(shell, 'exit');
  const logs = steps.map((_, index) => logOf(index)).filter((path) => existsSync(path));
  const printed = logs.map((path) => readFileSync(path, 'utf8'));
  expect(status, `${steps[logs.length - 1]?.command}${printed.at(-1)}`).toBe(0);
  return printed;
}

/** What differs from run to run: times, free space, job ids, and whether a worker has started yet. */
const VARYING = / in [\d.]+ m?s\b|[\d.]+ \w+ free|job [\da-f]{16}|.*no worker is listening.*\n/g;
/** Sizes that follow from how pyarrow encoded the inputs, which changes with its version. */
const PARQUET_SIZES =
  /(?<=^Wrote \S+\.parquet\b.*|, at least )[\d.]+ (?:[KMG]i)?B( \(\d+ bytes\))?/gm;
const stable = (text) => text.replace(VARYING, '').replace(PARQUET_SIZES, '');
const withoutSpaces = (text) => text.replace(/\s/g, '');

const manual = pages
  .map((page) => ({ ...page, steps: stepsOf(page) }))
  .filter(({ path, steps }) => steps.length > 0 && /^docs\/|README/.test(path));

test.concurrent.for(manual)('$path', async ({ path, text, steps }, context) => {
  await (inputs ??= python(context, 'make'));
  mkdirSync(join(top, path), { recursive: true });
  const printed = await runSteps(context, join(top, path), steps);
  let [done, rest] = ['', text];
  for (const [index, { command, shown, logs = [] }] of steps.entries()) {
    for (const log of logs) {
      context.expect.soft(withoutSpaces(printed[index])).toContain(withoutSpaces(log));
    }
    if (shown === undefined) continue;
    const start = rest.indexOf(`$ ${command}${shown}`) + `$ ${command}`.length;
    const isReal = stable(shown) === stable(printed[index]);
    done += rest.slice(0, start) + (isReal ? shown : printed[index]);
    rest = rest.slice(start + shown.length);
  }
  await context.expect(done + rest).toMatchFileSnapshot(join(ROOT, path));
});

test("pyarrow, NumPy and datasets read the README's and the recipes' outputs", async (context) => {
  expect(await python(context, 'judge')).toBe('');
});
