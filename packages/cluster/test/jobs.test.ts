import {
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { planJob } from '@tensorcat/cluster';
import { castSource, concatSources, readTensor, stackSources } from '@tensorcat/core';
import {
  assertSameTensor,
  naiveConcat,
  randomConcatCase,
  randomTensor,
  runPython,
} from '@tensorcat/fixtures';
import { openTensor, writeTensor } from '@tensorcat/io';
import { expect, test } from 'vitest';
import { RANGES, until, useCluster } from './setup.js';

test('workers join random tensors as the oracle does, in ranges of any size', async (context) => {
  const { root, addWorker, run } = await useCluster(context);
  await Promise.all([addWorker(), addWorker()]);
  for (let seed = 1; seed <= 12; seed++) {
    const { inputs: tensors, axis } = randomConcatCase(seed);
    const inputs = tensors.map((_, index) => join(root, `${seed}-${index}.safetensors`));
    for (const [index, input] of inputs.entries()) await writeTensor(input, tensors[index]);
    const output = join(root, `${seed}.${seed % 2 ? 'arrow' : 'safetensors'}`);
    await run({ inputs, output, axis }, { rangeBytes: 4096 + seed });
    assertSameTensor(await readTensor(await openTensor(output)), naiveConcat(tensors, axis));
  }
});

test('every option reaches the workers: the bytes are those of a local write', async (context) => {
  const { root, addWorker, run } = await useCluster(context);
  await addWorker();
  const inputs = [1, 2].map((seed) => join(root, `${seed}.arrow`));
  for (const [index, input] of inputs.entries())
    await writeTensor(input, randomTensor('uint16', [50, 6], index), { column: 'vector' });
  const read = { select: 'vector', as: 'bfloat16' } as const;
  const sources = await Promise.all(inputs.map((input) => openTensor(input, read)));
  const cast = sources.map((source) => castSource(source, 'float32'));
  const cases = [
    [{ axis: -1, cast: 'float32', batchRows: 7 }, concatSources(cast, { axis: 1 })],
    [
      { axis: 0, format: 'stream', column: 'x', batchBytes: 99, plainList: true },
      concatSources(sources),
    ],
    [{ axis: 1, operation: 'stack', format: 'safetensors' }, stackSources(sources, { axis: 1 })],
  ] as const;
  for (const [index, [options, joined]] of cases.entries()) {
    const [output, local] = ['queued', 'local'].map((name) => join(root, `${name}-${index}.arrow`));
    const status = await run({ inputs, output, ...read, ...options });
    await writeTensor(local, joined, options);
    expect(readFileSync(output).equals(readFileSync(local))).toBe(true);
    expect(status).toMatchObject({ dtype: joined.dtype, shape: joined.shape });
  }
});

test('the queue holds the plan once, and nothing of a range once it is done', async (context) => {
  const { cluster, redis, queue, request, addWorker, gate, events, expectOutput, expectOnly } =
    await useCluster(context);
  const { held, release, roots } = await gate();
  const { id } = await cluster.submit(request, RANGES);
  expect(await cluster.status(id)).toMatchObject({ state: 'waiting', ranges: 5, rangesDone: 0 });
  const workers = [];
  const following = cluster.follow(id, { onWorkers: (count) => workers.push(count) });
  await until(() => workers.length > 0);

  await addWorker({ roots, concurrency: 1 });
  await until(() => held.length > 0);
  const stored = (await queue.getJobs()).map((job) => JSON.stringify(job.data)).sort();
  expect(stored).toEqual([
    ...[2, 3, 4].map((index) => `{"index":${index}}`),
    expect.stringContaining('in-0.npy'),
  ]);
  release();
  expect(await following).toMatchObject({ state: 'completed', shape: [2 ** 14, 9], rangesDone: 5 });
  expect([workers[0], await cluster.workers()]).toEqual([0, 1]);
  expect(
    events.filter((event) => event.task === 'commit' && event.type === 'started'),
  ).toHaveLength(1);
  expect(await redis.keys(`*${id}-*`)).toEqual([]);
  await expectOutput();
  expectOnly('out.npy');
});

test('only the last 50 finished jobs are kept', async (context) => {
  const { cluster, redis, root, request, addWorker } = await useCluster(context);
  const inputs = [request.inputs[2]];
  for (let count = 0; count < 53; count++)
    await cluster.submit({ inputs, output: join(root, `${count}.npy`) });
  await addWorker();
  await until(async () => (await cluster.list()).every(({ state }) => state === 'completed'));
  expect(await cluster.list()).toHaveLength(50);
  expect((await redis.keys('*')).length).toBeLessThan(2 * 50 + 10);
});

test('a second submission joins the first, and runs again only if the output has gone', async (context) => {
  const { cluster, request, addWorker, run, expectOutput, expectOnly } = await useCluster(context);
  const racing = await Promise.all([1, 2, 3].map(() => cluster.submit(request, RANGES)));
  const { id } = racing[0];
  expect(racing.map((submission) => submission.id)).toEqual([id, id, id]);
  expect(racing.filter(({ joined }) => !joined)).toHaveLength(1);
  await expect(run({ cast: 'float32' })).rejects.toMatchObject({ code: 'OUTPUT_BUSY', job: id });
  await addWorker();
  await cluster.follow(id);
  expectOnly('out.npy');
  expect(await run()).toMatchObject({ id, joined: true });

  rmSync(request.output);
  const again = await run();
  expect(again.joined).toBe(false);
  expect(await run()).toMatchObject({ id: again.id, joined: true });
  writeFileSync(request.output, 'something else');
  await expect(run()).rejects.toMatchObject({ code: 'OUTPUT_EXISTS' });
  expect((await run({ force: true })).joined).toBe(false);
  await expectOutput();
});

test('a cancel needs no worker, and the job can then run again', async (context) => {
  const { cluster, request, addWorker, run, expectOutput, expectOnly } = await useCluster(context);
  const { id } = await cluster.submit(request, RANGES);
  expect((await cluster.cancel(id)).state).toBe('cancelled');
  expectOnly();
  await expect(cluster.follow(id)).rejects.toMatchObject({ code: 'JOB_CANCELLED' });
  const second = await cluster.submit(request, RANGES);
  await addWorker();
  expect(await run()).toMatchObject({ id: second.id, state: 'completed' });
  expect((await cluster.cancel(second.id)).state).toBe('completed');
  expect((await cluster.list()).map(({ state }) => state)).toEqual(['cancelled', 'completed']);
  await expectOutput();
  await expect(cluster.status('0'.repeat(16))).rejects.toMatchObject({ code: 'JOB_NOT_FOUND' });
});

test('a cancel stops the ranges that are under way', async (context) => {
  const { cluster, queue, request, addWorker, gate, expectOnly } = await useCluster(context);
  const { held, roots } = await gate();
  await addWorker({ roots, concurrency: 2 });
  const { id } = await cluster.submit(request, RANGES);
  await until(() => held.length >= 2);
  expect(await cluster.cancel(id)).toMatchObject({ state: 'cancelled', rangesDone: 2 });
  await until(() => queue.getFailedCount());
  await until(async () => (await queue.getActiveCount()) === 0);
  expect((await cluster.status(id)).state).toBe('cancelled');
  expectOnly();
});

test('a stopping worker finishes its range and takes no other', async (context) => {
  const { cluster, request, addWorker, gate, expectOutput } = await useCluster(context);
  const { held, release, roots } = await gate();
  const worker = await addWorker({ roots, concurrency: 1 });
  const { id } = await cluster.submit(request, RANGES);
  await until(() => held.length > 0);
  const closing = worker.close();
  release();
  await closing;
  expect(await cluster.status(id)).toMatchObject({ state: 'running', rangesDone: 3 });
  await addWorker({ roots });
  await cluster.follow(id);
  await expectOutput();
});

test('an input that changes after the submission is refused by name', async (context) => {
  const { cluster, request, addWorker, run, expectOutput, expectOnly } = await useCluster(context);
  const { id } = await cluster.submit(request, RANGES);
  utimesSync(request.inputs[2], 1, 1);
  await addWorker();
  const error = { code: 'SOURCE_CHANGED', message: expect.stringContaining('in-2.npy') };
  await expect(cluster.follow(id)).rejects.toMatchObject(error);
  expect(await cluster.status(id)).toMatchObject({ state: 'failed', error });
  expectOnly();
  await run();
  await expectOutput();
});

test('an input that changes after it was read keeps the job from committing', async (context) => {
  const { cluster, request, addWorker, gate, expectOnly } = await useCluster(context);
  const { held, release, roots } = await gate();
  await addWorker({ roots });
  const { id } = await cluster.submit(request, RANGES);
  await until(() => held.length >= 3);
  utimesSync(request.inputs[0], 1, 1);
  release();
  await expect(cluster.follow(id)).rejects.toThrow(/in-0\.npy/);
  expectOnly();
});

test('a commit that is repeated succeeds, though it has replaced one of its own inputs', async (context) => {
  const { cluster, queue, request, addWorker, run, expectOutput } = await useCluster(context);
  await addWorker();
  request.output = request.inputs[0];
  const { id } = await run({ force: true });
  // As after a worker that dies between the commit and its report.
  await (await queue.getJob(id)).retry('completed');
  expect((await cluster.follow(id)).state).toBe('completed');
  await expectOutput();
});

test('an I/O error is tried again, and fails the job only after the last attempt', async (context) => {
  const { cluster, root, request, events, addWorker, expectOutput, expectOnly } =
    await useCluster(context);
  // Its folder goes away, as a mount may: to rename the file itself would change its ctime.
  const folder = `${root}/in-folder`;
  mkdirSync(folder);
  renameSync(request.inputs[0], `${folder}/0.npy`);
  request.inputs[0] = `${folder}/0.npy`;
  const doomed = await cluster.submit({ ...request, output: `${root}/other.npy` }, { attempts: 1 });
  const { id } = await cluster.submit(request, RANGES);
  renameSync(folder, `${folder}-away`);
  await addWorker();
  await expect(cluster.follow(doomed.id)).rejects.toMatchObject({ code: 'IO_ERROR' });
  await until(() => events.some((event) => event.type === 'failed' && event.job === id));
  renameSync(`${folder}-away`, folder);
  await cluster.follow(id);
  await expectOutput();
  expectOnly('out.npy');
});

test('a worker that fails alone never fails the job, though it has used up its attempts', async (context) => {
  const { cluster, queue, request, events, addWorker, gate, expectOutput } =
    await useCluster(context);
  const { held, release, roots } = await gate();
  await addWorker({ roots, concurrency: 1 });
  const { id } = await cluster.submit(request, { ...RANGES, attempts: 1 });
  await until(() => held.length > 0);
  // The busy worker has its file open. To the next, the mount is empty.
  const staging = request.output.replace('out.npy', '.out.npy.tensorcat');
  renameSync(staging, `${staging}-away`);
  await addWorker({ roots });
  await until(() => events.filter(({ type }) => type === 'failed').length > 2);
  expect(await queue.getFailedCount()).toBe(0);
  renameSync(`${staging}-away`, staging);
  release();
  await cluster.follow(id);
  await expectOutput();
});

test('a bad request is refused before anything is queued', async (context) => {
  const { cluster, root, request, run, expectOnly } = await useCluster(context);
  await expect(run({ axis: 0 })).rejects.toThrow(/in-1\.npy \(input 1\).*Axis 1 would fit/);
  await expect(run({ inputs: [] })).rejects.toMatchObject({ code: 'NO_INPUTS' });
  await expect(run({ inputs: ['-'] })).rejects.toThrow(/cannot be given to workers/);
  await expect(run({ output: '-' })).rejects.toThrow(/cannot be given to workers/);
  await expect(run({}, { rangeBytes: 0 })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  for (const local of [{ dryRun: true }, { rows: true }, { http: { headers: { cookie: 'a' } } }])
    await expect(run(local)).rejects.toMatchObject({ option: Object.keys(local)[0] });
  const output = join(root, 'in-part-{}.npy');
  for (const at of '01') symlinkSync(request.inputs[2], output.replace('{}', at));
  const twice = { operation: 'split', inputs: [request.inputs[0]], output, parts: 2, force: true };
  await expect(run(twice)).rejects.toThrow(/Two outputs are both/);
  expect(await cluster.list()).toEqual([]);
  expectOnly();
  const plan = await planJob(request);
  expect(plan).toMatchObject({ shape: [2 ** 14, 9], size: 128 + 2 ** 14 * 9 * 8 });
});

test('an empty list column takes its row shape from the other inputs', async (context) => {
  const { root, addWorker, run } = await useCluster(context);
  const [full, empty, output] = ['full', 'empty', 'out.npy'].map((name) => join(root, name));
  await runPython(
    context,
    `import sys, pyarrow as pa
for path, rows in zip(sys.argv[1:], [[[1, 2, 3]], []]):
    table = pa.table({'v': pa.array(rows, pa.list_(pa.int32()))})
    with pa.ipc.new_stream(path, table.schema) as writer: writer.write_table(table)`,
    full,
    empty,
  );
  await addWorker();
  await run({ inputs: [empty, full], output, axis: 0 });
  const expected = { dtype: 'int32', shape: [1, 3], data: Int32Array.of(1, 2, 3) };
  assertSameTensor(await readTensor(await openTensor(output)), expected);
});
