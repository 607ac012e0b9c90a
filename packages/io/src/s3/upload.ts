// A multipart upload is S3's staging area: the object appears whole, when the upload is completed.
import { randomUUID } from 'node:crypto';
import type { HeadObjectCommandOutput } from '@aws-sdk/client-s3';
import { outputExists } from '../write/errors.js';
import type { OutputOptions, Receipt, StagedOutput } from '../write/store.js';
import { parseS3Url, withS3 } from './client.js';
import { isNamed, statusOf } from './errors.js';

/** Object metadata by which a repeated commit knows its own result. */
const TOKEN_KEY = 'tensorcat-upload';
const TOKEN_LENGTH = 36;

/** `id` is a token of ours, followed by S3's upload id. */
export type Upload = Pick<StagedOutput, 'location' | 'id' | 'force'>;

interface UploadAddress {
  Bucket: string;
  Key: string;
  UploadId: string;
}

export function addressOf({ location, id }: Upload): UploadAddress {
  return { ...parseS3Url(location), UploadId: id.slice(TOKEN_LENGTH) };
}

/** Undefined if there is none, or if the credentials may write but not look. */
export function findObject(
  location: string,
  signal?: AbortSignal,
): Promise<HeadObjectCommandOutput | undefined> {
  return withS3('write', location, signal, async ({ sdk, client }, options) => {
    try {
      return await client.send(new sdk.HeadObjectCommand(parseS3Url(location)), options);
    } catch (error) {
      if (statusOf(error) === 404 || statusOf(error) === 403) return undefined;
      throw error;
    }
  });
}

export async function startUpload(
  location: string,
  { force = false, signal }: OutputOptions,
): Promise<Upload> {
  if (!force && (await findObject(location, signal))) throw outputExists(location);
  signal?.throwIfAborted();
  const token = randomUUID();
  // Not abortable: an upload whose id never arrived could not be cleaned up.
  const { UploadId } = await withS3('write', location, undefined, ({ sdk, client }) =>
    client.send(
      new sdk.CreateMultipartUploadCommand({
        ...parseS3Url(location),
        Metadata: { [TOKEN_KEY]: token },
      }),
    ),
  );
  return { location, id: token + UploadId!, force };
}

/** The ETag of each part that the server holds, by index. Undefined once the upload is gone. */
export function storedParts(upload: Upload): Promise<(string | undefined)[] | undefined> {
  return withS3('write', upload.location, undefined, async ({ sdk, client }) => {
    const tags: (string | undefined)[] = [];
    try {
      for await (const page of sdk.paginateListParts({ client }, addressOf(upload))) {
        for (const { PartNumber, ETag } of page.Parts ?? []) tags[PartNumber! - 1] = ETag;
        // The last page has a marker too, which the paginator would follow for ever.
        if (!page.IsTruncated) break;
      }
    } catch (error) {
      if (isNamed(error, 'NoSuchUpload')) return undefined;
      throw error;
    }
    return tags;
  });
}

export function completeUpload(upload: Upload, receipts: readonly Receipt[]): Promise<void> {
  const { location, id, force } = upload;
  return withS3('write', location, undefined, async ({ sdk, client }) => {
    async function complete(tags: readonly Receipt[], exclusive: boolean): Promise<void> {
      const Parts = tags.map((tag, index) => ({ PartNumber: index + 1, ETag: String(tag) }));
      const command = new sdk.CompleteMultipartUploadCommand({
        ...addressOf(upload),
        MultipartUpload: { Parts },
        IfNoneMatch: exclusive ? '*' : undefined,
      });
      try {
        await client.send(command);
      } catch (error) {
        const found = await findObject(location);
        if (found?.Metadata?.[TOKEN_KEY] === id.slice(0, TOKEN_LENGTH)) return;
        if (isNamed(error, 'NoSuchUpload')) throw error;
        if (exclusive && (found || statusOf(error) === 412)) throw outputExists(location);
        // Some servers have no conditional writes. The look just taken has to do for them.
        if (exclusive && statusOf(error) === 501) return complete(tags, false);
        if (!isNamed(error, 'InvalidPart') || tags !== receipts) throw error;
        // In an encrypted bucket, a part sent again by a late worker has a new ETag.
        const stored = await storedParts(upload);
        return complete(
          tags.map((tag, index) => stored?.[index] ?? tag),
          exclusive,
        );
      }
    }
    await complete(receipts, !force);
  });
}

export function abortUpload(upload: Upload): Promise<void> {
  return withS3('write', upload.location, undefined, async ({ sdk, client }) => {
    try {
      await client.send(new sdk.AbortMultipartUploadCommand(addressOf(upload)));
    } catch (error) {
      if (!isNamed(error, 'NoSuchUpload')) throw error;
    }
  });
}
