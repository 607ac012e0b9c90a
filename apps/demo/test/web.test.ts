import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readTensor, tensor, toArray } from '@tensorcat/core';
import {
  assertSameTensor,
  CORPUS_FOLDER,
  naiveConcat,
  openPage,
  randomTensor,
  serveFolder,
  temporaryFolder,
} from '@tensorcat/fixtures';
import { openTensor, writeTensor } from '@tensorcat/io';
import { build } from 'vite';
import { afterAll, beforeAll, expect, test } from 'vitest';

const root = fileURLToPath(new URL('..', import.meta.url));
const outDir = mkdtempSync(join(tmpdir(), 'tensorcat-web-'));
let site;

beforeAll(async () => {
  await build({ root, logLevel: 'warn', build: { outDir, emptyOutDir: true } });
  site = await serveFolder(outDir);
});
afterAll(async () => {
  await site?.close();
  rmSync(outDir, { recursive: true, force: true });
});

async function visit(context, prepare = () => {}) {
  const page = await openPage(context);
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  context.onTestFinished(() => expect(errors).toEqual([]));
  await page.addInitScript(prepare);
  await page.goto(site.url);
  const texts = (selector) =>
    expect.poll(() => page.locator(selector).allTextContents(), { timeout: 60_000 });
  const shows = (selector, pattern) => texts(selector).toEqual([expect.stringMatching(pattern)]);
  await texts('#output-shape .shape > span').toEqual(['float32', '1', '4', '2', '5']);
  return { page, texts, shows };
}

test('samples, slices, a mismatch and devices, by keyboard', async (context) => {
  const { page, texts, shows } = await visit(context);
  await texts('#slice tr:nth-child(4) td').toEqual(Array(5).fill('-4'));

  await page.getByLabel('Move b up').focus();
  await page.keyboard.press('Enter');
  await texts('#inputs .name').toEqual(['b', 'a', 'c']);
  await texts('#slice tr:nth-child(3) td').toEqual(Array(5).fill('-4'));
  expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe('Move b up');

  await page.getByLabel('dim 2 at').fill('1');
  await texts('#slice tr:nth-child(2) td').toEqual(['0', '1', '2', '-2', '-1']);

  await page.locator('#axis').press('ArrowDown');
  await shows('#problem', /differ in dimension 1, and the axis is 0.*Axis 1 would fit/);
  expect(
    await page.locator('#inputs .fault').evaluateAll((chips) => chips.map((chip) => chip.title)),
  ).toEqual(Array(2).fill('dimension 1, which does not match the first input'));
  await shows('#dla', /not eligible/);

  await page.getByRole('button', { name: 'Feature maps for a DLA' }).press('Space');
  await shows('#dla', /DLA: eligible, as chw16/);
  await page.getByRole('img', { name: 'Heat map of 96 by 20 values' }).waitFor();
  await page.locator('#backend').selectOption('dla');
  await shows('#ran-on', /Ran on: GPU \(webgpu.*Not on the DLA/);

  await page.setViewportSize({ width: 340, height: 700 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(340);
});

test('files of mixed formats join and download, and markup in a name stays text', async (context) => {
  const { page, texts, shows } = await visit(
    context,
    () => (window.showSaveFilePicker = undefined),
  );
  const folder = temporaryFolder(context);
  const names = ['<img src=x onerror="document.title=1">.npy', 'b.arrow', 'c.safetensors'];
  const inputs = names.map((_, seed) => randomTensor('float16', [3, seed + 1], seed));
  for (const [index, name] of names.entries()) await writeTensor(join(folder, name), inputs[index]);
  await page.locator('#files').setInputFiles(names.map((name) => join(folder, name)));
  await texts('#inputs .name').toEqual(names);
  await shows('#problem', /<img src=x/);
  await page.locator('#axis').selectOption('1');
  await texts('#output-shape .shape > span').toEqual(['float16', '3', '6']);
  expect(await page.locator('img').count()).toBe(0);
  expect(await page.title()).toBe('tensorcat');

  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.locator('#download').click(),
  ]);
  assertSameTensor(
    await readTensor(await openTensor(await download.path())),
    naiveConcat(inputs, 1),
  );

  // The code on show, run beside the files, writes the same file.
  const code = await page.locator('#code').textContent();
  execFileSync(
    process.execPath,
    ['--input-type=module', '-e', `process.chdir(process.argv[1]);\n${code}`, folder],
    { cwd: root },
  );
  expect(readFileSync(join(folder, 'joined.arrow'))).toEqual(readFileSync(await download.path()));
});

test('a dropped file is opened, a bad one explained, and a choice of tensors offered', async (context) => {
  const { page, texts, shows } = await visit(context);
  const drop = async (name) => {
    const dataTransfer = await page.evaluateHandle(
      ([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(bytes)], name));
        return transfer;
      },
      [name, [...readFileSync(join(CORPUS_FOLDER, name))]],
    );
    await page.dispatchEvent('#drop', 'drop', { dataTransfer });
  };
  await drop('bad_truncated.npy');
  await shows('#file-problems', /bad_truncated.npy.*truncated/i);
  await drop('table_two_tensors.arrow');
  await page.getByRole('button', { name: 'mask', exact: true }).click();
  await texts('#output-shape .shape > span').toEqual(['int8', '6', '11']);
  await page.getByLabel('Remove table_two_tensors.arrow#mask').click();
  await drop('feather_zstd_batches.feather');
  await texts('#output-shape .shape > span').toEqual(['int64', '2', '7', '3']);
});

test('a download streams where the browser has a file picker', async (context) => {
  // No test can answer the real dialog, so this fake picker hands out a real file of the origin.
  const { page, shows } = await visit(context, () => {
    window.showSaveFilePicker = async () =>
      (await navigator.storage.getDirectory()).getFileHandle('picked.arrow', { create: true });
  });
  await page.locator('#download').click();
  await shows('#download-status', /^Streamed .* to picked.arrow/);
  const bytes = await page.evaluate(async () => [
    ...new Uint8Array(await (await (await window.showSaveFilePicker()).getFile()).arrayBuffer()),
  ]);
  const path = join(temporaryFolder(context), 'picked.arrow');
  writeFileSync(path, Uint8Array.from(bytes));
  const result = await readTensor(await openTensor(path));
  expect(toArray(result)[0][2]).toEqual(toArray(tensor(Array(10).fill(-4), { shape: [2, 5] })));
});

test('the stream can be cancelled, and runs to 2^31 - 1 in a few chunks of memory', async (context) => {
  const { page, texts, shows } = await visit(context);
  await page.evaluate(() => [1, 2].forEach(() => document.getElementById('stream-toggle').click()));
  await texts('#stream-status').toEqual(['Cancelled.']);

  await page.getByRole('button', { name: 'Start' }).click();
  await page.getByRole('button', { name: 'RGB plus alpha' }).click();
  await texts('#output-shape .shape > span').toEqual(['uint8', '48', '64', '4']);
  await shows('#stream-status', /^Done/);
  await texts('#stream-elements').toEqual(['2,147,483,647']);
  const [, peak] = (await page.locator('#stream-flight').textContent()).match(/peak ([\d.]+) MiB/);
  expect(Number(peak)).toBeLessThan(32);
});
