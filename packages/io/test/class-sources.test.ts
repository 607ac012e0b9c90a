// A source that a user writes as a class has its methods on the prototype, where a spread loses them.
import { join } from 'node:path';
import { assertSameTensor, naiveConcat, randomTensor, temporaryFolder } from '@tensorcat/fixtures';
import { appendTensor, writeTensor } from '@tensorcat/io';
import { test } from 'vitest';
import { load } from './write-helpers.js';

const rows = randomTensor('uint8', [3, 4], 1);

class Source {
  #bytes = rows.data as Uint8Array;
  dtype = rows.dtype;
  shape = rows.shape;
  async read(offset: number, into: Uint8Array): Promise<void> {
    into.set(this.#bytes.subarray(offset, offset + into.length));
  }
}

test.for(['npy', 'arrows'])('a class is written and appended to .%s', async (suffix, context) => {
  const file = join(temporaryFolder(context), `log.${suffix}`);
  await writeTensor(file, new Source());
  await appendTensor(file, new Source());
  assertSameTensor(await load(file), naiveConcat([rows, rows], 0));
});
