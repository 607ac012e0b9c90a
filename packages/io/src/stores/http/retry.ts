// The attempts at one download: when each is given up, and how long to wait before the next.
import { TensorcatError } from '@tensorcat/core';
import { fileError } from '@tensorcat/core/internal';
import { describeLocation } from '../location.js';
import { anyOf, backoffMs, sleep } from '../waiting.js';
import { answerOf, isPassing } from './answer.js';
import type { Answer, Remote } from './remote.js';
import { request, type Range } from './request.js';

const MOST_BACKOFF_MS = 30_000;
/** Twice the window in which the Hugging Face Hub counts requests. */
const MOST_WAIT_SECONDS = 600;
const NOTICED_WAIT_SECONDS = 10;
/** A wrong host name, a bad certificate and a proxy's refusal do not get better. */
const LASTING_FAILURE = /ENOTFOUND|CERT|SSL|redirect|bad port|\(40[37]\)/i;

interface Attempt {
  ask(range?: Range): Promise<Answer>;
  /** The next chunk of that answer's body. Time spent between calls does not count as a stall. */
  read(): Promise<Uint8Array | undefined>;
  end(): void;
}

export async function startAttempt(remote: Remote, outer?: AbortSignal): Promise<Attempt> {
  while (performance.now() < remote.quietUntil) {
    await sleep(remote.quietUntil - performance.now(), outer);
  }
  outer?.throwIfAborted();
  const { stallMs } = remote;
  const controller = new AbortController();
  // Node keeps a joined signal that has listeners until it aborts, so every attempt must `end`.
  const signal = anyOf(outer, controller.signal);
  const stall = (): void => controller.abort(new Error(`nothing came for ${stallMs / 1000} s`));
  function watch<T>(step: Promise<T>): Promise<T> {
    const timer = setTimeout(stall, stallMs);
    return step.finally(() => clearTimeout(timer));
  }
  let body: ReadableStreamDefaultReader<Uint8Array> | undefined;
  return {
    async ask(range) {
      const response = await watch(request(remote, range, signal));
      if (isPassing(response.status)) noteWait(remote, response);
      if (response.ok) body = response.body?.getReader();
      return answerOf(remote, response);
    },
    read: async () => body && (await watch(body.read())).value,
    end: () => controller.abort(),
  };
}

/** Waits for the next attempt, or throws. `failures` counts those since the last new byte. */
export async function recover(
  remote: Remote,
  error: unknown,
  failures: number,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  if (error instanceof TensorcatError) throw error;
  const reason = reasonOf(error);
  if (failures > remote.retries || LASTING_FAILURE.test(reason)) {
    const tries = failures > 1 ? ` in ${failures} tries` : '';
    const problem = `could not be fetched${tries}: ${reason}. Check the address and the connection.`;
    throw fileError('IO_ERROR', remote.name, problem);
  }
  // The redirects may now lead to a mirror that works.
  if (failures > 1) remote.resolved = undefined;
  await sleep(backoffMs(failures, remote.retryDelayMs, MOST_BACKOFF_MS), signal);
}

function noteWait(remote: Remote, { status, headers }: Response): void {
  const { name, quietUntil } = remote;
  const seconds = Math.ceil(secondsToWait(headers));
  const asked = `the server answered ${status} and asks for a wait of ${seconds} s`;
  if (seconds > MOST_WAIT_SECONDS) {
    throw fileError('IO_ERROR', name, `could not be fetched: ${asked}. Try again then.`, {
      status,
    });
  }
  const now = performance.now();
  remote.quietUntil = Math.max(quietUntil, now + 1000 * seconds);
  if (seconds >= NOTICED_WAIT_SECONDS && quietUntil <= now && remote.retries > 0) {
    remote.onWarning?.(`${name} is held up: ${asked}.`);
  }
}

function secondsToWait(headers: Headers): number {
  const after = headers.get('retry-after') ?? '';
  if (/^[\d.]+$/.test(after)) return Number(after) || 0;
  // By the server's clock, since ours may differ.
  const dated = Date.parse(after) - (Date.parse(headers.get('date') ?? '') || Date.now());
  if (dated > 0) return dated / 1000;
  // A list of quotas, as in `"resolvers";r=0;t=55`: r is what remains, t the seconds until more comes.
  const spent = (headers.get('ratelimit') ?? '')
    .split(',')
    .filter((quota) => /;\s*r=0\b/.test(quota));
  return Math.max(0, ...spent.map((quota) => Number(/;\s*t=(\d+)/.exec(quota)?.[1] ?? 0)));
}

/** The innermost cause. Neither it nor its text is passed on whole: they may quote a signed URL. */
export function reasonOf(error: unknown): string {
  const { cause, code, message } = error as Error & { code?: unknown };
  if (cause instanceof Error) return reasonOf(cause);
  const text = String(message).replace(/\S+:\/\/\S+/g, describeLocation);
  return typeof code === 'string' && !text.includes(code) ? `${text} (${code})`.trim() : text;
}
