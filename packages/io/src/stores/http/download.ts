// One range of a remote object, or all of it, through failures: a request that breaks off or stalls
// is made again, and the bytes go on from where they stopped.
import { sourceChanged } from '../read-errors.js';
import type { Answer, Remote } from './remote.js';
import type { Range } from './request.js';
import { recover, startAttempt } from './retry.js';
import { checkVersion, hasStrongEtag } from './version.js';

/** Fills `into`, or as much of it as the object has. It reads nothing if the first answer is no range. */
export async function downloadRange(
  remote: Remote,
  offset: number,
  into: Uint8Array,
  signal?: AbortSignal,
): Promise<void> {
  let [from, to] = [offset, offset + into.length];
  for (let failures = 0; from < to;) {
    const attempt = await startAttempt(remote, signal);
    const before = from;
    try {
      const answer = await attempt.ask({ from, to });
      checkVersion(remote, answer);
      if (!remote.first!.ranged) return;
      to = Math.min(to, answer.size!);
      if (from === to) return;
      checkCovers(answer, { from, to });
      // Read to its end where possible, which frees the connection for the next request.
      let at = answer.start;
      for (let chunk; at <= to && (chunk = await attempt.read()); at += chunk.length) {
        const wanted = chunk.subarray(Math.max(0, from - at), to - at);
        into.set(wanted, from - offset);
        from += wanted.length;
      }
      if (at > answer.end! || (at < answer.end! && at <= to)) {
        // Then it may be anything, so none of it counts.
        from = before;
        throw new Error('the server sent a body of another length than it announced');
      }
      failures = 0;
    } catch (error) {
      attempt.end();
      failures = from > before ? 0 : failures + 1;
      await recover(remote, error, failures, signal);
    } finally {
      attempt.end();
    }
  }
}

/** A server may send the start of the range, or more than all of it. */
function checkCovers({ start, end = start }: Answer, { from, to }: Range): void {
  if (start === end) throw new Error('the server sent no data');
  if (start > from || (start < from && end < to)) throw new Error('the server sent another range');
}

/**
 * Yields the object in order. Each attempt starts at its first byte, and must repeat what has been
 * yielded. `leastSize` is what an earlier answer gave as its size.
 */
export async function* downloadWhole(
  remote: Remote,
  leastSize: number,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array, undefined> {
  let [yielded, yieldedSum] = [0, 0];
  let lastEnd: number | undefined;
  for (let failures = 0; ;) {
    const attempt = await startAttempt(remote, signal);
    const before = yielded;
    try {
      const answer = await attempt.ask();
      const isWhole = answer.status === 200 || (answer.ranged && answer.start === 0);
      if (!isWhole) throw new Error('the server sent a range that was not asked for');
      checkVersion(remote, answer);
      const add = hasStrongEtag(answer) ? (): number => 0 : addToChecksum;
      let [at, sum] = [0, 0];
      for (let chunk; (chunk = await attempt.read());) {
        const repeated = chunk.subarray(0, yielded - at);
        sum = add(sum, repeated);
        at += chunk.length;
        if (at >= yielded && sum !== yieldedSum) {
          throw sourceChanged(remote.name, 'a second download gave other bytes');
        }
        if (at <= yielded) continue;
        const fresh = chunk.subarray(repeated.length);
        [yielded, yieldedSum] = [at, (sum = add(sum, fresh))];
        yield fresh;
      }
      if (at < Math.max(yielded, answer.size ?? leastSize))
        throw new Error('the answer ended early');
      // An end that nothing marks is believed when a second answer ends there too.
      if (!answer.unframed || at === lastEnd || (at > 0 && at === leastSize)) return;
      lastEnd = at;
    } catch (error) {
      attempt.end();
      failures = yielded > before ? 0 : failures + 1;
      await recover(remote, error, failures, signal);
    } finally {
      attempt.end();
    }
  }
}

/** In the manner of FNV-1a. Web Crypto cannot hash a stream, and this only has to catch accidents. */
function addToChecksum(sum: number, bytes: Uint8Array): number {
  for (let at = 0; at < bytes.length; at++) sum = Math.imul(sum ^ bytes[at]!, 0x01000193) + 1;
  return sum;
}
