// Each remedy that an error prints is pasted into a shell, and must work.
import { runPython } from '@tensorcat/fixtures';
import { test } from 'vitest';
import { workspace } from './files.js';

const ODD_NAMES = ['a,b', "('x', 'y')", 'all', '["z"]', '--force', 'two\nlines', ' '];

test.skipIf(process.platform === 'win32')('remedies work as printed', async (context) => {
  const w = workspace(context);
  const python = (code) =>
    runPython(
      context,
      `import os, sys, pyarrow as pa, pyarrow.parquet as pq\nos.chdir(sys.argv[1]); names = sys.argv[2:]\n${code}`,
      w.cwd,
      ...ODD_NAMES,
    );
  await python(`for n in 'mn':
    columns = {name: [at] for at, name in enumerate([*names, 'a', 'b'])}
    pq.write_table(pa.table(columns, metadata={name: n for name in names} | {'a': 'same'}), n + '.parquet')
pq.write_table(pa.table({'-v': [[1.0]], 'w': [[2.0]]}), 'two.parquet')
pq.write_table(pa.table({'tokens': [[1, 2, 3], [4]]}), 'ragged.parquet')`);
  const pasted = (line: string, flags: string) => w.succeeds(line, { shell: `"$@" ${flags}` });

  const join = 'concat m.parquet n.parquet -o out.parquet';
  const { stderr } = await w.fails(1, join, /--drop-metadata/);
  const [drop] = /--drop-metadata .*(?=\.\n$)/.exec(stderr)!;
  await pasted(join, `${drop} --keep '["a,b", "all"]' --keep b --keep=--force --select a`);
  const difference = await w.run('diff m.parquet n.parquet');
  await pasted('diff m.parquet n.parquet', /--drop-metadata .*'/.exec(difference.stdout)![0]);
  await w.fails(2, [...join.split(' '), '--keep', '["a,b'], /as JSON/);

  await w.fails(1, 'concat two.parquet -o v.npy', /--select=-v/);
  await w.succeeds('concat two.parquet -o v.npy --select=-v');

  await w.succeeds('concat ragged.parquet --rows -o rows.npy');
  const split = (input) => `split ${input} --parts 2 -o p{}.npy`;
  await w.fails(1, split('ragged.parquet'), /\n {2}split has no --rows\. Use it with concat first/);
  await w.succeeds(split('rows.npy'));
  await w.fails(1, 'inspect rows.npy --as float32', /inspect has no --cast/);
  await python(`schema = pq.read_schema('out.parquet')
assert sorted(schema.names) == ['--force', 'a', 'a,b', 'all', 'b'], schema.names
assert schema.metadata == {b'a': b'same'}, schema.metadata`);
});
