import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { cast, readTensor, tensor, toArray, toSource, type Tensor } from '@tensorcat/core';
import { temporaryFolder } from '@tensorcat/fixtures';
import {
  mergeDatasets,
  mergeFiles,
  openDataset,
  writeDataset,
  type MergeFilesOptions,
} from '@tensorcat/io';
import { beforeEach, expect, test } from 'vitest';
import { contentsOf, EXPECTED, fixture, metadataOf } from './pytorch-files.js';
import { runJob } from './write-helpers.js';

let path: (name: string) => string;
beforeEach((context) => {
  const folder = temporaryFolder(context);
  path = (name) => join(folder, name);
});

async function save(name: string, tensors: Record<string, Tensor | number[]>): Promise<string> {
  const entries = Object.entries(tensors).map(([key, given]) => {
    const spec = Array.isArray(given) ? tensor(given, { dtype: 'float32' }) : given;
    return { name: key, storedType: spec.dtype, spec, open: async () => toSource(spec) };
  });
  await writeDataset(path(name), {
    format: 'test',
    entries,
    metadata: new Map(),
    close: async () => {},
  });
  return path(name);
}

const saveRanks = (ranks: Record<string, number[]>[]): Promise<string[]> =>
  Promise.all(ranks.map((tensors, rank) => save(`rank-${rank}.safetensors`, tensors)));

async function load(name: string): Promise<Record<string, unknown>> {
  const { entries, close } = await openDataset(path(name));
  const values = {};
  for (const entry of entries) values[entry.name] = toArray(await readTensor(await entry.open()));
  await close();
  return values;
}

const OUT = 'out.safetensors';
const merge = (inputs: string[], options: MergeFilesOptions = {}, output = OUT) =>
  mergeFiles(inputs, path(output), { force: true, durable: false, ...options });
const MODEL = Object.fromEntries(
  Object.entries(EXPECTED.distcp).flatMap(([name, found]) =>
    name.startsWith('model.') ? [[name.slice(6), found]] : [],
  ),
);

test.for(['distcp', 'dtensor'])(
  '%s merges with no rules, whole or under a prefix',
  async (form) => {
    const { prefixes } = await merge([fixture(form)]);
    expect(await contentsOf(path(OUT))).toEqual(EXPECTED.distcp);
    expect(await metadataOf(path(OUT))).toEqual({ format: 'pt', 'optimizer.lr': '0.5', step: '3' });
    expect(prefixes).toEqual([
      { prefix: 'model.', count: 5 },
      { prefix: 'optimizer.', count: 1 },
    ]);

    expect((await merge([fixture(form)], { prefix: 'model.' })).leftOut).toEqual([
      'optimizer.moment',
    ]);
    expect(await contentsOf(path(OUT))).toEqual(MODEL);
    expect(await metadataOf(path(OUT))).toEqual({ format: 'pt' });
    await merge([fixture(form)], { prefix: 'optimizer.' });
    expect(await metadataOf(path(OUT))).toEqual({ format: 'pt', lr: '0.5' });
    await expect(merge([fixture(form)], { prefix: 'modle.' })).rejects.toThrow(
      /model\., optimizer\./,
    );
    await expect(merge([fixture(form)], { prefix: 'model' })).rejects.toThrow('`prefix: "model."`');
  },
);

test('the safetensors form merges with no rules, in any order', async () => {
  const files = readdirSync(fixture('pieces')).map((name) => fixture(`pieces/${name}`));
  for (const inputs of [[fixture('pieces')], files.toReversed()]) {
    await merge(inputs);
    expect(await contentsOf(path(OUT))).toEqual(MODEL);
    expect(await metadataOf(path(OUT))).toEqual({ format: 'pt' });
  }
  await expect(merge(files.toSpliced(1, 1), { asGiven: true })).rejects.toThrow(
    /"grid" has no piece for \[0:3, 3:5\]/,
  );
});

