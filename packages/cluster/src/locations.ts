import { realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { openBytes } from '@tensorcat/io';

export function isRemote(location: string): boolean {
  return /^(s3|https?):\/\//i.test(location);
}

/** An absolute path with no symlink in it. What does not exist yet is kept as written. */
export async function resolvePath(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch {
    const absolute = resolve(path);
    const parent = dirname(absolute);
    return parent === absolute ? absolute : join(await resolvePath(parent), basename(absolute));
  }
}

/** Without the query of an http(s) URL, which may hold a signature. */
export function displayName(location: string): string {
  return /^https?:/i.test(location) ? location.replace(/[?#].*/s, '') : location;
}

export async function versionOf(location: string): Promise<string | undefined> {
  const bytes = await openBytes(location, { redirect: 'error' });
  await bytes.close?.();
  return bytes.origin?.version;
}
