// The glob library passes over broken links and folders it cannot read. Here that would drop shards
// from a result without a word, so it is given a file system that notices both.
import { lstat, readdir, realpath, stat, type Dirent, type Stats } from 'node:fs';
import { isAbsolute } from 'node:path';
import { glob, type GlobOptions } from 'tinyglobby';
import { cannotRead } from '../read-errors.js';

type Done<T> = (error: NodeJS.ErrnoException | null, value: T) => void;

export async function matchGlob(pattern: string, signal?: AbortSignal): Promise<string[]> {
  let failure: Error | undefined;
  const fs = {
    realpath: (path: string, done: Done<string>) =>
      realpath(path, (error, resolved) => done(null, error ? path : resolved)),
    stat: (path: string, done: Done<Stats>) =>
      stat(path, (error, stats) => (error ? lstat(path, done) : done(null, stats))),
    readdir: (path: string, options: { withFileTypes: true }, done: Done<Dirent[]>) =>
      readdir(path, options, (error, entries) => {
        // Only root can read the lost+found at the top of a disk.
        const expected = /ENOENT|ENOTDIR/.test(error?.code ?? '') || /lost\+found.?$/.test(path);
        if (error && !expected) failure ??= cannotRead(path, error);
        done(error, entries);
      }),
  } as GlobOptions['fs'];
  const slashed = process.platform === 'win32' ? pattern.replaceAll('\\', '/') : pattern;
  // Parentheses are a group to the library, but in "take (2)/*.npy" they are part of a name.
  const literal = slashed.replace(/(?<![?*+@!\\])\(([^()|]*)\)/g, '\\($1\\)');
  const absolute = isAbsolute(pattern);
  const matches = await glob(literal, { absolute, expandDirectories: false, fs, signal });
  signal?.throwIfAborted();
  if (failure) throw failure;
  return matches;
}