test('a missing last rank of the safetensors form is refused wherever that shows', async () => {
  cpSync(fixture('pieces'), path('in'), { recursive: true });
  const files = readdirSync(path('in')).map((name) => path(`in/${name}`));
  await expect(merge(files.slice(0, 1))).rejects.toThrow(/lack shard-00002-model/);
  await merge(files.slice(0, 1), { asGiven: true });

  const configure = (config: object) =>
    writeFileSync(path('in/config.json'), JSON.stringify(config));
  configure({ hidden_size: 5 });
  await merge([path('in')]);
  for (const file of files.slice(1)) rmSync(file);
  await expect(merge([path('in')])).rejects.toThrow(/hidden size .* which is 5/);
  configure({ text_config: { vocab_size: 9, hidden_size: 5 } });
  await expect(merge([path('in')])).rejects.toThrow(/hidden size/);
});

test.for([
  [['00001-model-00001-of-00001', '00003-model-00001-of-00001'], /lack shard-00002-\*/],
  [['00001-model-00001-of-00002', '00002-model-00001-of-00002'], /lack \*-model-00002-of/],
  [['00001-model-00001-of-00001', '00002-model-00001-of-00001'], /2 of the 3 layers/],
] as const)('whole layers in the files %j are not a whole model', async ([names, message]) => {
  writeFileSync(path('config.json'), '{"num_hidden_layers": 3}');
  const files = await Promise.all(
    names.map((name, at) => save(`shard-${name}.safetensors`, { [`layers.${at}.w`]: [1] })),
  );
  await expect(merge(files)).rejects.toThrow(message);
  await merge(files, { asGiven: true });
});

/** As PyTorch saves these shapes from `ranks` ranks, with each name in a file of its own. */
function saveSharded(folder: string, shapes: Record<string, number[]>, ranks: number): string[][] {
  mkdirSync(path(folder), { recursive: true });
  const padded = (count: number) => String(count).padStart(5, '0');
  const all = Object.entries(shapes);
  return Array.from({ length: ranks }, (_, rank) =>
    all.map(([name, [rows, ...rest]], at) => {
      const step = Math.ceil(rows / ranks);
      const from = Math.min(rows, step * rank);
      const shape = [Math.min(step, rows - from), ...rest];
      const size = shape.reduce((a, b) => a * b);
      const info = { [name]: { saved_offsets: [from, ...rest.map(() => 0)] } };
      const header = JSON.stringify({
        __metadata__: { DCP_SHARDING_INFO: JSON.stringify(info) },
        [name]: { dtype: 'U8', shape, data_offsets: [0, size] },
      });
      const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer);
      const file = `shard-${padded(rank + 1)}-model-${padded(at + 1)}-of-${padded(all.length)}.safetensors`;
      writeFileSync(
        path(`${folder}/${file}`),
        Buffer.concat([length, Buffer.from(header), Buffer.alloc(size)]),
      );
      return path(`${folder}/${file}`);
    }),
  );
}

