import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createWebGpuBackend } from '@tensorcat/device/webgpu';
import {
  assertSameTensor,
  bytesOfSample,
  naiveConcat,
  randomBytes,
  randomTensor,
  requireGpu,
  seededRandom,
} from '@tensorcat/fixtures';
import { expect, test, type TestContext } from 'vitest';
import { watchDevice } from './watch-device.js';

const [COPY_SRC, COPY_DST, STORAGE] = [4, 8, 128];

async function open(context: TestContext) {
  requireGpu(context);
  const owner = await createWebGpuBackend();
  context.onTestFinished(owner.dispose);
  const { device, seen } = watchDevice(owner.device);
  const gpu = await createWebGpuBackend({ device });
  const uploadAll = (inputs: any[]) => Promise.all(inputs.map((input) => gpu.upload(input)));
  return { gpu, owner, seen, uploadAll };
}

const floats = (...shapes: number[][]) =>
  shapes.map((shape, seed) => randomTensor('float32', shape, seed));

test('one more input, or other shapes, compile no new pipeline', async (context) => {
  const { gpu, seen, uploadAll } = await open(context);
  for (const [count, shape] of [
    [400, [1, 696]],
    [401, [1, 696]],
    [400, [2, 696]],
    [401, [2, 696]],
    [3, [50, 12]],
  ] as const) {
    const inputs = floats(...Array(count).fill(shape));
    await gpu.concat(inputs, { axis: 1 });
    await gpu.concatOnDevice(await uploadAll(inputs), { axis: 1 });
    expect(seen.pipelines).toHaveLength(shape[0] === 1 ? 0 : 1);
  }
});

test('long aligned runs are copied, and the rest takes the widest loads', async (context) => {
  const { gpu, seen, uploadAll } = await open(context);
  const long = gpu.adapter.software ? 2 ** 12 : 2 ** 18;
  await gpu.concatOnDevice(await uploadAll(floats([3, 2 * long], [3, long])), { axis: 1 });
  expect(seen).toMatchObject({ copiedBytes: 9 * long * 4, dispatches: 0 });
  for (const width of [32, 24, 12, 6]) {
    const input = randomTensor('uint8', [5, width]);
    await gpu.concatOnDevice(await uploadAll([input, input]), { axis: 1 });
  }
  expect(seen).toMatchObject({ copiedBytes: 9 * long * 4, dispatches: 4 });
  expect(seen.pipelines.map((label) => /\d+/.exec(label)![0])).toEqual(['16', '8', '4', '1']);
});

test('on hardware, only a row of 1 MiB or more gets a copy command of its own', async (context) => {
  const { owner, uploadAll } = await open(context);
  const { device, seen } = watchDevice(owner.device, {});
  const gpu = await createWebGpuBackend({ device });
  const inputs = floats([2, 2 ** 18], [2, 2 ** 14]);
  const joined = await gpu.concatOnDevice(await uploadAll(inputs), { axis: 1 });
  expect(seen).toMatchObject({ copiedBytes: 2 ** 21, dispatches: 1 });
  assertSameTensor(await gpu.download(joined), naiveConcat(inputs, 1));
});

test('passes the 128 MiB binding limit, from the host and on the device', async (context) => {
  const { gpu, uploadAll } = await open(context);
  expect(gpu.device.limits).toMatchObject({
    maxStorageBufferBindingSize: 2 ** 27,
    maxBufferSize: 2 ** 28,
  });
  const inputs = floats([131, 256_000], [1, 256_000]);
  const data = Buffer.concat(inputs.map(bytesOfSample));
  assertSameTensor(await gpu.concat(inputs, { axis: 0 }), {
    dtype: 'float32',
    shape: [132, 256_000],
    data,
  });

  // The same buffer as short rows, which need the shader and so the bindings.
  const [wide, narrow] = await uploadAll([inputs[0], randomTensor('float32', [131_000, 4])]);
  const joined = await gpu.concatOnDevice([{ ...wide!, shape: [131_000, 256] }, narrow!], {
    axis: 1,
  });
  expect(joined.buffer.size).toBeGreaterThan(2 ** 27);
  const [found, last] = [await gpu.download(joined), await gpu.download(narrow!)].map(
    bytesOfSample,
  );
  for (let row = 0; row < 131_000; row++) {
    const at = row * 1040;
    const differs =
      found!.compare(data, row * 1024, (row + 1) * 1024, at, at + 1024) ||
      found!.compare(last!, row * 16, (row + 1) * 16, at + 1024, at + 1040);
    if (differs) expect.fail(`row ${row} differs`);
  }
});

