// Selection and the lazy source, on Dawn and the FAKE trtexec.
import { readTensor, toSource } from '@tensorcat/core';
import { concatSourcesOn, selectBackend, type SelectOptions } from '@tensorcat/device';
import { createWebGpuBackend } from '@tensorcat/device/webgpu';
import {
  assertSameTensor,
  bytesOfSample,
  naiveConcat,
  randomConcatCase,
  randomTensor,
  requireGpu,
  seededRandom,
  type DTypeName,
} from '@tensorcat/fixtures';
import { expect, test, type TestContext } from 'vitest';
import { fakeTrtexec } from './fake-trtexec.js';

const ABSENT = { path: './absent' };
const maps = (dtype: DTypeName) =>
  [3, 5].map((channels) => randomTensor(dtype, [2, channels, 3, 5], channels));

async function select(context: TestContext, options: SelectOptions) {
  requireGpu(context);
  const fallbacks: string[] = [];
  const backend = await selectBackend({
    ...options,
    onFallback: ({ from, to, reasons }) =>
      fallbacks.push(`${from}>${to}: ${reasons.map(({ rule }) => rule)}`),
  });
  context.onTestFinished(backend.dispose);
  return { backend, fallbacks };
}

test('chooses for each plan, in the order asked', async (context) => {
  const trtexec = fakeTrtexec(context, { version: '10.3.0' });
  const { backend, fallbacks } = await select(context, { prefer: ['dla', 'gpu', 'cpu'], trtexec });
  for (const [dtype, device] of [
    ['float32', 'gpu'],
    ['float16', 'dla'],
  ] as const) {
    const result = await backend.concat(maps(dtype));
    assertSameTensor(result, naiveConcat(maps(dtype), 1));
    expect(result.ranOn.device).toBe(device);
  }
  expect(fallbacks).toEqual(['dla>gpu: dtype']);
  const other = await select(context, { prefer: ['cpu', 'gpu'] });
  expect((await other.backend.concat(maps('int8'))).ranOn.device).toBe('cpu');
});

test('a missing device and a failed build each fall back, with the CPU last', async (context) => {
  const overfull = fakeTrtexec(context, { version: '10.3.0', fault: 'overfull' });
  for (const [trtexec, rule] of [
    [ABSENT, 'unavailable'],
    [overfull, 'failed'],
  ] as const) {
    const { backend, fallbacks } = await select(context, { prefer: ['dla'], trtexec });
    expect(backend.check(maps('float16'))).toEqual([]);
    expect((await backend.concat(maps('float16'))).ranOn.device).toBe('cpu');
    expect(fallbacks).toEqual([`dla>cpu: ${rule}`]);
  }
});

test('with fallback: false it fails with the reasons', async (context) => {
  const trtexec = fakeTrtexec(context, { version: '10.3.0' });
  const { backend, fallbacks } = await select(context, {
    prefer: ['dla', 'cpu'],
    fallback: false,
    trtexec,
  });
  const inputs = [randomTensor('float32', [1, 2, 3, 4])];
  const reasons = [{ rule: 'input-count' }, { rule: 'dtype' }];
  expect(backend.check(inputs)).toMatchObject(reasons);
  await expect(backend.concat(inputs)).rejects.toMatchObject({ code: 'BACKEND_REFUSED', reasons });
  expect(backend.wholePlansOnly).toBe(true);
  expect(fallbacks).toEqual([]);
});

test("the caller's mistakes are errors, not fallbacks", async (context) => {
  const { backend, fallbacks } = await select(context, { prefer: ['dla'], trtexec: ABSENT });
  await expect(backend.concat(maps('int8'), { axis: 0 })).rejects.toMatchObject({
    code: 'SHAPE_MISMATCH',
  });
  expect(fallbacks).toEqual([]);
  for (const prefer of [[], ['tpu'], 'gpu', undefined] as any) {
    await expect(selectBackend({ prefer })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  }
});

test('the lazy source gives any range, in tiles within the bound', async (context) => {
  const { backend } = await select(context, { prefer: ['gpu'], fallback: false });
  for (let seed = 0; seed < 40; seed++) {
    const { inputs, axis } = randomConcatCase(seed);
    const expected = bytesOfSample(naiveConcat(inputs, axis));
    const random = seededRandom(seed);
    const tileBytes = random.int(1, 50) + Math.floor(expected.length / 9);
    const watched = inputs.map((input) => ({
      ...toSource(input),
      read: (at: number, into: Uint8Array) => (
        expect(into.length).toBeLessThanOrEqual(tileBytes),
        toSource(input).read(at, into)
      ),
    }));
    const source = concatSourcesOn(backend, watched, { axis, tileBytes });
    const start = random.int(0, expected.length);
    const into = Buffer.alloc(random.int(0, expected.length - start));
    await source.read(start, into);
    expect(into.equals(expected.subarray(start, start + into.length))).toBe(true);
    expect(source.ranOn.map(({ device }) => device)).toEqual(into.length > 0 ? ['gpu'] : []);
  }
});

test('the lazy source runs trtexec once, on the whole plan', async (context) => {
  const trtexec = fakeTrtexec(context, { version: '10.3.0' });
  const { backend } = await select(context, { prefer: ['dla'], trtexec });
  const source = concatSourcesOn(backend, maps('float16'), { tileBytes: 16 });
  for (const result of await Promise.all([readTensor(source), readTensor(source)])) {
    assertSameTensor(result, naiveConcat(maps('float16'), 1));
  }
  expect(trtexec.runs()).toHaveLength(1);
  expect(source.ranOn).toEqual([{ backend: 'trtexec', device: 'dla' }]);
});

test('the lazy source goes on after the device is lost, and reports both places', async (context) => {
  requireGpu(context);
  const { device } = await createWebGpuBackend();
  const { backend, fallbacks } = await select(context, { prefer: ['gpu'], webgpu: { device } });
  const source = concatSourcesOn(backend, maps('int8'));
  await source.read(0, new Uint8Array(10));
  device.destroy();
  for (const result of await Promise.all([readTensor(source), readTensor(source)])) {
    assertSameTensor(result, naiveConcat(maps('int8'), 1));
  }
  expect(source.ranOn.map((place) => place.device)).toEqual(['gpu', 'cpu']);
  expect(fallbacks).toEqual(['gpu>cpu: failed']);
});
