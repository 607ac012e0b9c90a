import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const BIN = fileURLToPath(new URL('../bin/tensorcat.js', import.meta.url));

export interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  stdin?: Uint8Array | string;
  keepStdinOpen?: boolean;
  /** A bash command line in which `"$@"` stands for the tensorcat command. */
  shell?: string;
}

export interface Outcome {
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  /** stdout, undecoded. */
  bytes: Buffer;
}

/** Starts the real command in a process of its own. */
export function start(
  args: readonly string[],
  { cwd, env, stdin, keepStdinOpen, shell }: RunOptions = {},
): { child: ChildProcess; finished: Promise<Outcome> } {
  const [command, ...rest] = [
    ...(shell ? ['bash', '-o', 'pipefail', '-c', shell, 'bash'] : []),
    process.execPath,
    BIN,
    ...args,
  ];
  const child = spawn(command!, rest, { cwd, env: { ...process.env, ...env } });
  const output: Buffer[] = [];
  const errors: Buffer[] = [];
  child.stdout.on('data', (chunk) => output.push(chunk));
  child.stderr.on('data', (chunk) => errors.push(chunk));
  child.stdin.on('error', () => undefined).write(stdin ?? '');
  if (!keepStdinOpen) child.stdin.end();
  const finished = once(child, 'close').then(([status, signal]) => {
    const bytes = Buffer.concat(output);
    return { status, signal, bytes, stdout: String(bytes), stderr: String(Buffer.concat(errors)) };
  });
  return { child, finished };
}

export function tensorcat(args: readonly string[], options?: RunOptions): Promise<Outcome> {
  return start(args, options).finished;
}
