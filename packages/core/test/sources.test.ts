import {
  concat,
  concatSources,
  readRegion,
  readTensor,
  splitSource,
  stack,
  stackSources,
  toSource,
} from '@tensorcat/core';
import {
  assertSameTensor,
  bytesOfSample,
  emptySample,
  naiveConcat,
  randomConcatCase,
  randomTensor,
  seededRandom,
} from '@tensorcat/fixtures';
import { expect, test } from 'vitest';

/** A source that records the ranges read from it. */
function watched(input) {
  const source = toSource(input);
  const reads = [];
  const read = (offset, into) => (reads.push([offset, into.length]), source.read(offset, into));
  return { dtype: input.dtype, shape: input.shape, reads, read };
}

async function checkRanges(source, expected, random, rounds) {
  const bytes = bytesOfSample(expected);
  await Promise.all(
    Array.from({ length: rounds }, async (_, round) => {
      const start = random.int(0, bytes.length);
      const length = random.int(0, bytes.length - start);
      const into = Buffer.alloc(length + (round % 4), 0xaa).subarray(round % 4);
      await source.read(start, into);
      expect(into.equals(bytes.subarray(start, start + length))).toBe(true);
    }),
  );
}

test('any byte range of concatSources is that range of concat', async () => {
  for (let seed = 0; seed < 500; seed++) {
    const { inputs, axis } = randomConcatCase(seed);
    const random = seededRandom(seed);
    const source = concatSources(
      inputs.map((input) => (random.int(0, 3) ? watched(input) : input)),
      { axis },
    );
    const expected = naiveConcat(inputs, axis);
    assertSameTensor(await readTensor(source), expected);
    await checkRanges(source, expected, random, 6);
  }
});

test.each([
  [5, [2 ** 18 - 1, 2 ** 18]],
  [5, [2 ** 18, 2 ** 18]],
  [3, [2 ** 20, 1]],
  [9_000_001, [3, 1]],
])('ranges of %i rows of widths %j', async (rows, widths) => {
  const inputs = widths.map((width, seed) => randomTensor('int8', [rows, width], seed));
  const source = concatSources(inputs.map(watched), { axis: 1 });
  const expected = concat(inputs, { axis: 1 });
  const all = Buffer.alloc(expected.data.length);
  await source.read(0, all);
  expect(all.equals(bytesOfSample(expected))).toBe(true);
  await checkRanges(source, expected, seededRandom(rows), 4);
});

test('short runs cost one read of each input', async () => {
  const inputs = [3, 1].map((width) => watched(randomTensor('int8', [1000, width])));
  await concatSources(inputs, { axis: 1 }).read(402, new Uint8Array(2000));
  expect(inputs.map((input) => input.reads)).toEqual([[[302, 1500]], [[100, 500]]]);
});

test('two days across a year boundary read two of three files', async () => {
  const years = [365, 366, 365].map((days) => watched(randomTensor('float32', [days, 4, 4], days)));
  const days = await readRegion(concatSources(years), [364, 0, 0], [2, 4, 4]);
  expect(days.shape).toEqual([2, 4, 4]);
  expect(years.map((year) => year.reads)).toEqual([[[364 * 64, 64]], [[0, 64]], []]);
});

test('offsets stay exact up to 2^53', async () => {
  const byteAt = (position, salt) => (position % 251) + salt;
  const generated = (width, salt) => ({
    dtype: 'uint8',
    shape: [2 ** 49, width],
    read: async (offset, into) =>
      into.forEach((_, index) => (into[index] = byteAt(offset + index, salt))),
  });
  const source = concatSources([generated(4, 0), generated(3, 1)], { axis: 1, limits: false });
  const row = 2 ** 49 - 2;
  const { data } = await readRegion(source, [row, 3], [2, 2]);
  expect([...data]).toEqual(
    [row, row + 1].flatMap((at) => [byteAt(at * 4 + 3, 0), byteAt(at * 3, 1)]),
  );
});