test('with no configuration, missing ranks show in the norms, the pieces or the index above', async () => {
  const remove = (files: string[]) => files.forEach((file) => rmSync(file));
  const shapes = { 'embed.weight': [50, 32], 'layers.0.norm.weight': [32] };
  const model = saveSharded('model', shapes, 4);
  expect(await merge([path('model')])).toMatchObject({ assumedRanks: 4 });
  rmSync(model[3][0]);
  await expect(merge([path('model')])).rejects.toThrow(/"embed.weight" .* only 3 of the 4 ranks/);
  rmSync(model[3][1]);
  await expect(merge([path('model')])).rejects.toThrow(/norm.weight" has 24 values.* 32 wide/);
  await merge([path('model')], { asGiven: true });
  saveSharded('head', { 'linear.weight': [8, 16], 'norm.weight': [8] }, 2);
  await merge([path('head')]);

  const saved = saveSharded('save/sharded', { a: [8, 3], b: [5] }, 4);
  writeFileSync(path('save/model.safetensors.index.json'), '{"metadata": {"total_size": 29}}');
  await merge([path('save/sharded')]);
  remove(saved[3]);
  await expect(merge([path('save/sharded')])).rejects.toThrow(/23 of the 29 bytes/);
});

test('whole checkpoints with narrow norms, or with a short tensor on a 2-D mesh, are merged', async () => {
  const embed = { 'embedding.weight': [50, 32] };
  saveSharded('tower', { ...embed, 'proj.weight': [8, 32], 'norm.weight': [8] }, 4);
  expect(await merge([path('tower')])).toMatchObject({ assumedRanks: 4 });
  saveSharded('uneven', { ...embed, 'layers.0.q_norm.weight': [7] }, 2);
  expect(await merge([path('uneven')])).toMatchObject({ assumedRanks: 2 });

  // Of 4 by 2 ranks, the four cut nine labels into three pieces, and the two hold copies.
  const mesh = saveSharded('mesh', { w: [16, 2], head: [9, 2] }, 8);
  const four = saveSharded('four', { w: [16, 2], head: [9, 2] }, 4);
  for (const [, head] of mesh) rmSync(head);
  for (const rank of [0, 1, 2]) cpSync(four[rank][1], mesh[rank][1]);
  expect(await merge([path('mesh')])).toMatchObject({ assumedRanks: 8 });
});

test('the first ranks of four are byte for byte a whole save of three, so the count is reported', async () => {
  const four = saveSharded('four', { a: [8, 3], b: [5] }, 4);
  const three = saveSharded('three', { a: [6, 3], b: [5] }, 3);
  const read = (ranks: string[][]) => ranks.flat().map((file) => readFileSync(file));
  expect(read(four.slice(0, 3))).toEqual(read(three));
  expect(await merge([path('three')])).toMatchObject({ assumedRanks: 3 });
  writeFileSync(path('three/config.json'), '{"hidden_size": 6}');
  expect((await merge([path('three')])).assumedRanks).toBeUndefined();
});

test('a merge of a distributed checkpoint that is killed is resumed', async () => {
  const [inputs, target] = [[fixture('distcp')], path('model/')];
  const options = { prefix: 'model.', maxShardBytes: 150, resume: true };
  const job = { run: 'merge', inputs, target, options };
  const files = () => readdirSync(target).map((name) => [name, readFileSync(target + name, 'hex')]);
  const { steps } = await runJob(job);
  const expected = files();
  let resumed = 0;
  for (const share of [0.5, 0.7]) {
    rmSync(target, { recursive: true });
    expect((await runJob({ ...job, killAt: Math.round(share * steps) })).signal).toBe('SIGKILL');
    expect(existsSync(`${target}model.safetensors.index.json`)).toBe(false);
    resumed += (await mergeFiles(inputs, target, options)).resumedBytes;
    expect(files()).toEqual(expected);
  }
  expect(resumed).toBeGreaterThan(0);
});

test('a missing rank of DTensors, and a replica that differs, are named', async () => {
  const ranks = [0, 1, 2, 3].map((rank) => fixture(`dtensor/rank-${rank}.pt`));
  await expect(merge(ranks.slice(0, 3))).rejects.toThrow(
    /"model.grid" has no piece for \[3:5, 3:5\]/,
  );
  await expect(merge([fixture('partial.pt')])).rejects.toThrow(/"sum" .* the placement Partial/);

  const files = readdirSync(fixture('pieces')).map((name) => fixture(`pieces/${name}`));
  const changed = readFileSync(files[1]);
  changed[changed.length - 1] ^= 1;
  writeFileSync(path('changed.safetensors'), changed);
  await expect(
    merge([...files, path('changed.safetensors')], { asGiven: true }),
  ).rejects.toMatchObject({ code: 'REPLICA_MISMATCH' });
});

test('pieces are put together before a rule cuts them', async () => {
  const rules = { strided: { axis: 0, length: 6 }, '*': 'skip' } as const;
  await merge([fixture('dtensor')], { prefix: 'model.', rules, ranks: 2 }, '{}.safetensors');
  const rows = (from: number) =>
    [0, 1, 2].map((row) => [0, 1, 2, 3, 4].map((at) => 5 * (from + row) + at));
  expect([await load('0.safetensors'), await load('1.safetensors')]).toEqual([
    { strided: rows(0) },
    { strided: rows(3) },
  ]);
});

test("each rank's list of file names is not dropped unless it is named", async () => {
  const ranks = [fixture('logits-0.pt'), fixture('logits-1.pt')];
  await expect(merge(ranks, { axis: 0 })).rejects.toMatchObject({
    code: 'METADATA_MISMATCH',
    key: 'files',
  });
  await merge(ranks, { axis: 0, dropMetadata: ['files'] });
  expect((await contentsOf(path(OUT))).logits[1]).toEqual([4, 7]);
  await merge(ranks.slice(1));
  expect(await metadataOf(path(OUT))).toEqual({ format: 'pt', files: '["1a.jpg","1b.jpg"]' });
});

test('an object that is neither plain nor a tensor must be skipped by name', async () => {
  await expect(merge([fixture('others.pt')])).rejects.toThrow(/"array" is no tensor .* "skip"/);
  await merge([fixture('others.pt')], { rules: { dense: 'same', '*': 'skip' } });
  expect(await contentsOf(path(OUT))).toEqual({ dense: EXPECTED['single.pt'].tensor });
});

test('the refusal of a training checkpoint gives the prefix of its model', async () => {
  const { entries, ...rest } = await openDataset(fixture('others.pt'));
  const named = (from: string, name: string) => ({
    ...entries.find((e) => e.name === from)!,
    name,
  });
  const parts = [
    named('dense', 'app.model.w'),
    named('dense', 'app.optim.w'),
    named('array', 'rng'),
  ];
  const training = { ...rest, entries: parts };
  expect(() => mergeDatasets([training])).toThrow('pass `prefix: "app.model."` to take the model');
  expect(mergeDatasets([training], { prefix: 'app.model.' }).entries).toMatchObject([
    { name: 'w' },
  ]);
  await rest.close();
});

test('F4 and F8_E8M0 are copied and joined as they are, into safetensors alone', async () => {
  const packed = fixture('packed.safetensors');
  await merge([fixture('packed.pt')], {}, 'model/');
  expect(await contentsOf(path('model/model.safetensors'))).toEqual(await contentsOf(packed));
  await merge([packed, packed], { axis: 1 });
  expect((await contentsOf(path(OUT))).blocks).toEqual([
    'F4',
    [3, 8],
    '0001020300010203040506070405060708090a0b08090a0b',
  ]);
  await expect(merge([packed], {}, 'out.npz')).rejects.toMatchObject({ code: 'UNSUPPORTED_TYPE' });
});

const FUSED = { axis: 0, sections: [2, 1, 1], replicas: [1, 2, 2] };
const RULES = { qkv: FUSED, k: { axis: 0, replicas: 2 }, words: { axis: 0, length: 7 } };
const WHOLE = {
  qkv: [1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 20, 21],
  k: [10, 11],
  words: [1, 2, 3, 4, 5, 6, 7],
};
const FOUR = [
  { qkv: [1, 2, 10, 20], k: [10], words: [1, 2] },
  { qkv: [3, 4, 10, 20], k: [10], words: [3, 4] },
  { qkv: [5, 6, 11, 21], k: [11], words: [5, 6] },
  { qkv: [7, 8, 11, 21], k: [11], words: [7, 0] },
];

test('length and replicas merge ranks, and cut a model into them', async () => {
  const ranks = await saveRanks(FOUR);
  await merge(ranks, { rules: RULES });
  expect(await load(OUT)).toEqual(WHOLE);
  await merge([path(OUT)], { rules: RULES, ranks: 4 }, 'four-{}.safetensors');
  for (const [rank, expected] of FOUR.entries())
    expect(await load(`four-${rank}.safetensors`)).toEqual(expected);
  await merge(ranks, { rules: RULES, ranks: 2 }, 'two-{}.safetensors');
  expect(await load('two-1.safetensors')).toEqual({
    qkv: [5, 6, 7, 8, 11, 21],
    k: [11],
    words: [5, 6, 7, 0],
  });
  await merge(ranks, { rules: RULES, ranks: 8 }, 'eight-{}.safetensors');
  expect(await load('eight-3.safetensors')).toEqual({ qkv: [4, 10, 20], k: [10], words: [4] });
  expect(await load('eight-7.safetensors')).toEqual({ qkv: [8, 11, 21], k: [11], words: [0] });
});

test.for([
  [{ words: { axis: 0, replicas: 2 } }, /"words" should be the same.*rank-1/],
  [{ k: { axis: 0, replicas: 3 } }, /3 replicas, which do not divide into 4 ranks/],
  [{ words: { axis: 0, length: 9 } }, /has only 8 on axis 0/],
  [{ qkv: { ...FUSED, replicas: [1, 2] } }, /A rule must be/],
  [{ qkv: { ...FUSED, length: 3 } }, /A rule must be/],
  [{ word: 0 }, /"word" matches no name.*Did you mean "words"/],
  [{ '*': 0, k: 1 }, /"k" matches only names that earlier rules/],
] as const)('the rules %j are refused', async ([rules, message]) => {
  await expect(merge(await saveRanks(FOUR), { rules, axis: 0 })).rejects.toThrow(message);
  expect(readdirSync(path(''))).toHaveLength(4);
});

test('a rule for * may decide nothing, and deeply nested rules are our own error', async () => {
  const ranks = await saveRanks(FOUR);
  await merge(ranks, { rules: { ...RULES, '*': 0 } });
  for (const [open, close] of ['[]', ['{"a":', '}']]) {
    writeFileSync(path('rules.json'), `{"k": ${open.repeat(50_000)}0${close.repeat(50_000)}}`);
    await expect(merge(ranks, { rules: path('rules.json') })).rejects.toMatchObject({
      code: 'INVALID_RULES',
    });
  }
});

test('very many names are merged, cut and resumed as a few are', async () => {
  const many = (value: (at: number) => number[]) =>
    Object.fromEntries(Array.from({ length: 2001 }, (_, at) => [`w${at}`, value(at)]));
  const ranks = await saveRanks([many((at) => [at, 1]), many((at) => [2, -at - 1])]);
  await merge(ranks, { axis: 0, resume: true });
  expect(await load(OUT)).toEqual(many((at) => [at, 1, 2, -at - 1]));
  await merge([path(OUT)], { axis: 0, ranks: 2 }, 'two-{}.safetensors');
  expect(await load('two-1.safetensors')).toEqual(many((at) => [2, -at - 1]));
});

const CONFIG = {
  model_type: 'llama',
  vocab_size: 7,
  hidden_size: 8,
  num_attention_heads: 8,
  num_key_value_heads: 2,
};
const named = ({ qkv, k, words }: typeof WHOLE) => ({
  'a.qkv_proj.weight': qkv,
  'b.k_proj.weight': k,
  'embed_tokens.weight': words,
});
const advisedRules = ({ problems }: { problems: string[] }) =>
  Object.fromEntries(
    problems.map((problem) =>
      /^(".*?") .* the rule (\{.*\})/
        .exec(problem)!
        .slice(1)
        .map((json) => JSON.parse(json)),
    ),
  );

test('a shape that contradicts config.json is refused, with the rule that mends it', async () => {
  writeFileSync(path('config.json'), JSON.stringify(CONFIG));
  const ranks = await saveRanks(FOUR.map(named));
  const rules = advisedRules(await merge(ranks, { axis: 0 }).catch((error) => error));
  await merge(ranks, { rules });
  expect(await load(OUT)).toEqual(named(WHOLE));
  await merge(ranks, { axis: 0, asGiven: true }, 'padded.safetensors');
});

test('a prefix that would leave a model folder without its head is refused', async () => {
  writeFileSync(path('config.json'), '{"model_type": "llama"}');
  const bare = [await save('in.safetensors', { 'model.norm.weight': [1], 'lm_head.weight': [2] })];
  await expect(merge(bare, { prefix: 'model.' }, 'model/')).rejects.toThrow(
    /lm_head.*Leave it out/,
  );
  await merge(bare, {}, 'model/');
  await merge(bare, { prefix: 'model.', asGiven: true }, 'base/');
});

test('ranks do not cut a head in half', async () => {
  writeFileSync(path('config.json'), JSON.stringify({ ...CONFIG, head_dim: 2 }));
  const whole = await save('whole.safetensors', { 'k_proj.weight': [1, 2, 3, 4] });
  const cut = (options: MergeFilesOptions) =>
    merge([whole], { ranks: 4, ...options }, 'tp-{}.safetensors');
  const rules = advisedRules(await cut({ axis: 0 }).catch((error) => error));
  await cut({ rules });
  expect(await load('tp-1.safetensors')).toEqual({ 'k_proj.weight': [1, 2] });
  await expect(cut({ rules, ranks: 2 })).rejects.toThrow(/Take "replicas" out/);
});

test('a model folder gets the configuration and tokenizer from beside the checkpoint', async () => {
  mkdirSync(path('run'));
  cpSync(fixture('distcp'), path('run/step-3'), { recursive: true });
  const config = '{\n  "model_type": "llama",\n  "torch_dtype": "float32"\n}\n';
  for (const name of ['config.json', 'tokenizer.model', 'modeling_own.py', 'notes.txt'])
    writeFileSync(path(`run/${name}`), config);
  const { files } = await merge(
    [path('run/step-3')],
    { prefix: 'model.', cast: 'bfloat16', resume: true },
    'model/',
  );
  const names = ['config.json', 'model.safetensors', 'modeling_own.py', 'tokenizer.model'];
  expect(readdirSync(path('model')).sort()).toEqual(names);
  expect(files).toHaveLength(4);
  expect(readFileSync(path('model/tokenizer.model'), 'utf8')).toBe(config);
  expect(readFileSync(path('model/config.json'), 'utf8')).toBe(
    config.replace('float32', 'bfloat16'),
  );

  // In the folder that has them already, they stay as they are.
  await merge([path('run/step-3')], { prefix: 'model.', force: false }, 'run/');
  expect(await contentsOf(path('run/model.safetensors'))).toEqual(MODEL);
});

const fp8 = cast(tensor([448, -224], { dtype: 'float32' }), 'float8_e4m3fn');

test.for([
  { 'w.weight': fp8, 'w.weight_scale_inv': [1.2345e-4] },
  { 'w.weight': tensor([127], { dtype: 'int8' }), 'w.scales': [2e-8] },
  { 'w.weight': tensor([17], { dtype: 'uint8' }), 'w.weight.absmax': [2e-8] },
])('a cast of quantized weights is refused, unless unsafe (%#)', async (tensors) => {
  const input = await save('in.safetensors', tensors);
  await expect(merge([input], { cast: 'float16' })).rejects.toThrow(/quantized.*`unsafe: true`/);
  await merge([input], { cast: 'float16', unsafe: true });
  await merge([input]);
  expect(await contentsOf(path(OUT))).toEqual(await contentsOf(input));
});

test('8-bit floats with no scale, and a scale with no codes, are cast', async () => {
  const input = await save('in.safetensors', { 'a.weight': fp8, 'b.weight': [1], 'b.scale': [2] });
  await merge([input], { cast: 'float32' });
  expect(await load(OUT)).toEqual({ 'a.weight': [448, -224], 'b.weight': [1], 'b.scale': [2] });
});

test('a cut into ranks that pads with zeros can be resumed', async () => {
  const model = await save('model.safetensors', { words: [1, 2, 3] });
  const rules = { words: { axis: 0, length: 3 } };
  await merge([model], { rules, ranks: 2, resume: true }, '{}.safetensors');
  expect(await load('1.safetensors')).toEqual({ words: [3, 0] });
});
