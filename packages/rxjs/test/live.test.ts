import { concat, decodeRaw, fromRaw, readTensor, tensor } from '@tensorcat/core';
import { toArrowTable } from '@tensorcat/arrow';
import { randomBytes, seededRandom, temporaryFolder } from '@tensorcat/fixtures';
import { createTensorSink, openTensor } from '@tensorcat/io';
import {
  collect,
  concatAlong,
  fromPull,
  fromSource,
  pacedMap,
  toAsyncIterable,
  windowAlong,
  writeTo,
  zipConcat,
} from '@tensorcat/rxjs';
import { join } from 'node:path';
import * as rx from 'rxjs';
import { describe, expect, test } from 'vitest';
import { all, bytes, counted, failure, ints, MiB, never, sleep, spySink } from './support.js';

const span = (from, length) => Array.from({ length }, (_, at) => from + at);

describe('a recording has all that came before a failure', () => {
  const frames = span(0, 16).map((at) => ints(span(1000 * at, 1000)));
  const lost = new Error('unplugged');
  test.for([
    ['gathered', rx.throwError(() => lost), concatAlong()],
    ['queued', rx.throwError(() => lost), concatAlong({ chunkBytes: 12_000, maxDelayMs: 250 })],
    [
      'behind a step',
      rx.throwError(() => lost),
      rx.pipe(
        pacedMap(async (t) => t),
        concatAlong(),
      ),
    ],
    ['in a short window', rx.throwError(() => lost), windowAlong({ size: 3000 })],
    ['before a bad frame', rx.of(bytes(1)), concatAlong()],
  ])('%s', async ([name, ending, operator], context) => {
    const path = join(temporaryFolder(context), 'take.arrows');
    const sink = createTensorSink(path, { onAbort: 'keep' });
    const error = await failure(rx.concat(frames, ending).pipe(operator, writeTo(sink)));
    expect(error).toEqual(
      name === 'before a bad frame' ? expect.objectContaining({ code: 'DTYPE_MISMATCH' }) : lost,
    );
    const recording = await openTensor(path);
    expect([...(await readTensor(recording).finally(recording.close)).data]).toEqual(
      span(0, 16_000),
    );
  });

  test.for([
    ['at once', rx.throwError(() => lost), lost],
    ['later', rx.timer(1).pipe(rx.mergeMap(() => rx.throwError(() => lost))), lost],
    ['by ending early', rx.EMPTY, expect.objectContaining({ code: 'UNEVEN_STREAMS' })],
  ])("in zipConcat's short chunk, when a stream fails %s", async ([, ending, cause], context) => {
    const path = join(temporaryFolder(context), 'take.arrows');
    const streams = [
      rx.of(ints(span(0, 9), [9, 1])),
      rx.concat([ints(span(9, 5), [5, 1])], ending),
    ];
    const sink = createTensorSink(path, { onAbort: 'keep' });
    const zipped = zipConcat(streams, { axis: 1, size: 3 });
    expect(await failure(zipped.pipe(writeTo(sink)))).toEqual(cause);
    const recording = await openTensor(path);
    const { data } = await readTensor(recording).finally(recording.close);
    expect([...data]).toEqual(span(0, 5).flatMap((at) => [at, 9 + at]));
  });

  test('and nothing after the rows that zipConcat refused', async () => {
    const ids = [];
    const sink = { ...spySink(), takes: 'rows', keeps: true, write: ({ id }) => ids.push(...id) };
    const streams = [rx.of({ id: [0, 1, 2] }), rx.of({ id: [0, 9, 2] })];
    const error = await failure(zipConcat(streams, { axis: 1, size: 1 }).pipe(writeTo(sink)));
    expect([error.code, ids]).toEqual(['ROW_MISMATCH', [0]]);
  });
});

test.for(['drop-oldest', 'drop-newest'])('under %s no window spans a gap', async (overflow) => {
  for (let seed = 0; seed < 30; seed++) {
    const random = seededRandom(seed);
    const [source, size, hop] = [new rx.Subject(), random.int(2, 9), random.int(1, 11)];
    const lost = new Set();
    const onDrop = ({ value }) => value.data.forEach((at) => lost.add(at));
    const operator = windowAlong({
      size,
      hop,
      partial: 'drop',
      overflow,
      maxBufferBytes: 40,
      onDrop,
    });
    const result = all(
      source.pipe(
        operator,
        pacedMap(async (window) => window),
      ),
    );
    let sent = 0;
    for (let piece = 0; piece < 80; piece++) {
      const length = random.int(0, 6);
      source.next(ints(span(sent, length)));
      sent += length;
      if (piece % 20 === 19) await sleep(0);
    }
    source.complete();
    const whole = span(0, Math.floor((sent - size) / hop) + 1).map((nth) => span(nth * hop, size));
    const expected = whole.filter((window) => !window.some((at) => lost.has(at)));
    expect(lost.size).toBeGreaterThan(0);
    expect((await result).map(({ start, data }) => [start, [...data]])).toEqual(
      expected.map((window) => [window[0], window]),
    );
  }
});

