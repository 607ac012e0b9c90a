import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { recipeOf } from '../src/output/node/recipe.js';
import { concatSources } from '@tensorcat/core';
import {
  assertSameTensor,
  bytesOfSample,
  randomBytes,
  randomTensor,
  seededRandom,
  temporaryFolder,
} from '@tensorcat/fixtures';
import { openTensor, writeTensor } from '@tensorcat/io';
import { openBytes } from '@tensorcat/io/internal';
import { fakeHost, HTML, rangeReply, wholeReply, withHeaders, type Reply } from './http-fake.js';
import { load, npyOf, refusal } from './samples.js';
import { listing } from './write-helpers.js';

const samples = [1, 2, 3].map((seed) => randomTensor('float32', [20, 50], seed));
const [npy, otherNpy] = samples.map((sample) => npyOf(sample));
const http = { retries: 1, retryDelayMs: 0 };
const random = seededRandom(11);

const NO_LENGTH = { 'content-length': undefined };
const NO_VALIDATOR = { etag: undefined, 'last-modified': undefined };
const OLD = 'Mon, 01 Jan 2024 00:00:00 GMT';

function cut({ body = Buffer.alloc(0), ...reply }: Reply): Reply {
  return { ...reply, body: body.subarray(0, random.int(0, Math.max(0, body.length - 1))) };
}

function shifted(reply: Reply, by: number): Reply {
  const range = String(reply.headers!['content-range'] ?? 'bytes 5-9/10');
  const moved = range.replace(/\d+(?=[-/])/g, (at) => String(Number(at) + by));
  return withHeaders(reply, { 'content-range': moved });
}

const FAULTS: Record<string, (reply: Reply) => Reply> = {
  'a passing status': () => ({ status: random.pick([408, 429, 500, 503]), body: HTML }),
  'a lasting status': () => ({ status: random.pick([204, 304, 403, 404, 416]) }),
  'a break': (reply) => ({ ...cut(reply), ending: 'break' }),
  'a close with no length': (reply) => ({ ...withHeaders(cut(reply), NO_LENGTH), ending: 'close' }),
  'an early last chunk': (reply) => withHeaders(cut(reply), NO_LENGTH),
  'a page': () => ({ status: 200, body: HTML }),
  'a page of the same size': () => wholeReply(HTML.subarray(0, npy.length), {}),
  'a page with the right headers': (reply) => ({
    ...withHeaders(reply, NO_LENGTH),
    body: HTML.subarray(0, 700),
  }),
  'a later range': (reply) => shifted(reply, 4),
  'an earlier range': (reply) => shifted(reply, -4),
  'no Content-Range or Location': (reply) =>
    withHeaders(reply, { 'content-range': undefined, location: undefined }),
  'no validator': (reply) => withHeaders(reply, NO_VALIDATOR),
  'no length': (reply) => withHeaders(reply, NO_LENGTH),
};

test.for(Object.keys(FAULTS))(
  'with %s for each request in turn, a job gives the right output or none',
  async (name, context) => {
    const folder = temporaryFolder(context);
    const output = join(folder, 'out.npy');
    let isFaulty = (_count: number) => false;
    const host = await fakeHost(context, (request, count) => {
      const reply = {
        '/moved': () => ({ status: 302, headers: { location: '/tagged' } }),
        '/tagged': () => rangeReply(request, npy),
        '/dated': () => rangeReply(request, otherNpy, { 'last-modified': OLD }),
        '/whole': () => wholeReply(npyOf(samples[2]), {}),
      }[request.url!]!();
      return isFaulty(count) ? FAULTS[name](reply) : reply;
    });
    const expected = Buffer.concat(samples.map(bytesOfSample));

    async function succeeds(): Promise<boolean> {
      host.requests.length = 0;
      const sources = [];
      try {
        for (const path of ['moved', 'dated', 'whole']) {
          sources.push(
            await openTensor(`${host.origin}/${path}`, {
              http,
            }),
          );
        }
        await writeTensor(output, concatSources(sources, { axis: 0 }));
      } catch (error) {
        expect(error).toMatchObject({ name: 'TensorcatError' });
        expect(listing(folder)).toEqual([]);
        return false;
      } finally {
        for (const source of sources) await source.close();
      }
      expect(readFileSync(output).subarray(128).equals(expected)).toBe(true);
      rmSync(output);
      return true;
    }

    expect(await succeeds()).toBe(true);
    const total = host.requests.length;
    for (let turn = 1; turn <= total; turn++) {
      isFaulty = (count) => count === turn;
      const survived = await succeeds();
      if (['a passing status', 'a break', 'no length'].includes(name)) expect(survived).toBe(true);
      isFaulty = (count) => count >= turn;
      await succeeds();
    }
  },
);

