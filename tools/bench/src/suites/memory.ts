import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { requirePython } from '@tensorcat/fixtures';
import { atMost } from '../kernels/contest.js';
import { CLI, inTemporaryFolder, measureProcess, type ProcessCost } from '../measure.js';
import type { Suite, Target } from '../report.js';

/** What a process may take beyond `--memory`: the runtime, the code and its garbage. */
const ALLOWANCE_MIB = 96;
const MEMORIES_MIB = [1, 96];
const MANY_MIB = 256;
/** Four times the work may take this many times the CPU and still count as linear. */
const MOST_GROWTH = 5;

/** `make` is Python that writes the inputs, at `scale`. `command` is for a shell. */
interface Job {
  name: string;
  make: string;
  command: string;
  mostMiB?: number;
}

const PRELUDE = `import json, os, shutil, sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
scale = float(sys.argv[1])
def values(mib, columns=1024):
    period = np.random.default_rng(1).integers(-8, 8, 1_000_003).astype(np.float32)
    return np.resize(period, (int(mib * scale * 2**18) // columns, columns))
def vectors(x):
    return pa.FixedSizeListArray.from_arrays(pa.array(x.ravel()), x.shape[1])
def rows(count):
    ids = pa.array(np.arange(count))
    return pa.table({'id': ids, 'text': ids.cast(pa.string()), 'x': vectors(np.ones((count, 8), np.float32))})
def safetensors(path, count):
    header = json.dumps({f'k{at}': {'dtype': 'F32', 'shape': [4], 'data_offsets': [16 * at, 16 * at + 16]} for at in range(count)}).encode()
    open(path, 'wb').write(len(header).to_bytes(8, 'little') + header + bytes(16 * count))
def save(columns, codec=None, copies=1, new=pa.ipc.new_file, rows=None):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table, rows)
    data = sink.getvalue()
    for at in range(copies): open(f'in{at:0{len(str(copies))}}', 'wb').write(data)`;

const BOUNDED: (Job & { windowMiB?: number })[] = [
  {
    name: 'ZSTD, 4 x 64 MiB, axis 0',
    make: `save({'x': vectors(values(64))}, 'zstd', 4)`,
    command: 'tensorcat concat in* --axis 0 -o out.npy',
  },
  {
    name: 'ZSTD, 40 x 8 MiB, axis 1',
    make: `save({'x': vectors(values(8))}, 'zstd', 40)`,
    command: 'tensorcat concat in* --axis 1 -o out.npy',
  },
  {
    name: 'ZSTD level 22, 8 x 128 MiB, axis 1',
    make: `save({'x': vectors(np.zeros_like(values(128)))}, pa.Codec('zstd', 22), 8)`,
    command: 'tensorcat concat in* --axis 1 -o - --format npy > /dev/null',
    windowMiB: 128,
  },
  {
    name: 'Fortran order, 2 x 128 MiB',
    make: `for at in range(2): np.save(f'in{at}.npy', values(128, 8192).T)`,
    command: 'tensorcat concat in* --axis 1 -o out.npy',
  },
  {
    name: 'Piped ZSTD stream, 256 MiB',
    make: `save({'x': vectors(values(256))}, 'zstd', new=pa.ipc.new_stream, rows=8192)`,
    command: 'cat in0 | tensorcat concat - -o out.npy',
  },
  {
    name: 'Piped .npy, 256 MiB',
    make: `np.save('in.npy', values(256))`,
    command: 'cat in.npy | tensorcat concat - -o out.npy',
  },
  {
    name: '--keep all, ZSTD, 4 x 64 MiB',
    make: `x = values(32, 64)
save({'x': vectors(x), 'y': vectors(x), 'id': pa.array(np.arange(len(x))).cast(pa.string())}, 'zstd', 4)`,
    command: 'tensorcat concat in* --axis 0 --select x --keep all -o out.arrow',
  },
];

