import { allocate, concat } from '@tensorcat/core';
import { expect, test } from 'vitest';
import { expectJoins, testTheVolumeLimit, writeInputs } from './joins.js';
import { fillPattern, firstWrongByte } from './pattern.js';

testTheVolumeLimit('int64');

test('[2^29] + [1] streams to 2^32 + 8 bytes', async (context) => {
  const inputs = { 'a.npy': 2 ** 29, 'b.npy': 1 };
  const job = { dtype: 'int64', shape: [2 ** 29 + 1], axis: 0, inputs } as const;
  await expectJoins(context, await writeInputs(context, job), job, ['out.npy', 'out.arrow']);
});

test('[2^29] + [1] joins in memory', async () => {
  const inputs = [2 ** 29, 1].map((length) => allocate({ dtype: 'int64', shape: [length] }));
  inputs.forEach(({ data }, at) => fillPattern(at * 2 ** 32, new Uint8Array(data.buffer)));
  const { shape, data } = concat(inputs);
  expect([shape, data.byteLength]).toEqual([[2 ** 29 + 1], 2 ** 32 + 8]);
  const wrong = await firstWrongByte(data.byteLength, (position, into) =>
    into.set(new Uint8Array(data.buffer, position, into.length)),
  );
  expect(wrong).toBeUndefined();
});
