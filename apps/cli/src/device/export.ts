import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { readTensor, type TensorSource, type TensorSpec } from '@tensorcat/core';
import { fileError, isSource } from '@tensorcat/core/internal';
import { concatPacked, pack, planTrtexec, type PackedTensor } from '@tensorcat/device/dla';
import { usageError } from '../options.js';
import { interruptible } from '../terminal/interrupt.js';
import { printJson, printResult } from '../terminal/print.js';
import { countOf, formatSpec, shellWord } from '../terminal/text.js';
import {
  belongsTo,
  EXPECTED_FILE,
  MANIFEST_FILE,
  readManifest,
  runScript,
  SCRIPT_FILE,
  type Manifest,
} from './job-folder.js';
import { isModel, seededTensor, withOperands, type LayerOptions } from './operands.js';

export interface ExportOptions extends LayerOptions {
  output: string;
  dlaCore: number;
  force?: boolean;
}

/** The files to replace, if the folder exists. Throws if they must be kept. */
async function checkTarget({ output, force }: ExportOptions): Promise<string[] | undefined> {
  const refusal = (problem: string): Error => fileError('OUTPUT_EXISTS', output, problem);
  const holdsMore = (what = ''): Error =>
    refusal(`exists and holds more than an export${what}. Name a new or empty folder.`);
  const entries = await readdir(output, { withFileTypes: true }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return undefined;
      throw error.code === 'ENOTDIR' ? holdsMore() : error;
    },
  );
  if (!entries?.length) return entries && [];
  const manifest = await readManifest(output);
  const isOurs = manifest && belongsTo(manifest);
  const other = entries.find((entry) => !entry.isFile() || !isOurs?.(entry.name));
  if (other) throw holdsMore(`, such as ${other.name}`);
  if (!force) throw refusal('holds an earlier export. Pass --force to replace it.');
  return entries.map(({ name }) => name);
}

/**
 * A new folder appears whole or not at all. One that exists stays in place, since it may be a link,
 * a mount or the working directory; it has a script only while the rest is complete.
 */
async function fillFolder(
  target: string,
  existing: string[] | undefined,
  fill: (folder: string) => Promise<void>,
): Promise<void> {
  const staged = join(existing ? target : dirname(target), `.${basename(target)}.${randomUUID()}`);
  await mkdir(staged, { recursive: true });
  try {
    await fill(staged);
    if (!existing) return await rename(staged, target);
    for (const name of [SCRIPT_FILE, ...existing]) await rm(join(target, name), { force: true });
    const data = (await readdir(staged)).filter((name) => name !== SCRIPT_FILE);
    for (const name of [...data, SCRIPT_FILE]) await rename(join(staged, name), join(target, name));
  } finally {
    await rm(staged, { recursive: true, force: true });
  }
}

async function writeJob(
  inputs: (TensorSpec | TensorSource)[],
  options: ExportOptions,
  signal: AbortSignal,
): Promise<Manifest> {
  const { tensorrt, dlaCore, axis, scales } = options;
  const { files, ...job } = planTrtexec(inputs, { version: tensorrt, dlaCore, axis, scales });
  const manifest: Manifest = { writtenBy: 'tensorcat dla export', tensorrt, ...job };
  await fillFolder(resolve(options.output), await checkTarget(options), async (folder) => {
    const write = (name: string, data: Uint8Array | string, mode?: number): Promise<void> =>
      writeFile(join(folder, name), data, { mode, signal });
    const packed: PackedTensor[] = [];
    for (const [index, input] of inputs.entries()) {
      const tensor = isSource(input)
        ? await readTensor(input, { signal })
        : seededTensor(input, index, true);
      const bytes = pack(tensor, job.format);
      packed.push({ dtype: input.dtype, shape: input.shape, bytes });
      await write(job.inputFiles[index]!, bytes);
    }
    await write(EXPECTED_FILE, concatPacked(packed, job.format).bytes);
    for (const [name, bytes] of Object.entries(files)) await write(name, bytes);
    await write(MANIFEST_FILE, `${JSON.stringify(manifest, null, 2)}\n`);
    await write(SCRIPT_FILE, runScript(manifest), 0o777);
  });
  return manifest;
}

export async function exportJob(args: string[], options: ExportOptions): Promise<void> {
  if (args.some(isModel)) {
    throw usageError(
      'dla export takes the inputs of one concat, as tensor files or as shapes such as ' +
        'float16:1x64x20x20. For a model, dla check lists the shapes of each Concat.',
    );
  }
  // Checked here, so that a model is answered first.
  if (options.output === undefined) throw usageError('Name the folder to create with --output.');
  const manifest = await interruptible((signal) =>
    withOperands(args, options, (inputs) => writeJob(inputs, options, signal)),
  );
  if (options.json) return printJson({ folder: options.output, ...manifest });
  const { inputFiles, format, output, tensorrt } = manifest;
  printResult(
    `Wrote ${options.output}: the model, ${countOf(inputFiles.length, 'input')} in ${format} and ` +
      `the expected ${formatSpec(output)}, for TensorRT ${tensorrt}.`,
  );
  printResult('Copy the folder to the Jetson and run:');
  printResult(`  sh ${shellWord(`./${basename(resolve(options.output))}/${SCRIPT_FILE}`)}`);
  printResult('That runs this in the folder, then compares the result:');
  printResult(`  trtexec ${manifest.args.map(shellWord).join(' ')}`);
}
