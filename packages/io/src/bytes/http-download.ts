// One range of a remote object, or all of it, through failures: a request that breaks off or stalls
// is made again from where it stopped.
import { TensorcatError } from '@tensorcat/core';
import { checkCount } from '@tensorcat/core/toolkit';
import { fileError } from '../read-errors.js';
import { describeLocation } from './location.js';
import type { HttpOptions, OpenBytesOptions } from './open-bytes.js';

const MOST_DELAY_MS = 30_000;
const PASSING_STATUSES = [408, 425, 429, 500, 502, 503, 504];
/** A wrong host name, a bad certificate and a redirect that is refused do not get better. */
const LASTING_FAILURE = /ENOTFOUND|CERT|SSL|redirect|bad port/i;

export interface Remote extends Required<HttpOptions> {
  /** As it was given. It may hold secrets, so messages use `name`. */
  location: string;
  name: string;
  url: URL;
  redirect: OpenBytesOptions['redirect'];
}

/** What the headers of a response say. */
export interface Answer {
  /** Whether it is a range of the object's own bytes, of known size. */
  ranged: boolean;
  /** Where its body starts in the object. */
  start: number;
  size?: number;
  etag?: string;
  modified?: string;
}

interface Range {
  from: number;
  to: number;
}

export function createRemote(location: string, { http, redirect }: OpenBytesOptions): Remote {
  const name = describeLocation(location);
  if (!URL.canParse(location)) throw fileError('IO_ERROR', name, 'is not a valid URL. Check it.');
  const { retries = 4, retryDelayMs = 250, stallMs = 30_000 } = http ?? {};
  checkCount('http.retries', retries, 0);
  checkCount('http.retryDelayMs', retryDelayMs, 0);
  checkCount('http.stallMs', stallMs);
  const url = new URL(location);
  const headers: Record<string, string> = {};
  // fetch refuses a URL with a login, and quotes it in the error.
  if (url.username || url.password) {
    const login = `${url.username}:${url.password}`.replace(/%([\da-f]{2})/gi, (_, hex: string) =>
      String.fromCharCode(Number.parseInt(hex, 16)),
    );
    headers.authorization = `Basic ${btoa(login)}`;
    url.username = url.password = '';
  }
  for (const [field, value] of Object.entries(http?.headers ?? {})) {
    headers[field.toLowerCase()] = value;
  }
  return { location, name, url, headers, retries, retryDelayMs, stallMs, redirect };
}

/** Yields the bytes in order. It ends early at the end of the object, or if `accept` says no. */
export async function* download(
  remote: Remote,
  range: Range | undefined,
  accept: (answer: Answer) => boolean,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array, undefined> {
  let { from, to } = range ?? { from: 0, to: Infinity };
  for (let failures = 0; from < to;) {
    signal?.throwIfAborted();
    const attempt = startAttempt(remote.stallMs, signal);
    const before = from;
    let delayMs = 0;
    try {
      const response = await attempt.watch(request(remote, range && { from, to }, attempt.signal));
      delayMs = 1000 * (Number(response.headers.get('retry-after')) || 0);
      const answer = answerOf(remote, response);
      if (!accept(answer)) return;
      to = Math.min(to, answer.size ?? to);
      if (answer.start > from) throw new Error('the server sent another range');
      const body = response.status === 416 ? undefined : response.body?.getReader();
      // Read to its end where possible, which frees the connection for the next request.
      for (let at = answer.start; body && at <= to;) {
        const { value: chunk } = await attempt.watch(body.read());
        if (!chunk) break;
        const wanted = chunk.subarray(Math.max(0, from - at), to - at);
        at += chunk.length;
        from += wanted.length;
        if (wanted.length > 0) yield wanted;
      }
      if (to === Infinity) return;
      // A server may send a shorter range than was asked for.
      if (from === before && from < to) throw new Error('the server sent no data');
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof TensorcatError) throw error;
      failures = from > before ? 0 : failures + 1;
      const reason = reasonOf(error);
      if (failures > remote.retries || LASTING_FAILURE.test(reason)) {
        const tries = failures > 1 ? ` in ${failures} tries` : '';
        const problem = `could not be fetched${tries}: ${reason}. Check the address and the connection.`;
        throw fileError('IO_ERROR', remote.name, problem);
      }
      const backoffMs = remote.retryDelayMs * 2 ** (failures - 1) * (0.75 + Math.random() / 2);
      attempt.end();
      await sleep(Math.min(MOST_DELAY_MS, Math.max(delayMs, backoffMs)), signal);
    } finally {
      attempt.end();
    }
  }
}

function request(remote: Remote, range: Range | undefined, signal: AbortSignal): Promise<Response> {
  const { url, redirect } = remote;
  // No If-Match: it would cost a browser a preflight, and weak ETags never match. Answers are compared.
  const headers = {
    ...remote.headers,
    ...(range && { range: `bytes=${range.from}-${range.to - 1}` }),
  };
  return fetch(url, { headers, redirect, signal, cache: 'no-store' });
}

function answerOf({ name }: Remote, { status, headers, type }: Response): Answer {
  if (PASSING_STATUSES.includes(status)) throw new Error(`the server answered ${status}`);
  if (status !== 200 && status !== 206 && status !== 416) {
    const remedy = [401, 403].includes(status)
      ? 'Check the credentials, and that a signed URL has not expired.'
      : 'Check the address.';
    const problem = `could not be fetched: the server answered ${status}. ${remedy}`;
    throw fileError('IO_ERROR', name, problem, { status });
  }
  // The lengths and ranges of an encoded body count compressed bytes, which fetch never shows.
  // A browser hides the encoding of another origin's answer, though not its length.
  const mayHideEncoding = type === 'cors' && status === 200;
  const plain = (headers.get('content-encoding') ?? 'identity') === 'identity' && !mayHideEncoding;
  const [, start = 0, total] =
    /^bytes (?:(\d+)-\d+|\*)\/(\d+)$/.exec(headers.get('content-range') ?? '') ?? [];
  const size = status === 200 ? (headers.get('content-length') ?? undefined) : total;
  const known = plain && Number.isSafeInteger(Number(size));
  return {
    ranged: known && status !== 200,
    start: status === 200 ? 0 : Number(start),
    size: known ? Number(size) : undefined,
    etag: headers.get('etag')?.replace(/^W\//, ''),
    modified: headers.get('last-modified') ?? undefined,
  };
}

/** The innermost cause. Neither it nor its text is passed on whole: they may quote a signed URL. */
function reasonOf(error: unknown): string {
  const { cause, code, message } = error as Error & { code?: unknown };
  if (cause instanceof Error) return reasonOf(cause);
  const text = String(message).replace(/\S+:\/\/\S+/g, describeLocation);
  return typeof code === 'string' && !text.includes(code) ? `${text} (${code})`.trim() : text;
}

interface Attempt {
  signal: AbortSignal;
  /** Aborts the attempt if the step takes too long. Time spent by the consumer does not count. */
  watch<T>(step: Promise<T>): Promise<T>;
  end(): void;
}

function startAttempt(stallMs: number, outer?: AbortSignal): Attempt {
  const controller = new AbortController();
  const end = (): void => {
    outer?.removeEventListener('abort', end);
    controller.abort();
  };
  outer?.addEventListener('abort', end);
  const stall = (): void => controller.abort(new Error(`nothing came for ${stallMs / 1000} s`));
  return {
    signal: controller.signal,
    watch(step) {
      const timer = setTimeout(stall, stallMs);
      return step.finally(() => clearTimeout(timer));
    },
    end,
  };
}

function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener('abort', wake);
    function wake(): void {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    }
  });
}
