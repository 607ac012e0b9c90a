// All text leaves through here, so that it is escaped and does not collide with the progress bar.
import { withoutSecrets } from '@tensorcat/core/internal';
import { isTensorcatError } from '@tensorcat/core';
import type { Command } from 'commander';
import { missingFlagsNote, withFlags } from './flags.js';
import { printable } from './text.js';

export interface PrintOptions {
  json?: boolean;
  quiet?: boolean;
}

const CLEAR_LINE = '\r\x1b[K';

const warned = new Set<string>();
/** What the next JSON result must list, whether or not it was printed. */
const pending = new Set<string>();
let status = '';
let stdoutGone = false;
let running: Command | undefined;

/** The command whose flags the remedies of errors may name. */
export function setRunningCommand(command: Command): void {
  running = command;
}

/** The stream, on which a closed pipe is no longer an uncaught exception. */
function guarded(stream: NodeJS.WriteStream): NodeJS.WriteStream {
  if (stream.listeners('error').includes(onWriteError)) return stream;
  return stream.on('error', onWriteError);
}

function onWriteError(this: NodeJS.WriteStream, error: NodeJS.ErrnoException): void {
  if (this === process.stderr || stdoutGone) return;
  stdoutGone = true;
  if (error.code === 'EPIPE') return;
  printError(error);
  process.exitCode = 1;
}

function printLine(stream: NodeJS.WriteStream, line: string): void {
  const shown = status;
  showStatus('');
  guarded(stream).write(`${printable(line)}\n`);
  showStatus(shown);
}

/** Replaces the unfinished last line of the terminal. An empty one removes it. */
export function showStatus(line: string): void {
  if (line === status) return;
  status = line;
  guarded(process.stderr).write(CLEAR_LINE + printable(withoutSecrets(line)));
}

/** Whether results can no longer be printed, so that making more is pointless. */
export function isStdoutGone(): boolean {
  return stdoutGone;
}

export function printResult(line: string): void {
  printLine(process.stdout, line);
}

/** Our own text, of any number of lines. */
export function printHelp(text: string): void {
  guarded(process.stdout).write(text);
}

/** A result, with the warnings since the one before it. */
export function printJson(result: object): void {
  printResult(JSON.stringify({ ...result, warnings: [...pending] }));
  pending.clear();
}

/** One of a stream of events, in which a warning is an event of its own. */
export function printEvent(event: object): void {
  printResult(JSON.stringify(event));
}

function recordWarning(message: string): void {
  pending.add(withFlags(withoutSecrets(message)));
}

export function printNote(line: string): void {
  printLine(process.stderr, withoutSecrets(line));
}

/** Each is printed once, though `inspect` may meet it for several inputs. */
export function printWarning(message: string): void {
  recordWarning(message);
  if (warned.has(message)) return;
  warned.add(message);
  printNote(`tensorcat: warning: ${withFlags(message)}`);
}

/** A warning that is not printed is still listed in the JSON result. */
export function warnUnless(quiet: boolean | undefined): (message: string) => void {
  return quiet ? recordWarning : printWarning;
}

/** Our own errors and the system's explain themselves. Any other is a bug, and gets its stack. */
export function printError(error: unknown): void {
  // What was said of an input that failed is not about the next one.
  pending.clear();
  const { name, message, stack, syscall } = Object(error) as NodeJS.ErrnoException;
  if (name !== 'TensorcatError' && syscall === undefined) {
    return `tensorcat: unexpected failure: ${stack ?? String(error)}`
      .split('\n')
      .forEach(printNote);
  }
  // Only a list of causes has several lines. Any other line break came with a file's name.
  const [heading, ...lines] = /^.*:\n/.test(message) ? message.split('\n') : [message];
  // The message about a merge's rules has only the first few of its problems.
  const causes = isTensorcatError(error, 'INVALID_RULES') ? (error.problems ?? lines) : lines;
  printNote(`tensorcat: ${withFlags(heading!)}`);
  for (const cause of causes) printNote(`  ${withFlags(cause.trim())}`);
  if (!running) return;
  const flags = running.options.map(({ long }) => long);
  const command = running.parent?.parent
    ? `${running.parent.name()} ${running.name()}`
    : running.name();
  const note = missingFlagsNote(message, command, flags);
  if (note) printNote(`  ${note}`);
}
