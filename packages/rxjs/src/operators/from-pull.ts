import { TensorcatError } from '@tensorcat/core';
import { invalidOption } from '@tensorcat/core/internal';
import { Observable } from 'rxjs';
import { createOutlet } from '../pacing/outlet.js';

type Pullable<T> = AsyncIterable<T> | Iterable<T>;

const consumed = new WeakSet<object>();

/** A second subscription to something that runs once would end early and look complete. */
export function claimOnce(value: object, what: string): void {
  if (!consumed.has(value)) return void consumed.add(value);
  throw new TensorcatError(
    'ALREADY_CONSUMED',
    `${what} has been used by an earlier subscription, and cannot start again. To retry or to ` +
      'subscribe twice, pass a function that makes a new one each time.',
  );
}

/** One iterator for either kind of iterable. The outlet paces it, and lets timers run meanwhile. */
function open<T>(values: Pullable<T>): AsyncIterable<T> {
  const start =
    (values as AsyncIterable<T> | undefined)?.[Symbol.asyncIterator] ??
    (values as Iterable<T> | undefined)?.[Symbol.iterator];
  if (typeof start !== 'function') {
    throw invalidOption("The factory's result", values, 'Return an iterable, such as a generator.');
  }
  const iterator = (start as () => AsyncIterator<T>).call(values);
  claimOnce(iterator, 'The iterator');
  return { [Symbol.asyncIterator]: () => iterator };
}

/**
 * A paced source: it asks for a value only when the pipeline has dealt with the one before.
 * `factory` is called for each subscription, and its signal aborts if that fails or is cancelled.
 * @example
 * const shards = fromPull(async function* (signal) {
 *   for (const path of paths) {
 *     const shard = await openTensor(path, { signal });
 *     try {
 *       yield shard; // Returns when the shard has been read.
 *     } finally {
 *       await shard.close();
 *     }
 *   }
 * });
 */
export function fromPull<T>(
  factory: (signal: AbortSignal) => Pullable<T> | PromiseLike<Pullable<T>>,
): Observable<T> {
  if (typeof factory !== 'function') {
    throw invalidOption('The factory', factory, 'Pass a function: fromPull(() => values).');
  }
  return pull(factory, false);
}

/** `finite` is for our own sources of chunks. See `OutletOptions`. */
export function pull<T>(
  factory: (signal: AbortSignal) => Pullable<T> | PromiseLike<Pullable<T>>,
  finite: boolean,
): Observable<T> {
  return new Observable((subscriber) => {
    const outlet = createOutlet(subscriber, { finite, makesValues: finite });
    async function run(): Promise<void> {
      if (subscriber.closed) return;
      await outlet.send(open(await factory(outlet.signal)));
      outlet.complete();
    }
    run().catch((error: unknown) => subscriber.closed || subscriber.error(error));
  });
}
