// The folder that `dla export` writes and `dla verify` reads.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TrtexecJob } from '@tensorcat/device/dla';

export const MANIFEST_FILE = 'job.json';
export const EXPECTED_FILE = 'expected.bin';
export const SCRIPT_FILE = 'run.sh';

export interface Manifest extends Omit<TrtexecJob, 'files'> {
  writtenBy: 'tensorcat dla export';
  tensorrt: string;
}

/** Undefined unless the folder is an export. */
export async function readManifest(folder: string): Promise<Manifest | undefined> {
  try {
    const manifest = JSON.parse(await readFile(join(folder, MANIFEST_FILE), 'utf8')) as Manifest;
    return manifest.writtenBy === 'tensorcat dla export' ? manifest : undefined;
  } catch {
    return undefined;
  }
}

/** A command line that a POSIX shell splits into exactly these words. */
export function shellCommand(words: readonly string[]): string {
  return words
    .map((word) => (/^[\w%+,./:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
}

export function runScript({ args, outputFile, tensorrt }: Manifest): string {
  const output = shellCommand([outputFile]);
  return `#!/bin/sh
# Runs one concatenation on the DLA with TensorRT ${tensorrt}, and checks the result.
# Set TRTEXEC if trtexec is not where JetPack puts it.
set -eu
cd -- "$(dirname -- "$0")"
rm -f ${output}
"\${TRTEXEC:-/usr/src/tensorrt/bin/trtexec}" ${shellCommand(args)}
if cmp ${output} ${EXPECTED_FILE}; then
  echo 'The output is the expected one, bit for bit.'
else
  echo 'The files differ. Padding may differ harmlessly: run "tensorcat dla verify" on this folder.' >&2
  exit 1
fi
`;
}
