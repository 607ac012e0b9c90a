// What the status and the headers of a response say. A plain Error is a reason to try again.
import { fileError } from '@tensorcat/core/internal';
import { throughProxy } from '../location.js';
import type { Answer, Remote } from './remote.js';

export function isPassing(status: number): boolean {
  return [408, 425, 429, 500, 502, 503, 504].includes(status);
}

export function answerOf(
  remote: Remote,
  { status, headers, type, proxy }: Response & { proxy?: string },
): Answer {
  checkStatus(remote, status, proxy);
  // The lengths and ranges of an encoded body count compressed bytes, which fetch never shows.
  // A browser hides the encoding of another origin's answer, though not its length.
  const mayHideEncoding = type === 'cors' && status === 200;
  const plain = (headers.get('content-encoding') ?? 'identity') === 'identity' && !mayHideEncoding;
  const extent = plain ? extentOf(status, headers) : undefined;
  return {
    status,
    ranged: extent !== undefined && status !== 200,
    start: 0,
    ...extent,
    unframed: remote.transport.seesProtocol && isUnframed(headers),
    etag: headers.get('etag') || undefined,
    modified: headers.get('last-modified') || undefined,
    date: headers.get('date') || undefined,
  };
}

function checkStatus({ name, transport, given }: Remote, status: number, proxy?: string): void {
  const reason = `the server answered ${status}${throughProxy(proxy)}`;
  if (isPassing(status)) throw new Error(reason);
  if (status === 200 || status === 206 || status === 416) return;
  const remedy = [401, 403].includes(status)
    ? (transport.loginAdviceFor?.(given.url) ??
      'Check the credentials, and that a signed URL has not expired.')
    : 'Check the address.';
  throw fileError('IO_ERROR', name, `could not be fetched: ${reason}. ${remedy}`, { status });
}

function extentOf(
  status: number,
  headers: Headers,
): Pick<Answer, 'start' | 'end' | 'size'> | undefined {
  const length = Number(headers.get('content-length') ?? NaN);
  const hasLength = Number.isSafeInteger(length);
  if (status === 200) return hasLength ? { start: 0, end: length, size: length } : undefined;
  const [, first, last, total] =
    /^bytes (?:(\d+)-(\d+)|\*)\/(\d+)$/i.exec(headers.get('content-range') ?? '') ?? [];
  const [start, size] = [Number(first), Number(total)];
  if (!Number.isSafeInteger(size)) return undefined;
  if (status === 416) return { start: 0, end: 0, size };
  // Some servers repeat the range that was asked for, though the object ends before it does.
  const end = Math.min(Number(last) + 1, size);
  if (!(start <= end) || (hasLength && length !== end - start)) {
    throw new Error("the server's Content-Range does not fit its answer");
  }
  return { start, end, size };
}

/** On a connection that is due to close, Node's fetch does not notice that the last chunk is missing. */
function isUnframed(headers: Headers): boolean {
  if (headers.has('content-length')) return false;
  return !headers.has('transfer-encoding') || /close/i.test(headers.get('connection') ?? '');
}
