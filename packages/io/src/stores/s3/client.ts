import type * as S3 from '@aws-sdk/client-s3';
import { describeUrl, fileError } from '@tensorcat/core/internal';
import { anyOf } from '../waiting.js';
import { sharedAccount, type Account } from './account.js';
import { explainFailure, isNamed, notPublic, regionNamedBy, type Action } from './errors.js';

interface S3Session {
  sdk: typeof S3;
  client: S3.S3Client;
}

export interface ObjectAddress {
  Bucket: string;
  Key: string;
}

type Work<T> = (session: S3Session) => Promise<T>;

/** The key is taken as written, with no percent-decoding, as the AWS CLI takes it. */
export function parseS3Url(url: string, { prefix = false } = {}): ObjectAddress {
  const [, Bucket, Key = ''] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/is.exec(url) ?? [];
  if (Bucket && (prefix || (Key !== '' && !Key.endsWith('/')))) return { Bucket, Key };
  const problem = `does not name an S3 ${prefix ? 'prefix' : 'object'}. Write it as s3://BUCKET/KEY.`;
  throw fileError('INVALID_OPTION', describeUrl(url), problem);
}

/** The SDK can follow a redirect too, but it forgets the region, and so sends everything twice. */
async function inBucketRegion<T>(
  account: Account,
  bucket: string,
  signed: boolean,
  work: Work<T>,
): Promise<T> {
  const { sdk, bucketRegions, defaultRegion, clientFor } = account;
  const region = bucketRegions.get(bucket) ?? defaultRegion;
  try {
    return await work({ sdk, client: clientFor(region, signed) });
  } catch (error) {
    const named = regionNamedBy(error);
    if (!named || named === region) throw error;
    bucketRegions.set(bucket, named);
    return work({ sdk, client: clientFor(named, signed) });
  }
}

/** Reads with credentials if there are any, and otherwise as the public does. */
async function asReader<T>(account: Account, bucket: string, work: Work<T>): Promise<T> {
  const { publicBuckets } = account;
  if (!publicBuckets.has(bucket)) {
    try {
      return await inBucketRegion(account, bucket, true, work);
    } catch (error) {
      if (!isNamed(error, 'CredentialsProviderError')) throw error;
    }
  }
  try {
    const result = await inBucketRegion(account, bucket, false, work);
    publicBuckets.add(bucket);
    return result;
  } catch (error) {
    // Credentials may have been missing for a moment only, so the next request looks again.
    publicBuckets.delete(bucket);
    throw notPublic(error);
  }
}

/**
 * Makes requests about `location`, and puts a failure into words that name it. `work` is run again
 * if it fails for want of credentials, or because the bucket is in another region.
 */
export async function withS3<T>(
  action: Action,
  location: string,
  signal: AbortSignal | undefined,
  work: (session: S3Session, options: { abortSignal: AbortSignal }) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const { Bucket } = parseS3Url(location, { prefix: action === 'list' });
  const account = await sharedAccount();
  const options = { abortSignal: anyOf(signal) };
  const run: Work<T> = (session) => work(session, options);
  try {
    if (action === 'write') return await inBucketRegion(account, Bucket, true, run);
    return await asReader(account, Bucket, run);
  } catch (error) {
    signal?.throwIfAborted();
    throw explainFailure(error, action, location);
  }
}
