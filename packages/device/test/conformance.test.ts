// One suite, on every backend.
import { createRequire } from 'node:module';
import { useKernel, type Backend } from '@tensorcat/core';
import { createCpuBackend } from '@tensorcat/device';
import { createWebGpuBackend, type WebGpuBackend } from '@tensorcat/device/webgpu';
import {
  assertSameTensor,
  bytesOfSample,
  naiveConcat,
  randomTensor,
  requireChromium,
  requireGpu,
} from '@tensorcat/fixtures';
import { afterAll, describe, expect, test, type TestContext } from 'vitest';
import { openBundledPage } from './browser-page.js';
import { CASES } from './conformance-cases.js';
import { LOW_LIMITS, watchDevice } from './watch-device.js';

type Driver = Pick<Backend, 'concat'> & Partial<Pick<Backend, 'dispose'>>;

// One device and one page serve all drivers: compiling the shaders takes longer than the cases.
let owner: WebGpuBackend | undefined;
let browser: Awaited<ReturnType<typeof openBundledPage>> | undefined;
afterAll(() => Promise.all([owner?.dispose(), browser?.close()]));

/** Self-contained, because it is also sent to the browser as text. */
async function concatResident(gpu: WebGpuBackend, inputs: any[], options: any) {
  const resident = await Promise.all(inputs.map((input) => gpu.upload(input)));
  try {
    const joined = await gpu.concatOnDevice(resident, options);
    resident.push(joined);
    return { ...(await gpu.download(joined)), ranOn: joined.ranOn };
  } finally {
    for (const { buffer } of resident) buffer.destroy();
  }
}

function onCpu(context: TestContext, kernel: 'portable' | 'native'): Driver {
  try {
    useKernel(kernel === 'native' ? createRequire(import.meta.url)('@tensorcat/native') : kernel);
  } catch (error) {
    context.skip(`needs the native addon: ${error}`);
  }
  return { ...createCpuBackend(), dispose: async () => useKernel() };
}

async function onDawn(context: TestContext, resident: boolean, low = false): Promise<Driver> {
  requireGpu(context);
  owner ??= await createWebGpuBackend();
  const device = watchDevice(owner.device, low ? LOW_LIMITS : undefined).device;
  const gpu = await createWebGpuBackend({ device, tileBytes: low ? 3000 : undefined });
  return {
    concat: resident ? (inputs, options) => concatResident(gpu, [...inputs], options) : gpu.concat,
  };
}

async function inChromium(context: TestContext, resident: boolean): Promise<Driver> {
  const { page } = (browser ??= await openBundledPage(requireChromium(context)));
  await page.evaluate(`(globalThis.opening ??= tensorcat.createWebGpuBackend()).then((gpu) => {
    const join = ${resident ? concatResident : '(gpu, inputs, options) => gpu.concat(inputs, options)'};
    globalThis.joinText = async (text) => {
      const { inputs, options } = JSON.parse(text);
      const tensors = inputs.map((input) => tensorcat.tensorFromBytes(input, Uint8Array.from(input.bytes)));
      const { data, code, ...rest } = await join(gpu, tensors, options).catch((error) => error);
      return JSON.stringify(code ? { code } : { ...rest, bytes: [...tensorcat.bytesOf(data)] });
    };
  })`);
  return {
    async concat(tensors, options) {
      const inputs = tensors.map(({ data, ...spec }) => ({
        ...spec,
        bytes: [...bytesOfSample({ data })],
      }));
      const request = JSON.stringify({ inputs, options });
      const reply = JSON.parse(
        await page.evaluate((text) => (globalThis as any).joinText(text), request),
      );
      if (reply.code) throw reply;
      return { ...reply, data: Uint8Array.from(reply.bytes) };
    },
  };
}

const DRIVERS: [
  name: string,
  backend: string,
  open: (context: TestContext) => Driver | Promise<Driver>,
][] = [
  ['the portable kernel', 'portable', (context) => onCpu(context, 'portable')],
  ['the native kernel', 'native', (context) => onCpu(context, 'native')],
  ['Dawn, from the host', 'webgpu', (context) => onDawn(context, false)],
  ['Dawn, on the device', 'webgpu', (context) => onDawn(context, true)],
  ['Dawn under low limits, from the host', 'webgpu', (context) => onDawn(context, false, true)],
  ['Dawn under low limits, on the device', 'webgpu', (context) => onDawn(context, true, true)],
  ['Chromium, from the host', 'webgpu', (context) => inChromium(context, false)],
  ['Chromium, on the device', 'webgpu', (context) => inChromium(context, true)],
];

describe.each(DRIVERS)('%s', (title, backend, open) => {
  let opened: Driver | undefined;
  const driverFor = async (context: TestContext) => (opened ??= await open(context));
  afterAll(() => opened?.dispose?.());

  test.for(Object.keys(CASES))('joins: %s', async (name, context) => {
    const driver = await driverFor(context);
    for (const { inputs, axis, byDefault } of CASES[name]!()) {
      const result = await driver.concat(inputs, byDefault ? {} : { axis });
      assertSameTensor(result, naiveConcat(inputs, axis));
      const neverSent = title.endsWith('from the host') && result.data.length === 0;
      expect(result.ranOn).toMatchObject(
        neverSent ? { device: 'cpu' } : { backend, device: backend === 'webgpu' ? 'gpu' : 'cpu' },
      );
    }
  });

  test("rejects bad input with the operator's codes", async (context) => {
    const driver = await driverFor(context);
    const a = randomTensor('float32', [2, 3]);
    for (const [code, inputs, axis] of [
      ['NO_INPUTS', [], 0],
      ['DTYPE_MISMATCH', [a, randomTensor('int32', [2, 3])], 0],
      ['RANK_MISMATCH', [a, randomTensor('float32', [6])], 0],
      ['SHAPE_MISMATCH', [a, randomTensor('float32', [2, 4])], 0],
      ['INVALID_AXIS', [a, a], 2],
      ['INVALID_TENSOR', [a, { ...a, shape: [3, 3] }], 0],
    ] as const) {
      await expect(driver.concat(inputs, { axis })).rejects.toMatchObject({ code });
    }
  });
});
