// The web page runs the job of the command that it shows, and keeps track of what is set on it.
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { tensor } from '@tensorcat/core';
import { runPython, temporaryFolder } from '@tensorcat/fixtures';
import { writeTensor } from '@tensorcat/io';
import { createServer } from 'vite';
import { expect, test } from 'vitest';
import { SAMPLES } from '../../../../apps/demo/src/samples.js';
import { dropFolder, noPicker, root, runCommand, visit } from '../../../../apps/demo/test/page.js';

const SLOW = { timeout: 400_000 };

async function workspace(context, source = '') {
  const folder = temporaryFolder(context);
  const prelude = `import os, sys, numpy as np, pandas as pd, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
def shard(n, path):
    os.makedirs(os.path.dirname(path) or '.', exist_ok=True)
    columns = {'id': [n, n + 10], 'all': ['x', 'y'], 'vec': list(np.full((2, 3), n, 'f4'))}
    pd.DataFrame(columns, index=pd.Index([f'a{n}', f'b{n}'], name='key')).to_parquet(path)
`;
  const python = (text) => runPython(context, prelude + text, folder);
  if (source) await python(source);
  const visited = await visit(context);
  const path = (name) => join(folder, name);
  /** Runs the command on show, and leaves its output in the folder. */
  async function expectSameAsCommand() {
    const downloaded = readFileSync(await visited.download());
    const command = await visited.code('#command');
    const output = path(command.split(' ').at(-1));
    rmSync(output, { force: true });
    runCommand(command, folder);
    expect(downloaded.equals(readFileSync(output)), command).toBe(true);
  }
  return { ...visited, folder, path, python, expectSameAsCommand };
}

test(
  'for every sample and format, the download is the output of the command',
  SLOW,
  async (context) => {
    const { page, press, code, folder, path, expectSameAsCommand } = await workspace(context);
    const formats = await page.locator('#format option').count();
    expect(formats).toBeGreaterThanOrEqual(8);
    for (const { title, inputs } of SAMPLES) {
      for (const [name, data] of Object.entries(inputs()))
        await writeTensor(path(`sample-${name}.npy`), data);
      await press(title);
      for (let index = 1; index < formats; index++) {
        await page.locator('#format').selectOption({ index });
        const command = await code('#command');
        if (await page.locator('#problem').textContent())
          expect(() => runCommand(command, folder), command).toThrow();
        else await expectSameAsCommand();
      }
    }
  },
);

test(
  'shards keep every column, their index and their format, and ticks stay',
  SLOW,
  async (context) => {
    const { page, texts, shows, gives, add, press, code, path, python, expectSameAsCommand } =
      await workspace(
        context,
        `for n in (1, 2): shard(n, f's{n}.parquet')\nnp.save('wrong', np.zeros(5))`,
      );
    await page.locator('#device').selectOption('GPU, else CPU');
    await add(path('s1.parquet'), path('s2.parquet'));
    await gives('float32', 4, 3);
    await expectSameAsCommand();
    await shows('#ran-on', /^Ran on: CPU.*always joined on the CPU/);
    await python(`assert (t := pd.read_parquet('joined.parquet')).index.tolist() == ['a1', 'b1', 'a2', 'b2']
assert list(t) == ['id', 'all', 'vec']`);

    for (const name of ['id', 'key']) await page.getByLabel(name, { exact: true }).uncheck();
    await add(path('wrong.npy'));
    await shows('#problem', /wrong.npy/);
    await press('Remove wrong.npy');
    await gives('float32', 4, 3);
    await texts('#keep label:has(:checked)').toEqual(['all']);
    await expectSameAsCommand();
    await python(`assert pq.read_schema('joined.parquet').names == ['all', 'vec']`);

    const command = await code('#command');
    await press('RGB plus alpha');
    await press('Embedding shards');
    await press('Back to your files');
    await texts('#command').toEqual([command]);
  },
);

test('a column with a comma in its name is kept by the command too', async (context) => {
  const { page, gives, add, path, python, expectSameAsCommand } = await workspace(
    context,
    `pq.write_table(pa.table({'a': [1], 'b': [2], 'a,b': [3], 'vec': [[4.0, 5.0]]}), 't.parquet')`,
  );
  await add(path('t.parquet'));
  for (const name of ['a', 'b']) await page.getByLabel(name, { exact: true }).uncheck();
  await gives('float64', 1, 2);
  await expectSameAsCommand();
  await python(`assert pq.read_schema('joined.parquet').names == ['a,b', 'vec']`);
});

test('ragged Parquet rows whose mean length is whole can be downloaded', async (context) => {
  const { shows, texts, add, path, expectSameAsCommand } = await workspace(
    context,
    `for name, n in (('small', 1), ('large', 50_000)):
    tokens = [[at] * (1 + at % 3) for at in range(3 * n)]
    pq.write_table(pa.table({'id': range(3 * n), 'tokens': tokens}), name + '.parquet')`,
  );
  await add(path('large.parquet'));
  await shows('#slice .problem', /ragged rows/);
  await texts('#problem').toEqual([]);
  await expectSameAsCommand();
  await add(path('small.parquet'));
  await shows('#output-entries', /^150,?003 rows/);
  await texts('#output-shape .shape').toEqual([]);
});

