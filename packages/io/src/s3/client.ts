// Credentials, region, endpoint and retries are the SDK's own, so its usual settings apply.
import type * as S3 from '@aws-sdk/client-s3';
import { TensorcatError } from '@tensorcat/core';
import { explainFailure, type Action } from './errors.js';

export interface S3Session {
  sdk: typeof S3;
  client: S3.S3Client;
}

export interface ObjectAddress {
  Bucket: string;
  Key: string;
}

const CONNECT_MS = 15_000;
const SILENCE_MS = 120_000;

let current: { settings: string; session: Promise<S3Session> } | undefined;

/** The key is taken as written, with no percent-decoding, as the AWS CLI takes it. */
export function parseS3Url(url: string, { prefix = false } = {}): ObjectAddress {
  const [, Bucket, Key = ''] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/is.exec(url) ?? [];
  if (Bucket && (prefix || (Key !== '' && !Key.endsWith('/')))) return { Bucket, Key };
  const shown = url.replace(/\/\/.*@/s, '//');
  throw new TensorcatError(
    'INVALID_OPTION',
    `${shown} does not name an S3 ${prefix ? 'prefix' : 'object'}. Write it as s3://BUCKET/KEY.`,
    { location: shown },
  );
}

async function loadSdk(): Promise<typeof S3> {
  try {
    return await import('@aws-sdk/client-s3');
  } catch (cause) {
    if ((cause as { code?: string }).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    throw new TensorcatError(
      'MISSING_DEPENDENCY',
      's3:// locations need the AWS SDK. Install it with: npm install @aws-sdk/client-s3',
      { dependency: '@aws-sdk/client-s3', cause },
    );
  }
}

async function createSession(): Promise<S3Session> {
  const sdk = await loadSdk();
  const configured = new sdk.S3Client({}).config;
  const endpoint =
    process.env.AWS_ENDPOINT_URL_S3 ||
    process.env.AWS_ENDPOINT_URL ||
    (await configured.serviceConfiguredEndpoint?.());
  const client = new sdk.S3Client({
    // Any region will do as a start: AWS redirects to the bucket's, and most others ignore it.
    region: await configured.region().catch(() => process.env.AWS_DEFAULT_REGION || 'us-east-1'),
    followRegionRedirects: true,
    // A server of one's own seldom has a DNS name for each bucket.
    forcePathStyle: Boolean(endpoint),
    // Trailing checksums make the SDK buffer a streamed body, and many S3 servers refuse them.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: CONNECT_MS, socketTimeout: SILENCE_MS },
  });
  return { sdk, client };
}

/** One client serves the process for as long as its AWS variables stay the same. */
function sharedSession(): Promise<S3Session> {
  const settings = JSON.stringify(
    Object.entries(process.env).filter(([name]) => name.startsWith('AWS_')),
  );
  if (current?.settings !== settings) current = { settings, session: createSession() };
  return current.session;
}

/** Makes requests about `location`, and puts a failure into words that name it. */
export async function withS3<T>(
  action: Action,
  location: string,
  signal: AbortSignal | undefined,
  work: (session: S3Session, options: { abortSignal: AbortSignal }) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const session = await sharedSession();
  try {
    // A signal of its own keeps the SDK's listeners from piling up on the caller's.
    return await work(session, { abortSignal: AbortSignal.any(signal ? [signal] : []) });
  } catch (error) {
    signal?.throwIfAborted();
    throw explainFailure(error, action, location);
  }
}
