// Against the FAKE trtexec: these show that we keep to the documentation, not that hardware agrees.
import { existsSync } from 'node:fs';
import { createTrtexecBackend, planTrtexec, type TrtexecOptions } from '@tensorcat/device/dla';
import { assertSameTensor, naiveConcat, randomTensor, type DTypeName } from '@tensorcat/fixtures';
import { expect, test, vi, type TestContext } from 'vitest';
import { fakeTrtexec, type FakeSettings } from './fake-trtexec.js';

const maps = (dtype: DTypeName) =>
  [19, 35].map((channels) => randomTensor(dtype, [2, channels, 3, 5], channels));

async function open(
  context: TestContext,
  settings: FakeSettings,
  options: TrtexecOptions = { dlaCore: 0 },
) {
  const { path, runs } = fakeTrtexec(context, settings);
  const backend = await createTrtexecBackend({ path, ...options });
  context.onTestFinished(backend.dispose);
  return { backend, runs };
}

test.for([
  ['8.6.11', 1, 'float16', '--useDLACore=1 --fp16 --inputIOFormats=fp16:chw16'],
  ['8.6.2', 0, 'int8', '--outputIOFormats=int8:chw32 --calib=scales.cache'],
  ['10.3.0', 0, 'float16', '--outputIOFormats=fp16:chw16'],
  ['10.7.0', 0, 'int8', '--int8 --inputIOFormats=int8:chw32'],
  ['11.4.1', 0, 'float16', '--outputIOFormats=chw16 --includeDataTransfers'],
  ['11.4.1', 0, 'int8', '--inputIOFormats=chw32'],
  ['8.6.1', undefined, 'float16', '--fp16 --inputIOFormats=fp16:chw '],
  ['8.6.1', undefined, 'int32', '--dumpRawBindingsToFile'],
  ['10.3.0', undefined, 'bfloat16', '--stronglyTyped'],
  ['10.11.0', undefined, 'int8', '--int8'],
  ['11.1.0', undefined, 'int64', '--includeDataTransfers'],
] as const)('fake %s, DLA core %s, %s', async ([version, dlaCore, dtype, flags], context) => {
  const { backend, runs } = await open(context, { version, fault: 'dirty-padding' }, { dlaCore });
  expect(backend.version).toBe(version);
  const inputs = maps(dtype);
  const result = await backend.concat(inputs, { scales: [0.5, 0.5] });
  assertSameTensor(result, naiveConcat(inputs, 1));
  expect(result.ranOn).toEqual({
    backend: 'trtexec',
    device: dlaCore === undefined ? 'gpu' : 'dla',
  });
  expect(runs()[0]!.args.join(' ')).toContain(flags);
  expect(existsSync(runs()[0]!.cwd)).toBe(false);
});

test('on the GPU, empty inputs are left out, and an empty output is host work', async (context) => {
  const { backend, runs } = await open(context, { version: '10.3.0' }, {});
  const inputs = [0, 5, 0].map((rows) => randomTensor('bool', [1, 8, rows, 3]));
  assertSameTensor(await backend.concat(inputs, { axis: 2 }), naiveConcat(inputs, 2));
  expect((await backend.concat([inputs[0]!, inputs[0]!])).ranOn.device).toBe('cpu');
  expect(runs()).toHaveLength(1);
});

test.for([
  ['overfull', 'gpu'],
  ['untagged', 'unknown'],
] as const)('placement: %s is %s', async ([fault, device], context) => {
  const { backend } = await open(
    context,
    { version: '10.3.0', fault },
    { dlaCore: 0, gpuFallback: true },
  );
  expect((await backend.concat(maps('float16'))).ranOn.device).toBe(device);
});

test.for([
  [{ dlaCores: 0 }, 'failed with status 1: Cannot create DLA engine, 0 not available'],
  [{ fault: 'crash' }, 'was ended by SIGKILL'],
  [{ fault: 'no-output' }, 'wrote no y.output.2.54.3.5.fp16.raw'],
  [{ fault: 'short-output' }, 'wrote 3838 bytes'],
] as const)('a failure gives its reason: %j', async ([settings, reason], context) => {
  const { backend, runs } = await open(context, { version: '10.3.0', ...settings });
  const message = expect.stringContaining(reason);
  await expect(backend.concat(maps('float16'))).rejects.toMatchObject({
    code: 'TRTEXEC_FAILED',
    message,
  });
  expect(existsSync(runs()[0]!.cwd)).toBe(false);
});

test('a run that hangs is ended by the timeout', async (context) => {
  const options = { dlaCore: 0, version: '10.3', timeoutMs: 200 };
  const { backend } = await open(context, { version: '10.3.0', fault: 'hang' }, options);
  await expect(backend.concat(maps('float16'))).rejects.toThrow('did not finish in 200 ms');
});

test('an abort, and dispose, end the process and remove its folder', async (context) => {
  const { backend, runs } = await open(context, { version: '10.3.0', fault: 'hang' });
  const stop = new AbortController();
  const calls = [stop.signal, undefined].map((signal) =>
    backend.concat(maps('float16'), { signal }).catch((error) => error),
  );
  await vi.waitUntil(() => runs().length === 2, { timeout: 60_000 });
  stop.abort('enough');
  expect(await calls[0]).toBe('enough');
  await backend.dispose();
  expect((await calls[1]).message).toContain('disposed');
  for (const { pid, cwd } of runs()) {
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');
    expect(existsSync(cwd)).toBe(false);
  }
});

test('what TensorRT cannot do is refused without a run', async (context) => {
  const { backend, runs } = await open(context, { version: '8.6.1' });
  await expect(backend.concat(maps('float32'))).rejects.toMatchObject({
    code: 'BACKEND_REFUSED',
    reasons: [{ rule: 'dtype' }],
  });
  expect(backend.check(maps('int8'), { scales: [0.1, 0.2] })).toMatchObject([{ rule: 'scales' }]);
  expect(runs()).toEqual([]);
  expect(() => planTrtexec(maps('int64'), { version: '8.6' })).toThrow('has no int64');
  expect(() => planTrtexec(maps('float64'), { version: '10.3' })).toThrow('not float64');
});

test('says why there is no usable trtexec', async (context) => {
  await expect(open(context, { version: '10.13.0' })).rejects.toThrow('10.13.0 has no DLA support');
  await expect(open(context, { version: '8.5.2' })).rejects.toThrow('too old');
  await expect(createTrtexecBackend({ path: './absent' })).rejects.toMatchObject({
    code: 'DEVICE_UNAVAILABLE',
  });
  await expect(createTrtexecBackend({ path: process.execPath })).rejects.toThrow(
    "did not print TensorRT's version",
  );
});

test('10,000 inputs fit in one argument on Linux', () => {
  const { args } = planTrtexec(Array(10_000).fill({ dtype: 'float32', shape: [1] }), {
    version: '10.3',
  });
  expect(Math.max(...args.map((arg) => arg.length))).toBeLessThan(2 ** 17);
});
