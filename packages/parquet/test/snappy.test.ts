import { seededRandom } from '@tensorcat/fixtures';
import { compressSync } from 'snappy';
import { expect, test } from 'vitest';
import { snappyCompress } from '../src/write/snappy.js';

test('Snappy in JavaScript gives the bytes of the addon', () => {
  const { int } = seededRandom(1);
  const below = (limit: number) => int(0, Math.max(0, limit - 1));
  const lengths = [...Array(300).keys(), 4096, 4097, 65_535, 65_536, 65_537, 65_553, 200_000];
  for (const length of lengths) {
    // From noise to long repeats, near and far.
    for (const longestRepeat of [0, 6, 80, 700]) {
      const bytes = new Uint8Array(length + 1).subarray(1);
      for (let at = 0; at < length;) {
        for (let count = 1 + below(2 ** below(10)); count > 0; count--) bytes[at++] = below(256);
        const distance = 1 + below(Math.min(at, 2 ** below(17)));
        for (let count = below(longestRepeat); count > 0; count--)
          bytes[at] = bytes[at++ - distance];
      }
      expect(compressSync(bytes).equals(snappyCompress(bytes)), `${length}`).toBe(true);
    }
  }
});
