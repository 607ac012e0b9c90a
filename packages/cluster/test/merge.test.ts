import { cpSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { planJob } from '@tensorcat/cluster';
import { toSource } from '@tensorcat/core';
import { randomTensor, requireMinio, serveGated, temporaryFolder } from '@tensorcat/fixtures';
import { diffFiles, mergeFiles, writeDataset, writeTensor } from '@tensorcat/io';
import { expect, test, vi } from 'vitest';
import { newJobId } from '../src/client/submit.js';
import { useCluster } from './setup.js';

const rules = { cut: 1, norm: 'same' };

async function writeRanks(root, normSeeds = [9, 9]) {
  const inputs = normSeeds.map((_, rank) => join(root, `in-rank-${rank}.safetensors`));
  for (const [rank, path] of inputs.entries()) {
    const tensors = {
      cut: randomTensor('float32', [256, 256], rank + 1),
      norm: randomTensor('float32', [64], normSeeds[rank]),
    };
    const entries = Object.entries(tensors).map(([name, one]) => ({
      name,
      storedType: '',
      open: async () => toSource(one),
    }));
    await writeDataset(path, {
      format: 'memory',
      entries,
      metadata: new Map(),
      close: async () => {},
    });
  }
  return inputs;
}

const contentsOf = (folder) =>
  readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'hex')].join());

test('workers turn a distributed checkpoint into a model folder', async (context) => {
  const { root, outside, run, addWorker } = await useCluster(context);
  await addWorker();
  const saved = new URL('../../../tools/fixtures/pytorch/files/', import.meta.url);
  for (const form of ['distcp', 'dtensor']) {
    const input = join(root, form);
    cpSync(new URL(form, saved), input, { recursive: true });
    writeFileSync(join(input, 'config.json'), '{"dtype": "float32"}');
    writeFileSync(join(input, 'tokenizer.json'), '{}');
    const options = {
      axis: undefined,
      prefix: 'model.',
      axis: undefined,
      cast: 'float16',
      rules: { strided: { axis: 0, length: 7 } },
    } as const;
    const [output, local] = [root, outside].map((folder) => join(folder, `from-${form}/`));
    expect(await run({ operation: 'merge', inputs: [input], output, ...options })).toMatchObject({
      files: 3,
    });
    await mergeFiles([input], local, options);
    expect(contentsOf(output)).toEqual(contentsOf(local));
  }
});

test('workers write the shards of a merge, and read them as one input within their roots', async (context) => {
  const { root, outside, run, addWorker } = await useCluster(context);
  await addWorker();
  const inputs = await writeRanks(root);
  const [output, local] = [join(root, 'model'), join(outside, 'model')];
  const request = { operation: 'merge', inputs, output, rules, maxShardBytes: 1000 };
  expect(await run(request)).toMatchObject({ files: 3, ranges: 5, joined: false });
  await mergeFiles(inputs, local, request as never);
  expect(contentsOf(output).join() === contentsOf(local).join()).toBe(true);
  expect(await run(request)).toMatchObject({ joined: true });

  // As in the cache of Hugging Face.
  const index = join(output, 'model.safetensors.index.json');
  renameSync(index, join(root, 'blob'));
  symlinkSync(join(root, 'blob'), index);
  const twice = { inputs: [index, index], select: 'norm', axis: 0 };
  expect(await run(twice)).toMatchObject({ state: 'completed', shape: [128] });

  const cut = { operation: 'merge', inputs: [output], rules, ranks: 2 };
  await run({ ...cut, output: join(root, 'tp-{}.safetensors') });
  const dataOf = (path) => readFileSync(path).subarray(-(2 ** 18));
  expect(dataOf(join(root, 'tp-1.safetensors')).equals(dataOf(inputs[1]))).toBe(true);

  const shard = join(output, 'model-00001-of-00002.safetensors');
  renameSync(shard, join(outside, 'shard'));
  symlinkSync(join(outside, 'shard'), shard);
  await expect(run({ ...cut, output: join(root, 'no-{}.safetensors') })).rejects.toMatchObject({
    code: 'OUTSIDE_ROOT',
  });
});

test("a worker's failure keeps its fields, and leaves no file of the set", async (context) => {
  const { root, run, addWorker, expectOnly } = await useCluster(context);
  await addWorker();
  const inputs = await writeRanks(root, [9, 10]);
  const request = {
    operation: 'merge',
    inputs,
    output: join(root, '{}.safetensors'),
    rules,
    ranks: 2,
  };
  await expect(run(request)).rejects.toMatchObject({
    code: 'REPLICA_MISMATCH',
    message: expect.stringMatching(/is cut\.$/),
    entry: 'norm',
    location: inputs[1],
    job: expect.any(String),
  });
  const inFolder = { ...request, output: join(root, 'model/'), ranks: undefined };
  await expect(run(inFolder)).rejects.toMatchObject({ code: 'REPLICA_MISMATCH' });
  expectOnly();
});

test('a worker opens nothing outside its roots for an index that was rewritten', async (context) => {
  const { root, outside, cluster, addWorker } = await useCluster(context);
  const model = join(root, 'model');
  await mergeFiles(await writeRanks(root), model, { rules, maxShardBytes: 1000 });
  const output = join(root, 'out.safetensors');
  const { id } = await cluster.submit({ operation: 'merge', inputs: [model], output });
  symlinkSync((await writeRanks(outside))[0], join(model, 'link'));
  writeFileSync(join(model, 'model.safetensors.index.json'), '{"weight_map": {"x": "link"}}');
  await addWorker();
  await expect(cluster.follow(id)).rejects.toMatchObject({ code: 'OUTSIDE_ROOT' });
});

test('workers write shards to a bucket, and cut them again from there', async (context) => {
  const minio = await requireMinio(context);
  for (const [name, value] of Object.entries(minio.env)) vi.stubEnv(name, value);
  context.onTestFinished(() => void vi.unstubAllEnvs());
  const { root, outside, run, addWorker } = await useCluster(context);
  vi.stubEnv('XDG_STATE_HOME', outside);
  const bucket = `s3://${minio.bucket}/`;
  await addWorker({ roots: [root, bucket] });
  const inputs = await writeRanks(root);
  const merge = { operation: 'merge', rules };
  await run({ ...merge, inputs, output: `${bucket}model`, maxShardBytes: 1000 });
  await run({ ...merge, inputs: [`${bucket}model/`], output: `${bucket}{}.safetensors`, ranks: 2 });
  for (const [rank, input] of inputs.entries())
    expect(await diffFiles(input, `${bucket}${rank}.safetensors`)).toEqual({
      equal: true,
      entries: 2,
    });
});

test('a signed URL is refused also where its input gives the output nothing', async (context) => {
  const root = temporaryFolder(context);
  const [rank] = await writeRanks(root);
  const extra = join(root, 'extra.safetensors');
  await writeTensor(extra, randomTensor('int8', [3]), { column: 'step' });
  const { url } = await serveGated(context, readFileSync(extra));
  const request = {
    operation: 'merge',
    inputs: [rank, `${url}?signature=secret`],
    output: join(root, 'out.safetensors'),
    rules: { step: 'skip' },
    asGiven: true,
  } as const;
  await expect(planJob(request)).rejects.toThrow(/pass `storeUrls: true`/);
  expect((await planJob({ ...request, storeUrls: true })).objects).toHaveLength(1);
});

test('no job id reads as an integer', () => {
  expect(newJobId('12345678', Buffer.from('12345678', 'hex'))).toBe('123456781234567a');
  expect(newJobId('12345678', Buffer.from('1234e678', 'hex'))).toBe('123456781234e678');
});
