// Options and value parsers that several commands share.
import { DTYPES, isDType, TensorcatError, type DType } from '@tensorcat/core';
import { DEFAULT_MEMORY } from '@tensorcat/core/internal';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { isJsonList, looksLikeFlag } from './terminal/flags.js';

const LEAST_MEMORY = 2 ** 20;

export const INPUTS =
  'files, URLs, folders, quoted globs, @list.txt, or - for stdin; FILE#NAME selects in one';

export interface InputOptions {
  select?: string;
  as?: DType;
  raw?: string;
  allowUnfinished?: boolean;
  rows?: boolean;
  quiet?: boolean;
}

/** A mistake in the command line itself: the exit status is 2. */
export function usageError(message: string): TensorcatError {
  return new TensorcatError('INVALID_OPTION', message);
}

function parseAtLeast(least: number, text: string, expected: string): number {
  const value = /^[-+]?\d+$/.test(text.trim()) ? Number(text) : NaN;
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new InvalidArgumentError(`Give ${expected}.`);
}

function parseInteger(text: string): number {
  return parseAtLeast(-Infinity, text, 'a whole number');
}

export function parseCount(text: string): number {
  return parseAtLeast(0, text, 'a whole number, 0 or more');
}

export function parsePositive(text: string): number {
  return parseAtLeast(1, text, 'a whole number, 1 or more');
}

/** As in GNU `split`: M and MiB are powers of 1024, and MB is a power of 1000. */
export function parseSize(text: string): number {
  const [, amount, prefix = '', suffix = ''] =
    /^(\d+\.?\d*|\.\d+)\s*(?:([kmgtp])(ib|i|b)?|b)?$/.exec(text.trim().toLowerCase()) ?? [];
  const base = suffix === 'b' ? 1000 : 1024;
  const bytes = Math.round(Number(amount) * base ** ' kmgtp'.indexOf(prefix));
  if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw new InvalidArgumentError('Give a size above zero, such as 512M, 1.5GiB or 2GB.');
}

/** The words of PyTorch, safetensors, Arrow and Rust. NumPy's "float" and "int" differ from theirs. */
const DTYPE_WORDS = new Map([
  ['half', 'float16'],
  ['single', 'float32'],
  ['double', 'float64'],
  ['long', 'int64'],
  ['boolean', 'bool'],
]);
const DTYPE_PREFIXES = new Map([
  ['f', 'float'],
  ['fp', 'float'],
  ['bf', 'bfloat'],
  ['i', 'int'],
  ['u', 'uint'],
]);

/** Undefined for a word that is no dtype. */
export function dtypeNamed(word: string): DType | undefined {
  const spelt = word.replace(/^[a-z]+(?=\d)/, (prefix) => DTYPE_PREFIXES.get(prefix) ?? prefix);
  const dtype = DTYPE_WORDS.get(word) ?? spelt;
  return isDType(dtype) ? dtype : undefined;
}

export function parseDType(text: string): DType {
  const word = text
    .trim()
    .toLowerCase()
    .replace(/^(torch|np|numpy|jnp|tf)\./, '');
  // NumPy counts bytes, so that its i8 and u8 have 64 bits, and those of the others 8.
  if (/^[iu]8$/.test(word)) {
    const name = DTYPE_PREFIXES.get(word[0]!);
    throw new InvalidArgumentError(`That is ${name}64 in NumPy and ${name}8 elsewhere. Say which.`);
  }
  const dtype = dtypeNamed(word);
  if (dtype) return dtype;
  throw new InvalidArgumentError(`Use one of ${DTYPES.join(', ')}.`);
}

/** For a name. A second one, or a flag in its place, is a slip that would otherwise pass unseen. */
export function parseName(text: string, previous?: unknown): string {
  if (previous !== undefined) throw new InvalidArgumentError('Give this option once.');
  if (!looksLikeFlag(text) || process.argv.some((arg) => arg.endsWith(`=${text}`))) return text;
  throw new InvalidArgumentError('That is a flag. If it is the name, join it to its flag with =.');
}

