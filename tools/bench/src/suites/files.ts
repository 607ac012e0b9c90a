import assert from 'node:assert/strict';
import { join } from 'node:path';
import { allocate } from '@tensorcat/core';
import { writeTensor } from '@tensorcat/io';
import {
  cat,
  concat,
  peer,
  PLAIN_NODE,
  race,
  split,
  type Contestant,
  type Result,
} from '../files/contestants.js';
import { DASK, NUMPY } from '../files/peers.js';
import { writeShards, type Shards } from '../files/shards.js';
import {
  alternate,
  CLI,
  formatRatio,
  formatSummary,
  inTemporaryFolder,
  measureProcess,
  type Summary,
} from '../measure.js';
import type { Report, Suite, Target } from '../report.js';

interface Job {
  name: string;
  contestant: Contestant;
  /** Over `cat`. A peer has no target. */
  mostRatio?: number;
  mostMiB?: number;
}

/** Jobs on the same files, which share their runs of `cat`. */
interface Case extends Shards {
  name: string;
  jobs: Job[];
  peers: Job[];
}

/** The `--only` that adds Python's programs, which take several minutes. */
const WITH_PEERS = 'peers';
const JOIN = { mostRatio: 0.85, mostMiB: 128 };

function peersOn(axis: number): Job[] {
  return [
    { name: `NumPy memmap, axis ${axis}`, contestant: peer(NUMPY, axis) },
    { name: `Dask, axis ${axis}`, contestant: peer(DASK, axis) },
  ];
}

const INNER = {
  jobs: [{ name: '`concat`, axis 1', contestant: concat(1), ...JOIN }],
  peers: peersOn(1),
};
const WIDE = { rows: 2 ** 17, columns: [1024, 1024, 1024, 1024] };
const CASES: Case[] = [
  {
    name: 'join, wide',
    ...WIDE,
    jobs: [{ name: '`concat`, axis 0', contestant: concat(0), ...JOIN }, ...INNER.jobs],
    peers: [...peersOn(0), ...INNER.peers],
  },
  { name: 'join, odd widths', rows: 3_532_045, columns: [37, 5, 101, 9], ...INNER },
  { name: 'join, 12 + 4 bytes', rows: 2 ** 27, columns: [3, 1], ...INNER },
  { name: 'join, 10 + 4 bytes', dtype: 'int16', rows: 153_391_690, columns: [5, 2], ...INNER },
  {
    name: 'cast and split',
    ...WIDE,
    jobs: [
      { name: '`--cast float16`', contestant: concat(0, 'float16'), mostRatio: 1 },
      { name: '`split`, axis 0', contestant: split(8), mostRatio: 1 },
    ],
    peers: [],
  },
  {
    name: '10,000 files',
    rows: 1000,
    columns: Array<number>(10_000).fill(27),
    jobs: [{ name: '`concat`, axis 1', contestant: concat(1), mostRatio: 2.5, mostMiB: 256 }],
    peers: peersOn(1).slice(0, 1),
  },
];

function shrink(full: Case): Case {
  return { ...full, rows: Math.ceil(full.rows / 256), columns: full.columns.slice(0, 200) };
}

function ratioTarget(measure: string, ratio: number, most: number, of: string): Target {
  return {
    measure,
    target: `at most ${most}x ${of}`,
    result: formatRatio(ratio),
    met: ratio <= most,
  };
}

function targetsOf(measure: string, job: Job, result: Result, ratio: number): Target[] {
  const { mostRatio, mostMiB } = job;
  const targets = mostRatio ? [ratioTarget(measure, ratio, mostRatio, '`cat`')] : [];
  if (!mostMiB) return targets;
  const memory = {
    measure: `${measure}: peak RSS`,
    target: `at most ${mostMiB} MiB`,
    result: `${Math.round(result.peakMiB)} MiB`,
    met: result.peakMiB <= mostMiB,
  };
  return [...targets, memory];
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

export const run: Suite = async ({ quick, only: asked = '' }) => {
  const only = asked === WITH_PEERS ? '' : asked;
  const report: Report = {
    title: 'The command line',
    method:
      'Whole processes, from start to exit, on `.npy` shards in a warm page cache. tensorcat writes ' +
      'Arrow files and syncs them; `cat` copies the same files end to end, and does not sync. Each ' +
      'case holds 2 GiB, but for the 10,000 files of `[1000,27]`, which hold 1 GiB. The wide shards ' +
      'are four of `[131072,1024]`, and the odd widths are 37, 5, 101 and 9 columns. Each program runs ' +
      'four times back to back, its output removed in between, and the first run is not counted. Four ' +
      'such groups run in shuffled order, and the best times are compared: a virtual machine that ' +
      'returns free memory to its host can triple any run. `--only peers` adds NumPy and Dask, whose ' +
      'RSS counts mapped pages.',
    targets: [],
    tables: [],
  };
  const rows: string[][] = [];
  for (const full of CASES.filter(({ name }) => name.includes(only))) {
    const shards = quick ? shrink(full) : full;
    const jobs = [{ name: '`cat`', contestant: cat }, ...full.jobs];
    if (asked === WITH_PEERS) jobs.push(...full.peers);
    const results = await inTemporaryFolder((folder) => {
      const inputs = { ...shards, paths: writeShards(join(folder, 'shards'), shards) };
      return race(
        jobs.map((job) => job.contestant),
        inputs,
        join(folder, 'out'),
        quick,
      );
    });
    for (const [at, job] of jobs.entries()) {
      const result = results[at]!;
      const ratio = result.best / results[0]!.best;
      report.targets.push(...targetsOf(`${job.name}, ${full.name}`, job, result, ratio));
      const figures = [
        (result.best / 1000).toFixed(2),
        formatSummary(result, 1000),
        formatRatio(ratio),
        result.peakMiB.toFixed(0),
      ];
      rows.push([full.name, job.name, ...figures]);
    }
  }
  if (rows.length > 0) {
    const columns = ['Case', 'Program', 'Best seconds', 'Median', 'Over `cat`', 'Peak RSS (MiB)'];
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
