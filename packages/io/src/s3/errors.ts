import { TensorcatError } from '@tensorcat/core';
import { stagingLost } from '../write/errors.js';

export type Action = 'read' | 'list' | 'write';

interface SdkError extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number };
}

export function statusOf(error: unknown): number | undefined {
  return (error as SdkError | undefined)?.$metadata?.httpStatusCode;
}

/** S3's own name for a failure, such as NoSuchKey. */
export function isNamed(error: unknown, ...names: string[]): boolean {
  return names.includes((error as Error | undefined)?.name ?? '');
}

function reasonFor(error: SdkError): string {
  if (isNamed(error, 'NoSuchBucket')) return 'the bucket does not exist. Check its name.';
  if (isNamed(error, 'NoSuchKey', 'NotFound')) return 'there is no such object. Check its key.';
  if (isNamed(error, 'CredentialsProviderError'))
    return 'no AWS credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.';
  if (statusOf(error) === 403)
    return `access was denied (${error.name}). Check the AWS credentials and what they are allowed to do.`;
  if (statusOf(error) === undefined)
    return `${error.message || error.code || error.name}. Check the network, AWS_ENDPOINT_URL and AWS_REGION.`;
  return `the server answered ${statusOf(error)} (${error.name}: ${error.message}).`;
}

export function explainFailure(error: unknown, action: Action, location: string): unknown {
  if (error instanceof TensorcatError || !(error instanceof Error)) return error;
  if (isNamed(error, 'NoSuchUpload')) return stagingLost(location);
  return new TensorcatError('IO_ERROR', `Cannot ${action} ${location}: ${reasonFor(error)}`, {
    location,
    missing: isNamed(error, 'NoSuchKey', 'NotFound'),
    cause: error,
  });
}

export function objectChanged(location: string): TensorcatError {
  return new TensorcatError(
    'SOURCE_CHANGED',
    `${location} was replaced or deleted while it was being read. Run again once it is stable.`,
    { location },
  );
}
