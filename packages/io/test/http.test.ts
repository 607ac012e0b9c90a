import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { expect, test, type TestContext } from 'vitest';
import { recipeOf } from '../src/output/node/recipe.js';
import { readTensor } from '@tensorcat/core';
import { assertSameTensor, randomTensor } from '@tensorcat/fixtures';
import { describeLocation, openTensor } from '@tensorcat/io/read';
import { load, npyOf, refusal } from './samples.js';

const sample = randomTensor('float32', [300, 500]);
const npy = npyOf(sample);
const http = { retryDelayMs: 1 };

type Handler = (request: IncomingMessage, response: ServerResponse, count: number) => unknown;

async function serve(context: TestContext, handler: Handler) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) =>
    handler(request, response, requests.push(request)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url: `http://${host}/a.npy`, host, requests };
}

/** Writes the headers for the range that was asked for, and gives the body. */
function startRange(
  request: IncomingMessage,
  response: ServerResponse,
  headers = {},
  body: Buffer = npy,
  most = Infinity,
) {
  const [from, last] = request.headers.range!.match(/\d+/g)!.map(Number);
  const part = body.subarray(from, Math.min(last + 1, from + most));
  const range = `bytes ${from}-${from + part.length - 1}/${body.length}`;
  response.writeHead(206, { 'content-range': range, 'content-length': part.length, ...headers });
  return part;
}

const ranges: Handler = (request, response) =>
  response.end(startRange(request, response, { etag: '"1"' }));

test('opens with one small GET, and fetches only what is read', async (context) => {
  const { url, requests } = await serve(context, ranges);
  const source = await openTensor(url, { http: { headers: { Authorization: 'Bearer t' } } });
  expect(source).toMatchObject({
    shape: [300, 500],
    origin: { location: url, version: expect.stringContaining('"1"') },
  });
  await source.read(10_000, new Uint8Array(8));
  const start = npy.length - sample.data.byteLength + 10_000;
  expect(
    requests.map(({ method, headers }) => [method, headers.range, headers.authorization]),
  ).toEqual([
    ['GET', 'bytes=0-1023', 'Bearer t'],
    ['GET', `bytes=${start}-${start + 7}`, 'Bearer t'],
  ]);
});

test.for<[string, Handler]>([
  ['with', (request, response) => response.end(startRange(request, response))],
  ['without', (_, response) => response.end(npy)],
])('with no ETag and no date, %s ranges, it cannot be resumed', async ([, handler], context) => {
  const source = await openTensor((await serve(context, handler)).url);
  await expect(recipeOf(source)).rejects.toMatchObject(refusal('INVALID_OPTION', 'no ETag'));
  assertSameTensor(await readTensor(source), sample);
  await source.close();
});

const gzipped = gzipSync(npy);
const encoded = { 'content-encoding': 'gzip' };

test.for<[string, Handler]>([
  ['ignores ranges', (_, response) => response.end(npy)],
  ['gives no length either', (_, response) => (response.write(npy), response.end())],
  [
    'always compresses',
    (_, response) =>
      response.writeHead(200, { ...encoded, 'content-length': gzipped.length }).end(gzipped),
  ],
  [
    'serves ranges of compressed bytes',
    (request, response) =>
      request.headers.range
        ? response.end(startRange(request, response, encoded, gzipped))
        : response.writeHead(200, encoded).end(gzipped),
  ],
  [
    'caps the length of a range',
    (request, response) => response.end(startRange(request, response, {}, npy, 50_000)),
  ],
  [
    'honours only the first range',
    (request, response, count) =>
      count === 1 ? ranges(request, response, count) : response.setHeader('etag', '"1"').end(npy),
  ],
  [
    'redirects',
    (request, response, count) =>
      request.url === '/b'
        ? ranges(request, response, count)
        : response.writeHead(302, { location: '/b' }).end(),
  ],
  [
    'is busy two times in three',
    (request, response, count) =>
      count % 3
        ? response.writeHead(count % 2 ? 503 : 429).end()
        : ranges(request, response, count),
  ],
  [
    'breaks off every long answer',
    (request, response) => {
      const part = startRange(request, response);
      if (part.length <= 80_000) response.end(part);
      else response.write(part.subarray(0, 80_000), () => setTimeout(() => response.destroy(), 10));
    },
  ],
  [
    'ignores ranges and breaks off once',
    (_, response, count) => {
      response.writeHead(200, { 'content-length': npy.length });
      if (count === 2) response.write(npy.subarray(0, 80_000), () => response.destroy());
      else response.end(npy);
    },
  ],
])('reads from a server that %s', async ([, handler], context) => {
  assertSameTensor(await load((await serve(context, handler)).url, { http }), sample);
});