test('a page in place of a range is asked for again, and never taken', async (context) => {
  const page = { status: 200, body: HTML };
  const once = await fakeHost(context, (request, count) =>
    count === 2 ? page : rangeReply(request, npy),
  );
  assertSameTensor(await load(once.url, { http }), samples[0]);
  const always = await fakeHost(context, (request, count) =>
    count > 1 ? page : rangeReply(request, npy),
  );
  await expect(load(always.url, { http })).rejects.toMatchObject(
    refusal('IO_ERROR', 'same object'),
  );
});

test.for<[string, Reply['headers'], Reply['headers'], string]>([
  ['loses its ETag', { etag: '"1"' }, {}, 'IO_ERROR'],
  ['gains an ETag', {}, { etag: '"1"' }, 'IO_ERROR'],
  ['loses its date', { 'last-modified': OLD }, {}, 'IO_ERROR'],
  ['has its ETag weakened', { etag: '"1"' }, { etag: 'W/"1"' }, 'SOURCE_CHANGED'],
  [
    'keeps only a weak ETag',
    { etag: 'W/"1"', 'last-modified': OLD },
    { etag: 'W/"1"', 'last-modified': OLD.replace('00 ', '01 ') },
    'SOURCE_CHANGED',
  ],
])('an object that %s is not the same', async ([, first, later, code], context) => {
  const { url } = await fakeHost(context, (request, count) =>
    count === 1 ? rangeReply(request, npy, first) : rangeReply(request, otherNpy, later),
  );
  await expect(load(url, { http })).rejects.toMatchObject(refusal(code));
});

test.for<[string, Reply['headers'], string | undefined]>([
  ['a strong ETag', { etag: '"1"', 'last-modified': OLD }, '"1"'],
  ['an old date', { 'last-modified': OLD }, OLD],
  ['a weak ETag and an old date', { etag: 'W/"1"', 'last-modified': OLD }, `${OLD}W/"1"`],
  ['a weak ETag', { etag: 'W/"1"' }, undefined],
  ['the date of this second', { 'last-modified': OLD, date: OLD }, undefined],
])('whether %s is a version to resume by', async ([, headers, mark], context) => {
  const { url } = await fakeHost(context, (request) => rangeReply(request, npy, headers));
  const source = await openTensor(url);
  if (mark) expect(source.origin!.version).toBe(`${npy.length}-${mark}`);
  else
    await expect(recipeOf(source)).rejects.toMatchObject(refusal('INVALID_OPTION', 'no version'));
  assertSameTensor(await load(url), samples[0]);
});

test.for<[string, Partial<Reply>]>([
  ['no chunks', { ending: 'close' }],
  ['chunks and Connection: close', { ending: 'break', headers: { connection: 'close' } }],
])('a body with %s that ends early is not taken for all of it', async ([, framing], context) => {
  const body = randomBytes(5000, 1);
  const { url } = await fakeHost(context, (_, count) =>
    count === 2
      ? { status: 200, body: body.subarray(0, 3000), ...framing }
      : { status: 200, body, ending: 'close' },
  );
  const bytes = await openBytes(url, { http });
  context.onTestFinished(() => bytes.close!());
  const got = Buffer.alloc(bytes.size);
  await bytes.read(0, got);
  expect(got.equals(body)).toBe(true);
});

test('a download with no validator goes on only if its start is repeated', async (context) => {
  const broken = { ...wholeReply(npy, {}), body: npy.subarray(0, 3000), ending: 'close' as const };
  const { url } = await fakeHost(context, (_, count) =>
    count <= 2 ? broken : wholeReply(otherNpy, {}),
  );
  await expect(load(url, { http })).rejects.toMatchObject(refusal('SOURCE_CHANGED', 'other bytes'));
});
