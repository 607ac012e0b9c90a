import { writeStored } from '#outputs';
import type { Context } from '@tensorcat/core';
import { checkCopyOptions } from '../stores/blocks.js';
import type { Output } from '../stores/output.js';
import { undoOnFailure } from '../stores/write-errors.js';
import { chunksOf, encodeFile, type OutputFile } from './encode.js';
import type { WriteSetOptions, WriteTask, WrittenFile } from './options.js';
import { expectedSizeOf, trackProgress } from './progress.js';
import { destinationOf } from './target.js';

export { encodeFile, type OutputFile };

/** Writes all of the files or none. The datasets are left open. */
export async function write(
  files: readonly OutputFile[],
  options: WriteSetOptions,
  context: Context,
): Promise<WrittenFile[]> {
  checkCopyOptions(options);
  context.signal?.throwIfAborted();
  const task: WriteTask = { ...options, context, signal: context.signal, onWarning: context.warn };
  const { mode = 'create', createFolders } = options;
  if (files.length === 1 && mode === 'create' && !createFolders) {
    const destination = await destinationOf(files[0]!.location);
    if (!destination.store) return [await writeToPipe(files[0]!, destination, task)];
  }
  return writeStored(files, task);
}

async function writeToPipe(file: OutputFile, pipe: Output, task: WriteTask): Promise<WrittenFile> {
  const encoded = await encodeFile(file, task, task.context);
  const size = await expectedSizeOf(file, encoded.size, task.context);
  const progress = trackProgress(task.context, [size])[0]!;
  const writer = await pipe.open(task);
  return undoOnFailure(async () => {
    progress.add(0);
    for await (const chunk of chunksOf(encoded, { ...task, onBytes: progress.add }))
      await writer.write(chunk);
    await writer.commit();
    const { format, unstoredMetadata } = encoded;
    return { format, ...progress.finish(), unstoredMetadata };
  }, writer.abort);
}
