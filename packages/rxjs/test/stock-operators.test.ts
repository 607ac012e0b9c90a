// One test for each row of the table in docs/streams.md.
import { readFileSync } from 'node:fs';
import { fromPull, pacedMap, writeTo, zipConcat } from '@tensorcat/rxjs';
import * as rx from 'rxjs';
import { expect, test } from 'vitest';
import { sleep } from './support.js';

const [COUNT, SIZE] = [48, 2 ** 16];
const pause = () => new Promise((resolve) => setImmediate(resolve));
/** Counted in turns of the event loop, so that a loaded machine slows both ends alike. */
async function stall() {
  for (let turn = 0; turn < 2 * COUNT; turn++) await pause();
}
const later = async (value) => (await pause(), value);
const renew = (frame) => ({ ...frame, data: frame.data.slice() });
const options = { maxBufferBytes: 8 * SIZE };
const frame = () => ({ dtype: 'uint8', shape: [1, SIZE], data: new Uint8Array(SIZE) });

/** Runs a pipeline, and tells whether it failed or how far its source got ahead of its end. */
async function verdict(build) {
  const flow = { made: 0, done: 0, ahead: 0 };
  function* frames() {
    for (flow.made = 1; flow.made <= COUNT; flow.made++) yield frame();
  }
  async function consume() {
    await (flow.done === 0 ? stall() : pause());
    flow.ahead = Math.max(flow.ahead, flow.made - flow.done++);
  }
  const sink = writeTo({ write: consume, close: pause, abort: pause }, options);
  try {
    await rx.lastValueFrom(build({ source: fromPull(frames), sink, frames, consume }));
  } catch (error) {
    if (error.code === 'BUFFER_OVERFLOW') return 'loud';
    throw error;
  }
  expect(flow.done).toBeGreaterThan(0);
  return flow.ahead <= 8 ? 'kept' : 'silent';
}

const through =
  (...operators) =>
  ({ source, sink }) =>
    source.pipe(...operators, sink);
const failOnce = (failed = false) =>
  rx.tap(() => {
    if (!failed && (failed = true)) throw new Error('once');
  });
/** As slow as the sink, so that no queue builds up after it. */
const slowly = (consume, change = (value) => value) =>
  rx.concatMap(async (value) => (await consume(), await sleep(2), change(value)));
const quickSink = () => writeTo({ write: async () => {}, close: pause, abort: pause }, options);

/** By the first cell of the row: the pipelines it stands for, and its remedy. */
const rows = {
  '`map`, `tap`, `scan`': {
    uses: [
      through(
        rx.map(renew),
        rx.tap(() => {}),
        rx.scan((_, value) => value),
      ),
    ],
  },
  '`filter`, `skip`, `take`, `takeUntil`': {
    uses: [
      through(
        rx.filter((_, at) => at !== 1),
        rx.skip(1),
        rx.take(40),
        rx.takeUntil(rx.NEVER),
      ),
    ],
  },
  '`share`': {
    uses: [
      ({ source, sink }) => {
        const shared = source.pipe(rx.share());
        return rx.merge(shared.pipe(quickSink()), shared.pipe(sink));
      },
    ],
  },
  '`retry`, `catchError`, `finalize`': {
    uses: [
      through(
        failOnce(),
        rx.retry(1),
        rx.catchError((error) => rx.throwError(() => error)),
        rx.finalize(() => {}),
      ),
    ],
  },
  '`concat`, `merge`, `defer` of paced sources': {
    uses: [
      ({ source, sink }) =>
        rx
          .concat(
            rx.EMPTY,
            rx.merge(
              rx.defer(() => source),
              fromPull(() => [frame()]),
            ),
          )
          .pipe(sink),
    ],
  },
  '`bufferCount`': { uses: [through(rx.bufferCount(7), rx.mergeAll())] },
  '`concatMap`, `mergeMap` to an array or `of`': {
    uses: [
      through(
        rx.concatMap((value) => [value]),
        rx.mergeMap((value) => rx.of(value)),
      ),
    ],
  },
  '`concatMap`, `mergeMap` to a promise, before one of our operators': {
    uses: [
      through(rx.concatMap(later)),
      through(rx.mergeMap(later)),
      ({ source, consume }) => source.pipe(slowly(consume), quickSink()),
    ],
    instead: through(pacedMap(later)),
  },
  '`delay`, `observeOn`': {
    uses: [through(rx.delay(1)), through(rx.observeOn(rx.asyncScheduler))],
    instead: through(pacedMap((value) => sleep(1, value))),
  },
  '`from(asyncIterable)`, `from(stream)`': {
    uses: [
      ({ frames, sink }) =>
        rx
          .from(
            (async function* () {
              yield* frames();
            })(),
          )
          .pipe(sink),
      ({ frames, sink }) => rx.from(ReadableStream.from(frames())).pipe(sink),
    ],
    instead: through(),
  },
  '`concatMap` as the last step, or `subscribe(async ...)`': {
    uses: [
      ({ source, consume }) => source.pipe(rx.concatMap(consume)),
      ({ source, consume }) =>
        rx.defer(async () => {
          const tasks = [];
          await source.forEach((value) => void tasks.push(consume(value)));
          await Promise.all(tasks);
        }),
    ],
    instead: ({ source, consume }) => source.pipe(pacedMap(consume)),
  },
  '`concatMap` to a slow promise of new data': {
    uses: [({ source, consume }) => source.pipe(slowly(consume, renew), quickSink())],
    instead: through(pacedMap(async (value) => renew(value))),
  },
  '`zip`': {
    uses: [
      ({ source, sink }) =>
        rx.zip(source, slowSide()).pipe(
          rx.map(([value]) => value),
          sink,
        ),
    ],
    instead: ({ source, sink }) => zipConcat([source, slowSide()], { axis: 1 }).pipe(sink),
  },
  '`toArray`, `reduce`, `shareReplay`': {
    uses: [
      ({ source, consume }) => source.pipe(rx.toArray(), pacedMap(consume)),
      ({ source, consume }) =>
        source.pipe(
          rx.reduce((list, value) => [...list, value], []),
          pacedMap(consume),
        ),
      ({ source, consume }) => {
        const kept = source.pipe(rx.shareReplay());
        return rx.concat(kept, kept.pipe(pacedMap(consume)));
      },
    ],
    instead: through(),
  },
};

const slowSide = () =>
  fromPull(async function* () {
    await stall();
    for (let index = 0; index < COUNT; index++) yield frame();
  });

const table = readFileSync(new URL('../../../docs/streams.md', import.meta.url), 'utf8')
  .split('\n')
  .map((line) => line.split('|').map((cell) => cell.trim()))
  .filter((cells) => /^(kept|broken, loudly|broken, silently)$/.test(cells[2]))
  .map(([, name, effect]) => [
    name,
    { kept: 'kept', 'broken, loudly': 'loud', 'broken, silently': 'silent' }[effect],
  ]);

test('the table and the tests have the same rows', () => {
  expect(table.map(([name]) => name)).toEqual(Object.keys(rows));
});

test.for(table)('%s: %s', async ([name, effect]) => {
  const { uses, instead } = rows[name];
  for (const build of uses) expect(await verdict(build)).toBe(effect);
  if (effect !== 'kept') expect(await verdict(instead)).toBe('kept');
});
