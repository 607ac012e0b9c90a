// A library's message names an option, as in "Pass `union: true`". The command names its flag.
import { shellWord } from './text.js';

/** The options whose flag is their own name in kebab case. */
const OPTIONS =
  `allowUnfinished as asGiven axis batchRows cast column compression dropMetadata dryRun
  durable force format keep keepFrom limits memory parts partSize plainList prefix ranks raw resume
  rows rules select sizes slice storeUrls union atol rtol`.split(/\s+/);

const FLAGS = new Map([
  ...OPTIONS.map((name) => [name, name.replace(/[A-Z]/g, '-$&').toLowerCase()] as const),
  ['batchBytes', 'batch-size'],
  ['maxShardBytes', 'max-shard-size'],
  ['rangeBytes', 'range-size'],
  ['roots', 'root'],
  ['unsafe', 'unsafe-cast'],
]);

const OPTION_SPAN = /`(\w+)(?:: ([^`]+))?`/g;

/** These say how to write or to serve, so they change nothing about an input. */
const NOT_ABOUT_INPUTS = ['force', 'resume', 'roots'];

export function looksLikeFlag(text: string): boolean {
  return /^(--[a-z-]+|-[a-z])$/.test(text);
}

export function isJsonList(text: string): boolean {
  return /^\[\s*["\]]/.test(text);
}

/** Names with commas between them, or as JSON where that would be read as other names. */
function listText(names: readonly unknown[]): string {
  const plain = names.join();
  const isClear = plain.split(',').length === names.length && !/^\s*(all)?\s*$/.test(plain);
  return isClear && !isJsonList(plain) ? plain : JSON.stringify(names);
}

/** The flag that gives an option this value, ready to paste. */
export function flagText(option: string, value: unknown = true): string {
  const flag = FLAGS.get(option);
  if (typeof value === 'boolean') return value ? `--${flag}` : `--no-${flag}`;
  const text = Array.isArray(value) ? listText(value) : String(value);
  return `--${flag}${looksLikeFlag(text) ? '=' : ' '}${shellWord(text)}`;
}

/** JSON, or the same with single quotes. Anything else, such as `NAME`, stands for itself. */
function parseValue(text: string): unknown {
  try {
    return JSON.parse(text.includes('"') ? text : text.replaceAll("'", '"'));
  } catch {
    return text;
  }
}

/** Rewrites each option that a message names. `value` is undefined where the message gives none. */
export function replaceOptions(
  message: string,
  replace: (span: string, option: string, value: unknown) => string,
): string {
  return message.replace(OPTION_SPAN, (span, option: string, text?: string) =>
    replace(span, option, text && parseValue(text)),
  );
}

export function withFlags(message: string): string {
  return replaceOptions(message, (span, option, value) =>
    FLAGS.has(option) ? flagText(option, value) : span,
  );
}

/**
 * All commands read through the same code, which suggests the options of `concat`. This says how
 * to follow such a remedy in a command that lacks the flag.
 */
export function missingFlagsNote(
  message: string,
  command: string,
  flags: readonly (string | undefined)[],
): string | undefined {
  // Every command that reads inputs has --as. The others report on a job that was submitted.
  if (!flags.includes('--as') || /\bwith concat\b|\bof concat\b/.test(message)) return undefined;
  const missing = [...message.matchAll(OPTION_SPAN)]
    .filter(([, option]) => FLAGS.has(option!) && !NOT_ABOUT_INPUTS.includes(option!))
    .map(([span]) => withFlags(span).split(/[ =]/)[0]!)
    .filter((flag) => !flags.includes(flag));
  if (missing.length === 0) return undefined;
  return `${command} has no ${[...new Set(missing)].join(' or ')}. Use it with concat first, and give ${command} the file that concat writes.`;
}
