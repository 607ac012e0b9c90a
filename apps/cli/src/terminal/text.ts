import { listSome } from '@tensorcat/core/internal';
import type { JobResult } from '@tensorcat/io';
import type { TensorSpec } from '@tensorcat/core';

/** Control characters, line separators, and the marks that reorder text on the screen. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Names come from files, and a terminal obeys what it is sent. The escapes are valid in JSON too. */
export function printable(text: string): string {
  return text.replace(
    UNPRINTABLE,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** One word that a shell passes on unchanged. What `printable` would alter is given as bytes. */
export function shellWord(text: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text)) return text;
  return `'${text.replaceAll("'", `'\\''`)}'`.replace(UNPRINTABLE, (mark) => {
    const bytes = [...new TextEncoder().encode(mark)];
    return `'$'${bytes.map((byte) => `\\x${byte.toString(16)}`).join('')}''`;
  });
}

export function formatDuration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 10) return `${seconds.toFixed(1)} s`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

export function formatSpec({ dtype, shape }: TensorSpec): string {
  return `${dtype} [${shape.join()}]`;
}

export function countOf(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A table's rows and columns, a tensor's dtype and shape, or the names of several tensors. */
export function describeResult({ dtype, shape, rows, columns }: Partial<JobResult>): string {
  const names = columns ? ` (${listSome(columns)})` : '';
  if (rows !== undefined) {
    const table = countOf(rows, 'row');
    return columns ? `${table} of ${countOf(columns.length, 'column')}${names}` : table;
  }
  if (dtype && shape) return formatSpec({ dtype, shape });
  return columns ? countOf(columns.length, 'tensor') + names : '';
}