/** Names with commas between them, or a JSON list. The option may be repeated. */
export function parseNames(text: string, earlier: string[] | 'all' = []): string[] | 'all' {
  const isAll = parseName(text).trim() === 'all';
  if (isAll && (earlier === 'all' || earlier.length === 0)) return 'all';
  // `all` drops only the metadata that differs, so it would keep a named key on which the inputs agree.
  if (isAll || earlier === 'all') throw new InvalidArgumentError('Give either all, or the names.');
  if (!isJsonList(text)) return [...earlier, ...text.split(',')];
  try {
    return [...earlier, ...(JSON.parse(text) as unknown[]).map(String)];
  } catch {
    throw new InvalidArgumentError(`Write the list as JSON, such as '["a,b","c"]'.`);
  }
}

/** `3,1`, `[3, 1]`, `(1000, -1)` or `80%,20%`. */
export function parseSizes(text: string): (number | `${number}%`)[] {
  const items = text
    .trim()
    .replace(/^\[(.*)\]$|^\((.*)\)$/, '$1$2')
    .replace(/,\s*$/, '')
    .split(',');
  // Or 1,000 would be a part of one index and an empty one.
  if (items.some((item, at) => at > 0 && /^0\d\d$/.test(item))) {
    throw new InvalidArgumentError('Commas part the sizes. Write 1000, not 1,000.');
  }
  const expected =
    'whole numbers, or shares such as 80%, with commas between them; one may be -1, for the rest';
  return items.map((item) => {
    const [, share] = /^\s*(\d+\.?\d*|\.\d+)\s*%\s*$/.exec(item) ?? [];
    if (share) return `${Number(share)}%` as const;
    return parseAtLeast(-1, item.replace(/(?<=\d)_(?=\d)/g, ''), expected);
  });
}

export function axisOption(byDefault = 'rank - 3, or 0 below rank 4'): Option {
  const help = `the axis; -1 is the last (default: ${byDefault})`;
  return new Option('--axis <n>', help).argParser(parseInteger);
}

/** As `axisOption`, for commands that also take the name of a dimension. */
export function namedAxisOption(): Option {
  const help =
    'a number, -1 for the last, or the name of a dimension (default: 0 for tables, and rank - 3 or 0 for tensors)';
  return new Option('--axis <axis>', help).argParser((text) =>
    /^[\p{L}_]/u.test(text) ? text : parseInteger(text),
  );
}

export function allowUnfinishedOption(): Option {
  const help = 'take an Arrow stream with no end marker, or a file with stray bytes at its end';
  return new Option('--allow-unfinished', help);
}

export function asGivenOption(): Option {
  return new Option('--as-given', 'take inputs that look incomplete, mixed or out of order');
}

export function jsonOption(): Option {
  return new Option('--json', 'print the result as JSON');
}

export function quietOption(): Option {
  return new Option('-q, --quiet', 'print no progress, notes or summary');
}

export function memoryOption(): Option {
  return new Option('--memory <size>', 'the bound on buffers, such as 512M')
    .default(DEFAULT_MEMORY, '96M')
    .argParser((text) => {
      const bytes = parseSize(text);
      if (bytes >= LEAST_MEMORY) return bytes;
      throw new InvalidArgumentError('Give at least 1M. A number with no unit counts bytes.');
    });
}

export function addInputOptions(command: Command, { rows = true } = {}): Command {
  command.option('--select <name>', 'the column, key or Tensor message to read', parseName);
  return addReadingOptions(command, { rows }).addOption(allowUnfinishedOption());
}

export function addReadingOptions(command: Command, { rows = true } = {}): Command {
  command
    .option('--as <dtype>', 'read the same bits as this dtype, such as bfloat16', parseDType)
    .option('--raw <dtype:shape>', 'read files with no header, such as float32:-1,768', parseName);
  if (rows) command.option('--rows', 'take each row as an input of its own, for ragged columns');
  return command;
}

/** `lines` has a command line for each purpose. */
export function examples(command: Command, lines: Record<string, string>): Command {
  const blocks = Object.entries(lines).map(([purpose, line]) => `  # ${purpose}\n  ${line}`);
  return command.addHelpText('after', `\nExamples:\n${blocks.join('\n\n')}`);
}