test.for([
  ['concatAlong', (source) => source.pipe(concatAlong({ copy: true }))],
  ['windowAlong', (source) => source.pipe(windowAlong({ size: 3, copy: true }))],
  ['zipConcat', (source) => zipConcat([source], { axis: 1, size: 3, copy: true })],
])('with copy, %s takes a refilled Buffer', async ([, build]) => {
  const frame = { dtype: 'uint8', shape: [1, 2], data: Buffer.alloc(2) };
  const source = rx.of(1, 2, 3).pipe(rx.map((value) => (frame.data.fill(value), frame)));
  const [whole] = await all(build(source).pipe(collect()));
  expect([...whole.data]).toEqual([1, 1, 2, 2, 3, 3]);
});

test('a small view is not held, so neither is its large buffer', async () => {
  const source = counted(4, () => new Uint8Array(MiB)).source;
  const views = [];
  const cut = rx.map((large) => tensor(views[views.push(large.subarray(0, 64).fill(1)) - 1]));
  const wipe = rx.tap({ complete: () => views.forEach((view) => view.fill(0)) });
  const [{ data }] = await all(source.pipe(cut, wipe, concatAlong(), collect()));
  expect([...data]).toEqual(Array(256).fill(1));
});

test.for([rx.concatMap, (project) => rx.mergeMap(project, 2)])(
  'a queue of fromSource is paced: %#',
  async (flatten) => {
    const outer = counted(30);
    let [done, ahead] = [0, 0];
    const consume = pacedMap(async () => {
      await sleep(0);
      ahead = Math.max(ahead, outer.pulled - ++done);
    });
    await all(
      outer.source.pipe(
        flatten((piece) => fromSource(piece).pipe(windowAlong({ size: 1 }))),
        consume,
      ),
    );
    expect(done).toBe(30);
    expect(ahead).toBeLessThan(5);
  },
);

test('a source that a step opens for itself does not hold up the pipeline', async () => {
  const chunks = toAsyncIterable(fromSource(bytes(9), { chunkBytes: 1 }))[Symbol.asyncIterator]();
  expect(
    await all(
      counted(5).source.pipe(
        pacedMap(() => chunks.next()),
        pacedMap((step) => step),
      ),
    ),
  ).toHaveLength(5);
  await chunks.return();
});

describe('a callback that throws fails the stream', () => {
  const thrown = new Error('teardown');
  const fail = () => {
    throw thrown;
  };
  const source = (act) => new rx.Observable((subscriber) => (setTimeout(act, 0, subscriber), fail));

  test.for([
    ['concatAlong', (input) => input.pipe(concatAlong({ axis: 0 }), writeTo(spySink()))],
    ['zipConcat', (input) => zipConcat([input], { axis: 1 })],
    ['toAsyncIterable', (input) => fromPull(() => toAsyncIterable(input.pipe(collect())))],
  ])('a teardown, in %s', async ([, build]) => {
    const ends = source((to) => (to.next(ints([1], [1, 1])), to.complete()));
    expect(await failure(build(ends))).toBe(thrown);
    expect(await failure(build(source((to) => to.error('first'))))).toBe('first');
    expect(await failure(build(source((to) => to.next('text'))))).toMatchObject({
      code: 'INVALID_TENSOR',
    });
  });

  test.for([
    ['pacedMap', (input, options) => input.pipe(pacedMap(never, options))],
    ['zipConcat', (input, options) => zipConcat([input, rx.NEVER], { axis: 1, ...options })],
  ])('onDrop, in %s', async ([, build]) => {
    const frames = rx.interval(0).pipe(rx.map(() => ints([1], [1, 1])));
    for (const onDrop of [fail, async () => fail()]) {
      expect(
        await failure(build(frames, { overflow: 'drop-oldest', maxBufferBytes: 4, onDrop })),
      ).toBe(thrown);
    }
  });
});

describe('raw bytes', () => {
  const pcm = randomBytes(601, 1).subarray(1);
  const samples = span(0, 300).map((at) => pcm.readInt16LE(2 * at));
  const options = { dtype: 'int16', rowShape: [3] } as const;

  test('are decoded however they are cut, from a buffer that is reused', async () => {
    for (let seed = 0; seed < 20; seed++) {
      function* packets() {
        const [random, reused] = [seededRandom(seed), Buffer.alloc(16)];
        for (let at = 0, length; at < pcm.length; at += length) {
          length = pcm.copy(reused, 1, at, at + random.int(0, 15));
          yield reused.subarray(1, 1 + length);
        }
      }
      const [whole] = await all(fromPull(() => decodeRaw(options)(packets())).pipe(collect()));
      expect([whole.shape, [...whole.data]]).toEqual([[100, 3], samples]);
    }
  });

  test('are read at any offset, and must be whole rows', async () => {
    expect([...fromRaw(pcm, options).data]).toEqual(samples);
    expect(() => fromRaw(pcm.subarray(1), options)).toThrow('599 bytes end 5 into a row');
    const error = await failure(fromPull(() => decodeRaw(options)([pcm.subarray(1)])));
    expect(error.code).toBe('TRUNCATED_FILE');
  });

  test('and Arrow objects, given as tensors, lead to what converts them', () => {
    expect(() => concat([pcm])).toThrow(/fromRaw.*decodeRaw/);
    const table = toArrowTable(ints([1]));
    for (const value of [table, table.batches[0], table.getChildAt(0)]) {
      expect(() => concat([value])).toThrow('fromArrow()');
      expect(() => tensor(value)).toThrow('fromArrow()');
    }
  });
});