test('concatenations nest, stack and split lazily', async () => {
  const tiles = [1, 2, 3, 4].map((seed) => randomTensor('int16', [5, 7], seed));
  const halves = [tiles.slice(0, 2), tiles.slice(2)];
  const grid = concatSources(halves.map((half) => concatSources(half, { axis: 1 })));
  assertSameTensor(
    await readTensor(grid),
    naiveConcat(
      halves.map((half) => naiveConcat(half, 1)),
      0,
    ),
  );
  assertSameTensor(
    await readTensor(stackSources(tiles.map(watched), { axis: 2 })),
    stack(tiles, { axis: 2 }),
  );
  const [, right] = splitSource(grid, { axis: 1, sizes: [7, 7] });
  assertSameTensor(await readTensor(right), naiveConcat([tiles[1], tiles[3]], 0));
});

function naiveRegion(input, offset, shape) {
  const result = emptySample(input.dtype, shape);
  for (let index = 0; index < result.data.length; index++) {
    let [rest, from, stride] = [index, 0, 1];
    for (let dim = shape.length - 1; dim >= 0; dim--) {
      from += ((rest % shape[dim]) + offset[dim]) * stride;
      rest = Math.floor(rest / shape[dim]);
      stride *= input.shape[dim];
    }
    result.data[index] = input.data[from];
  }
  return result;
}

test('readRegion gives any box', async () => {
  const random = seededRandom(5);
  for (const whole of [[50], [9, 11], [4, 5, 6, 7], [3, 70_000], [200_000, 7], [2, 1_100_000]]) {
    const input = randomTensor('int16', whole);
    for (let round = 0; round < (input.data.length > 1000 ? 4 : 60); round++) {
      const shape = whole.map((extent) => random.int(round % 9 === 8 ? 0 : 1, extent));
      const offset = whole.map((extent, dim) => random.int(0, extent - shape[dim]));
      assertSameTensor(
        await readRegion(watched(input), offset, shape),
        naiveRegion(input, offset, shape),
      );
    }
  }
});

test('a narrow column is not read run by run', async () => {
  const source = watched(randomTensor('float32', [100_000, 4]));
  await readRegion(source, [0, 1], [100_000, 1]);
  expect(source.reads.length).toBeLessThan(4);
});

test('a range or region outside the source is refused', async () => {
  const source = concatSources([randomTensor('int8', [4, 2])]);
  for (const work of [
    () => source.read(7, new Uint8Array(2)),
    () => source.read(-1, new Uint8Array(1)),
    () => source.read(0.5, new Uint8Array(1)),
    () => readRegion(source, [3, 0], [2, 2]),
    () => readRegion(source, [0], [1]),
  ]) {
    await expect(work()).rejects.toMatchObject({ code: 'INVALID_RANGE' });
  }
});

test('a failed read settles only after its neighbours, and an abort stops it', async () => {
  let finished = false;
  const spec = { dtype: 'int8', shape: [2, 2] };
  const slow = {
    ...spec,
    read: () => new Promise((resolve) => setTimeout(resolve, 20)).then(() => (finished = true)),
  };
  const source = concatSources([slow, { ...spec, read: () => Promise.reject(new Error('lost')) }], {
    axis: 1,
  });
  await expect(source.read(0, new Uint8Array(8))).rejects.toThrow('lost');
  expect(finished).toBe(true);
  await expect(source.read(0, new Uint8Array(8), { signal: AbortSignal.abort() })).rejects.toThrow(
    /abort/,
  );
});

test('a read into an array of wider elements is refused', async () => {
  const input = randomTensor('float32', [2, 2], 1);
  for (const source of [toSource(input), concatSources([input, input])]) {
    await expect(source.read(0, new Float32Array(2) as never)).rejects.toMatchObject({
      code: 'INVALID_OUTPUT',
    });
  }
});
