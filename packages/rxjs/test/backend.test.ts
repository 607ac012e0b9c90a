import { toSource } from '@tensorcat/core';
import { selectBackend } from '@tensorcat/device';
import { assertSameTensor, naiveConcat, randomConcatCase, randomTensor } from '@tensorcat/fixtures';
import { collect, concatAlong, concatFrom, zipConcat } from '@tensorcat/rxjs';
import { from, lastValueFrom, of } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { all, failure, ints, never } from './support.js';

/** Stands in for a device. @tensorcat/device runs these operators on its real WebGPU backend. */
const fakeGpu = () => ({
  name: 'fake',
  check: () => [],
  concat: vi.fn(async (inputs, { axis }) => ({
    ...naiveConcat(inputs, axis),
    ranOn: { backend: 'fake', device: 'gpu' },
  })),
  dispose: vi.fn(),
});

const devices = (chunks) => chunks.map(({ ranOn }) => ranOn.device).join();

test('a backend gives the same result, and is not disposed', async () => {
  const backend = fakeGpu();
  for (let seed = 0; seed < 60; seed++) {
    const { inputs, axis } = randomConcatCase(seed);
    const expected = naiveConcat(inputs, axis);
    const values = inputs.map((input, at) => (at % 2 ? toSource(input) : input));
    const options = {
      axis,
      backend,
      chunkBytes: 8 + Math.floor(expected.data.byteLength / (1 + (seed % 9))),
    };
    for (const joined of [concatFrom(values, options), from(values).pipe(concatAlong(options))]) {
      backend.concat.mockClear();
      const chunks = await all(joined);
      assertSameTensor(await lastValueFrom(from(chunks).pipe(collect())), expected);
      expect(backend.concat).toHaveBeenCalledTimes(
        chunks.filter(({ ranOn }) => ranOn.device === 'gpu').length,
      );
    }
  }
  expect(backend.dispose).not.toHaveBeenCalled();
});

test('cutting one input is reported as host work', async () => {
  const inputs = [ints([1]), ints([2]), ints([3, 4, 5])];
  const options = { backend: fakeGpu(), chunkBytes: 8 };
  expect(devices(await all(from(inputs).pipe(concatAlong(options))))).toBe('gpu,cpu,cpu,cpu');
  expect(devices(await all(concatFrom(inputs, options)))).toBe('gpu,cpu,cpu');
  const side = of(ints([1, 2, 3], [3, 1]));
  expect(devices(await all(zipConcat([side, side], { ...options, axis: 1, size: 2 })))).toBe(
    'gpu,gpu',
  );
});

test('a selected backend says where it ran', async () => {
  const backend = await selectBackend({ prefer: ['cpu'] });
  const inputs = [randomTensor('float16', [4, 3], 1), randomTensor('float16', [4, 1], 2)];
  const [chunk] = await all(concatFrom(inputs, { axis: 1, backend }));
  assertSameTensor(chunk, naiveConcat(inputs, 1));
  expect(chunk.ranOn.device).toBe('cpu');
  await backend.dispose();
});

test('a backend for whole plans takes no chunks', () => {
  const options = { axis: 1, backend: { ...fakeGpu(), wholePlansOnly: true } };
  expect(() => concatAlong(options)).toThrow(/takes whole plans/);
  expect(() => concatFrom([ints([1])], options)).toThrow(/takes whole plans/);
  expect(() => zipConcat([of(ints([1]))], options)).toThrow(/takes whole plans/);
});

test("a backend's error reaches the subscriber, and unsubscribing aborts its work", async () => {
  const backend = fakeGpu();
  const joined = of(ints([1]), ints([2])).pipe(concatAlong({ backend }));
  backend.concat.mockRejectedValueOnce(new Error('device lost'));
  expect((await failure(joined)).message).toBe('device lost');
  backend.concat.mockImplementation(never);
  joined.subscribe().unsubscribe();
  expect(backend.concat.mock.lastCall[1]).toMatchObject({ chunk: true, signal: { aborted: true } });
});
