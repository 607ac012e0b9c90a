// `doctor --test`: seeded joins on each backend that this machine has, and the speed of its GPU.
import {
  activeKernel,
  allocate,
  DTYPES,
  isTensorcatError,
  useKernel,
  type Backend,
  type TensorSpec,
} from '@tensorcat/core';
import { bytesOf } from '@tensorcat/core/internal';
import { createCpuBackend } from '@tensorcat/device';
import { createTrtexecBackend } from '@tensorcat/device/dla';
import { createWebGpuBackend, type WebGpuBackend } from '@tensorcat/device/webgpu';
import { printJson, printResult } from '../terminal/print.js';
import { formatSpec } from '../terminal/text.js';
import { seededTensor } from './operands.js';

interface Result {
  status: 'passed' | 'failed' | 'missing';
  detail: string;
  software?: boolean;
  /** Of the bytes that are written. The first is a plain copy. */
  bandwidth?: { work: string; bytesPerSecond: number }[];
}

/** Each is joined on axis 1. */
type Join = TensorSpec[];

function joinsOf(...lists: number[][][]): Join[] {
  return DTYPES.flatMap((dtype) => lists.map((list) => list.map((shape) => ({ dtype, shape }))));
}

const rowsOf = (rows: number, ...widths: number[]): number[][] => widths.map((n) => [rows, n]);
const JOINS = [
  ...joinsOf(...[1, 2, 4, 8, 16].map((n) => rowsOf(301, n, 3 * n, 67 * n)), rowsOf(1, 5, 1026)),
  // Long runs take other paths: threads on the CPU, and buffer copies on a GPU.
  ...joinsOf(rowsOf(2, 2 ** 20, 2 ** 20 + 4), rowsOf(1, 2 ** 21 + 1, 3)).filter(
    ([first]) => first!.dtype === 'uint8',
  ),
];
/** trtexec builds an engine for each join, so it gets few. Channels fill a block, and fail to. */
const TRTEXEC_JOINS = joinsOf([32, 3, 18].map((channels) => [2, channels, 7, 5]));

/** Compares with a row-by-row copy, which shares no code with any backend. */
async function checkJoins(backend: Backend, all: Join[]): Promise<Result> {
  const joins = all.filter((join) => backend.check(join, { axis: 1 }).length === 0);
  for (const [seed, join] of joins.entries()) {
    const inputs = join.map((spec, at) => seededTensor(spec, seed * join.length + at));
    const found = bytesOf((await backend.concat(inputs, { axis: 1 })).data);
    const rows = join[0]!.shape[0]!;
    const rowOfEach = (_: unknown, row: number): Uint8Array[] =>
      inputs.map(({ data }) =>
        bytesOf(data, (row * data.byteLength) / rows, data.byteLength / rows),
      );
    const expected = Buffer.concat(Array.from({ length: rows }, rowOfEach).flat());
    if (expected.equals(found)) continue;
    const at = expected.findIndex((byte, index) => byte !== found[index]);
    const detail = `Byte ${at} of ${join.map(formatSpec).join(' + ')} is ${found[at]}, not ${expected[at]}.`;
    return { status: 'failed', detail };
  }
  return { status: 'passed', detail: `${joins.length} joins are right, bit for bit.` };
}

async function measure(gpu: WebGpuBackend): Promise<Result['bandwidth']> {
  const { device, adapter } = gpu;
  const [bytes, repeats] = adapter.software ? [2 ** 21, 1] : [2 ** 26, 20];
  const zeros = allocate({ dtype: 'uint8', shape: [bytes] });
  const [{ buffer }, { buffer: out }] = [await gpu.upload(zeros), await gpu.upload(zeros)];
  async function copy(): Promise<unknown> {
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, out, 0, bytes);
    return device.queue.submit([encoder.finish()]);
  }
  const joins = [
    [bytes / 2, bytes / 2],
    [3072, 1024],
    [3, 1],
  ].map(([a = 0, b = 0]) => {
    const rows = bytes / (a + b);
    const inputs = [
      { dtype: 'uint8' as const, shape: [rows, a], buffer },
      { dtype: 'uint8' as const, shape: [rows, b], buffer, byteOffset: rows * a },
    ];
    const work = inputs.map(formatSpec).join(' + ');
    return { work, run: () => gpu.concatOnDevice(inputs, { axis: 1, out }) };
  });
  const bandwidth: Result['bandwidth'] = [];
  for (const { work, run } of [{ work: 'plain copy', run: copy }, ...joins]) {
    let best = Infinity;
    for (let round = 0; round < 5; round++) {
      const start = performance.now();
      await Promise.all(Array.from({ length: repeats }, run));
      await device.queue.onSubmittedWorkDone();
      best = Math.min(best, performance.now() - start);
    }
    bandwidth.push({ work, bytesPerSecond: Math.round((1000 * bytes * repeats) / best) });
  }
  return bandwidth;
}

async function testKernel(name: 'native' | 'portable'): Promise<Result> {
  useKernel(name === 'portable' ? name : undefined);
  const { name: active, reason = '' } = activeKernel();
  if (active !== name) return { status: 'missing', detail: reason };
  return checkJoins(createCpuBackend(), JOINS);
}

async function testWebGpu(): Promise<Result> {
  const gpu = await createWebGpuBackend();
  try {
    const { name, software } = gpu.adapter;
    const { status, detail } = await checkJoins(gpu, JOINS);
    const adapter = `The adapter is ${name}${software ? ', which is software and not a GPU' : ''}.`;
    return { status, detail: `${detail} ${adapter}`, software, bandwidth: await measure(gpu) };
  } finally {
    await gpu.dispose();
  }
}

async function testTrtexec(dlaCore?: number): Promise<Result> {
  const backend = await createTrtexecBackend({ dlaCore });
  return checkJoins(backend, TRTEXEC_JOINS).finally(backend.dispose);
}

function failure(error: unknown): Result {
  const { message } = error as Error;
  // Only a build shows that there is no DLA core. These are trtexec's words for it.
  const isMissing =
    isTensorcatError(error, 'DEVICE_UNAVAILABLE') ||
    isTensorcatError(error, 'MISSING_DEPENDENCY') ||
    /Cannot create DLA engine/.test(message);
  return { status: isMissing ? 'missing' : 'failed', detail: message };
}

export async function selfTest({ json }: { json?: boolean }): Promise<void> {
  const results: Result[] = [];
  for (const [backend, test] of Object.entries({
    'native kernel': () => testKernel('native'),
    'portable kernel': () => testKernel('portable'),
    WebGPU: testWebGpu,
    'trtexec, GPU': () => testTrtexec(),
    'trtexec, DLA': () => testTrtexec(0),
  })) {
    const result = { backend, ...(await test().catch(failure)) };
    results.push(result);
    if (json) continue;
    const { status, detail, bandwidth = [] } = result;
    printResult(`${backend.padEnd(15)}  ${status.padEnd(7)}  ${detail}`);
    for (const { work, bytesPerSecond } of bandwidth) {
      const share = Math.round((100 * bytesPerSecond) / bandwidth[0]!.bytesPerSecond);
      const rate = (bytesPerSecond / 1e9).toFixed(2).padStart(8);
      printResult(`  ${work.padEnd(40)}${rate} GB/s ${String(share).padStart(4)}%`);
    }
  }
  const passed = results.every(({ status }) => status !== 'failed');
  if (json) printJson({ passed, results });
  if (!passed) process.exitCode = 1;
}
