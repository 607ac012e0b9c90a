import { execFile } from 'node:child_process';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import {
  alternate,
  CLI,
  formatRatio,
  formatSummary,
  inTemporaryFolder,
  measureProcess,
  warmPages,
  type Summary,
} from '../measure.js';
import { benchPython, PYTHON_ENV } from '../python.js';
import type { Suite, Target } from '../report.js';

const MOST_MIB = 256;
/** Ten times the data may take this many times as long and still count as linear. */
const MOST_GROWTH = 12;
const COLUMNS = 1024;

/** Each is Python, with `path` for the input and `x` for the array. */
interface Case {
  name: string;
  peer: string;
  save: string;
  load: string;
}

function feather(codec: string): Pick<Case, 'peer' | 'save' | 'load'> {
  return {
    peer: 'pyarrow',
    save: `import pyarrow as pa
table = pa.table({'x': pa.FixedShapeTensorArray.from_numpy_ndarray(x)})
with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(compression='${codec}')) as file:
    file.write_table(table)`,
    load: `import pyarrow as pa
x = pa.ipc.open_file(pa.OSFile(path)).get_batch(0).column(0).to_numpy_ndarray()`,
  };
}

const CASES: Case[] = [
  { name: 'LZ4 Feather', ...feather('lz4') },
  { name: 'ZSTD Feather', ...feather('zstd') },
  {
    name: 'Fortran-order .npy',
    peer: 'NumPy',
    save: `np.save(open(path, 'wb'), x.reshape(x.shape[::-1]).T)`,
    load: 'x = np.ascontiguousarray(np.load(path))',
  },
];

const PRELUDE = 'import sys, numpy as np\npath = sys.argv[1]';
// Values with 8 random bits each, so that the codecs have real work: they store noise as it is.
const MAKE_ARRAY = `shape = (int(sys.argv[2]), ${COLUMNS})
x = np.random.default_rng(1).integers(-128, 128, shape, np.int8).astype(np.float32)
x /= 64`;

type Contestant = 'ours' | 'peer';

interface Result {
  fileMiB: number;
  time: Record<Contestant, Summary>;
  peakMiB: Record<Contestant, number>;
}

function measure(
  python: string,
  { save, load }: Case,
  rows: number,
  rounds: number,
): Promise<Result> {
  return inTemporaryFolder(async (folder) => {
    const runProgram = promisify(execFile);
    const input = join(folder, 'input');
    const outputs = { ours: join(folder, 'ours.npy'), peer: join(folder, 'peer.npy') };
    await runProgram(python, ['-c', [PRELUDE, MAKE_ARRAY, save].join('\n'), input, String(rows)]);
    const script = [PRELUDE, load, 'np.save(sys.argv[2], x)'].join('\n');
    const peakMiB = { ours: 0, peer: 0 };
    async function convert(who: Contestant): Promise<number> {
      const cost = await (who === 'ours'
        ? measureProcess(process.execPath, [CLI, 'concat', input, '-o', outputs.ours, '--quiet'])
        : measureProcess(python, ['-c', script, input, outputs.peer], { env: PYTHON_ENV }));
      peakMiB[who] = Math.max(peakMiB[who], cost.peakMiB);
      return cost.milliseconds;
    }
    await convert('ours');
    await convert('peer');
    await runProgram('cmp', [outputs.ours, outputs.peer]);
    const afresh = (who: Contestant) => async (): Promise<number> => {
      await Promise.all(Object.values(outputs).map((path) => rm(path, { force: true })));
      await warmPages(folder, 2 * rows * COLUMNS * 4);
      return convert(who);
    };
    const time = await alternate(rounds, { ours: afresh('ours'), peer: afresh('peer') });
    return { fileMiB: (await stat(input)).size / 2 ** 20, time, peakMiB };
  });
}

export const run: Suite = async ({ quick, only = '' }) => {
  const python = await benchPython();
  const largeMiB = quick ? 20 : 1024;
  const targets: Target[] = [];
  const rows: string[][] = [];
  for (const entry of CASES.filter(({ name }) => name.includes(only))) {
    const results: Result[] = [];
    for (const dataMiB of [largeMiB / 10, largeMiB]) {
      const count = Math.round((dataMiB * 2 ** 20) / (4 * COLUMNS));
      const result = await measure(python, entry, count, quick ? 1 : 3);
      const { fileMiB, time, peakMiB } = result;
      results.push(result);
      rows.push([
        entry.name,
        dataMiB.toFixed(0),
        fileMiB.toFixed(0),
        formatSummary(time.ours, 1000),
        peakMiB.ours.toFixed(0),
        entry.peer,
        formatSummary(time.peer, 1000),
        peakMiB.peer.toFixed(0),
        formatRatio(time.ours.median / time.peer.median),
      ]);
    }
    const [small, large] = results as [Result, Result];
    const growth = large.time.ours.median / small.time.ours.median;
    targets.push(
      {
        measure: `${entry.name}: peak RSS at ${largeMiB} MiB`,
        target: `at most ${MOST_MIB} MiB`,
        result: `${large.peakMiB.ours.toFixed(0)} MiB`,
        met: large.peakMiB.ours <= MOST_MIB,
      },
      {
        measure: `${entry.name}: time for 10x the data`,
        target: `linear: at most ${MOST_GROWTH}x`,
        result: formatRatio(growth),
        met: growth <= MOST_GROWTH,
      },
    );
  }
  return {
    title: 'Compressed and transposed inputs',
    method:
      `\`tensorcat concat INPUT -o out.npy\` converts float32 \`[N,${COLUMNS}]\`, beside a Python script that loads ` +
      'the same file and saves it row-major. The two outputs are compared byte for byte first. Each Feather file is ' +
      'a single batch. Times are medians of whole processes, start-up included, with the input in the page cache, writing into memory already touched.',
    targets,
    tables: [
      {
        caption: 'Seconds and peak RSS:',
        columns: [
          'Input',
          'Data MiB',
          'File MiB',
          'tensorcat s',
          'RSS MiB',
          'Peer',
          'Peer s',
          'Peer RSS MiB',
          'Time / peer',
        ],
        rows,
      },
    ],
  };
};