test('passes the 256 MiB buffer limit from the host, and says why not on the device', async (context) => {
  const { gpu } = await open(context);
  const [input] = floats([2, 2 ** 23 + 1]);
  const inputs = Array(4).fill(input);
  const found = bytesOfSample(await gpu.concat(inputs, { axis: 1 }));
  expect(found.length).toBeGreaterThan(2 ** 28);
  const run = found.length / 8;
  for (let at = 0; at < 8; at++) {
    const row = bytesOfSample(input!).subarray(at < 4 ? 0 : run, at < 4 ? run : undefined);
    expect(found.subarray(at * run, (at + 1) * run).equals(row)).toBe(true);
  }
  await expect(gpu.concatOnDevice(Array(4).fill(await gpu.upload(input!)))).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
    message: expect.stringContaining('maxBufferSize'),
  });
});

test("joins views of the caller's buffers at any offset into out, and leaves the rest of it", async (context) => {
  const { gpu } = await open(context);
  const random = seededRandom(7);
  const [pool, dirt] = [randomBytes(4096, 1), randomBytes(8192, 2)];
  const [buffer, out] = [STORAGE, STORAGE | COPY_SRC].map((usage, at) =>
    gpu.device.createBuffer({ size: 4096 * (at + 1), usage: usage | COPY_DST }),
  ) as [GPUBuffer, GPUBuffer];
  gpu.device.queue.writeBuffer(buffer, 0, new Uint8Array(pool));
  for (let round = 0; round < 60; round++) {
    const [rows, unit] = [random.int(1, 9), random.pick([1, 1, 4, 8, 16])];
    const views = Array.from({ length: random.int(1, 9) }, () => {
      const [width, byteOffset] = [random.int(0, 5) * unit, random.int(0, 200) * unit];
      const data = pool.subarray(byteOffset, byteOffset + rows * width);
      return { dtype: 'uint8' as const, shape: [rows, width], buffer, byteOffset, data };
    });
    gpu.device.queue.writeBuffer(out, 0, new Uint8Array(dirt));
    const joined = await gpu.concatOnDevice(views, { axis: 1, out });
    expect(joined.buffer).toBe(out);
    const expected = naiveConcat(views, 1);
    assertSameTensor(await gpu.download(joined), expected);
    const byteOffset = expected.data.length;
    const rest = { dtype: 'uint8' as const, shape: [8192 - byteOffset] };
    assertSameTensor(await gpu.download({ ...rest, buffer: out, byteOffset }), {
      ...rest,
      data: dirt.subarray(byteOffset),
    });
  }
});

test('destroys its own buffers, and neither a result nor a shared device', async (context) => {
  const { gpu, owner, seen, uploadAll } = await open(context);
  const inputs = floats([4, 3], [4, 2]);
  await gpu.concat(inputs, { axis: 1 });
  expect(seen.live.size).toBe(0);
  const resident = await uploadAll(inputs);
  const joined = await gpu.concatOnDevice(resident, { axis: 1 });
  await gpu.dispose();
  expect(seen.live).toEqual(new Set([...resident, joined].map(({ buffer }) => buffer)));
  assertSameTensor(await owner.download(joined), naiveConcat(inputs, 1));
  await expect(gpu.concat(inputs, { axis: 1 })).rejects.toThrow('disposed');
});

test('a validation error rejects its own call and no other', async (context) => {
  const { gpu, seen, uploadAll } = await open(context);
  const [good, gone] = await uploadAll(floats([4, 3], [4, 2]));
  gone!.buffer.destroy();
  const calls = [good!, gone!, good!].map((other) =>
    gpu.concatOnDevice([good!, other], { axis: 1 }),
  );
  expect(await Promise.allSettled(calls)).toMatchObject([
    { status: 'fulfilled' },
    { reason: { code: 'DEVICE_ERROR', message: expect.stringContaining('destroyed') } },
    { status: 'fulfilled' },
  ]);
  expect(seen.live.size).toBe(3);
  await expect(gpu.download(gone!)).rejects.toMatchObject({ code: 'DEVICE_ERROR' });
});

