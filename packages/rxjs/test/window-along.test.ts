import { split } from '@tensorcat/core';
import { ALL_DTYPES, assertSameTensor, randomTensor, seededRandom } from '@tensorcat/fixtures';
import { fromSource, pacedMap, windowAlong } from '@tensorcat/rxjs';
import { EMPTY, from, map, of, skip } from 'rxjs';
import { expect, test } from 'vitest';
import { all, counted, cutUp, failure, ints, sleep } from './support.js';

test('how the input is cut never changes the windows', async () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seededRandom(seed);
    const dims = Array.from({ length: random.int(1, 3) }, () => random.int(1, 4));
    const axis = random.int(0, dims.length - 1);
    const [length, size, hop] = [random.int(0, 120), random.int(1, 50), random.int(1, 60)];
    const input = randomTensor(random.pick(ALL_DTYPES), dims.with(axis, length), seed);
    const pieces = cutUp(input, axis, random, random.pick([2, 9, 100]));
    const windows = await all(from(pieces).pipe(windowAlong({ axis, size, hop })));
    const starts = [];
    for (let start = 0; start < length; start += hop) {
      starts.push(start);
      if (start + size >= length) break;
    }
    expect(windows.map(({ start }) => start)).toEqual(starts);
    for (const window of windows) {
      const filled = Math.min(size, length - window.start);
      const sizes = [window.start, filled, length - window.start - filled];
      assertSameTensor(window, split(input, { axis, sizes })[1]);
      expect(window.filled).toBe(filled);
    }
  }
});

test('the last partial window is kept, padded, dropped or an error', async () => {
  const windows = (partial) =>
    of(ints([1, 2, 3, 4, 5, 6], [2, 3])).pipe(
      windowAlong({ axis: 1, size: 2, partial }),
      map(({ data, filled }) => `${data}/${filled}`),
    );
  expect(await all(windows('keep'))).toEqual(['1,2,4,5/2', '3,6/1']);
  expect(await all(windows('pad'))).toEqual(['1,2,4,5/2', '3,0,6,0/1']);
  expect(await all(windows('drop'))).toEqual(['1,2,4,5/2']);
  expect(await failure(windows('error'))).toMatchObject({
    code: 'PARTIAL_WINDOW',
    found: 1,
    expected: 2,
  });
  expect(await all(EMPTY.pipe(windowAlong({ size: 2, partial: 'error' })))).toEqual([]);
});

test('the source waits for the windows of its last piece', async () => {
  const counter = counted(3, () => ints([1, 2, 3, 4]));
  const pulled = counter.source.pipe(
    windowAlong({ size: 2 }),
    pacedMap(() => sleep(1).then(() => counter.pulled)),
  );
  expect(await all(pulled)).toEqual([1, 1, 2, 2, 3, 3]);
});

test('bad options and chunks are refused', async () => {
  for (const options of [
    undefined,
    { size: 0 },
    { size: 2, hop: 0.5 },
    { size: 2, partial: 'zero' },
  ]) {
    expect(() => windowAlong(options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
  }
  const holed = fromSource(ints([1, 2, 3]), { chunkBytes: 4 }).pipe(
    skip(1),
    windowAlong({ size: 2 }),
  );
  expect((await failure(holed)).message).toMatch(/out of order/);
});
