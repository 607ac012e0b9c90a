// One GET, with its redirects. Their end is remembered, because hosts that hand out signed URLs
// count requests.
import { fileError } from '@tensorcat/core/internal';
import { describeLocation } from '../location.js';
import { unlessAborted } from '../waiting.js';
import { isPassing } from './answer.js';
import type { Remote, Target } from './remote.js';

const REDIRECTS = [301, 302, 303, 307, 308];
/** This limit, and the headers that stay with their origin, are those of fetch. */
const MOST_REDIRECTS = 20;
const ORIGIN_HEADERS = ['authorization', 'proxy-authorization', 'cookie', 'host'];

export interface Range {
  from: number;
  to: number;
}

export async function request(
  remote: Remote,
  range: Range | undefined,
  signal: AbortSignal,
): Promise<Response> {
  while (remote.resolving || remote.resolved) {
    const { resolving, resolved } = remote;
    if (resolving) {
      await unlessAborted(resolving, signal);
      continue;
    }
    const [response] = await follow(remote, resolved!, range, signal);
    if (resolved === remote.given || !isRefusal(response)) return response;
    discard(response);
    if (remote.resolved === resolved) remote.resolved = undefined;
  }
  const answered = follow(remote, remote.given, range, signal).then(([response, target]) => {
    if (!isRefusal(response) && (target !== remote.given || response.ok)) remote.resolved = target;
    return response;
  });
  const finish = (): void => (remote.resolving = undefined);
  remote.resolving = answered.then(finish, finish);
  return answered;
}

/** A signature that has expired gets 403 from most stores, and 400, 401 or 410 from others. */
function isRefusal({ status }: Response): boolean {
  return status >= 400 && status !== 416 && !isPassing(status);
}

function discard({ body }: Response): void {
  body?.cancel().catch(() => undefined);
}

async function follow(
  { name, redirect, transport }: Remote,
  start: Target,
  range: Range | undefined,
  signal: AbortSignal,
): Promise<[Response, Target]> {
  const mode = transport.seesProtocol || redirect === 'error' ? 'manual' : 'follow';
  for (let target = start, hops = 0; hops <= MOST_REDIRECTS; hops++) {
    // No If-Match: it would cost a browser a preflight. Answers are compared instead.
    const headers = {
      ...target.headers,
      ...(range && { range: `bytes=${range.from}-${range.to - 1}` }),
    };
    const init = { headers, redirect: mode, signal, cache: 'no-store' } as const;
    const response = await transport.fetch(target.url, init);
    if (response.redirected) return [response, redirected(target, new URL(response.url))];
    if (response.type !== 'opaqueredirect' && !REDIRECTS.includes(response.status)) {
      return [response, target];
    }
    discard(response);
    const next = destinationOf(response, target.url);
    if (redirect === 'error') {
      const where = next ? ` to ${describeLocation(next)}` : '';
      const problem = `redirects${where}, and redirects are not followed here.`;
      const remedy = 'Give the address that it leads to, or download the file first.';
      throw fileError('IO_ERROR', name, `${problem} ${remedy}`, { redirected: true });
    }
    if (!next) throw fileError('IO_ERROR', name, 'redirects to no http(s) URL. Check the address.');
    target = redirected(target, next);
  }
  const problem = `redirects more than ${MOST_REDIRECTS} times. Check the address.`;
  throw fileError('IO_ERROR', name, problem);
}

function destinationOf({ headers }: Response, base: URL): URL | undefined {
  // A header is read as Latin-1, and some servers put bare UTF-8 in this one.
  const text = headers
    .get('location')
    ?.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  const url = text && URL.canParse(text, base) ? new URL(text, base) : undefined;
  return url && ['http:', 'https:'].includes(url.protocol) ? url : undefined;
}

function redirected(from: Target, url: URL): Target {
  if (url.origin === from.url.origin) return { url, headers: from.headers };
  const kept = Object.entries(from.headers).filter(([field]) => !ORIGIN_HEADERS.includes(field));
  return { url, headers: Object.fromEntries(kept) };
}
