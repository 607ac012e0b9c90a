// What `union` fills with nulls, by pyarrow's concat_tables.
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { encodeRows } from '@tensorcat/arrow';
import { tensor } from '@tensorcat/core';
import { runPython, temporaryFolder } from '@tensorcat/fixtures';
import { appendFiles, concatFiles, createRowSink, readRows } from '@tensorcat/io';
import { expect, test } from 'vitest';

const TABLES = `
import os, sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
vectors = lambda rows: pa.array(rows, pa.list_(pa.float32(), 2))
of = lambda **types: pa.schema(types).empty_table()
grades = lambda name: pa.table({'grade': pa.DictionaryArray.from_arrays(pa.array([0], 'int8'), [name], ordered=True)})
tables = {
    'full': pa.table({'id': [1, 2], 'record': [{'a': 1}, None], 'items': [[{'a': 1}], []], 'blank': pa.nulls(2)}),
    'empty': of(lang=pa.string(), id=pa.null(), record=pa.struct({'b': pa.string()}), items=pa.list_(pa.struct({'b': pa.int8()})), blank=pa.int32()),
    'mistyped': of(id=pa.string(), lang=pa.string()),
    'log': pa.table({'id': [1], 'kind': pa.array(['a']).dictionary_encode(), 'record': [{'a': 1, 'b': 'x'}], 'vector': vectors([[1, 2]]),
        'point': pa.array([{'x': 1}], pa.struct([pa.field('x', pa.int8(), nullable=False)]))}),
    'fewer': pa.table({'record': [{'a': 2}], 'id': [2]}),
    'more': pa.table({'id': [3], 'lang': ['en']}),
    'high': grades('high'),
    'low': grades('low'),
}
`;

const MAKE = `${TABLES}
for name, table in tables.items():
    with pa.ipc.new_stream(name + '.arrows', table.schema) as writer: writer.write_table(table)
for name in 'full', 'empty': pq.write_table(tables[name], name + '.parquet')
np.save('bare.npy', np.float32([[3, 4]]))
`;

const CHECK = `${TABLES}
tables['bare'] = pa.table({'vector': vectors([[3, 4]])})
tables['lang'] = of(lang=pa.string())
tables['id'] = pa.table({'id': [3]})
load = lambda path: pq.read_table(path) if path.endswith('parquet') else pa.ipc.open_stream(path).read_all()
for path, names in {
    'last.arrows': 'full empty', 'first.arrows': 'empty full', 'last.parquet': 'full empty', 'first.parquet': 'empty full',
    'typed.arrows': 'full lang', 'log.arrows': 'log fewer bare id', 'wider.arrows': 'log fewer bare more',
}.items():
    found, wanted = load(path), pa.concat_tables([tables[name] for name in names.split()], promote_options='permissive')
    found.validate(full=True)
    assert found.schema.equals(wanted.schema), (path, found.schema, wanted.schema)
    assert found.to_pylist() == wanted.to_pylist(), path
print(load('lists.arrows').schema.field('vector').type)
`;

test('inputs with no rows, and rows for a log, get the columns that pyarrow gives', async (context) => {
  const folder = temporaryFolder(context);
  await runPython(context, MAKE, folder);
  const at = (name: string) => join(folder, name);
  const union = { union: true, durable: false };
  const concat = (output: string, ...names: string[]) =>
    concatFiles(names.map(at), at(output), union);
  for (const kind of ['arrows', 'parquet']) {
    await concat(`last.${kind}`, `full.${kind}`, `empty.${kind}`);
    await concat(`first.${kind}`, `empty.${kind}`, `full.${kind}`);
  }
  await concat('typed.arrows', 'full.arrows', 'mistyped.arrows');

  const append = (name: string, options = {}) => appendFiles(at('log.arrows'), [at(name)], options);
  await expect(append('fewer.arrows')).rejects.toThrow(/pass `union: true`\.$/);
  await append('fewer.arrows', union);
  await expect(append('bare.npy')).rejects.toThrow('`union: true`');
  expect(await append('bare.npy', union)).toMatchObject({
    rows: 3,
    columns: ['id', 'kind', 'record', 'vector', 'point'],
  });
  const before = readFileSync(at('log.arrows'));
  await expect(append('more.arrows', union)).rejects.toThrow(
    /`keep`, or .* concat and `union: true`/,
  );
  expect(readFileSync(at('log.arrows'))).toEqual(before);
  await concat('wider.arrows', 'log.arrows', 'more.arrows');
  await append('more.arrows', { ...union, keep: ['id'] });

  const sink = createRowSink(at('grades.arrow'));
  for (const name of ['high.arrows', 'low.arrows'])
    for await (const rows of readRows(at(name))) await sink.write(rows);
  await expect(sink.close()).rejects.toThrow(/ordered categories of "grade"/);

  await writeFile(
    at('lists.arrows'),
    encodeRows([{ vector: tensor([[1, 2]]) }], { plainList: true }),
  );
  expect(await runPython(context, CHECK, folder)).toBe('fixed_size_list<item: float>[2]\n');
});
