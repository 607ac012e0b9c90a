import { byteSize } from '@tensorcat/core';
import { createWebGpuBackend, type WebGpuBackend } from '@tensorcat/device/webgpu';
import { assertSameTensor, offerSoftwareGpu } from '@tensorcat/fixtures';
import { openTfjs, type Tfjs } from '../gpu/tfjs.js';
import { namedCases, type Case } from '../kernels/cases.js';
import { alternate, formatRatio, formatSummary, timed, type Summary } from '../measure.js';
import type { Suite, Target } from '../report.js';

const ROUNDS = 7;
/** A software adapter takes seconds over some cases. */
const SOFTWARE_ROUNDS = 3;
/** A call on the tiny case is too short to time alone. */
const TINY_CALLS = 500;

interface Result {
  name: string;
  copy: Summary;
  reused: Summary;
  fresh: Summary;
  tfjs?: Summary;
}

async function contest(gpu: WebGpuBackend, peer: Tfjs, job: Case, rounds: number): Promise<Result> {
  const { name, axis, expected, large } = job;
  const { device } = gpu;
  const inputs = await Promise.all(job.inputs.map((input) => gpu.upload(input)));
  const [whole, target] = [await gpu.upload(expected), await gpu.upload(job.out)];
  for (const out of [undefined, target.buffer]) {
    const joined = await gpu.concatOnDevice(inputs, { axis, out });
    assertSameTensor(await gpu.download(joined), expected);
    if (!out) joined.buffer.destroy();
  }
  const entrant = peer.enter(inputs, axis);
  if (entrant) assertSameTensor({ ...expected, data: await entrant.result() }, expected);

  const calls = large || rounds === 1 ? 1 : TINY_CALLS;
  const sample = (submit: () => unknown) => async (): Promise<number> => {
    const total = await timed(async () => {
      for (let call = 0; call < calls; call++) {
        await Promise.all([submit(), device.queue.onSubmittedWorkDone()]);
      }
    });
    return total / calls;
  };
  const times = await alternate(rounds, {
    copy: sample(() => {
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(whole.buffer, 0, target.buffer, 0, byteSize(expected));
      device.queue.submit([encoder.finish()]);
    }),
    reused: sample(() => gpu.concatOnDevice(inputs, { axis, out: target.buffer })),
    fresh: sample(async () => (await gpu.concatOnDevice(inputs, { axis })).buffer.destroy()),
    ...((entrant && { tfjs: sample(entrant.submit) }) as object),
  });
  entrant?.dispose();
  for (const { buffer } of [...inputs, whole, target]) buffer.destroy();
  return { name, ...times };
}

function aheadOfTfjs(results: Result[], way: 'reused' | 'fresh', measure: string): Target[] {
  const leads = results
    .flatMap((result) =>
      result.tfjs ? [{ name: result.name, lead: result.tfjs.median / result[way].median }] : [],
    )
    .sort((a, b) => a.lead - b.lead);
  if (leads[0] === undefined) return [];
  const ahead = leads.filter(({ lead }) => lead > 1).length;
  const result = `${ahead} of ${leads.length}; least ${formatRatio(leads[0].lead)} (${leads[0].name})`;
  return [{ measure, target: 'every case that tfjs can run', result, met: ahead === leads.length }];
}

export const run: Suite = async (options) => {
  offerSoftwareGpu();
  const peer = await openTfjs();
  const gpu = await createWebGpuBackend({ device: peer.device });
  const rounds = options.quick ? 1 : gpu.adapter.software ? SOFTWARE_ROUNDS : ROUNDS;
  const results: Result[] = [];
  try {
    for (const job of namedCases(options)) results.push(await contest(gpu, peer, job, rounds));
  } finally {
    await gpu.dispose();
    peer.close();
  }
  const { name, software } = gpu.adapter;
  const caveat = software
    ? ' **This is a software adapter: the shaders ran on the CPU, and the figures do not predict those of a GPU.**'
    : '';
  return {
    title: 'On the GPU',
    method:
      `WebGPU through Dawn, on the adapter "${name}".${caveat} All contestants share one device and ` +
      'the same input buffers, and results stay on the device. A sample runs from the call until the ' +
      `queue is idle; the figures are medians of ${rounds}, taken in turn. "Copy" is one ` +
      'copyBufferToBuffer of as many bytes. tfjs-backend-webgpu takes its result from a pool of ' +
      'buffers, as `out` does; a new buffer is also allocated and zeroed. tfjs has no 1- or 2-byte dtype.',
    targets: [
      ...aheadOfTfjs(results, 'reused', 'Ahead of tfjs, into `out`'),
      ...aheadOfTfjs(results, 'fresh', 'Ahead of tfjs, into a new buffer'),
    ],
    tables: [
      {
        caption: 'Milliseconds a call.',
        columns: [
          'Case',
          'Copy',
          'Into `out`',
          'New buffer',
          'tfjs',
          '`out` over copy',
          'tfjs over `out`',
        ],
        rows: results.map(({ name, copy, reused, fresh, tfjs }) => [
          name,
          ...[copy, reused, fresh].map((time) => formatSummary(time)),
          tfjs ? formatSummary(tfjs) : 'no dtype',
          formatRatio(reused.median / copy.median),
          tfjs ? formatRatio(tfjs.median / reused.median) : '',
        ]),
      },
    ],
  };
};
