// Compiles csrc/ with the system's C compiler. The Node-API headers come from a package, so it
// needs no download, no Python and no make.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));
const SOURCES = join(ROOT, 'csrc');
const WINDOWS = process.platform === 'win32';

/** The command as a list of words, since CC may be "ccache cc", and what it says of its version. */
export function findCompiler() {
  const given = process.env.CC?.trim();
  const names = given ? [given] : WINDOWS ? ['cl', 'clang-cl'] : ['cc', 'gcc', 'clang'];
  for (const name of names) {
    const command = fs.existsSync(name) ? [name] : name.split(/\s+/);
    const probe = spawnSync(command[0], [...command.slice(1), WINDOWS ? '/?' : '--version']);
    if (probe.status === 0) return { command, version: `${probe.stdout}${probe.stderr}` };
  }
  const remedy = {
    win32: 'Install the Visual Studio Build Tools and use their developer prompt.',
    darwin: 'Install one with xcode-select --install.',
  };
  throw new Error(
    `No C compiler was found (tried ${names.join(', ')}). ` +
      (remedy[process.platform] ?? 'Install gcc or clang, or name one in CC.'),
  );
}

function run([program, ...args], cwd) {
  const { status, error, stdout, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8' });
  if (status === 0) return;
  const said = error?.message ?? `${stdout}${stderr}`.trim().slice(0, 600);
  throw new Error(`${program} failed: ${said}`);
}

/** The commands that leave tensorcat.node in the current folder. */
function commandsFor(compiler, flags) {
  const { include_dir, def_paths } = createRequire(import.meta.url)('node-api-headers');
  const sources = fs.readdirSync(SOURCES).filter((file) => file.endsWith('.c'));
  const common = ['-O2', '-DNAPI_VERSION=8', `-I${include_dir}`, ...flags];
  common.push(...sources.map((file) => join(SOURCES, file)));
  if (WINDOWS) {
    const machine = process.arch === 'ia32' ? 'x86' : process.arch;
    return [
      ['lib', `/def:${def_paths.node_api_def}`, '/out:node.lib', `/machine:${machine}`],
      [...compiler, '/std:c11', '/LD', '/MT', ...common, 'node.lib', '/Fetensorcat.node'],
    ];
  }
  const language = ['-std=gnu11', '-D_GNU_SOURCE', '-fPIC', '-fvisibility=hidden', '-pthread'];
  const linking = {
    darwin: ['-bundle', '-undefined', 'dynamic_lookup', '-mmacosx-version-min=11.0'],
    linux: ['-shared', '-ldl'],
  };
  const link = linking[process.platform] ?? ['-shared'];
  return [[...compiler, ...language, ...common, ...link, '-o', 'tensorcat.node']];
}

function fingerprint(...settings) {
  const hash = createHash('sha256').update(JSON.stringify(settings));
  for (const file of fs.readdirSync(SOURCES)) hash.update(fs.readFileSync(join(SOURCES, file)));
  return hash.digest('hex');
}

/** Does nothing if `target` was made from the same sources by the same compiler. */
export function compile(target, flags = []) {
  const { command, version } = findCompiler();
  const commands = commandsFor(command, flags);
  const stamp = `${target}.sha256`;
  const wanted = fingerprint(version, process.arch, commands);
  const made = fs.existsSync(target) && fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8');
  if (made === wanted) return;
  fs.mkdirSync(dirname(target), { recursive: true });
  const folder = fs.mkdtempSync(`${target}-`);
  try {
    for (const step of commands) run(step, folder);
    // A running process has the old file mapped: it must be replaced, never overwritten.
    fs.renameSync(join(folder, 'tensorcat.node'), target);
    fs.writeFileSync(stamp, wanted);
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}
