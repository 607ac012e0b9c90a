import { expect, test } from 'vitest';
import { adviseHugePages, concat, split } from '@tensorcat/native';

// Inputs that are never written cost no memory, so only the 4 GiB whole does.
const whole = new BigInt64Array(2 ** 29 + 2 ** 10);
adviseHugePages(whole);

test.each([
  ['one row', 1, [whole.length - 1, 1]],
  ['narrow rows', whole.length / 2, [1, 1]],
])('joins %s past 4 GiB', (_name, rows, widths) => {
  const parts = widths.map((width) => new BigInt64Array(rows * width));
  parts.forEach(adviseHugePages);
  const stride = whole.length / rows;
  const marks = [0, 2 ** 28 - 1, 2 ** 28, 2 ** 29 - 1, 2 ** 29, whole.length - 2, whole.length - 1];
  for (const at of marks) {
    const [row, column] = [Math.floor(at / stride), at % stride];
    const part = column < widths[0]! ? 0 : 1;
    parts[part]![row * widths[part]! + column - part * widths[0]!] = BigInt(at + rows);
  }
  concat(whole, parts, rows);
  expect(marks.map((at) => whole[at])).toEqual(marks.map((at) => BigInt(at + rows)));
  expect(whole[2 ** 29 + 1]).toBe(0n);
});

test('counts every byte of an array above 4 GiB', () => {
  const part = new BigInt64Array(2 ** 10);
  expect(() => split(whole, [part], 1)).toThrow(expect.objectContaining({ code: 'SIZE_MISMATCH' }));
});
