import { copyFileSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tensor } from '@tensorcat/core';
import { runPython, temporaryFolder } from '@tensorcat/fixtures';
import { diffFiles, inspectFile, writeTensor } from '@tensorcat/io';
import { expect, test } from 'vitest';

// pyarrow makes both sides, so nothing here depends on our own join.
const MAKE = `
import sys, os, json, random, decimal, numpy as np, pandas as pd, pyarrow as pa, pyarrow.parquet as pq, pyarrow.dataset as ds
os.chdir(sys.argv[1])
R = random.Random(7)
def save(path, table):
    os.makedirs(os.path.dirname(path) or '.', exist_ok=True)
    if path.endswith('.parquet'): return pq.write_table(table, path, row_group_size=R.randint(5, 40))
    with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=R.choice([None, 'zstd']))) as out:
        out.write_table(table, R.randint(3, 40))
def shards(name, tables, suffix='parquet'):
    for at, table in enumerate(tables): save(f'{name}/{at}.{suffix}', table)

KINDS = {
    'id': (pa.int64(), lambda i: 2**62 + i),
    'text': (pa.string(), lambda i: 'é' * (i % 9) + str(i)),
    'raw': (pa.large_binary(), lambda i: bytes([255, i % 256])),
    'flag': (pa.bool_(), lambda i: i % 2 == 0),
    'time': (pa.timestamp('us', 'UTC'), lambda i: 10**15 + i),
    'price': (pa.decimal128(9, 2), lambda i: decimal.Decimal(i) / 100),
    'vector': (pa.list_(pa.float32(), 3), lambda i: [1, 2, i]),
    'ragged': (pa.list_(pa.string()), lambda i: ['a'] * (i % 3) + [str(i)]),
    'pair': (pa.struct([('n', pa.int8()), ('tags', pa.list_(pa.int32()))]), lambda i: {'n': 1, 'tags': [i]}),
    'map': (pa.map_(pa.string(), pa.float64()), lambda i: [('k', i)]),
}
def labelled(table, names):
    features = {'label': {'_type': 'ClassLabel', 'names': names}}
    return table.replace_schema_metadata({'huggingface': json.dumps({'info': {'features': features}})})
cases = []
for case in range(8):
    rows, names = R.randint(20, 70), R.sample(sorted(KINDS), 4)
    nulls = {name: set(R.sample(range(rows), R.choice([0, 5]))) if name != 'vector' else set() for name in names}
    def table(changed=None, row=None):
        def cell(name, i):
            if (name, i) == (changed, row): return KINDS[name][1](i + 1)
            return None if i in nulls[name] else KINDS[name][1](i)
        columns = {name: pa.array([cell(name, i) for i in range(rows)], KINDS[name][0]) for name in names}
        return labelled(pa.table({**columns, 'label': [i % 2 for i in range(rows)]}), ['cat', 'dog'])
    whole, cuts = table(), [0, *sorted(R.choices(range(rows + 1), k=3)), rows]
    shards(f'{case}/shards', [whole[a:b] for a, b in zip(cuts, cuts[1:])], R.choice(['parquet', 'arrow']))
    suffix, name, row = R.choice(['parquet', 'arrow']), R.choice(names), R.randrange(rows)
    for change, made in dict(same=whole, cell=table(name, row), column=whole.drop_columns(name), short=whole[:-1],
                             classes=labelled(whole, ['dog', 'cat']), bare=whole.replace_schema_metadata()).items():
        save(f'{case}/{change}.{suffix}', made)
    cases.append(dict(suffix=suffix, name=name, row=row))

early = pa.table({'n': pa.array([1, 2], pa.int16()), 't': pa.array([1, 2], pa.timestamp('ms')), 's': [{'a': 1}] * 2, 'none': pa.nulls(2)})
late = pa.table({'n': [2**40], 't': pa.array([3001], pa.timestamp('us')), 's': [{'b': 'x', 'a': 2}], 'none': ['y'], 'new': pa.nulls(1, pa.int8())})
shards('drift', [early, late])
joined = pa.concat_tables([early, late], promote_options='permissive')
save('drift.arrow', joined)
save('drift-fewer.arrow', joined.drop_columns('new'))
save('drift-cut.arrow', joined.set_column(1, 't', joined['t'].cast(pa.timestamp('ms'), safe=False)))
save('drift-field.arrow', joined.set_column(2, 's', pa.array([{'a': 1}, {'a': 1}, {'a': 2}])))
save('early.arrow', early); save('early-wide.arrow', early.set_column(0, 'n', early['n'].cast(pa.int32())))
times = pa.table({'t': pa.array([1], pa.timestamp('s')), 'h': pa.array([1], pa.time32('s')), 'd': pa.array([86400000], pa.date64())})
save('times.arrow', times); save('times.parquet', times)

ds.write_dataset(pa.table({'id': [1, 2, 3], 'year': [2023, 2024, 2024], 'kind': ['a', 'a', 'b']}), 'hive', format='parquet', partitioning=['year', 'kind'], partitioning_flavor='hive')
hive = ds.dataset('hive', partitioning='hive').to_table()
save('hive.parquet', hive); save('hive-fewer.parquet', hive.drop_columns('kind'))
save('hive-wrong.parquet', hive.set_column(2, 'kind', pa.array(['a', 'b', 'b'])))

frames = [pd.DataFrame({'x': [1, 2]}, pd.RangeIndex(at, at + 2, name='doc')) for at in (10, 50)]
shards('frames', [pa.Table.from_pandas(frame) for frame in frames])
pd.concat(frames).to_parquet('frames.parquet'); pd.concat(frames, ignore_index=True).to_parquet('frames-fewer.parquet')
for name, order in dict(up=['low', 'high'], down=['high', 'low']).items():
    save(name + '.arrow', pa.table({'level': pd.Categorical(['low', 'high'], order, ordered=True)}))
shards('rates', [pa.table({'id': [n]}, metadata={'rate': str(n)}) for n in (1, 2)])
save('rates.parquet', pa.table({'id': [1, 2]}, metadata={'rate': '1'}))
for name, last in dict(words='b', other='c').items():
    np.savez(name, x=[1, 2], names=[['ab', 'é'], ['a', 'a' + last]], codes=[b'x'], z=[1 + 2j])
    for copy in name + '-objects', name + '-copy': np.savez(copy, x=[1, 2], names=np.array(['a', last], object))
np.savez_compressed('turned', x=[1, 2], names=np.asfortranarray([['ab', 'é'], ['a', 'ab']]), codes=[b'x'], z=[1 + 2j])
np.savez('parts', z=np.array([[1., 2.]]))
np.savez('more-objects', names=np.array(['a', 'b'], object), x=[1, 3])
print(json.dumps(cases))
`;

