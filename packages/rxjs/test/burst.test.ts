// A source that emits while it is being subscribed, and makes new memory for every value.
import { alignByTime, pacedMap } from '@tensorcat/rxjs';
import { map, NEVER, range, type Observable } from 'rxjs';
import { expect, onTestFinished, test, vi } from 'vitest';

const VALUE_BYTES = 2 ** 23;
const data = new Uint8Array(VALUE_BYTES);
const never = (): Promise<never> => new Promise(() => undefined);

type Stream = Observable<{ time: number }>;
const operators = {
  'drop-oldest': (burst: Stream, onDrop: () => void) =>
    burst.pipe(pacedMap(never, { overflow: 'drop-oldest', copy: false, onDrop })),
  'drop-newest': (burst: Stream, onDrop: () => void) =>
    burst.pipe(pacedMap(never, { overflow: 'drop-newest', copy: false, onDrop })),
  alignByTime: (burst: Stream, onDrop: () => void) =>
    alignByTime(
      { burst, silent: NEVER },
      {
        time: ({ time }) => time,
        lead: 'burst',
        tolerance: 0,
        overflow: 'drop-oldest',
        copy: false,
        onDrop,
      },
    ),
};

test.for(Object.entries(operators))('%s bounds what a growing burst queues', ([, operator]) => {
  let [made, dropped, mostQueued] = [0, 0, 0];
  const usage = process.memoryUsage();
  const spy = vi
    .spyOn(process, 'memoryUsage')
    .mockImplementation(() => ({ ...usage, arrayBuffers: made * VALUE_BYTES }));
  onTestFinished(() => spy.mockRestore());
  const burst = range(1000).pipe(
    map((time) => {
      mostQueued = Math.max(mostQueued, made++ - dropped);
      return { time, data };
    }),
  );
  (operator(burst, () => dropped++) as Observable<unknown>).subscribe().unsubscribe();
  expect(made).toBe(1000);
  // The cap, as much again before the growth counts, and one step between two looks at the memory.
  expect(mostQueued * VALUE_BYTES).toBeLessThanOrEqual((256 + 256 + 64) * 2 ** 20);
});