test('many objects of a server without ranges are open at once', async (context) => {
  const { url } = await serve(context, (_, response) => response.end(npy));
  const sources = await Promise.all(Array.from({ length: 24 }, () => openTensor(url)));
  for (const source of sources)
    assertSameTensor(await readTensor(source).finally(source.close), sample);
});

test('a stalled answer is taken up where it stopped', async (context) => {
  const { url, requests } = await serve(context, (request, response, count) =>
    count === 2
      ? response.write(startRange(request, response).subarray(0, 1000))
      : ranges(request, response, count),
  );
  assertSameTensor(await load(url, { http: { ...http, stallMs: 500 } }), sample);
  expect(requests.length).toBeGreaterThan(2);
});

test('retries are bounded, and a silent server can be given up', async (context) => {
  const failing = await serve(context, (_, response) => response.writeHead(500).end());
  await expect(load(failing.url, { http: { ...http, retries: 2 } })).rejects.toMatchObject(
    refusal('IO_ERROR', /3 tries.*500/),
  );
  expect(failing.requests).toHaveLength(3);
  const { url } = await serve(context, () => undefined);
  await expect(load(url, { http: { retries: 0, stallMs: 30 } })).rejects.toMatchObject(
    refusal('IO_ERROR', /nothing came/),
  );
  await expect(load(url, { signal: AbortSignal.timeout(30) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
});

test.for<[string, (count: number) => [Record<string, string>, Buffer]]>([
  ['ETag', (count) => [{ etag: `"${count}"` }, npy]],
  ['date', (count) => [{ 'last-modified': new Date(count * 1e6).toUTCString() }, npy]],
  ['size', (count) => [{}, count === 1 ? npy : npy.subarray(0, -4)]],
])('an object whose %s changes is an error', async ([, version], context) => {
  const { url } = await serve(context, (request, response, count) =>
    response.end(startRange(request, response, ...version(count))),
  );
  await expect(load(url, { http })).rejects.toMatchObject(refusal('SOURCE_CHANGED', url));
});

test('a range other than the one asked for is never taken for it', async (context) => {
  const { url } = await serve(context, (request, response, count) => {
    if (count > 1) request.headers.range = 'bytes=5000-700000';
    ranges(request, response, count);
  });
  await expect(load(url, { http })).rejects.toMatchObject(refusal('IO_ERROR', /another range/));
});

test('an empty object, and a redirect that is not allowed', async (context) => {
  const empty = await serve(context, (_, response) =>
    response.writeHead(416, { 'content-range': 'bytes */0' }).end(),
  );
  await expect(load(empty.url)).rejects.toMatchObject(refusal('TRUNCATED_FILE', /empty/));
  const moved = await serve(context, (_, response) =>
    response.writeHead(302, { location: '/b' }).end(),
  );
  await expect(load(moved.url, { redirect: 'error' })).rejects.toMatchObject(
    refusal('IO_ERROR', /redirect/),
  );
  expect(moved.requests).toHaveLength(1);
});

test.for<[string, Handler]>([
  ['a refusal', (_, response) => response.writeHead(403).end()],
  ['a broken connection', (_, response) => response.destroy()],
  ['a bad file', (_, response) => response.end('nonsense')],
])(
  'a password and a signature reach the server, but not the error for %s',
  async ([, handler], context) => {
    const { url, host, requests } = await serve(context, handler);
    const error = await load(`http://me:secret%40@${host}/a.npy?sig=secret`, { http }).catch(
      (thrown) => thrown,
    );
    expect(error.message).toContain(url);
    expect(inspect(error, { depth: 9 })).not.toContain('secret');
    expect([requests[0].url, requests[0].headers.authorization]).toEqual([
      '/a.npy?sig=secret',
      `Basic ${btoa('me:secret@')}`,
    ]);
  },
);

test('secrets are taken out of a URL that does not parse', () => {
  expect(describeLocation('https://me:se/cr#et@host:port/a?sig=x')).toBe('https://host:port/a');
});
