// A remote object's address, credentials and settings, and what its requests have learnt.
import { checkCount, fileError } from '@tensorcat/core/internal';
import { describeLocation } from '../location.js';
import type { HttpOptions, OpenBytesOptions } from '../store.js';

/** How requests are made on one runtime. */
export interface Transport {
  fetch(url: URL, init: RequestInit): Promise<Response>;
  /** A browser shows neither where a redirect leads, nor how the end of a body is marked. */
  seesProtocol: boolean;
  /** What the environment has for this address, if the user gives no Authorization. */
  authorizationFor?(url: URL): string | undefined;
  /** The remedy for a 401 or a 403, where there is a better one than the usual. */
  loginAdviceFor?(url: URL): string | undefined;
}

/** Where a request goes. Credentials are dropped for good when a redirect leaves their origin. */
export interface Target {
  url: URL;
  headers: Record<string, string>;
}

export interface Answer {
  status: number;
  /** Whether it is a range of the object's own bytes, of known size. */
  ranged: boolean;
  /** Where its body starts in the object, and where it ends. */
  start: number;
  end?: number;
  /** Whether a connection that breaks would look like the end of the body. */
  unframed: boolean;
  size?: number;
  /** With its `W/`, if it is weak. */
  etag?: string;
  modified?: string;
  date?: string;
}

export interface Remote
  extends Required<Omit<HttpOptions, 'headers'>>, Pick<OpenBytesOptions, 'redirect' | 'onWarning'> {
  /** As it was given. It may hold secrets, so messages use `name`. */
  location: string;
  name: string;
  transport: Transport;
  given: Target;
  /** The object is what its first answer said. */
  first?: Answer;
  /** Where the redirects led. It is `given` if there were none. */
  resolved?: Target;
  /** Settles when the one request that is following them is answered. */
  resolving?: Promise<unknown>;
  /** The time until which the server has asked to be left alone, by `performance.now`. */
  quietUntil: number;
}

export function createRemote(
  location: string,
  { http, redirect, onWarning }: OpenBytesOptions,
  transport: Transport,
): Remote {
  const name = describeLocation(location);
  if (!URL.canParse(location))
    throw fileError(
      'IO_ERROR',
      name,
      'is not a valid URL. Check it, and percent-encode any special character of a password.',
    );
  const { retries = 4, retryDelayMs = 250, stallMs = 30_000 } = http ?? {};
  checkCount('http.retries', retries, 0);
  checkCount('http.retryDelayMs', retryDelayMs, 0);
  checkCount('http.stallMs', stallMs);
  const url = new URL(location);
  const authorization = loginOf(url) ?? transport.authorizationFor?.(url);
  // fetch refuses a URL with a login, and quotes it in the error.
  url.username = url.password = '';
  const headers: Record<string, string> = authorization ? { authorization } : {};
  for (const [field, value] of Object.entries(http?.headers ?? {})) {
    headers[field.toLowerCase()] = value;
  }
  checkHeaders(name, headers);
  const settings = { retries, retryDelayMs, stallMs, redirect, onWarning };
  return { location, name, transport, given: { url, headers }, quietUntil: 0, ...settings };
}

function loginOf({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  const login = `${username}:${password}`.replace(/%([\da-f]{2})/gi, (_, hex: string) =>
    String.fromCharCode(Number.parseInt(hex, 16)),
  );
  return `Basic ${btoa(login)}`;
}

/** The error of fetch would quote the value, which may be a token. */
function checkHeaders(name: string, headers: Record<string, string>): void {
  for (const header of Object.entries(headers)) {
    try {
      new Headers([header]);
    } catch {
      const problem = `could not be fetched: the ${header[0]} header has a character that HTTP forbids.`;
      throw fileError('IO_ERROR', name, `${problem} Check the header or the token.`);
    }
  }
}
