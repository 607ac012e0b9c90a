import { setImmediate } from 'node:timers/promises';
import { concat, concatAsync, tensor, useKernel } from '@tensorcat/core';
import * as native from '@tensorcat/native';
import { afterAll, beforeAll, expect, test } from 'vitest';

beforeAll(() => useKernel(native));
afterAll(() => useKernel());

const zeros = (length: number) => tensor(new Uint8Array(length));

test('an out that overlaps an input through a second SharedArrayBuffer object is refused', async () => {
  const memory = new SharedArrayBuffer(4096);
  const inputs = [zeros(2048), tensor(new Uint8Array(structuredClone(memory), 100, 2048))];
  const out = tensor(new Uint8Array(memory));
  const refusal = expect.objectContaining({ code: 'INVALID_OUTPUT', input: 1 });
  expect(() => concat(inputs, { out })).toThrow(refusal);
  await expect(concatAsync(inputs, { out })).rejects.toEqual(refusal);
});

test.each([
  ['an input', 1, { code: 'INVALID_TENSOR', input: 1 }],
  ['out', 2, { code: 'INVALID_OUTPUT' }],
])('transferring %s during concatAsync rejects', async (_name, which, facts) => {
  const tensors = [zeros(2 ** 20), zeros(2 ** 20), zeros(2 ** 21)];
  const outcome = concatAsync(tensors.slice(0, 2), { out: tensors[2]! }).catch((error) => error);
  const { buffer } = tensors[which]!.data;
  structuredClone(buffer, { transfer: [buffer as ArrayBuffer] });
  await setImmediate();
  expect(await outcome).toMatchObject({ name: 'TensorcatError', ...facts });
});
