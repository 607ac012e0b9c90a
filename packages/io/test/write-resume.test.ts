import * as fs from 'node:fs';
import { join } from 'node:path';
import { castSource, concatSources } from '@tensorcat/core';
import { naiveConcat, randomTensor, temporaryFolder } from '@tensorcat/fixtures';
import { openTensor, writeTensor } from '@tensorcat/io';
import { expect, test, type TestContext } from 'vitest';
import { recipeOf } from '../src/output/node/recipe.js';
import {
  failingFrom,
  fileOf,
  killPoints,
  listing,
  runJob,
  sameFile,
  saveAll,
  startJob,
  watched,
} from './write-helpers.js';

const MIB = 2 ** 20;
const resume = { resume: true };
const shards = Array.from({ length: 35 }, (_, seed) => randomTensor('int64', [16, 1024], seed));
const whole = naiveConcat(shards, 0);

async function setUp(context: TestContext) {
  const inputs = await saveAll(temporaryFolder(context), shards);
  const folder = temporaryFolder(context);
  const target = join(folder, 'out.npy');
  const job = { run: 'write', inputs, target, options: resume };
  const open = async (paths = inputs, axis = 0) =>
    concatSources(await Promise.all(paths.map((path) => openTensor(path))), { axis });
  const interrupt = () => runJob({ ...job, stopAt: 17.5 / 35, signal: 'SIGKILL' });
  return { inputs, folder, target, job, open, interrupt };
}

/** A run that has stored two ranges of 1 MiB and then failed. */
async function halfDone(context: TestContext) {
  const folder = temporaryFolder(context);
  const target = join(folder, 'out.npy');
  await expect(writeTensor(target, failingFrom(whole, 2.5 * MIB), resume)).rejects.toThrow('broke');
  const side = join(folder, '.out.npy.tensorcat');
  return {
    folder,
    target,
    side,
    journal: join(side, 'journal.jsonl'),
    source: watched(whole, () => {}),
  };
}

test('35 shards, killed half-way, give the bytes of a clean run', async (context) => {
  const { folder, target, open, interrupt } = await setUp(context);
  await interrupt();
  expect(fs.existsSync(target)).toBe(false);
  const source = await open();
  let bytesRead = 0;
  const read = (offset: number, into: Uint8Array) => (
    (bytesRead += into.length),
    source.read(offset, into)
  );
  const { size, resumedBytes } = await writeTensor(target, { ...source, read }, resume);
  expect([resumedBytes, bytesRead]).toEqual([3 * MIB, size - 3 * MIB]);
  expect(sameFile(target, await fileOf(target, whole))).toBe(true);
  expect(listing(folder)).toEqual(['out.npy']);
});

test('a changed input or option is refused by name, and nothing is lost', async (context) => {
  const { inputs, target, open, interrupt } = await setUp(context);
  await interrupt();
  const refusal = (source: any, options = {}) =>
    writeTensor(target, source, { ...resume, ...options }).then(
      String,
      (e) => `${e.code} ${e.message}`,
    );
  expect(await refusal(await open(inputs, 1))).toMatch(
    /^RESUME_MISMATCH .*axis was 0 and is now 1/,
  );
  expect(await refusal(await open(), { format: 'arrow' })).toMatch(
    /format was npy and is now arrow-file/,
  );
  expect(await refusal(castSource(await open(), 'float32'))).toMatch(
    /dtype was int64|cast was not given/,
  );
  expect(await refusal(await open(inputs.slice(0, -1)))).toMatch(
    /input 34 was .*shard-35.npy and is now absent/,
  );
  expect(await refusal(await open(inputs.toReversed()))).toMatch(
    /input 0 was .*shard-1.npy and is now .*shard-35/,
  );
  await writeTensor(inputs[6]!, shards[0]!, { force: true });
  expect(await refusal(await open())).toMatch(
    /^SOURCE_CHANGED .*shard-7.npy \(input 6\) has changed/,
  );
  expect(fs.existsSync(target)).toBe(false);
});

test('killed at 20 points, it never looks complete and always recovers', async (context) => {
  const { folder, target, job, open } = await setUp(context);
  const expected = await fileOf(target, whole);
  const { steps } = await runJob(job);
  const source = await open();
  for (const killAt of killPoints(7, steps)) {
    fs.rmSync(target);
    expect((await runJob({ ...job, killAt })).signal).toBe('SIGKILL');
    const committed = fs.existsSync(target);
    if (committed) expect(sameFile(target, expected)).toBe(true);
    await writeTensor(target, source, resume).catch((error) => {
      // Killed after its very last step, the run was a success like any other.
      if (!committed || error.code !== 'OUTPUT_EXISTS') throw error;
    });
    expect(sameFile(target, expected), `killed at ${killAt}`).toBe(true);
    expect(listing(folder)).toEqual(['out.npy']);
  }
});

test('a second run is refused while the first lives, even frozen', async (context) => {
  const { target, job, open } = await setUp(context);
  const first = startJob({ ...job, stopAt: 0.5, signal: 'SIGSTOP' });
  context.onTestFinished(() => void first.child.kill('SIGKILL'));
  await first.spoke;
  const busy = { code: 'OUTPUT_BUSY', pid: first.child.pid };
  await expect(writeTensor(target, await open(), resume)).rejects.toMatchObject(busy);
  first.child.kill('SIGKILL');
  await first.finished;
  expect((await writeTensor(target, await open(), resume)).resumedBytes).toBeGreaterThan(0);
});

