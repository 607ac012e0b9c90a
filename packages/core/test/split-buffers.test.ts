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
