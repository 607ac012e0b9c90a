// The folder that `dla export` writes and `dla verify` reads.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TrtexecJob } from '@tensorcat/device/dla';
import { shellWord } from '../terminal/text.js';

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
    const whole =
      [manifest.args, manifest.inputFiles].every(Array.isArray) &&
      typeof manifest.outputFile === 'string';
    return whole && manifest.writtenBy === 'tensorcat dla export' ? manifest : undefined;
  } catch {
    return undefined;
  }
}

/** Tells the files that this export wrote, or that its run makes trtexec write, from all others. */
export function belongsTo({ inputFiles, outputFile, args }: Manifest): (name: string) => boolean {
  const named = args.flatMap((arg) => /^--(?:onnx|calib)=(.*)/.exec(arg)?.[1] ?? []);
  const written = new Set([
    MANIFEST_FILE,
    EXPECTED_FILE,
    SCRIPT_FILE,
    outputFile,
    ...named,
    ...inputFiles,
  ]);
  // trtexec dumps each input too, as x0.input.2.3.4.5.fp16.raw beside y.output.2.6.4.5.fp16.raw.
  const rankAndType = (dump: string): string => dump.replace(/^\w+\.\w+|\.\d+/g, '.');
  return (name) => {
    const index = Number(/^x(0|[1-9]\d*)\.input\./.exec(name)?.[1]);
    const isDump = index < inputFiles.length && rankAndType(name) === rankAndType(outputFile);
    return isDump || written.has(name);
  };
}

export function runScript({ args, outputFile, tensorrt }: Manifest): string {
  const output = shellWord(outputFile);
  return `#!/bin/sh
# Runs one concatenation on the DLA with TensorRT ${tensorrt}, and checks the result.
# Set TRTEXEC if trtexec is neither on the PATH nor where JetPack puts it.
set -eu
cd -- "$(dirname -- "$0")"
trtexec=\${TRTEXEC:-$(command -v trtexec || echo /usr/src/tensorrt/bin/trtexec)}
if ! command -v "$trtexec" >/dev/null; then
  printf '%s was not found. Put trtexec on the PATH, or set TRTEXEC to its full path.\\n' "$trtexec" >&2
  exit 127
fi
rm -f ${output}
"$trtexec" ${args.map(shellWord).join(' ')}
if cmp ${output} ${EXPECTED_FILE}; then
  echo 'The output is the expected one, bit for bit.'
else
  echo 'The files differ. Padding may differ harmlessly: run "tensorcat dla verify" on this folder.' >&2
  exit 1
fi
`;
}