test('out-of-memory rejects the call', async (context) => {
  const { gpu, uploadAll } = await open(context);
  const inputs = await uploadAll(floats([4, 3], [4, 2]));
  // The report is injected, because really exhausting a software adapter would exhaust the machine.
  const reports: unknown[] = [{ message: 'Not enough memory left.' }];
  const device = new Proxy(gpu.device, {
    get: (real, name) =>
      name === 'popErrorScope'
        ? () => real.popErrorScope().then((error) => reports.pop() ?? error)
        : Reflect.get(real, name),
  });
  const short = await createWebGpuBackend({ device });
  await expect(short.concatOnDevice(inputs, { axis: 1 })).rejects.toMatchObject({
    code: 'DEVICE_OUT_OF_MEMORY',
  });
  expect((await short.concatOnDevice(inputs, { axis: 1 })).shape).toEqual([4, 5]);
});

test('the loss of the device rejects calls in flight and later ones', async (context) => {
  const { gpu, uploadAll } = await open(context);
  const inputs = floats([400, 3], [400, 2]);
  const resident = await uploadAll(inputs);
  const calls: Promise<unknown>[] = [gpu.concat(inputs, { axis: 1 }), gpu.download(resident[0]!)];
  gpu.device.destroy();
  calls.push(gpu.concatOnDevice(resident, { axis: 1 }), gpu.upload(inputs[0]!));
  const outcomes = await Promise.allSettled(calls);
  expect(outcomes.map((outcome: any) => outcome.reason?.code)).toEqual(
    Array(4).fill('DEVICE_LOST'),
  );
  expect(gpu.check(inputs, { axis: 1 })).toMatchObject([{ rule: 'unavailable' }]);
});

test('says what is wrong with a buffer or an option', async (context) => {
  const { gpu, uploadAll } = await open(context);
  const [host] = floats([4, 3]);
  const [good] = await uploadAll([host]);
  const make = (size: number, usage: number) => gpu.device.createBuffer({ size, usage });
  for (const [input, out, message] of [
    [host, undefined, /input 1 has no GPUBuffer.*upload/],
    [{ ...good, buffer: make(44, STORAGE) }, undefined, /44 bytes, but needs 48/],
    [{ ...good, buffer: make(48, COPY_SRC) }, undefined, /usage STORAGE/],
    [{ ...good, byteOffset: -4 }, undefined, /byteOffset -4/],
    [good, good!.buffer, /out is also an input/],
    [good, make(48, STORAGE | COPY_DST), /out has a buffer of 48 bytes, but needs 96/],
  ] as any) {
    await expect(gpu.concatOnDevice([good, input], { out })).rejects.toThrow(message);
  }
  await expect(createWebGpuBackend({ device: {} as any })).rejects.toMatchObject({
    code: 'INVALID_OPTION',
  });
  await expect(gpu.concat([host!], { signal: AbortSignal.abort('stop') })).rejects.toBe('stop');
});

test('names the adapter, and says whether it is a software one', async (context) => {
  const { gpu } = await open(context);
  const { vendor, isFallbackAdapter } = gpu.device.adapterInfo;
  expect(gpu.adapter.name).toContain(vendor);
  const software = isFallbackAdapter || /llvmpipe/.test(gpu.adapter.name);
  expect((await gpu.concat(floats([1], [1]))).ranOn).toEqual({
    backend: 'webgpu',
    device: 'gpu',
    software,
  });
});

test('a process survives garbage collection, and exits by itself after dispose', async (context) => {
  requireGpu(context);
  const script = `
    import { createWebGpuBackend } from '@tensorcat/device/webgpu';
    const gpu = await createWebGpuBackend();
    const input = { dtype: 'int8', shape: [2, 1], data: Int8Array.of(1, 2) };
    gc();
    console.log((await gpu.concat([input, input], { axis: 1 })).data.join());
    await gpu.dispose();
    await gpu.dispose();
    gc();`;
  const args = ['--expose-gc', '--input-type=module', '-e', script];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 60_000 });
  expect(stdout).toBe('1,1,2,2\n');
});

test('without the webgpu package, the error gives the install command', async () => {
  const hook = `export const resolve = (name, from, next) => next(name === 'webgpu' ? 'not-installed' : name, from)`;
  const script = `
    (await import('node:module')).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    const { createWebGpuBackend } = await import('@tensorcat/device/webgpu');
    await createWebGpuBackend().catch(({ code, message }) => console.log(code, message));`;
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--input-type=module',
    '-e',
    script,
  ]);
  expect(stdout).toMatch(/^MISSING_DEPENDENCY .*npm install webgpu@0.6.2/);
});
