import { execFile } from 'node:child_process';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { requirePython } from '@tensorcat/fixtures';
import { CHECK, JOINS, MAKE_SHARDS, polarsRewrite, TO_NPY, WIDTH } from '../files/parquet-peers.js';
import {
  CLI,
  formatRatio,
  inTemporaryFolder,
  measureProcess,
  summarise,
  warmPages,
} from '../measure.js';
import { PYTHON_ENV } from '../python.js';
import type { Suite, Target } from '../report.js';

const SHARDS = 8;
const ROUNDS = 3;
const MOST_MIB = 200;
/** Ten times the data may take this many times as long and still count as linear. */
const MOST_GROWTH = 12;

interface Job {
  name: string;
  /** The command's arguments, but for its inputs and output. */
  args: string[];
  output: string;
  peers?: Record<string, string>;
  /** The most time that it may take, as a share of its best peer's. */
  mostTime?: number;
  /** The command syncs its outputs, as it does by default. */
  syncs?: boolean;
}

const JOBS: Job[] = [
  {
    name: 'To .npy',
    args: ['concat', '--select', 'vector'],
    output: 'out.npy',
    peers: { pyarrow: TO_NPY },
    mostTime: 0.5,
  },
  { name: 'Join', args: ['concat'], output: 'out.parquet', peers: JOINS, mostTime: 0.2 },
  {
    name: 'Cut 8 shards into 3',
    args: ['split', '--parts', '3'],
    output: '{}.parquet',
    peers: { polars: JOINS.polars },
    mostTime: 0.7,
    syncs: true,
  },
  {
    name: 'Cut 8 shards into 9, inside every row group',
    args: ['split', '--parts', '9'],
    output: '{}.parquet',
    peers: { polars: JOINS.polars },
    mostTime: 0.7,
    syncs: true,
  },
  {
    name: 'Compress again with ZSTD',
    args: ['concat', '--compression', 'zstd'],
    output: 'out.parquet',
    peers: { polars: polarsRewrite('zstd') },
    mostTime: 1,
  },
  { name: 'Cast to float16', args: ['concat', '--cast', 'float16'], output: 'out.parquet' },
];

interface Cost {
  seconds: number;
  peakMiB: number;
}

/** Each job's cost, for tensorcat and for its peers. */
type Costs = Map<Job, Map<string, Cost>>;

const runProgram = promisify(execFile);

function measure(python: string, jobs: Job[], dataMiB: number, withPeers: boolean): Promise<Costs> {
  return inTemporaryFolder(async (folder) => {
    const inputs = Array.from({ length: SHARDS }, (_, shard) => join(folder, `${shard}.parquet`));
    const rows = Math.round((dataMiB * 2 ** 20) / (4 * WIDTH * SHARDS));
    await runProgram(python, ['-c', MAKE_SHARDS, String(rows), ...inputs]);
    await runProgram('sync', inputs);

    async function sample(who: string, command: string, args: string[]): Promise<Cost> {
      const costs = [];
      while (costs.length < ROUNDS) {
        await rm(join(folder, who), { recursive: true, force: true });
        await mkdir(join(folder, who));
        await warmPages(folder, dataMiB * 2 ** 20);
        costs.push(
          await measureProcess(command, args, { env: PYTHON_ENV, cwd: join(folder, who) }),
        );
      }
      return {
        seconds: summarise(costs.map(({ milliseconds }) => milliseconds)).best / 1000,
        peakMiB: Math.max(...costs.map(({ peakMiB }) => peakMiB)),
      };
    }

    const costs: Costs = new Map();
    for (const job of jobs) {
      const { args, output, peers } = job;
      const command = [CLI, ...args, ...inputs, '-o', output, '--quiet'];
      if (!job.syncs) command.push('--no-durable');
      const ours = await sample('ours', process.execPath, command);
      costs.set(job, new Map([['tensorcat', ours]]));
      for (const [peer, script] of Object.entries(withPeers ? (peers ?? {}) : {})) {
        costs.get(job)!.set(peer, await sample('peer', python, ['-c', script, output, ...inputs]));
      }
      if (!withPeers) continue;
      await (output.endsWith('.npy')
        ? runProgram('cmp', [join(folder, 'ours', output), join(folder, 'peer', output)])
        : runProgram(python, ['-c', CHECK, join(folder, 'ours', '*'), ...inputs]));
    }
    return costs;
  });
}

function targetsOf({ name, mostTime }: Job, costs: Map<string, Cost>, small: Cost): Target[] {
  const [[, ours], ...peers] = [...costs] as [[string, Cost], ...[string, Cost][]];
  const growth = ours.seconds / small.seconds;
  const linear = {
    measure: `${name}: time for 10x the data`,
    target: `linear: at most ${MOST_GROWTH}x`,
    result: formatRatio(growth),
    met: growth <= MOST_GROWTH,
  };
  if (!mostTime) return [linear];
  const [best, { seconds }] = peers.reduce((a, b) => (b[1].seconds < a[1].seconds ? b : a));
  return [
    {
      measure: `${name}: time beside the best peer (${best})`,
      target: `at most ${mostTime}x`,
      result: formatRatio(ours.seconds / seconds),
      met: ours.seconds / seconds <= mostTime,
    },
    {
      measure: `${name}: peak RSS`,
      target: `at most ${MOST_MIB} MiB`,
      result: `${ours.peakMiB.toFixed(0)} MiB`,
      met: ours.peakMiB <= MOST_MIB,
    },
    linear,
  ];
}

export const run: Suite = async ({ quick, only = '' }) => {
  const skip = (reason?: string): never => {
    throw new Error(`This benchmark ${reason}`);
  };
  const python = requirePython({ skip }, ['numpy', 'pyarrow', 'polars', 'duckdb']);
  const jobs = JOBS.filter(({ name }) => name.includes(only));
  const dataMiB = quick ? 20 : 512;
  const small = await measure(python, jobs, dataMiB / 10, false);
  const large = await measure(python, jobs, dataMiB, true);
  return {
    title: 'Parquet shards',
    method:
      `${SHARDS} shards hold ${dataMiB} MiB of \`list<float>\` vectors of ${WIDTH}, with ids and text, as pyarrow ` +
      'writes them by default: Snappy, one row group each. Every Parquet output keeps all columns, and ' +
      "pyarrow checks its ids and last row; the `.npy` is compared byte for byte with that of pyarrow's " +
      '`iter_batches`. Beside a cut, polars writes the same rows to one file. Only our cuts sync their output. ' +
      `Times are of whole processes with the inputs in the page cache, and the best of ${ROUNDS} runs.`,
    targets: jobs.flatMap((job) =>
      targetsOf(job, large.get(job)!, small.get(job)!.get('tensorcat')!),
    ),
    tables: [
      {
        caption: 'Seconds and peak RSS:',
        columns: ['Job', 'Program', 'Seconds', 'RSS MiB'],
        rows: [...large].flatMap(([{ name }, costs]) =>
          Array.from(costs, ([who, { seconds, peakMiB }]) => [
            name,
            who,
            seconds.toFixed(2),
            peakMiB.toFixed(0),
          ]),
        ),
      },
    ],
  };
};
