// The web page on files that Python wrote, with its code run and its results loaded.
import { copyFileSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { requireProgram, runPython, temporaryFolder } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';
import { runCommand, runProgram, siteUrl, visit } from '../../../../apps/demo/test/page.js';

const PRELUDE = `import os, sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
a = np.arange(12, dtype='f4').reshape(3, 4)
def lists(x): return pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
def save(name, **columns):
    table = pa.table(columns)
    with pa.ipc.new_file(name, table.schema) as writer: writer.write(table)
`;

function workspace(context) {
  const folder = temporaryFolder(context);
  const python = (source, ...args) => runPython(context, PRELUDE + source, folder, ...args);
  return { folder, python, path: (name) => join(folder, name) };
}

test('every entry can be found and picked', async (context) => {
  const { python, path } = workspace(context);
  await python(`from safetensors.numpy import save_file
save('two.arrow', title_vec=pa.FixedShapeTensorArray.from_numpy_ndarray(a), body_vec=lists(a[:, :2]))
for name in 'mn': save_file({f'layer.{i}.w': np.zeros((i + 1, 2), 'f4') for i in range(72)}, name + '.safetensors')`);
  const { page, texts, shows, gives, add, press } = await visit(context);
  await add(path('two.arrow'));
  await shows('#output-entries', /^3 rows of .?title_vec.*body_vec/);
  await page.getByText('Entries (2)').click();
  await press('body_vec');
  await gives('float32', 3, 2);
  await shows('#output-entries', /Left out: .?title_vec/);

  await add(path('m.safetensors'), path('n.safetensors'));
  await shows('#problem', /^m.safetensors holds 72 tensors. Name one/);
  await page.getByText('Entries (72)').first().click();
  await texts('.entry').toHaveLength(72);
  await page.getByLabel('Search the entries of m.safetensors').fill('71');
  await texts('.entry code').toEqual(['float32 [72,2]']);
  await press('Use layer.71.w in all files');
  await gives('float32', 147, 2);
});

test('the advice for bfloat16 and for a ragged column names a control that works', async (context) => {
  const { python, path } = workspace(context);
  await python(`import ml_dtypes
np.save('half.npy', a.astype(ml_dtypes.bfloat16))
save('ragged.arrow', tokens=pa.array([[1, 2, 3], [4]]))`);
  const { page, texts, shows, gives, add, press } = await visit(context);
  await add(path('half.npy'));
  await shows('#problem', /bfloat16 under “Read bits as”/);
  await page.getByLabel('Read bits as').selectOption('bfloat16');
  await texts('#slice tr:nth-child(3) td').toEqual(['4', '5', '6', '7']);

  await press('Reference example');
  await add(path('ragged.arrow'));
  await shows('#output-entries', /^2 rows of .?tokens/);
  await page.getByLabel('Each row is an input').check();
  await gives('int64', 4);
});

test('150,000 ragged rows can be looked into, at the far end too', async (context) => {
  const { python, path } = workspace(context);
  await python(
    `save('ragged.arrow', tokens=pa.array([[n] * (1 + n % 2) for n in range(150_000)]))`,
  );
  const { page, texts, shows, gives, add } = await visit(context);
  await add(path('ragged.arrow'));
  await texts('#inputs .name').toEqual(['ragged.arrow']);
  await page.getByLabel('Each row is an input').check();
  await shows('#problem', /Tick “Lift the limits”/);
  await page.getByLabel('Lift the limits').check();
  await gives('int64', 225_000);
  await page.locator('#slice-as').selectOption('values');
  await page.locator('#start-0').fill('224997');
  await texts('#slice td').toEqual(['149998', '149999', '149999']);
  await page.locator('#slice-of').selectOption('ragged.arrow[1]');
  await texts('#slice td').toEqual(['1', '1']);
});

test('Parquet shards join with their ids and a cast, and odd names stay text in all code', async (context) => {
  const { folder, python, path } = workspace(context);
  const names = [`-it's $(touch x) "1" [a]*.parquet`, '@two\\ #`touch y`.parquet'];
  const column = `e'"\\\t\n$HOME`;
  await python(
    `for at, name in enumerate(sys.argv[3:]):
    pq.write_table(pa.table({'my id': [f'{at}{i}' for i in range(3)], sys.argv[2]: lists(a + at), 'n': [1, 2, 3]}), name, compression='zstd')`,
    column,
    ...names,
  );
  const { page, shows, gives, add, code, download } = await visit(context);
  await add(...names.map(path));
  await page.getByLabel('n', { exact: true }).uncheck();
  await page.getByLabel('Cast to').selectOption('float16');
  await page.getByLabel('Format').selectOption('npy');
  await shows('#problem', /room for one tensor[^]*\$HOME under “Entries”/);
  await page.getByLabel('Format').selectOption('parquet');
  await gives('float16', 6, 4);

  const check = `${await code('#python')}
assert x.type.value_type == pa.float16() and x.to_pylist() == [*a.tolist(), *(a + 1).tolist()]
assert table.num_columns == 2 and table['my id'].to_pylist() == ['00', '01', '02', '10', '11', '12']`;
  for (const write of [
    async () => copyFileSync(await download(), path('joined.parquet')),
    async () => runCommand(await code('#command'), folder),
    async () => runProgram(await code('#code'), folder),
  ]) {
    await write();
    await python(check);
    rmSync(path('joined.parquet'));
  }
  expect(readdirSync(folder).sort()).toEqual(names);
});

test('the Python line loads the download, in every format', async (context) => {
  const { python, path } = workspace(context);
  await python(`np.savez_compressed('a', a); np.save('b', -a)`);
  const { page, gives, add, code, download } = await visit(context);
  await add(path('a.npz'), path('b.npy'));
  await gives('float32', 6, 4);
  const checks = [];
  for (const format of await page
    .locator('#format option')
    .allTextContents()
    .then((all) => all.slice(1))) {
    await page.getByLabel('Format').selectOption(format);
    const line = await code('#python');
    copyFileSync(await download(), path(line.match(/joined\.\w+/)[0]));
    const array = format === 'parquet' ? 'x.to_pylist()' : 'x';
    checks.push(`${line}; assert np.array_equal(${array}, np.concatenate([a, -a]))`);
  }
  expect(checks.length).toBeGreaterThanOrEqual(7);
  await python(checks.join('\n'));
});

test('300 shards with long names are legible on a phone', async (context) => {
  const { folder, python, path } = workspace(context);
  await python(`for i in range(300): np.save(f'embeddings-of-the-training-set-{i}-of-300', a)`);
  const { page, texts, gives, add } = await visit(context);
  await page.setViewportSize({ width: 360, height: 700 });
  await add(...readdirSync(folder).map(path));
  await gives('float32', 900, 4);
  await texts('.blocks:not(.apart) .block').toEqual(['3', '3', '891', '3']);
  expect((await page.locator('#inputs .name').first().boundingBox()).width).toBeGreaterThan(240);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
});

test('Firefox joins, and downloads through the fallback', { timeout: 120_000 }, async (context) => {
  const executablePath = requireProgram(context, 'firefox-esr', 'firefox');
  const { folder, python, path } = workspace(context);
  await python(`pq.write_table(pa.table({'emb': lists(a)}), 'a.parquet'); np.save('b', -a)`);
  // Playwright needs commands that Debian's Firefox lacks.
  const { launch } = await import('puppeteer-core');
  const extraPrefsFirefox = { 'browser.download.folderList': 2, 'browser.download.dir': folder };
  const browser = await launch({ browser: 'firefox', executablePath, extraPrefsFirefox });
  context.onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(siteUrl());
  const eventually = (read) => expect.poll(read, { timeout: 60_000 });
  const lastRow = () =>
    page.$$eval('#slice tr:last-child td', (cells) => cells.map((cell) => cell.textContent));
  await eventually(lastRow).toHaveLength(5);
  await (await page.$('#files')).uploadFile(path('a.parquet'), path('b.npy'));
  await eventually(lastRow).toEqual(['-8', '-9', '-10', '-11']);
  await page.click('#download');
  await eventually(() => statSync(path('joined.parquet')).size).toBeGreaterThan(0);
  await python(`x = pq.read_table('joined.parquet').column(0).to_pylist()
assert np.array_equal(x, np.concatenate([a, -a]))`);
});
