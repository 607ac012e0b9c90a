// Files for the command to work on, written and read without the library.
import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bytesOfSample, temporaryFolder, type Sample } from '@tensorcat/fixtures';
import { expect, type TestContext } from 'vitest';
import { start, tensorcat, type RunOptions } from './run.js';

const DESCRS: Record<string, string> = {
  int8: '|i1',
  uint8: '|u1',
  int16: '<i2',
  uint16: '<u2',
  int32: '<i4',
  int64: '<i8',
  float16: '<f2',
  float32: '<f4',
};

function npyHeader(dtype: string, shape: readonly number[]): Buffer {
  const extents = shape.map((extent) => `${extent},`).join('');
  const fields = `{'descr': '${DESCRS[dtype]}', 'fortran_order': False, 'shape': (${extents}), }`;
  return Buffer.from(`\x93NUMPY\x01\0\x76\0${fields.padEnd(117)}\n`, 'latin1');
}

export function npyBytes(sample: Sample): Buffer {
  return Buffer.concat([npyHeader(sample.dtype, sample.shape), bytesOfSample(sample)]);
}

export function expectNpy(bytes: Buffer, expected: Sample): void {
  const end = 10 + bytes.readUInt16LE(8);
  const header = bytes.toString('latin1', 10, end);
  expect(header).toContain(`'${DESCRS[expected.dtype]}'`);
  expect(header.split('shape')[1]!.match(/\d+/g)!.map(Number)).toEqual(expected.shape);
  expect(bytes.subarray(end).equals(bytesOfSample(expected))).toBe(true);
}

/** A temporary folder holding these `.npy` files, with the means to run the command in it. */
export function workspace(context: TestContext, files: Record<string, Sample> = {}) {
  const cwd = temporaryFolder(context);
  const path = (name: string) => join(cwd, name);
  const put = (name: string, sample: Sample) => writeFileSync(path(name), npyBytes(sample));
  const words = (line: string | string[]) => (Array.isArray(line) ? line : line.split(' '));
  const run = (line: string | string[], options?: RunOptions) =>
    tensorcat(words(line), { cwd, ...options });
  for (const [name, sample] of Object.entries(files)) put(name, sample);
  return {
    cwd,
    path,
    put,
    run,
    start: (line: string, options?: RunOptions) => start(words(line), { cwd, ...options }),
    list: () => readdirSync(cwd).sort(),
    read: (name: string) => readFileSync(path(name)),
    holds: (name: string, expected: Sample) => expectNpy(readFileSync(path(name)), expected),
    /** int8 zeros that take no room on the disk. */
    putSparse(name: string, shape: number[]) {
      writeFileSync(path(name), npyHeader('int8', shape));
      truncateSync(path(name), 128 + shape.reduce((count, extent) => count * extent));
    },
    async succeeds(line: string | string[], options?: RunOptions) {
      const outcome = await run(line, options);
      expect(outcome.status, outcome.stderr).toBe(0);
      return outcome;
    },
    /** The command must fail with this status and message, show no stack, and add no file. */
    async fails(status: number, line: string | string[], message: RegExp, options?: RunOptions) {
      const before = readdirSync(cwd).sort();
      const outcome = await run(line, options);
      expect(outcome.stderr).toMatch(message);
      expect(outcome.stderr).not.toMatch(/^\s+at /m);
      expect(outcome.status, outcome.stderr).toBe(status);
      expect(readdirSync(cwd).sort()).toEqual(before);
      return outcome;
    },
  };
}
