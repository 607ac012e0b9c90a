import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { open, readdir, rm, statfs, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { byteSize, type DType, type TensorSpec } from '@tensorcat/core';
import { temporaryFolder } from '@tensorcat/fixtures';
import { openTensor, writeTensor } from '@tensorcat/io';
import { expect, test, type TestContext } from 'vitest';
import { fillPattern, firstWrongByte } from './pattern.js';

const MOST_MIB = 200;
const PROBE = new URL('../dist/probe.js', import.meta.url).href;
const CONCAT_ALONG = fileURLToPath(new URL('../dist/concat-along.js', import.meta.url));
const CLI = fileURLToPath(new URL('../../../apps/cli/bin/tensorcat.js', import.meta.url));

export interface Job extends TensorSpec {
  axis: number;
  /** Each input's file name and its extent on the axis. */
  inputs: Record<string, number>;
  batchRows?: 'all';
}

async function measure(script: string, args: string[], cwd: string) {
  const child = spawn(process.execPath, ['--import', PROBE, script, ...args], {
    cwd,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });
  const outputs = child.stdio.slice(1).map((stream) => text(stream as Readable));
  const [status] = await once(child, 'close');
  const [stdout, stderr, cost] = await Promise.all(outputs);
  const { peakMiB, bytesRead } = JSON.parse(cost || '{}');
  return { status, stdout: stdout!, stderr: stderr!, peakMiB, bytesRead };
}

/** Writes the inputs whose concatenation is the pattern, into a folder with room for the rest. */
export async function writeInputs(context: TestContext, job: Job): Promise<string> {
  const { dtype, shape, axis, batchRows } = job;
  const folder = temporaryFolder(context);
  const rowBytes = byteSize({ dtype, shape: shape.slice(axis) });
  // Inputs and output, and on an inner axis the spool of the sink.
  const neededGiB = Math.ceil((byteSize(job) * (axis > 0 ? 3 : 2)) / 2 ** 30) + 1;
  const { bavail, bsize } = await statfs(folder);
  if (bavail * bsize < neededGiB * 2 ** 30) {
    throw new Error(`This test needs ${neededGiB} GiB in ${folder}. Make room, or set TMPDIR.`);
  }
  let start = 0;
  for (const [name, extent] of Object.entries(job.inputs)) {
    const width = (rowBytes / shape[axis]!) * extent;
    const read = async (offset: number, into: Uint8Array) => {
      for (let done = 0; done < into.length;) {
        const [row, column] = [Math.floor((offset + done) / width), (offset + done) % width];
        const run = into.subarray(done, done + width - column);
        fillPattern(row * rowBytes + start + column, run);
        done += run.length;
      }
    };
    const options = name.endsWith('.arrow') ? { batchRows } : {};
    await writeTensor(
      join(folder, name),
      { dtype, shape: shape.with(axis, extent), read },
      options,
    );
    start += width;
  }
  return folder;
}

async function expectPattern(path: string, job: Job): Promise<void> {
  const source = await openTensor(path);
  expect([source.dtype, source.shape]).toEqual([job.dtype, job.shape]);
  // The data of a .npy is its tail. Reading that directly leaves our own reader out of the check.
  const file = await open(path);
  const dataStart = (await file.stat()).size - byteSize(job);
  const wrong = await firstWrongByte(byteSize(job), (position, into) =>
    path.endsWith('.npy')
      ? file.read(into, 0, into.length, dataStart + position)
      : source.read(position, into),
  ).finally(() => Promise.all([file.close(), source.close?.()]));
  expect(wrong).toBeUndefined();
}

/** Joins the inputs with the command line and with `concatAlong`, into these two files. */
export async function expectJoins(
  context: TestContext,
  folder: string,
  job: Job,
  [byCommand, byStream]: [string, string],
): Promise<void> {
  const inputs = Object.keys(job.inputs);
  const axis = String(job.axis);
  for (const [way, output, script, args] of [
    ['concat', byCommand, CLI, ['concat', ...inputs, '--axis', axis, '-o', byCommand]],
    ['concatAlong', byStream, CONCAT_ALONG, [axis, byStream, ...inputs]],
  ] as const) {
    const { status, stderr, peakMiB } = await measure(script, [...args], folder);
    expect(status, stderr).toBe(0);
    await expectPattern(join(folder, output), job);
    await rm(join(folder, output));
    await context.annotate(`${way}: peak RSS ${Math.round(peakMiB)} MiB`);
    expect.soft(peakMiB, `peak RSS of ${way}, in MiB`).toBeLessThanOrEqual(MOST_MIB);
  }
  expect((await readdir(folder)).sort()).toEqual(inputs.toSorted());
}

/** Runs a command that must get by on the headers. Only Linux counts the bytes that it reads. */
export async function runOnHeaders(args: string[], folder: string) {
  const outcome = await measure(CLI, args, folder);
  // Node's own reading of the program is counted too.
  if (process.platform === 'linux') expect(outcome.bytesRead).toBeLessThan(2 ** 23);
  return outcome;
}

/** The inputs are holes in the file system, which take no room. */
export async function expectRefusal(context: TestContext, input: TensorSpec, axis: number) {
  const folder = temporaryFolder(context);
  const descr = input.dtype === 'int8' ? '|i1' : '<i8';
  const fields = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${input.shape},), }`;
  for (const name of ['a.npy', 'b.npy']) {
    await writeFile(join(folder, name), `\x93NUMPY\x01\0\x76\0${fields.padEnd(117)}\n`, 'latin1');
    await truncate(join(folder, name), 128 + byteSize(input));
  }
  const args = ['concat', 'a.npy', 'b.npy', '--axis', String(axis), '-o', 'out.arrow'];
  const { status, stderr } = await runOnHeaders(args, folder);
  expect(status).toBe(1);
  expect(stderr).toMatch(/2147483647.*--no-limits/);
  expect(existsSync(join(folder, 'out.arrow'))).toBe(false);
}

export function testTheVolumeLimit(dtype: DType): void {
  test(`${dtype}: exactly 2^31 - 1 elements on axis 0`, async (context) => {
    const inputs = { 'a.arrow': 2 ** 30 + 12_345, 'b.npy': 2 ** 30 - 12_353, 'c.tensor': 7 };
    const job = { dtype, shape: [2 ** 31 - 1], axis: 0, inputs };
    await expectJoins(context, await writeInputs(context, job), job, ['out.arrow', 'out.npy']);
  });

  test(`${dtype}: [32767,65538] on axis 1`, async (context) => {
    const inputs = { 'a.npy': 30_001, 'b.arrow': 35_537 };
    const job = { dtype, shape: [32_767, 65_538], axis: 1, inputs };
    await expectJoins(context, await writeInputs(context, job), job, ['out.npy', 'out.arrow']);
  });

  test(`${dtype}: 2^31 elements are refused from the headers`, (context) =>
    expectRefusal(context, { dtype, shape: [2 ** 30] }, 0));
}
