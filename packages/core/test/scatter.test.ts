import { readTensor, splitInOnePass, toSource } from '@tensorcat/core';
import { assertSameTensor, naiveConcat, randomConcatCase, randomTensor } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';

/** Splits the join of `pieces`, and expects them back. */
async function roundTrip(pieces: any[], axis: number, memory?: number) {
  const whole = naiveConcat(pieces, axis);
  const source = toSource(whole);
  let bytesRead = 0;
  const read: typeof source.read = (offset, into) => {
    bytesRead += into.length;
    return source.read(offset, into);
  };
  const sizes = pieces.map((piece) => piece.shape[axis]);
  const { parts, usesScratch, close } = splitInOnePass(
    { ...source, read },
    { axis, sizes, memory },
  );
  expect(bytesRead).toBe(0);
  for (const [at, part] of parts.entries()) assertSameTensor(await readTensor(part), pieces[at]);
  await close();
  return { usesScratch, timesRead: bytesRead / whole.data.byteLength };
}

test('undoes seeded concatenations', async () => {
  for (let seed = 0; seed < 100; seed++) {
    const { inputs, axis } = randomConcatCase(seed);
    await roundTrip(inputs, axis, seed % 2 ? 3000 : undefined);
  }
});

test.for([
  ['a few narrow parts', 4, 5000, 3, true],
  ['hundreds of narrow parts', 700, 60, 5, true],
  ['wide parts', 3, 3, 2 ** 18, false],
  ['parts that follow each other', 300, 1, 10, false],
] as const)('reads the input once for %s', async ([, count, rows, width, usesScratch]) => {
  const pieces = Array.from({ length: count }, (_, at) =>
    randomTensor('int16', [rows, at === 3 ? 0 : width + (at % 2)], at),
  );
  expect(await roundTrip(pieces, 1, 60_000)).toEqual({ usesScratch, timesRead: 1 });
});
