import { join } from 'node:path';
import { concatInGroups, concatSources, readTensor, toSource } from '@tensorcat/core';
import {
  bytesOfSample,
  naiveConcat,
  randomTensor,
  seededRandom,
  temporaryFolder,
} from '@tensorcat/fixtures';
import { expect, test } from 'vitest';

const ROWS = 1500;

/** 400 inputs of about 13 MiB in all: mostly narrow, with some wide, empty or in memory. */
const samples = Array.from({ length: 400 }, (_, at) =>
  randomTensor('int32', [ROWS, at % 97 === 5 ? 60 : at % 11, 1], at + 1),
);
const expected = bytesOfSample(naiveConcat(samples, 1));

function watchedInputs(beforeRead?: (input: number) => void) {
  const reads = { count: 0, bytes: 0 };
  const inputs = samples.map((sample, at) => {
    if (at % 150 === 7) return sample;
    const source = toSource(sample);
    const read: typeof source.read = async (offset, into, options) => {
      beforeRead?.(at);
      reads.count++;
      reads.bytes += into.length;
      await source.read(offset, into, options);
    };
    return { ...source, read };
  });
  return { inputs, reads };
}

test('starts lazily, and then reads each narrow input in one piece', async (context) => {
  const { inputs, reads } = watchedInputs();
  const progress: number[] = [];
  const joined = concatInGroups(inputs, {
    axis: 1,
    directory: temporaryFolder(context),
    onProgress: (bytes) => progress.push(bytes),
  });
  expect(joined.scratchBytes).toBeGreaterThan(0);
  expect(joined.derivedFrom).toEqual(concatSources(inputs, { axis: 1 }).derivedFrom);
  expect(reads.count).toBe(0);

  const found = Buffer.alloc(expected.length);
  for (let at = 0; at < found.length; at += 2 ** 20) {
    await joined.read(at, found.subarray(at, at + 2 ** 20));
  }
  expect(found.equals(expected)).toBe(true);
  expect(reads.bytes).toBeLessThanOrEqual(expected.length);
  expect(reads.count).toBeLessThan(500);
  expect(progress.at(-1)).toBe(expected.length);

  await joined.close();
  await expect(joined.read(0, new Uint8Array(1))).rejects.toMatchObject({ code: 'SOURCE_CLOSED' });
});

test('any overlapping reads, across bands, equal the plain result', async () => {
  const joined = concatInGroups(watchedInputs().inputs, { axis: 1, bandBytes: 3e6, memory: 2e5 });
  const random = seededRandom(5);
  for (let round = 0; round < 3; round++) {
    const reading = Array.from({ length: 4 }, async () => {
      const from = random.int(0, expected.length);
      const into = Buffer.alloc(random.int(0, Math.min(4e6, expected.length - from)));
      await joined.read(from, into);
      expect(into.equals(expected.subarray(from, from + into.length))).toBe(true);
    });
    await Promise.all(reading);
  }
  await joined.close();
});

test('a read of the last rows merges only their band', async () => {
  const { inputs, reads } = watchedInputs();
  const joined = concatInGroups(inputs, { axis: 1, bandBytes: 1e6 });
  const into = Buffer.alloc(1000);
  await joined.read(expected.length - 1000, into);
  expect(into.equals(expected.subarray(-1000))).toBe(true);
  expect(reads.bytes).toBeLessThan(1.1e6);
  await joined.close();
});

test('needs no scratch space where one pass is quicker', async (context) => {
  const directory = join(temporaryFolder(context), 'absent');
  const many = (count: number, shape: number[]) =>
    Array(count).fill(toSource(randomTensor('int8', shape)));
  for (const [inputs, axis] of [
    [many(1000, [100, 200]), 0],
    [many(1000, [100, 2]), 1],
    [many(8, [2 ** 21, 1]), 1],
    [many(200, [4, 2 ** 15]), 1],
    [samples, 1],
  ] as const) {
    const joined = concatInGroups(inputs, { axis, directory });
    expect(joined.scratchBytes).toBe(0);
    await joined.read(0, new Uint8Array(1000));
  }
});

test('a failed merge is reported, and tried again by the next read', async () => {
  let broken = true;
  const { inputs } = watchedInputs((input) => {
    if (broken && input === 300) throw new Error('unplugged');
  });
  const joined = concatInGroups(inputs, { axis: 1 });
  await expect(readTensor(joined)).rejects.toThrow('unplugged');
  broken = false;
  expect(bytesOfSample(await readTensor(joined)).equals(expected)).toBe(true);
  await joined.close();
});

test('aborting the read that began a merge does not fail another', async () => {
  const controller = new AbortController();
  const { inputs } = watchedInputs((input) => input === 100 && controller.abort());
  const joined = concatInGroups(inputs, { axis: 1 });
  const into = Buffer.alloc(100);
  const [first, second] = await Promise.allSettled([
    joined.read(0, new Uint8Array(100), { signal: controller.signal }),
    joined.read(100, into),
  ]);
  expect([first.status, second.status]).toEqual(['rejected', 'fulfilled']);
  expect(into).toEqual(expected.subarray(100, 200));
  await joined.close();
});
