import { PassThrough, Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { fromWebStream, pacedMap, toWebStream } from '@tensorcat/rxjs';
import { fromNodeStream, toNodeStream } from '@tensorcat/rxjs/node';
import { concat, NEVER, Observable, of, retry, take, throwError } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { all, counted, failure, sleep } from './support.js';

const kinds = {
  Node: {
    from: fromNodeStream,
    to: toNodeStream,
    make: (values) => Readable.from(values, { highWaterMark: 1 }),
    stalled: (ended) => new PassThrough().on('close', ended),
    cancel(stream) {
      stream.resume();
      return () => stream.destroy();
    },
    drain: (stream, write) =>
      pipeline(
        stream,
        new Writable({
          objectMode: true,
          highWaterMark: 1,
          write: (value, _, done) => void write(value).then(() => done()),
        }),
      ),
  },
  Web: {
    from: fromWebStream,
    to: toWebStream,
    make: (values) => ReadableStream.from(values),
    stalled: (ended) => new ReadableStream({ cancel: ended }),
    cancel(stream) {
      const reader = stream.getReader();
      void reader.read();
      return () => reader.cancel();
    },
    drain: (stream, write) => stream.pipeTo(new WritableStream({ write })),
  },
};

describe.for(Object.keys(kinds))('%s streams', (name) => {
  const { from, to, make, stalled, cancel, drain } = kinds[name];

  test('are read at the pace of the pipeline', async () => {
    let made = 0;
    function* numbers() {
      while (made < 40) yield made++;
    }
    const ahead = await all(
      from(make(numbers())).pipe(pacedMap((value) => sleep(1).then(() => made - value))),
    );
    expect(ahead).toHaveLength(40);
    expect(Math.max(...ahead)).toBeLessThanOrEqual(3);
  });

  test('are written at the pace of their reader', async () => {
    const counter = counted(40);
    const ahead = [];
    await drain(
      to(counter.source),
      async ({ data }) => (await sleep(1), ahead.push(counter.pulled - data[0])),
    );
    expect(ahead).toHaveLength(40);
    expect(Math.max(...ahead)).toBeLessThanOrEqual(3);
  });

  test.for([0, 5])('are ended by unsubscribing after %i ms, even when stalled', async (wait) => {
    const ended = vi.fn();
    const subscription = from(stalled(ended)).subscribe();
    if (wait) await sleep(wait);
    subscription.unsubscribe();
    await vi.waitUntil(() => ended.mock.calls.length);
  });

  test('unsubscribe when their reader goes', async () => {
    const state = vi.fn();
    const stop = cancel(to(new Observable(() => (state('on'), () => state('off')))));
    await vi.waitUntil(() => state.mock.calls.length);
    await stop();
    expect(state.mock.calls).toEqual([['on'], ['off']]);
  });

  test('pass errors both ways', async () => {
    const broken = concat(
      of(1),
      throwError(() => new Error('broken')),
      NEVER,
    );
    expect((await failure(from(to(broken)))).message).toBe('broken');
  });

  test('are read once, unless a function opens them', async () => {
    const once = from(make([1, 2]));
    expect(await all(once.pipe(take(1)))).toEqual([1]);
    expect((await failure(once)).code).toBe('ALREADY_CONSUMED');
    const attempts = [throwError(() => new Error('once')), of(1, 2)];
    expect(await all(from(async () => to(attempts.shift())).pipe(retry(1)))).toEqual([1, 2]);
    expect((await failure(from('path'))).code).toBe('INVALID_OPTION');
  });
});
