// The twin of node/index.ts, chosen by the `#outputs` condition. A browser writes only to streams.
import { TensorcatError } from '@tensorcat/core';

async function needsNode(): Promise<never> {
  throw new TensorcatError(
    'INVALID_OUTPUT',
    'Only Node can write to a path or a URL. Give a WritableStream, such as that of ' +
      'FileSystemFileHandle.createWritable().',
  );
}

export { needsNode as destinationAt, needsNode as writeStored };

export function standardOutputOf(): undefined {}
