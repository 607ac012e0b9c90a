// An asynchronous stock operator in mid-pipeline frees the producer at once and queues its values
// out of our sight. A value that comes out of that queue shows how far the producer has run ahead.
import { TensorcatError } from '@tensorcat/core';
import { shared, type Scope } from './scope.js';
import { dataOf, weigh } from './weigh.js';

/** Marking costs time, so only one value in this many bytes is marked. */
const MARK_BYTES = 2 ** 16;

/** A chunk's offset outlives `{ ...chunk, data }`, and a tensor's data `{ ...tensor, shape }`. */
function identityOf(value: unknown): object | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const { offset } = value as { offset?: unknown };
  return Array.isArray(offset) ? offset : (dataOf(value) ?? value);
}

export function noteUnheld(value: unknown, scope: Scope): void {
  const before = Math.floor(scope.unheldBytes / MARK_BYTES);
  const mark = (scope.unheldBytes += weigh(value));
  const identity = Math.floor(mark / MARK_BYTES) > before && identityOf(value);
  if (identity) shared.unheld.set(identity, { scope, mark });
}

/** Throws if a value that came outside any scope has more than `limit` bytes queued behind it. */
export function checkLag(operator: string, value: unknown, limit: number): void {
  const identity = identityOf(value);
  const noted = identity && shared.unheld.get(identity);
  const bytes = noted ? noted.scope.unheldBytes - noted.mark : 0;
  if (bytes <= limit) return;
  throw new TensorcatError(
    'BUFFER_OVERFLOW',
    `The source has run ${bytes} bytes ahead of ${operator}, and the cap is ${limit}. An ` +
      'asynchronous operator between them, such as concatMap or delay, has broken the pacing. ' +
      'Use pacedMap in its place.',
    { operator, bytes, limit },
  );
}
