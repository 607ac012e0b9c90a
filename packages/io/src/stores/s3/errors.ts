import { TensorcatError } from '@tensorcat/core';
import { sourceChanged } from '../read-errors.js';
import { stagingLost } from '../write-errors.js';
import { throughProxy } from '../location.js';

export type Action = 'read' | 'list' | 'write';

interface SdkError extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number };
  $response?: { headers?: Record<string, string | undefined>; proxy?: string };
}

const SET_CREDENTIALS = 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.';

export function statusOf(error: unknown): number | undefined {
  return (error as SdkError | undefined)?.$metadata?.httpStatusCode;
}

/** S3's own name for a failure, such as NoSuchKey. */
export function isNamed(error: unknown, ...names: string[]): boolean {
  return names.includes((error as Error | undefined)?.name ?? '');
}

/** Most servers answer 501 to a header that they do not know. Google Cloud Storage answers 400. */
export function isUnsupported(error: unknown): boolean {
  return statusOf(error) === 501 || isNamed(error, 'NotImplemented');
}

/** The bucket's region, if the request failed because it went to another or was signed for one. */
export function regionNamedBy(error: unknown): string | undefined {
  if (![301, 307, 400].includes(statusOf(error) ?? 0)) return undefined;
  return (error as SdkError).$response?.headers?.['x-amz-bucket-region'];
}

/** A success that does not prove itself. The SDK retries it. */
export function badAnswer(reason: string): Error {
  return Object.assign(new Error(reason), { name: 'BadAnswer', $retryable: {} });
}

/** Blames the missing credentials for the failure of an unsigned request, where they may be why. */
export function notPublic(cause: unknown): unknown {
  if (cause instanceof TensorcatError || !(cause instanceof Error)) return cause;
  if (![401, 403, undefined].includes(statusOf(cause))) return cause;
  const reason = `no AWS credentials were found, and a request without them failed (${cause.message || cause.name}). ${SET_CREDENTIALS}`;
  return Object.assign(new Error(reason, { cause }), { name: 'NotPublic' });
}

function reasonFor(error: SdkError): string {
  if (isNamed(error, 'NotPublic')) return error.message;
  if (isNamed(error, 'BadAnswer')) return `${error.message} Check AWS_ENDPOINT_URL and any proxy.`;
  if (isNamed(error, 'NoSuchBucket')) return 'the bucket does not exist. Check its name.';
  if (isNamed(error, 'NoSuchKey', 'NotFound')) return 'there is no such object. Check its key.';
  if (isNamed(error, 'CredentialsProviderError'))
    return `no AWS credentials were found. ${SET_CREDENTIALS}`;
  if (statusOf(error) === 403)
    return `access was denied (${error.name}). Check the AWS credentials and what they are allowed to do.`;
  if (statusOf(error) === undefined)
    return `${error.message || error.code || error.name}. Check the network, AWS_ENDPOINT_URL and AWS_REGION.`;
  return `the server answered ${statusOf(error)} (${error.name}: ${error.message}).`;
}

export function explainFailure(error: unknown, action: Action, location: string): unknown {
  if (error instanceof TensorcatError || !(error instanceof Error)) return error;
  if (isNamed(error, 'NoSuchUpload')) return stagingLost(location);
  const what = `${action} ${location}${throughProxy((error as SdkError).$response?.proxy)}`;
  return new TensorcatError('IO_ERROR', `Cannot ${what}: ${reasonFor(error)}`, {
    location,
    missing: isNamed(error, 'NoSuchKey', 'NotFound'),
    cause: error,
  });
}

export function objectChanged(location: string): TensorcatError {
  return sourceChanged(location, 'it was replaced or deleted');
}
