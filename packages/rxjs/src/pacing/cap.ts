// How much may wait in front of a busy operator.
import { TensorcatError } from '@tensorcat/core';
import { checkChoice, checkCount } from '@tensorcat/core/internal';
import type { IntakeOptions } from './intake.js';

const DEFAULT_BYTES = 256 * 2 ** 20;
/** Values with few bytes or none still cost memory. */
const MOST_VALUES = 2 ** 20;
const MOST_BURST_VALUES = 2 ** 24;
const MOST_BURST_BYTES = 2 ** 34;

export interface Dropped<T> {
  value: T;
  /** Values dropped so far, this one included. */
  count: number;
  /** Their bytes. */
  bytes: number;
}

export interface BufferOptions<T = unknown> extends IntakeOptions {
  /** The most that may queue up from a source that cannot be paused. Default 256 MiB. */
  maxBufferBytes?: number;
  /** What happens past the cap. Default `'error'`. */
  overflow?: 'error' | 'drop-oldest' | 'drop-newest';
  onDrop?: (dropped: Dropped<T>) => void;
}

export interface Cap {
  limit: number;
  /** True while the operator subscribes, which is when `from(array)` hands over all it has. */
  subscribing: boolean;
  /** Whether a queue with this much in it is too full. `paced`: the newest value's producer waits. */
  exceeded(bytes: number, values: number, paced: boolean): boolean;
  error(operator: string, bytes: number, values: number): TensorcatError;
}

export function checkBufferOptions<T>({ maxBufferBytes, overflow }: BufferOptions<T>): void {
  if (maxBufferBytes !== undefined && maxBufferBytes !== Infinity) {
    checkCount('maxBufferBytes', maxBufferBytes, 0);
  }
  checkChoice('overflow', overflow ?? 'error', ['error', 'drop-oldest', 'drop-newest']);
}

/** Bytes in all the buffers of this process, where the platform tells. */
function bufferBytes(): number {
  return globalThis.process?.memoryUsage?.().arrayBuffers ?? 0;
}

export function createCap(given: number | undefined, subscribing = true): Cap {
  const limit = given ?? DEFAULT_BYTES;
  let probe: { baseline: number; nextAt: number; hasGrown?: boolean } | undefined;

  // A synchronous burst is as a rule an array that its owner holds anyway, and queueing that costs
  // nothing. It overflows only if memory really grows, as it does under `range` and `map`.
  // The answer then stands for the rest of the burst, or a drop policy would drop too little.
  function burstGrows(bytes: number): boolean {
    probe ??= { baseline: bufferBytes(), nextAt: bytes };
    if (probe.hasGrown) return true;
    if (bytes < probe.nextAt) return false;
    probe.nextAt = bytes + DEFAULT_BYTES / 8;
    return (probe.hasGrown = bufferBytes() - probe.baseline > DEFAULT_BYTES);
  }

  const cap: Cap = {
    limit,
    subscribing,
    exceeded(bytes, values, paced) {
      if (limit === Infinity) return false;
      if (bytes <= limit && values <= MOST_VALUES) {
        if (!cap.subscribing) probe = undefined;
        return false;
      }
      if (!paced && (given !== undefined || !cap.subscribing)) return true;
      return values > MOST_BURST_VALUES || bytes > MOST_BURST_BYTES || burstGrows(bytes);
    },
    error: (operator, bytes, values) =>
      new TensorcatError(
        'BUFFER_OVERFLOW',
        `${values} values of ${bytes} bytes are waiting for ${operator}, and the cap is ` +
          `${bytes > limit ? `${limit} bytes` : `${MOST_VALUES} values`}. Pace the source with ` +
          'fromPull, and use pacedMap for asynchronous steps. For a live source, raise ' +
          'maxBufferBytes or choose an overflow policy.',
        { operator, bytes, values, limit },
      ),
  };
  return cap;
}
