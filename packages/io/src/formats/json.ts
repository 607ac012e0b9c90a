// The JSON that describes a file or a folder.
import type { ByteSource } from '@tensorcat/core';
import { invalidFile, limitExceeded, readBytes } from '@tensorcat/core/internal';
import { checkHeaderLength } from './limits.js';

// The indexes of the largest published models have about 200,000 names in 25 MB.
const MOST_JSON_BYTES = 40 * 2 ** 20;
const MOST_JSON_VALUES = 600_000;
const MOST_MEMBERS = 300_000;
const MOST_DEPTH = 64;
const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] =
  new TextEncoder().encode('"\\,[]{}');
const STRING_OR_WORD = /"[^"\\]*(?:\\.[^"\\]*)*"?|[\w.+-]+(?:\s*:)?/g;
const NO_JS_NUMBER = /^(NaN|-?Infinity|-?\d{16,})$/;

/** What several documents may still take, where they are held together. */
export interface JsonAllowance {
  bytes: number;
  values: number;
}

export function jsonAllowance(): JsonAllowance {
  return { bytes: MOST_JSON_BYTES, values: MOST_JSON_VALUES };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** JSON.parse takes dozens of bytes for each value, and aborts the process when memory runs out. */
export function countJsonValues(name: string | undefined, json: Uint8Array, limit: number): number {
  /** For each list or object that is open, how many members it has so far. */
  const open: { isObject: boolean; members: number }[] = [];
  let [values, inString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) inString = !inString;
    else if (inString) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === CLOSE_LIST || byte === CLOSE_MAP) open.pop();
    else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_MAP) {
      if (byte !== COMMA && open.push({ isObject: byte === OPEN_MAP, members: 0 }) > MOST_DEPTH)
        throw invalidFile(name, 'its JSON is nested too deeply');
      if (++values > limit) throw limitExceeded(name, 'too many JSON values', limit);
      const inner = open.at(-1);
      if (inner?.isObject && ++inner.members > MOST_MEMBERS)
        throw limitExceeded(name, 'too many keys in a JSON object', MOST_MEMBERS);
    }
  }
  return values;
}

/** What Python writes and a JS number cannot take comes as text: NaN, Infinity and long integers. */
export async function readJson(bytes: ByteSource, left = jsonAllowance()): Promise<unknown> {
  checkHeaderLength(bytes.name, bytes.size, MOST_JSON_BYTES);
  if ((left.bytes -= bytes.size) < 0)
    throw limitExceeded(bytes, 'too many bytes of JSON in its group', MOST_JSON_BYTES);
  const json = await readBytes(bytes, 0, bytes.size);
  if ((left.values -= countJsonValues(bytes.name, json, MOST_JSON_VALUES)) < 0)
    throw limitExceeded(bytes, 'too many JSON values in its group', MOST_JSON_VALUES);
  try {
    return JSON.parse(quoteNumbers(new TextDecoder('utf-8', { fatal: true }).decode(json)));
  } catch {
    throw invalidFile(bytes, 'it is not JSON in UTF-8');
  }
}

function quoteNumbers(text: string): string {
  if (!/NaN|Infinity|\d{16}/.test(text)) return text;
  return text.replace(STRING_OR_WORD, (token) => (NO_JS_NUMBER.test(token) ? `"${token}"` : token));
}

/** An object's members as metadata: text as it is, and other values as JSON. */
export function textsOf(object: unknown, prefix = ''): [key: string, text: string][] {
  return Object.entries(isRecord(object) ? object : {}).map(([key, value]) => [
    prefix + key,
    typeof value === 'string' ? value : JSON.stringify(value),
  ]);
}
