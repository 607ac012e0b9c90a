import { concat, split, type Tensor } from '@tensorcat/core';
import { assertSameTensor, randomTensor } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';

test.each([
  [256, 256],
  [257, 1],
])('%i parts of a split are on %i new buffers, and do not overlap', (count, buffers) => {
  const sizes = Array.from({ length: count }, (_, at) => at % 4);
  const inputs = sizes.map((size, seed) => randomTensor('int64', [5, size, 3], seed) as Tensor);
  const whole = concat(inputs, { axis: 1 });
  const parts = split(whole, { axis: 1, sizes });
  parts.forEach((part, at) => assertSameTensor(part, inputs[at]!));
  const used = new Set(parts.map(({ data }) => data.buffer));
  expect(used.size).toBe(buffers);
  expect(used.has(whole.data.buffer)).toBe(false);
});

test('a large result fills a buffer of its own, which can be transferred', () => {
  const input = randomTensor('float32', [100, 101]) as Tensor;
  for (const result of [concat([input]), ...split(input, { sizes: [100] })]) {
    expect(result.data.buffer.byteLength).toBe(input.data.byteLength);
    const moved = structuredClone(result, { transfer: [result.data.buffer as ArrayBuffer] });
    expect(result.data.length).toBe(0);
    assertSameTensor(moved, input);
  }
});
