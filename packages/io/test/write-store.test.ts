import * as fs from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '@tensorcat/fixtures';
import { outputStoreFor } from '@tensorcat/io';
import { expect, test, type TestContext } from 'vitest';
import { listing, runJob, startJob } from './write-helpers.js';

const filled = (letter: string) => ({
  size: 10,
  read: async (_: number, into: Uint8Array) => void into.fill(letter.charCodeAt(0)),
});

async function begin(context: TestContext, old?: string) {
  const folder = temporaryFolder(context);
  const path = join(folder, 'out');
  if (old) fs.writeFileSync(path, old);
  const store = await outputStoreFor(path);
  const staged = await store.begin(path, 10, { rangeBytes: 4, force: Boolean(old) });
  const fill = () =>
    Promise.all([0, 1, 2].map((index) => store.writeRange(staged, index, filled('a'))));
  return { folder, path, store, staged, fill, text: () => fs.readFileSync(path, 'utf8') };
}

test('ranges come from any process, in any order, more than once', async (context) => {
  const { folder, store, staged, text } = await begin(context);
  const last = await runJob({ run: 'range', staged, index: 2, byte: 99 });
  await store.writeRange(staged, 0, filled('x'));
  const first = await store.writeRange(staged, 0, filled('a'));
  await expect(store.commit(staged, [first])).rejects.toMatchObject({ code: 'INCOMPLETE_OUTPUT' });
  await store.commit(staged, [first, await store.writeRange(staged, 1, filled('b')), last.result]);
  expect(text()).toBe('aaaabbbbcc');
  expect(listing(folder)).toEqual(['out']);
});

test('nothing touches a committed output', async (context) => {
  const { folder, store, staged, fill, text } = await begin(context, 'same size!');
  const receipts = await fill();
  await store.commit(staged, receipts);
  await store.commit(staged, receipts);
  await expect(store.writeRange(staged, 0, filled('x'))).rejects.toMatchObject({
    code: 'STAGING_LOST',
  });
  await store.abort(staged);
  expect(text()).toBe('aaaaaaaaaa');
  expect(listing(folder)).toEqual(['out']);
});

test('an aborted output cannot be committed, even over a file of its size', async (context) => {
  const { store, staged, fill, text } = await begin(context, 'same size!');
  const receipts = await fill();
  await store.abort(staged);
  await expect(store.commit(staged, receipts)).rejects.toMatchObject({ code: 'STAGING_LOST' });
  expect(text()).toBe('same size!');
});

test('a writer frozen with the file open cannot reach the committed output', async (context) => {
  const { folder, store, staged, fill, text } = await begin(context);
  const late = startJob({ run: 'range', staged, index: 1, byte: 120, signal: 'SIGSTOP' });
  const thaw = () => setInterval(() => late.child.kill('SIGCONT'), 20);
  context.onTestFinished(() => void late.child.kill('SIGKILL'));
  await late.spoke;
  await store.commit(staged, await fill());
  const thawing = thaw();
  // Its write succeeds, into a file that no longer has a name.
  expect((await late.finished.finally(() => clearInterval(thawing))).result).toBe(4);
  expect(text()).toBe('aaaaaaaaaa');
  expect(listing(folder)).toEqual(['out']);
});

test.for([undefined, 'old'])(
  'a killed commit is finished by the next (over %s)',
  async (old, context) => {
    for (let killAt = 1, killed = true; killed; killAt++) {
      const { folder, path, store, staged, fill, text } = await begin(context, old);
      const receipts = await fill();
      killed = (await runJob({ run: 'commit', staged, receipts, killAt })).signal !== null;
      expect([old, 'aaaaaaaaaa']).toContain(fs.existsSync(path) ? text() : undefined);
      await store.commit(staged, receipts);
      expect(text()).toBe('aaaaaaaaaa');
      expect(listing(folder)).toEqual(['out']);
    }
  },
);

test('a record with a bad id or range is refused', async (context) => {
  const { store, staged } = await begin(context);
  await expect(store.abort({ ...staged, id: '..' })).rejects.toMatchObject({
    code: 'INVALID_OUTPUT',
  });
  await expect(store.writeRange(staged, 3, filled('a'))).rejects.toMatchObject({
    code: 'INVALID_RANGE',
  });
});