test('diff finds whatever a join of shards lost or changed', async (context) => {
  const folder = temporaryFolder(context);
  const cases = JSON.parse(await runPython(context, MAKE, folder));
  const diff = async (a: string, b: string, options = {}) =>
    (await diffFiles(join(folder, a), join(folder, b), options)).difference;

  for (const [at, { suffix, name, row }] of cases.entries()) {
    const against = (change: string) => diff(`${at}/shards`, `${at}/${change}.${suffix}`);
    expect(await against('same')).toBeUndefined();
    expect(await diff(`${at}/same.${suffix}`, `${at}/shards/*`)).toBeUndefined();
    const index = name === 'vector' ? [row, 2] : [row];
    expect(await against('cell')).toMatchObject({ kind: 'value', name, index });
    expect(await against('column')).toMatchObject({ kind: 'name', name, a: true });
    expect(await against('short')).toMatchObject({ kind: 'shape' });
    for (const change of ['classes', 'bare'])
      expect(await against(change)).toMatchObject({ name: 'label', keys: ['class_names'] });
  }

  const listed: unknown[] = [];
  await inspectFile(join(folder, 'hive.parquet'), {
    onEntry: ({ name, rows }) => listed.push([name, rows]),
  });
  expect(listed).toEqual(['id', 'year', 'kind'].map((name) => [name, 3]));

  expect(await diff('drift', 'drift.arrow')).toBeUndefined();
  expect(await diff('drift', 'drift-fewer.arrow')).toMatchObject({ kind: 'name', name: 'new' });
  expect(await diff('drift', 'drift-cut.arrow')).toMatchObject({ name: 't', index: [2] });
  expect(await diff('drift', 'drift-field.arrow')).toMatchObject({ kind: 'dtype', name: 's' });
  expect(await diff('early.arrow', 'early-wide.arrow')).toMatchObject({ kind: 'dtype', name: 'n' });
  expect(await diff('times.arrow', 'times.parquet')).toBeUndefined();
  expect(await diff('hive', 'hive.parquet')).toBeUndefined();
  expect(await diff('hive', 'hive-fewer.parquet')).toMatchObject({ kind: 'name', name: 'kind' });
  expect(await diff('hive', 'hive-wrong.parquet')).toMatchObject({ name: 'kind', index: [1] });
  expect(await diff('frames', 'frames.parquet')).toBeUndefined();
  expect(await diff('frames', 'frames-fewer.parquet')).toMatchObject({ kind: 'name', name: 'doc' });
  expect(await diff('words.npz', 'turned.npz')).toBeUndefined();
  const word = { name: 'names', index: [1, 1, 1], a: 'b', b: 'c' };
  expect(await diff('words.npz', 'other.npz', { atol: 1 })).toMatchObject(word);
  expect(await diff('words.npz', 'parts.npz', { select: 'z' })).toMatchObject({ kind: 'dtype' });
  expect(await diff('words-objects.npz', 'words-copy.npz')).toBeUndefined();
  expect(await diff('more-objects.npz', 'words-objects.npz')).toMatchObject({ name: 'x' });
  await expect(diff('words-objects.npz', 'other-objects.npz')).rejects.toThrow(/pickled/);
  expect(await diff('up.arrow', 'down.arrow')).toMatchObject({ kind: 'dtype', name: 'level' });
  expect((await diff('rates', 'rates.parquet'))!.message).toContain('`dropMetadata: ["rate"]`');
  expect(await diff('rates', 'rates.parquet', { dropMetadata: ['rate'] })).toBeUndefined();
});

