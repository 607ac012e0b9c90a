import { TensorcatError } from '@tensorcat/core';

/** `problem` continues a sentence that starts with the file's name. */
export function fileError(
  code: string,
  name: string | undefined,
  problem: string,
  facts?: Record<string, unknown>,
): TensorcatError {
  return new TensorcatError(code, `${name ?? 'The file'} ${problem}`, { location: name, ...facts });
}

export function truncated(name: string | undefined, size: number, needed: number): TensorcatError {
  const problem = `is truncated: it has ${size} bytes and needs at least ${needed}.`;
  return fileError('TRUNCATED_FILE', name, `${problem} Copy or write it again.`, { size, needed });
}

export function sourceChanged(name: string, how: string): TensorcatError {
  const remedy = 'Wait until nothing is writing to it, then start again.';
  return fileError('SOURCE_CHANGED', name, `changed after it was opened: ${how}. ${remedy}`);
}

const ADVICE: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path.',
  ENOTDIR: 'part of the path is not a folder. Check the path.',
  EACCES: 'permission denied. Give this user read access.',
  EISDIR: 'it is a folder. Name a file in it, or list them with expandInputs.',
  EMFILE: 'the process has too many open files. Raise the limit with ulimit -n.',
};

/** An error of the operating system, in words. */
export function cannotRead(name: string, cause: unknown): TensorcatError {
  const { code = '', message } = cause as { code?: string; message: string };
  const reason = ADVICE[code] ?? `${message}.`;
  return new TensorcatError('IO_ERROR', `Cannot read ${name}: ${reason}`, {
    location: name,
    cause,
  });
}

const MOST_LISTED = 20;

/** "a, b and 7 more". */
export function listSome(names: readonly string[]): string {
  const more = names.length - MOST_LISTED;
  const shown = names.slice(0, MOST_LISTED).map((name) => name.slice(0, 200));
  return shown.join(', ') + (more > 0 ? ` and ${more} more` : '');
}