const IO = import.meta.resolve('@tensorcat/io');
const RECORDING = `np.save('row.npy', np.ones((1, 4), np.float32))
save({'x': vectors(np.zeros((int(1e6 * scale), 4), np.float32))}, new=pa.ipc.new_stream, rows=1)`;
const categorical = (count: number): string =>
  `words = pa.array([f'word {at}' for at in range(int(${count} * scale))])
table = pa.table({'id': np.arange(len(words)), 'word': words.dictionary_encode()})`;
const COLUMNS = `x = values(8 / scale, 1).ravel()
pq.write_table(pa.table({f'c{at}': x[at:at + 10_000] for at in range(int(2000 * scale))}), 'in.parquet')`;
const NAMES = `for rank in range(2): safetensors(f'in{rank}.safetensors', int(50_000 * scale))`;

/** Jobs whose data is small, but has very many parts of some kind. */
const MANY: Job[] = [
  ...[100_000, 500_000].flatMap((count) => [
    {
      name: `a categorical of ${count.toLocaleString('en')} values in Parquet, split in 80`,
      make: `${categorical(count)}\npq.write_table(table, 'in.parquet', compression='zstd')`,
      command: 'tensorcat split in.parquet --parts 80 -o out{}.parquet',
    },
    {
      name: `a categorical of ${count.toLocaleString('en')} values in Arrow, split in 80`,
      make: `${categorical(count)}\nsave({'id': table['id'], 'word': table['word']}, 'zstd')`,
      command: 'tensorcat split in0 --parts 80 -o out{}.arrow',
    },
  ]),
  {
    name: '50,000 names, merged',
    make: NAMES,
    command: 'tensorcat merge in* --axis 0 -o out.safetensors',
    mostMiB: 384,
  },
  {
    name: '50,000 names, cut for 4 ranks',
    make: NAMES,
    command: 'tensorcat merge in* --axis 0 --ranks 4 -o out{}.safetensors',
    mostMiB: 384,
  },
  {
    name: '2,000 columns, compressed again',
    make: COLUMNS,
    command: 'tensorcat concat in.parquet in.parquet --compression zstd -o out.parquet',
  },
  {
    name: '2,000 columns, encoded again',
    make: COLUMNS,
    command: 'tensorcat concat in.parquet in.parquet --batch-rows 5000 -o out.parquet',
  },
  {
    name: '10,000 small Parquet files',
    make: `pq.write_table(rows(10), 'one')
os.mkdir('in')
for at in range(int(10_000 * scale)): shutil.copy('one', f'in/{at}.parquet')`,
    command: 'tensorcat concat in -o out.parquet',
  },
  {
    name: 'two files of 20,000 row groups',
    make: `pq.write_table(rows(int(200_000 * scale)), 'in.parquet', row_group_size=10)`,
    command: 'tensorcat concat in.parquet in.parquet -o out.parquet',
  },
  {
    name: 'a split into 1,000 Parquet parts',
    make: `pq.write_table(rows(int(1e6 * scale)), 'in.parquet', row_group_size=50_000)
open('parts', 'w').write(str(int(1000 * scale)))`,
    command: 'tensorcat split in.parquet --parts $(cat parts) -o out{}.parquet',
  },
  {
    name: 'a recording of 1,000,000 one-row batches, read',
    make: RECORDING,
    command: 'tensorcat concat in0 -o out.npy',
  },
  {
    name: 'a recording of 1,000,000 one-row batches, appended to',
    make: `${RECORDING}\nos.rename('in0', 'in.arrows')`,
    command: 'tensorcat append in.arrows row.npy',
  },
  {
    name: 'a Zarr array of 4 elements whose 1 GiB chunk is absent',
    make: `import zarr
zarr.create_array('in.zarr', shape=(4,), chunks=(int(2**28 * scale),), dtype='f4')`,
    command: 'tensorcat concat in.zarr -o out.npy',
  },
  {
    name: '1,000 appends to a stream with a dictionary',
    make: `table = rows(100)
save({'x': table['x'], 'text': table['text'].dictionary_encode()}, new=pa.ipc.new_stream)
open('appends.mjs', 'w').write(f'''import {{ appendFiles }} from '${IO}';
for (let at = 0; at < {int(1000 * scale)}; at++) await appendFiles('out.arrows', ['in0']);''')`,
    command: '"$0" appends.mjs',
  },
];

