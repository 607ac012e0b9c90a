import {
  assertSameTensor,
  emptySample,
  naiveConcat,
  randomConcatCase,
  seededRandom,
} from '@tensorcat/fixtures';
import { describe, expect, test } from 'vitest';
import { checkShape, KERNELS, kernelWith, randomParts, tuning } from './harness.js';

const repeat = (count: number, width: number) => new Array<number>(count).fill(width);
const around = (value: number) => [value - 1, value, value + 1];

describe.each(Object.entries(KERNELS))('%s', (_name, kernel) => {
  test('agrees with the oracle on every dtype, rank and axis, and split undoes it', () => {
    for (let seed = 0; seed < 300; seed++) {
      const { inputs, axis } = randomConcatCase(seed);
      const expected = naiveConcat(inputs, axis);
      const rows = expected.shape.slice(0, axis).reduce((product, extent) => product * extent, 1);
      const whole = emptySample(expected.dtype, expected.shape, seed % 3);
      kernel.concat(
        whole.data,
        inputs.map(({ data }) => data),
        rows,
      );
      assertSameTensor(whole, expected);
      const parts = inputs.map(({ dtype, shape }) => emptySample(dtype, shape, seed % 2));
      kernel.split(
        whole.data,
        parts.map(({ data }) => data),
        rows,
      );
      parts.forEach((part, at) => assertSameTensor(part, inputs[at]!));
    }
  });
});

describe('every kernel writes the right bytes and no other', () => {
  test('for every pair of widths up to 18', () => {
    for (let left = 1; left <= 18; left++) {
      for (let right = 1; right <= 18; right++) checkShape(97 + left, [left, right], right);
    }
  });

  test('for 1 to 35 parts of each narrow width', () => {
    for (let count = 1; count <= 35; count++) {
      for (let width = 1; width <= 9; width++) checkShape(300 - count, repeat(count, width), count);
    }
  });

  test('for random mixes of widths', () => {
    for (let seed = 0; seed < 700; seed++) {
      const random = seededRandom(seed);
      const widest = random.pick([1, 2, 3, 4, 8, 20, 70, 300, 2000]);
      const widths = Array.from({ length: random.int(1, random.pick([4, 9, 40, 600])) }, () =>
        random.int(1, 40) === 1 ? random.int(0, 3000) : random.int(seed % 5 ? 1 : 0, widest),
      );
      const stride = widths.reduce((sum, width) => sum + width, 1);
      checkShape(random.int(1, 2 + random.pick([4e3, 3e4, 3e5]) / stride), widths, seed);
    }
  });

  test('for every row count up to 70', () => {
    for (let rows = 0; rows <= 70; rows++) {
      for (const widths of [[3, 1], [4, 4, 4], repeat(16, 1), [1, 2, 1, 2, 2, 2, 1, 1, 7, 5, 40]]) {
        checkShape(rows, widths, rows);
      }
    }
  });

  test('around each size of move, line and row', () => {
    for (const width of [32, 64, 96, 128, 256, 512, 1024, 2048, 4096].flatMap(around)) {
      for (const count of around(9)) checkShape(19, repeat(count, width));
      checkShape(41, [width, width]);
      checkShape(41, [width - 3, 3]);
      checkShape(70, repeat(width, 1));
    }
  });

  test('around the edges of tiles, bands and tasks', () => {
    for (const rows of [128, 256, 512].flatMap(around)) {
      for (const count of around(256)) checkShape(rows, repeat(count, 4));
      checkShape(rows, [...repeat(400, 3), 1500, 1, 1500, ...repeat(9, 2)]);
    }
    for (const rows of [2 ** 10, 2 ** 16].flatMap(around)) checkShape(rows, [3, 1]);
    for (const width of around(2 ** 18)) checkShape(2, [width, 5]);
  });

  test('for thousands of parts, as arguments and as an array', () => {
    checkShape(37, repeat(10_000, 4));
    checkShape(1, repeat(10_000, 88));
    for (const count of around(16_384)) checkShape(3, repeat(count, 3));
    checkShape(2, repeat(150_000, 1), 1, { 'as tuned': KERNELS['as tuned'] });
  });

  test('around the sizes at which threads and streaming begin', () => {
    const kernels = { 'as tuned': kernelWith({ threads: 2 }) };
    for (const bytes of [2 * tuning.bytesPerThread, tuning.streamBytes]) {
      for (const rows of [-1, 0].map((step) => Math.ceil(bytes / 12) + step)) {
        checkShape(rows, [4, 4, 4], 1, kernels);
      }
      for (const width of [bytes - 8, bytes - 7]) checkShape(1, [width, 7], 1, kernels);
    }
  });
});

test('one array may be several parts', () => {
  const [part] = randomParts(100, [3]).parts;
  const input = { dtype: 'uint8' as const, shape: [100, 3], data: part! };
  const whole = new Uint8Array(900);
  kernelWith().concat(whole, [part!, part!, part!], 100);
  expect(whole).toEqual(naiveConcat([input, input, input], 1).data);
});
