import { checkDla } from '@tensorcat/device/dla';
import { expect, test } from 'vitest';

const specs = (dtype: any, ...shapes: number[][]) => shapes.map((shape) => ({ dtype, shape }));
const half = (...shapes: number[][]) => specs('float16', ...shapes);
const MAPS = [
  [1, 64, 20, 20],
  [1, 32, 20, 20],
];

test('two feature maps are eligible across C, and nothing more is promised', () => {
  for (const axis of [undefined, 1, -3]) {
    const unchecked = [expect.stringContaining('only a TensorRT build')];
    expect(checkDla(half(...MAPS), { axis })).toEqual({
      eligible: true,
      reasons: [],
      unchecked,
      format: 'chw16',
    });
  }
  expect(checkDla(half([4096, 8191, 1, 1], [4096, 1, 1, 1])).eligible).toBe(true);
  expect(checkDla(half([1, 8192, 8192], [1, 8192, 8192])).eligible).toBe(true);
  expect(checkDla(half([2, 3, 4, 5, 6], [2, 3, 1, 5, 6]))).toMatchObject({
    eligible: true,
    unchecked: [expect.stringContaining('Rank 5'), expect.anything()],
  });
});

test.for([
  ['axis', half(MAPS[0]!, MAPS[0]!), 2, /axis is 2.*axis 1.*Transpose/],
  ['axis', half(...MAPS), 4, /Axis 4 does not exist/],
  ['dtype', specs('float32', ...MAPS), 1, /not float32. Cast/],
  ['dtype-mismatch', [...half(MAPS[0]!), ...specs('int8', MAPS[1]!)], 1, /float16 and int8/],
  ['input-count', half(MAPS[0]!), 1, /at least two/],
  ['input-count', half(...Array(10_001).fill([1, 0, 1, 1])), 1, /10001 inputs/],
  ['channels', half([1, 8192, 2, 2], [1, 1, 2, 2]), 1, /C = 8193/],
  ['height', half([1, 1, 8193, 2], [1, 1, 8193, 2]), 1, /H = 8193/],
  ['width', half([1, 1, 2, 8193], [1, 1, 2, 8193]), 1, /W = 8193/],
  ['batch', half([17, 241, 1, 2, 2], [17, 241, 1, 2, 2]), 2, /batch of 4097/],
  ['volume', half([1, 16, 8192, 8192], [1, 16, 8192, 8192]), 1, /2\^31/],
  ['rank', half([2, 3], [2, 3]), 0, /rank is 2/],
  ['rank-mismatch', half([1, 2, 3, 4], [2, 3, 4]), 1, /input 1 has rank 3/],
  ['shape-mismatch', half([1, 2, 8, 8], [1, 3, 7, 8]), 1, /\[1,\?,8,8\].*input 1 is \[1,3,7,8\]/],
  ['empty', half([1, 2, 8, 8], [1, 0, 8, 8]), 1, /input 1 is \[1,0,8,8\]/],
  ['static-shape', half([-1, 2, 8, 8], [1, 2, 8, 8]), 1, /input 0 is \[\?,2,8,8\]/],
] as const)('%s is a reason of its own', ([rule, inputs, axis, message]) => {
  const report = checkDla(inputs, { axis });
  expect(report.eligible).toBe(false);
  expect(report.reasons[0]).toEqual({ rule, message: expect.stringMatching(message) });
  expect(report.reasons).toHaveLength(inputs.length > 2 ? 2 : 1);
});

test('reports every rule that fails at once', () => {
  const { reasons } = checkDla(specs('float32', [5000, 9000, 1, 1]), { axis: 0 });
  expect(reasons.map(({ rule }) => rule)).toEqual([
    'input-count',
    'dtype',
    'axis',
    'channels',
    'batch',
  ]);
});

test('int8 needs one scale, and says so when it has none to compare', () => {
  const inputs = specs('int8', ...MAPS);
  expect(checkDla(inputs, { scales: [0.1, 0.2] }).reasons).toEqual([
    {
      rule: 'scales',
      message: expect.stringMatching(/input 0 has scale 0.1, input 1 has scale 0.2/),
    },
  ]);
  expect(checkDla(inputs, { scales: [0.1, Math.fround(0.1)] })).toMatchObject({
    eligible: true,
    format: 'chw32',
  });
  expect(checkDla(inputs).unchecked[0]).toContain('INT8 scales');
  for (const scales of [[0.1], [0.1, 0], [0.1, NaN]]) {
    expect(() => checkDla(inputs, { scales })).toThrow('one positive number for each');
  }
});

test('throws for what is not a list of specs', () => {
  expect(() => checkDla([])).toThrow('nothing to join');
  expect(() => checkDla(half([1, 2.5]))).toThrow('input 0 has shape');
  expect(() => checkDla([null as any])).toThrow('not a tensor');
});