const KEEP_ALL = 'tensorcat concat in* --axis 0 --select x --keep all -o out.arrow';
const GROWING: Job[] = [
  {
    name: 'stack of 4,000 keys of one safetensors file',
    make: `keys = range(int(4000 * scale))
safetensors('in.safetensors', len(keys))
open('list', 'w').write(' '.join(f'in.safetensors#k{at}' for at in keys))`,
    command: 'tensorcat stack $(cat list) -o out.npy',
  },
  {
    name: '--keep all, 20,000 columns',
    make: `save({'x': vectors(np.ones((2, 4))), **{f'c{at}': [1, 2] for at in range(int(20000 * scale))}}, copies=2)`,
    command: KEEP_ALL,
  },
  {
    name: '--keep all, a dictionary of 2,000 strings of 20 KB',
    make: `words = pa.array([str(at).rjust(20000) for at in range(int(2000 * scale))])
save({'x': vectors(np.ones((len(words), 4))), 'word': words.dictionary_encode()}, copies=2)`,
    command: KEEP_ALL,
  },
];

type Run = (command: string) => Promise<ProcessCost>;

function withInputs<T>(
  python: string,
  job: Job,
  scale: number,
  use: (run: Run) => Promise<T>,
): Promise<T> {
  return inTemporaryFolder(async (cwd) => {
    await promisify(execFile)(python, ['-c', `${PRELUDE}\n${job.make}`, String(scale)], { cwd });
    return use(async (command) => {
      for (const file of await readdir(cwd)) if (file.startsWith('out')) await rm(join(cwd, file));
      const script = command.replace('tensorcat', '"$0" "$1"');
      return measureProcess('sh', ['-c', script, process.execPath, CLI], { cwd });
    });
  });
}

function rssTarget(measure: string, { peakMiB }: ProcessCost, mostMiB: number): Target {
  const result = `${peakMiB.toFixed(0)} MiB`;
  return { measure, target: `at most ${mostMiB} MiB`, result, met: peakMiB <= mostMiB };
}

export const run: Suite = async ({ quick, only = '' }) => {
  const python = requirePython({ skip: (note) => assert.fail(`This benchmark ${note}.`) });
  const scale = quick ? 1 / 16 : 1;
  const wanted = ({ name }: Job): boolean => name.includes(only);
  const targets: Target[] = [];
  for (const job of BOUNDED.filter(wanted)) {
    await withInputs(python, job, scale, async (run) => {
      for (const memory of MEMORIES_MIB) {
        const cost = await run(job.command.replace(' -o ', ` --memory ${memory}M -o `));
        const most = memory + ALLOWANCE_MIB + (job.windowMiB ?? 0);
        targets.push(rssTarget(`${job.name}, --memory ${memory}M`, cost, most));
      }
    });
  }
  const many = MANY.map((job) => ({ mostMiB: MANY_MIB, ...job, name: `Many parts: ${job.name}` }));
  for (const job of [...many, ...GROWING].filter(wanted)) {
    const quarter = await withInputs(python, job, scale / 4, (run) => run(job.command));
    const whole = await withInputs(python, job, scale, (run) => run(job.command));
    if (job.mostMiB) targets.push(rssTarget(job.name, whole, job.mostMiB));
    const growth = whole.cpuSeconds / quarter.cpuSeconds;
    const measure = `${job.name}: CPU over that of a quarter`;
    targets.push(atMost(measure, MOST_GROWTH, growth, `${whole.cpuSeconds.toFixed(1)} s`));
  }
  return {
    title: 'Memory, and cost that follows the job',
    method:
      `Peak RSS of the whole command, which may be \`--memory\` plus ${ALLOWANCE_MIB} MiB, plus one window for a codec ` +
      'that needs a larger one. Jobs of many parts have a fixed bound. The inputs come from pyarrow and NumPy. Each case runs once, start-up included.',
    targets,
    tables: [],
  };
};
