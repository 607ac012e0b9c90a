import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readTensor } from '@tensorcat/core';
import { requirePython, runPython } from '@tensorcat/fixtures';
import { concatFiles, openTensor, splitFile, writeTensor } from '@tensorcat/io';
import { expect, test } from 'vitest';
import { RANGES, until, useCluster } from './setup.js';

const SHARDS = `import os, sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
from safetensors.numpy import save_file
os.chdir(sys.argv[1])
for at in range(2):
    x = np.random.default_rng(at).random(16_000, np.float32)
    ids, column = np.arange(2000), pa.FixedSizeListArray.from_arrays(x, 8)
    text = pa.array([f'row {i % 7 + at}' for i in ids])
    table = pa.table({'id': ids, 'text': text, 'kind': text.dictionary_encode(), 'x': column})
    pq.write_table(table, f'in-{at}.parquet', row_group_size=500)
    pq.write_table(pa.table({'id': ids, f'own{at}': text}), f'in-side-{at}.parquet')
    os.makedirs(f'in-hive/year={2020 + at}')
    pq.write_table(table, f'in-hive/year={2020 + at}/0.parquet')
    save_file({'x': x}, f'in-{at}.safetensors', {'unit': 'metre'})
    np.save(f'in-rows-{at}.npy', x.reshape(-1, 8))
    np.savez(f'in-named-{at}.npz', heat=x.reshape(-1, 8), time=ids + 2000 * at)
    group = pa.table({'id': ids, 'text': text})
    with pa.ipc.new_file(f'in-text-{at}.arrow', group.schema) as writer: writer.write_table(group, 300)`;

const contentsOf = (folder) =>
  readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'base64')].join());

test('workers write what a local run does, for every kind of plan', async (context) => {
  await requirePython(context, ['numpy', 'pyarrow', 'safetensors']);
  const { root, request, run, addWorker } = await useCluster(context);
  await Promise.all([addWorker(), addWorker(), runPython(context, SHARDS, root)]);
  writeFileSync(join(root, 'in.raw'), Uint8Array.of(1, 2, 3, 4, 5, 6));
  const shards = (suffix, kind = '') => [0, 1].map((at) => join(root, `in-${kind}${at}.${suffix}`));
  const [tables, sides] = [shards('parquet'), shards('parquet', 'side-')];
  const timed = shards('arrow', 'timed-');
  for (const [at, path] of timed.entries()) {
    const rows = await openTensor(shards('npy', 'rows-')[at]);
    await writeTensor(path, rows, { metadata: { dimNames: ['time', 'depth'] } });
  }
  const jobs = {
    'slice.npy': { inputs: request.inputs, axis: 1, slice: '10:-3,2:7' },
    'raw.npy': { inputs: [join(root, 'in.raw')], axis: 0, raw: 'uint8:-1,3' },
    'unit.safetensors': { inputs: shards('safetensors'), axis: 0 },
    'copied.parquet': { inputs: tables },
    'cast.parquet': { inputs: tables, cast: 'float64', compression: 'zstd' },
    'table.arrow': { inputs: tables },
    'hive.parquet': { inputs: [join(root, 'in-hive')] },
    'union.parquet': { inputs: sides, union: true },
    'wide.parquet': { inputs: sides, axis: 1, asGiven: true },
    'paired.parquet': { inputs: shards('npy', 'rows-'), keepFrom: shards('arrow', 'text-') },
    'named.npz': { inputs: shards('npz', 'named-'), axis: 0 },
    'named.safetensors': { inputs: shards('npz', 'named-'), axis: 0 },
    'depth.arrow': { inputs: timed, axis: 'depth' },
    '{}.npy': { inputs: request.inputs, axis: 1, sizes: [2, -1, 3] },
    '{}.parquet': { inputs: tables, parts: 7 },
    'few-{}.parquet': { inputs: tables, sizes: [1, 3, -1] },
    'groups-{}.parquet': { inputs: tables, sizes: [1000, 250, 250, 500, -1] },
    'hive-{}.arrow': { inputs: [join(root, 'in-hive')], partSize: 50_000 },
    'text-{}.arrows': { inputs: shards('arrow', 'text-'), sizes: ['80%', '20%'] },
    'columns-{}.parquet': { inputs: [tables[0]], axis: 1, parts: 2, keep: 'all', select: 'x' },
    'tensor-{}.parquet': { inputs: shards('npy', 'rows-'), axis: 0, parts: 3 },
    'named-{}.npz': { inputs: shards('npz', 'named-'), axis: 0, parts: 3 },
  };
  for (const [at, [name, job]] of Object.entries(jobs).entries()) {
    const [queued, local] = ['queued', 'local'].map((way) => join(root, `${way}-${at}`));
    for (const folder of [queued, local]) mkdirSync(folder);
    const [operation, write] = name.includes('{}') ? ['split', splitFile] : ['concat', concatFiles];
    const { shape, rows, bytes } = await write(job.inputs, join(local, name), job as never);
    const same = { axis: undefined, ...job, operation, output: join(queued, name) };
    expect(await run(same), name).toMatchObject({ shape, rows, size: bytes });
    expect(contentsOf(queued).join() === contentsOf(local).join(), name).toBe(true);
    expect(await run(same), name).toMatchObject({ joined: true });
  }
});

test('a cast that overflows fails the job and names the worker, unless it is unsafe', async (context) => {
  const { root, request, run, addWorker, expectOnly } = await useCluster(context);
  const { name } = await addWorker();
  const inputs = [join(root, 'in-large.npy')];
  await writeTensor(inputs[0], { dtype: 'float32', shape: [2], data: Float32Array.of(1, 1e6) });
  const job = { inputs, axis: 0, cast: 'float16' };
  for (const output of [request.output, join(root, 'out.parquet')]) {
    await expect(run({ ...job, output })).rejects.toMatchObject({
      code: 'CAST_OVERFLOW',
      worker: name,
      message: expect.stringContaining(`On worker ${name}: `),
    });
  }
  expectOnly();
  await run({ ...job, unsafe: true });
  const { data } = await readTensor(await openTensor(request.output));
  expect([...new Uint16Array(data.buffer, data.byteOffset, 2)]).toEqual([0x3c00, 0x7c00]);
});

test.for([false, true])(
  'a job with an outdated plan makes way for its resubmission (a worker saw it first: %s)',
  async (isSeen, context) => {
    const { cluster, queue, request, run, addWorker, expectOutput, expectOnly } =
      await useCluster(context);
    const { id } = await cluster.submit(request, RANGES);
    const old = await queue.getJob(id);
    const { inputs, output, axis } = old.data.plan;
    await old.updateData({
      plan: { version: 1, inputs, output, axis },
      staged: old.data.staged[0],
    });
    if (isSeen) await addWorker().then(() => until(() => old.isFailed()));
    expect(await cluster.submit(request, RANGES)).toMatchObject({ joined: false });
    if (!isSeen) await addWorker();
    await run();
    await expectOutput();
    expectOnly('out.npy');
  },
);