test('a folder that holds more than was compared is never the same', async (context) => {
  const folder = temporaryFolder(context);
  const at = (name: string) => join(folder, name);
  mkdirSync(at('shards/late'), { recursive: true });
  await writeTensor(at('shards/0.npy'), tensor([[1, 2]]));
  await writeTensor(at('shards/1.npy'), tensor([[3, 4]]));
  await writeTensor(at('all.arrow'), tensor([1, 2, 3, 4], { shape: [2, 2] }));
  writeFileSync(at('shards/_SUCCESS'), '');
  const diff = (other: string, options = {}) => diffFiles(at('shards'), at(other), options);
  expect(await diff('all.arrow')).toEqual({ equal: true, entries: 1 });

  for (const name of ['shards/notes.txt', 'shards/late/.2.npy']) {
    copyFileSync(at('shards/0.npy'), at(name));
    const refusal = { code: 'SUSPECT_INPUTS', message: expect.stringContaining('`asGiven: true`') };
    await expect(diff('all.arrow')).rejects.toMatchObject(refusal);
    expect((await diff('all.arrow', { asGiven: true })).equal).toBe(true);
    renameSync(at(name), at('moved'));
  }

  renameSync(at('all.arrow'), at('shards/late/.all'));
  symlinkSync(at('shards/late/.all'), at('link.arrow'));
  for (const inside of ['shards/late/.all', 'link.arrow', 'shards', 'shards/*.npy'])
    await expect(diff(inside, { asGiven: true })).rejects.toThrow('would be deleted along with');
});