test("another host's lock counts only while it is being touched", async (context) => {
  const { target, side, source } = await halfDone(context);
  const lock = join(side, 'lock-000000000000-1-1-ff');
  fs.writeFileSync(lock, '.');
  const beat = setInterval(() => fs.writeFileSync(lock, '.'), 20);
  const refused = writeTensor(target, source, resume).finally(() => clearInterval(beat));
  await expect(refused).rejects.toMatchObject({ code: 'OUTPUT_BUSY' });
  fs.utimesSync(lock, 0, 0);
  expect((await writeTensor(target, source, resume)).resumedBytes).toBe(2 * MIB);
});

test('a run that has lost its lock writes no more, and leaves the journal', async (context) => {
  const { target, side, source } = await halfDone(context);
  const robbed = watched(whole, () => {
    for (const name of listing(side)) if (name.startsWith('lock')) fs.rmSync(join(side, name));
  });
  await expect(writeTensor(target, robbed, resume)).rejects.toMatchObject({ code: 'OUTPUT_BUSY' });
  const data = join(side, listing(side).at(-1)!, 'data');
  const { size, ino } = fs.statSync(data);
  expect(size).toBe(2 * MIB);
  // The marker of a writer that died with another boot costs no copy.
  fs.writeFileSync(join(data, '..', 'writer-000000000000-1-1-ff'), '');
  await writeTensor(target, source, resume);
  expect(fs.statSync(target).ino).toBe(ino);
});

test('it survives a torn journal line, and its folder being moved', async (context) => {
  const { folder, journal, source } = await halfDone(context);
  fs.appendFileSync(journal, '{"range":2,"rec');
  const moved = join(temporaryFolder(context), 'moved');
  fs.renameSync(folder, moved);
  const target = join(moved, 'out.npy');
  await expect(writeTensor(target, failingFrom(whole, 3.5 * MIB), resume)).rejects.toThrow('broke');
  expect((await writeTensor(target, source, resume)).resumedBytes).toBe(3 * MIB);
  expect(sameFile(target, await fileOf(target, whole))).toBe(true);
});

test('a partial file that was cut short is written afresh', async (context) => {
  const { target, side, source } = await halfDone(context);
  fs.truncateSync(join(side, listing(side).at(-1)!, 'data'), 100);
  const warnings: string[] = [];
  await writeTensor(target, source, { ...resume, onWarning: (text) => warnings.push(text) });
  expect(warnings).toEqual([expect.stringContaining('afresh')]);
  expect(sameFile(target, await fileOf(target, whole))).toBe(true);
});

test('a target that appeared meanwhile needs force', async (context) => {
  const { target, source } = await halfDone(context);
  fs.writeFileSync(target, 'theirs');
  await expect(writeTensor(target, source, resume)).rejects.toMatchObject({
    code: 'OUTPUT_EXISTS',
  });
  expect((await writeTensor(target, source, { ...resume, force: true })).resumedBytes).toBe(
    2 * MIB,
  );
});

test('a plain run that succeeds drops the partial output', async (context) => {
  const { folder, target } = await halfDone(context);
  await writeTensor(target, shards[0]!);
  expect(listing(folder)).toEqual(['out.npy']);
});

test('a newer or a damaged journal is named', async (context) => {
  const { target, journal, source } = await halfDone(context);
  fs.writeFileSync(journal, '{"version":3}\n');
  await expect(writeTensor(target, source, resume)).rejects.toThrow(/version 3.*newer/);
  fs.writeFileSync(journal, '{"version":1,"staged":null}\n');
  await expect(writeTensor(target, source, resume)).rejects.toThrow(/journal.jsonl is damaged/);
});

test('a version-1 journal still opens', async (context) => {
  const folder = temporaryFolder(context);
  const target = join(folder, 'out.npy');
  const side = join(folder, '.out.npy.tensorcat');
  const expected = await fileOf(target, whole);
  fs.mkdirSync(join(side, 'resumable-0123456789abcdef'), { recursive: true });
  fs.writeFileSync(join(side, 'resumable-0123456789abcdef', 'data'), expected.subarray(0, 2 * MIB));
  fs.copyFileSync(new URL('journal-v1.jsonl', import.meta.url), join(side, 'journal.jsonl'));
  const source = concatSources([watched(whole, () => {})], { axis: 0 });
  expect((await writeTensor(target, source, resume)).resumedBytes).toBe(2 * MIB);
  expect(sameFile(target, expected)).toBe(true);
});

test('a recipe knows tensors by their data, keeps no secret, and refuses a pipe', async () => {
  const digests = await Promise.all(
    [0, 0, 1].map(async (at) => (await recipeOf(shards[at]!)).digest),
  );
  expect([digests[0] === digests[1], digests[0] === digests[2]]).toEqual([true, false]);
  const source = watched(whole, () => {});
  const origin = { location: 'https://me:secret@example.com/a.npy?token=secret', version: '1' };
  expect(JSON.stringify(await recipeOf({ ...source, origin }))).not.toContain('secret');
  await expect(recipeOf({ ...source, name: 'stdin', origin: undefined })).rejects.toThrow(/stdin/);
});
