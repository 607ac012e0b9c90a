import assert from 'node:assert/strict';
import { closeSync, openSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { allocate, type DType } from '@tensorcat/core';
import { writeTensor } from '@tensorcat/io';
import { DASK, NUMPY } from '../files/peers.js';
import { checkJoin, writeShards, type Shards } from '../files/shards.js';
import {
  alternate,
  CLI,
  formatRatio,
  formatSummary,
  inTemporaryFolder,
  measureProcess,
  warmPages,
  type ProcessCost,
  type Summary,
} from '../measure.js';
import { benchPython, PYTHON_ENV } from '../python.js';
import type { Report, Suite, Target } from '../report.js';

interface Case extends Shards {
  name: string;
  axis: number;
  mostRatio: number;
  mostMiB: number;
  casts?: DType[];
  peers: Record<string, string>;
}

interface Contestant {
  output: string;
  run(output: string): Promise<ProcessCost>;
  check?(output: string): Promise<void>;
}

type Result = Summary & { peakMiB: number };

/** These slow every start of Node, which would flatter the start-up ratio and burden the others. */
const PLAIN_NODE = { NODE_EXTRA_CA_CERTS: undefined, NODE_OPTIONS: undefined };
const BOTH = { 'NumPy memmap': NUMPY, Dask: DASK };
const WIDE = { rows: 2 ** 17, columns: [1024, 1024, 1024, 1024], mostMiB: 200, peers: BOTH };
const CASES: Case[] = [
  { ...WIDE, name: 'axis 0', axis: 0, mostRatio: 1.15, casts: ['float16', 'bfloat16'] },
  { ...WIDE, name: 'inner axis, wide', axis: 1, mostRatio: 1.4 },
  { ...WIDE, name: 'inner axis, narrow', rows: 2 ** 27, columns: [3, 1], axis: 1, mostRatio: 1.4 },
  {
    name: '10,000 files',
    rows: 1000,
    columns: Array<number>(10_000).fill(27),
    axis: 1,
    mostRatio: 5,
    mostMiB: 256,
    peers: { 'NumPy memmap': NUMPY },
  },
];

function shrink(full: Case): Case {
  return { ...full, rows: Math.ceil(full.rows / 256), columns: full.columns.slice(0, 200) };
}

/** Each contestant's first output is checked. Every output is removed before the next run. */
async function race(
  rounds: number,
  folder: string,
  warmBytes: number,
  contestants: Record<string, Contestant>,
): Promise<Record<string, Result>> {
  const peaks = new Map<string, number>();
  const timers = Object.entries(contestants).map(([name, contestant]) => {
    const sample = async (): Promise<number> => {
      const output = join(folder, contestant.output);
      await warmPages(folder, warmBytes);
      const { milliseconds, peakMiB } = await contestant.run(output);
      if (!peaks.has(name)) await contestant.check?.(output);
      peaks.set(name, Math.max(peakMiB, peaks.get(name) ?? 0));
      rmSync(output);
      return milliseconds;
    };
    return [name, sample] as const;
  });
  const times = Object.entries(await alternate(rounds, Object.fromEntries(timers)));
  return Object.fromEntries(
    times.map(([name, time]) => [name, { ...time, peakMiB: peaks.get(name)! }]),
  );
}

async function measureCase(
  job: Case,
  folder: string,
  quick: boolean,
): Promise<Record<string, Result>> {
  const paths = writeShards(join(folder, 'shards'), job);
  const [cwd, names, axis] = [
    dirname(paths[0]!),
    paths.map((path) => basename(path)),
    String(job.axis),
  ];
  const cat = async (output: string): Promise<ProcessCost> => {
    const stdout = openSync(output, 'w');
    return measureProcess('cat', names, { cwd, stdout }).finally(() => closeSync(stdout));
  };
  const tensorcat = (dtype?: DType): Contestant => ({
    output: 'out.arrow',
    run(output) {
      const flags = ['--axis', axis, '-o', output, ...(dtype ? ['--cast', dtype] : [])];
      return measureProcess(process.execPath, [CLI, 'concat', ...names, ...flags], {
        cwd,
        env: PLAIN_NODE,
      });
    },
    check: (output) => checkJoin(output, job, job.axis, dtype),
  });
  const rounds = quick ? 1 : 7;
  const casts = (job.casts ?? []).map((dtype) => [`--cast ${dtype}`, tensorcat(dtype)] as const);
  // Enough for 2 GiB of output, or for 1 GiB and as much scratch space.
  const warmBytes = quick ? 0 : 2 ** 31;
  const ours = await race(rounds, folder, warmBytes, {
    cat: { output: 'out', run: cat },
    tensorcat: tensorcat(),
    ...Object.fromEntries(casts),
  });
  if (quick) return ours;
  const python = await benchPython();
  const peers = Object.entries(job.peers).map(([name, script]): [string, Contestant] => [
    name,
    {
      output: 'out.npy',
      run: (output) =>
        measureProcess(python, ['-c', script, axis, output, ...names], { cwd, env: PYTHON_ENV }),
      check: (output) => checkJoin(output, job, job.axis),
    },
  ]);
  return { ...ours, ...(await race(3, folder, warmBytes, Object.fromEntries(peers))) };
}

function ratioTarget(measure: string, ratio: number, most: number, of: string): Target {
  return {
    measure,
    target: `at most ${most}x ${of}`,
    result: formatRatio(ratio),
    met: ratio <= most,
  };
}

function targetsOf(job: Case, results: Record<string, Result>): Target[] {
  const { median, peakMiB } = results.tensorcat!;
  return [
    ratioTarget(`\`concat\`, ${job.name}`, median / results.cat!.median, job.mostRatio, '`cat`'),
    {
      measure: `\`concat\`, ${job.name}: peak RSS`,
      target: `at most ${job.mostMiB} MiB`,
      result: `${Math.round(peakMiB)} MiB`,
      met: peakMiB <= job.mostMiB,
    },
    ...(job.casts ?? []).map((dtype) => {
      const ratio = results[`--cast ${dtype}`]!.median / median;
      return ratioTarget(`\`--cast ${dtype}\``, ratio, 2, 'no cast');
    }),
  ];
}

async function measureStart(folder: string, rounds: number): Promise<Record<string, Summary>> {
  const options = { cwd: folder, env: PLAIN_NODE };
  const timers: Record<string, () => Promise<number>> = {
    'node -e 0': async () =>
      (await measureProcess(process.execPath, ['-e', '0'], options)).milliseconds,
  };
  for (const name of ['small.npy', 'small.arrow']) {
    await writeTensor(join(folder, name), allocate({ dtype: 'float32', shape: [4, 3] }));
    timers[`inspect ${name}`] = async () => {
      const cost = await measureProcess(process.execPath, [CLI, 'inspect', name], options);
      assert.match(cost.stdout, /float32 \[4,3\]/);
      return cost.milliseconds;
    };
  }
  return alternate(rounds, timers);
}

export const run: Suite = async ({ quick, only = '' }) => {
  const report: Report = {
    title: 'The command line',
    method:
      'Whole processes, from start to exit, on float32 `.npy` shards in a warm page cache, with no ' +
      'sync. tensorcat writes an Arrow file, and the peers a `.npy`. The first three cases hold 2 GiB: ' +
      'four of `[131072,1024]`, and for the narrow one `[2^27,3]` + `[2^27,1]`. The 10,000 files are ' +
      '`[1000,27]` each, 1 GiB in all, joined on axis 1. `cat` copies the same files end to end. ' +
      'Figures are medians of 7 alternating runs, or 3 for the peers, whose RSS counts mapped pages. ' +
      'Before every run a file of 2.4 GiB is written and removed, so that each program writes into memory ' +
      'already touched. Without that, a virtual machine that returns free memory to its host can double any of these times.',
    targets: [],
    tables: [],
  };
  const rows: string[][] = [];
  for (const full of CASES.filter(({ name }) => name.includes(only))) {
    const job = quick ? shrink(full) : full;
    const results = await inTemporaryFolder((folder) => measureCase(job, folder, quick));
    report.targets.push(...targetsOf(job, results));
    for (const [name, result] of Object.entries(results)) {
      const ratio = formatRatio(result.median / results.cat!.median);
      rows.push([job.name, name, formatSummary(result, 1000), ratio, result.peakMiB.toFixed(0)]);
    }
  }
  if (rows.length > 0) {
    const columns = ['Case', 'Program', 'Seconds', 'Over `cat`', 'Peak RSS (MiB)'];
    report.tables.push({ caption: 'Joining files:', columns, rows });
  }
  if ('start'.includes(only)) {
    const times = await inTemporaryFolder((folder) => measureStart(folder, quick ? 1 : 30));
    const [bare, ...inspections] = Object.entries(times);
    for (const [name, { median }] of inspections) {
      report.targets.push(ratioTarget(`\`${name}\``, median / bare![1].median, 3, '`node -e 0`'));
    }
    report.tables.push({
      caption: 'Starting up:',
      columns: ['Command', 'Milliseconds'],
      rows: Object.entries(times).map(([name, time]) => [`\`${name}\``, formatSummary(time)]),
    });
  }
  return report;
};
