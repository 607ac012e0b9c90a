import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { seededRandom } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';
import { binding, kernelWith, randomParts, shared, tuning } from './harness.js';

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

const sliced = kernelWith({ yieldBytes: 0, sliceBytes: 5000, threads: 2, bytesPerThread: 1 });

async function turnsDuring(work: Promise<void>) {
  let [turns, done] = [0, false];
  const finished = work.finally(() => (done = true));
  for (; !done; turns++) await setImmediate();
  await finished;
  return turns;
}

test('slices and background runs give the right bytes, several at a time', async () => {
  const runs = Array.from({ length: 120 }, async (_, seed) => {
    const random = seededRandom(seed);
    const widest = random.pick([2, 9, 100, 3000]);
    const widths = Array.from({ length: random.int(1, random.pick([4, 300])) }, () =>
      random.int(0, widest),
    );
    const rows = random.int(1, 2 + 4e5 / widest / widths.length);
    const { parts, expected } = randomParts(rows, widths, seed);
    const place = seed % 2 ? shared : (array: Uint8Array) => array;
    const whole = place(new Uint8Array(expected.length));
    await sliced.concatAsync(whole, parts.map(place), rows);
    expect(Buffer.compare(whole, expected), `seed ${seed}`).toBe(0);
  });
  await Promise.all(runs);
});

test('the event loop gets a turn for each slice', async () => {
  const part = new Uint8Array(3 * tuning.sliceBytes).fill(1);
  const whole = new Uint8Array(2 * part.length);
  const work = kernelWith().concatAsync(whole, [part, part], 1, 1);
  expect(await turnsDuring(work)).toBeGreaterThanOrEqual(6);
  expect(whole.includes(0)).toBe(false);
});

test('only a small copy is made at once', async () => {
  for (const length of [tuning.yieldBytes - 1, tuning.yieldBytes]) {
    const whole = new Uint8Array(length);
    const work = kernelWith().concatAsync(whole, [new Uint8Array(length).fill(1)], 1);
    expect(whole.includes(0)).toBe(length === tuning.yieldBytes);
    await work;
    expect(whole.includes(0)).toBe(false);
  }
});

test('only shared memory is touched in the background', async () => {
  const [own, common] = [() => Uint8Array.of(1, 2), () => shared(Uint8Array.of(3, 4))];
  const start = (whole: Uint8Array, part: Uint8Array) =>
    binding.concatInBackground(whole, 1, 1, 0, false, 0, 1, part);
  expect(start(own(), common())).toBeUndefined();
  expect(start(common(), own())).toBeUndefined();
  await expect(start(common(), common())).resolves.toBeUndefined();
});

test('a background run keeps its parts alive', async () => {
  const { parts, expected } = randomParts(2 ** 18, [3, 5, 1]);
  const wholes = Array.from({ length: 8 }, () => shared(new Uint8Array(expected.length)));
  const runs = wholes.map((whole) => sliced.concatAsync(whole, parts.map(shared), 2 ** 18));
  collectGarbage();
  collectGarbage();
  await Promise.all(runs);
  for (const whole of wholes) expect(Buffer.compare(whole, expected)).toBe(0);
});

const CHANGES = {
  'transferred and freed': (buffer: any) => void structuredClone(buffer, { transfer: [buffer] }),
  shrunk: (buffer: any) => buffer.resize(16),
  grown: (buffer: any) => buffer.resize(buffer.maxByteLength),
};

test.each(Object.entries(CHANGES))(
  'a buffer that is %s meanwhile rejects',
  async (_how, change) => {
    const resizable = (length: number) =>
      new Uint8Array(new (ArrayBuffer as any)(length, { maxByteLength: 2 * length }));
    for (const part of [undefined, 1]) {
      const [whole, parts] = [resizable(2 ** 20), [resizable(2 ** 19), resizable(2 ** 19)]];
      const outcome = sliced.concatAsync(whole, parts, 2 ** 17).catch((error) => error);
      await setImmediate();
      change((part === undefined ? whole : parts[part]!).buffer);
      collectGarbage();
      const error = await outcome;
      expect([error.code, error.part]).toEqual(['BUFFER_CHANGED', part]);
    }
  },
);

test('the list of parts may be reused at once', async () => {
  const { parts, expected } = randomParts(9000, [3, 4]);
  const whole = new Uint8Array(expected.length);
  const work = sliced.concatAsync(whole, parts, 9000);
  parts.length = 0;
  await work;
  expect(Buffer.compare(whole, expected)).toBe(0);
});