test(
  'a dropped folder gives its shards and Hive keys, unless it looks wrong',
  SLOW,
  async (context) => {
    const { page, texts, shows, gives, press, path, python, expectSameAsCommand } = await workspace(
      context,
      `for n in (2, 10): shard(n, f'hive/day={n}/part-0.parquet'); shard(n, f'lake/{n}.parquet')
open('hive/_SUCCESS', 'w'); shard(0, 'lake/_delta_log/0.checkpoint.parquet')
for n in (0, 2): shard(n, f'set/train-0000{n}-of-00003.parquet')`,
    );
    await dropFolder(page, path('hive'));
    await texts('#inputs .name').toEqual([2, 10].map((n) => `hive/day=${n}/part-0.parquet`));
    await shows('#file-problems', /^Not added: .?hive\/_SUCCESS/);
    await gives('float32', 4, 3);
    await expectSameAsCommand();
    await python(`assert pq.read_table('joined.parquet')['day'].to_pylist() == [2, 2, 10, 10]`);

    for (const [name, problem] of [
      ['lake', /is a Delta table/],
      ['set', /3 files is incomplete/],
    ] as const) {
      await press('Reference example');
      await dropFolder(page, path(name));
      await shows('#problem', problem);
    }
    await page.getByLabel('Take the inputs as given').check();
    await gives('float32', 4, 3);
    await expectSameAsCommand();
  },
);

test(
  "a sample's settings go with it, and a cast that fails is refused at the result",
  SLOW,
  async (context) => {
    const { page, texts, shows, gives, add, path, expectSameAsCommand } = await workspace(context);
    await page.getByLabel('Cast to').focus();
    await page.keyboard.type('float32', { delay: 50 });
    await shows('#command', /--cast float32 /);
    await page.getByLabel('Cast to').selectOption('float16');

    // The large one is not run beforehand, so its fault shows when the slice is read.
    for (const length of [4, 2 ** 22]) {
      await writeTensor(path(`big${length}.npy`), tensor(new Float64Array(length).fill(1e6)));
      await add(path(`big${length}.npy`));
      await gives('float64', length);
      await page.getByLabel('Cast to').selectOption('float16');
      await shows('#problem', /1000000.*tick “Let the cast overflow”/);
      expect(await page.locator('#download').isDisabled()).toBe(true);
      await page.getByLabel('Let the cast overflow').check();
      await gives('float16', length);
      await expectSameAsCommand();
      await page.locator('#sample-0').click();
      await texts('#download-status p').toEqual([]);
    }
  },
);

test(
  'Download waits for files that are opening, and two of one name are told apart',
  SLOW,
  async (context) => {
    const { page, texts, shows, gives, add, path, expectSameAsCommand } = await workspace(context);
    mkdirSync(path('folder2'));
    await writeTensor(path('a.npy'), tensor([1]));
    await writeTensor(path('folder2/a.npy'), tensor([2, 3]));
    await page.evaluate(() =>
      document.addEventListener('change', () => {
        document.getElementById('download').click();
        window.statusAtOnce ??= document.getElementById('download-status').textContent;
      }),
    );
    await add(path('a.npy'));
    await gives('float32', 1);
    expect(await page.evaluate(() => window.statusAtOnce)).toBe('');
    await add(path('folder2/a.npy'));
    await texts('#inputs .name').toEqual(['a.npy', 'folder2/a.npy']);
    await shows('#inputs .muted', /^136 B, of /);
    await gives('float32', 3);
    await expectSameAsCommand();
  },
);

test(
  'the development server does not reload the page, with a cold cache',
  SLOW,
  async (context) => {
    const folder = temporaryFolder(context);
    await runPython(
      context,
      `import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({'id': [1, 2]}), sys.argv[1], compression='zstd')`,
      join(folder, 'a.parquet'),
    );
    const server = await createServer({
      root,
      cacheDir: join(folder, 'cache'),
      logLevel: 'error',
      server: { host: '127.0.0.1', port: 0, watch: null },
    });
    context.onTestFinished(() => server.close());
    await server.listen();
    const { page, shows, add, press, download } = await visit(
      context,
      noPicker,
      server.resolvedUrls.local[0],
    );
    await add(join(folder, 'a.parquet'));
    await shows('#output-entries', /^2 rows/);
    await download();
    await press('Start');
    await shows('#stream-status', /^Done/);
    await shows('#inputs .name', /^a.parquet$/);
    expect(await page.evaluate(() => performance.getEntriesByType('navigation')[0].type)).toBe(
      'navigate',
    );
  },
);
