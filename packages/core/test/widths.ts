import { concat, split } from '@tensorcat/core';
import { assertSameTensor, bytesOfSample, naiveConcat, randomTensor } from '@tensorcat/fixtures';
import { expect } from 'vitest';

const repeat = (count, ...widths) => Array(count).fill(widths).flat();
const around = (value) => [value - 1, value, value + 1];

/** Rows and widths, in elements, on both sides of each threshold of the portable kernel. */
export const WIDTH_CASES = [
  ...[3, 4, 5].map((rows) => ({ rows, widths: [7, 2] })),
  ...around(192).map((width) => ({ rows: 9, widths: [3, width, 5] })),
  ...around(1024).map((width) => ({ rows: 70, widths: [3, width, 5] })),
  ...around(256).map((width) => ({ rows: 70, widths: [2000, width - 9, 9] })),
  ...around(2048).map((width) => ({ rows: 530, widths: [1000, 1000, width - 2000, 300] })),
  ...around(2 ** 13).map((rows) => ({ rows, widths: [3, 1] })),
  ...around(2 ** 14).map((rows) => ({ rows, widths: [1, 2, 1, 1, 1, 3] })),
  ...around(2 ** 15).map((rows) => ({ rows, widths: [3, 1] })),
  ...around(64).map((width) => ({ rows: 2 ** 14, widths: [...repeat(20, 1, 2), width - 60] })),
  ...[1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 32, 33, 48, 49].map((width) => ({
    rows: 1301,
    widths: repeat(35, width),
  })),
  { rows: 520, widths: repeat(2100, 1) },
  { dtype: 'float32', rows: 20_001, widths: [1, 1, 1] },
  { dtype: 'float32', rows: 20_001, widths: repeat(8, 1) },
  { dtype: 'float16', rows: 20_001, widths: [...repeat(9, 1), 0, 3] },
  { dtype: 'int64', rows: 33, widths: repeat(10_000, 1) },
].map((entry) => ({
  dtype: 'int8',
  ...entry,
  name: `${entry.rows} rows of ${entry.widths.length} widths: ${entry.widths.slice(0, 3)} to ${entry.widths.at(-1)}`,
}));

export function checkWidths({ dtype, rows, widths }) {
  const inputs = widths.map((width, index) => randomTensor(dtype, [rows, width], index, index % 3));
  const expected = naiveConcat(inputs, 1);
  const padded = randomTensor(dtype, [expected.data.length + 66]);
  const out = { ...expected, data: padded.data.subarray(33, -33) };
  const guards = () =>
    [padded.data.subarray(0, 33), padded.data.subarray(-33)].map((data) =>
      bytesOfSample({ data }).toString('hex'),
    );
  const before = guards();
  assertSameTensor(concat(inputs, { axis: 1, out }), expected);
  expect(guards()).toEqual(before);
  split(out, { axis: 1, sizes: widths }).forEach((part, index) =>
    assertSameTensor(part, inputs[index]),
  );
}
