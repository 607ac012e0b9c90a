// What the file system says of a location. A browser can load this, and gets no answer.
import { parseLocation } from './location.js';

/** Part of Node's BigIntStats. To name that would make users of these types install Node's. */
interface Status {
  dev: bigint;
  ino: bigint;
  isFile(): boolean;
  isDirectory(): boolean;
}

/** A path that cannot be looked at is left for the reader or the writer to report. */
export function statusOf(location: string, role: 'input' | 'output'): Status | undefined {
  const { store, key } = parseLocation(location, role);
  try {
    const { fstatSync, statSync } = process.getBuiltinModule('node:fs');
    if (store === 'stdio') return fstatSync(role === 'input' ? 0 : 1, { bigint: true });
    return store === 'file' ? statSync(key, { bigint: true }) : undefined;
  } catch {
    return undefined;
  }
}

/** The same for every name of a file or an object. */
export function identityOf(location: string, role: 'input' | 'output'): string | undefined {
  const status = statusOf(location, role);
  if (status?.isFile()) return `${status.dev}:${status.ino}`;
  return parseLocation(location, role).store === 's3:' ? location : undefined;
}
