import { runInNewContext } from 'node:vm';
import { concat, concatSources, split, stack, tensor, toArray, useKernel } from '@tensorcat/core';
import { assertSameTensor, naiveConcat, randomTensor } from '@tensorcat/fixtures';
import ndarray from 'ndarray';
import { describe, expect, test } from 'vitest';
import { failureOf } from './failure.js';

describe.each(['portable', undefined])('kinds of array, with kernel %s', (kernel) => {
  test('out may not be another handle on the shared memory of an input', () => {
    useKernel(kernel);
    const shared = () => tensor(new Int32Array(new SharedArrayBuffer(4000)).fill(3));
    const input = shared();
    expect(failureOf(() => concat([input], { out: structuredClone(input) })).code).toBe(
      'INVALID_OUTPUT',
    );
    assertSameTensor(concat([input], { out: shared() }), shared());
  });

  test.each([3, 30_000])('Buffers, shared buffers and other realms, %i rows', (rows) => {
    useKernel(kernel);
    const inputs = [
      Buffer.allocUnsafe(rows * 2),
      new Uint8Array(new SharedArrayBuffer(rows * 2 + 1), 1),
      runInNewContext(`new Uint8Array(${rows * 2})`),
    ].map((data, seed) => {
      data.set(randomTensor('uint8', [rows, 2], seed).data);
      return { dtype: 'uint8', shape: [rows, 2], data };
    });
    for (const axis of [0, 1]) {
      const expected = naiveConcat(inputs, axis);
      assertSameTensor(concat(inputs, { axis }), expected);
      const out = { ...expected, data: Buffer.alloc(rows * 6) };
      assertSameTensor(concat(inputs, { axis, out }), expected);
    }
  });

  test.each([2, 20_000])(
    'out may share a buffer with an input, but not bytes, at %i elements',
    (length) => {
      useKernel(kernel);
      const { data } = randomTensor('int32', [2 * length]);
      const view = (start) => ({
        dtype: 'int32',
        shape: [length],
        data: data.subarray(start, start + length),
      });
      const before = data.slice();
      expect(failureOf(() => concat([view(0)], { out: view(length - 1) }))).toMatchObject({
        code: 'INVALID_OUTPUT',
        input: 0,
      });
      expect(data).toEqual(before);
      assertSameTensor(concat([view(0)], { out: view(length) }), view(0));
    },
  );
});

test('detached data is an error, even for an empty shape', () => {
  for (const length of [4, 0]) {
    const input = tensor(new Float32Array(length));
    structuredClone(input.data.buffer, { transfer: [input.data.buffer] });
    expect(failureOf(() => concat([input])).message).toContain('detached');
  }
});

test.each([
  [new Float32Array(3), /3 elements.*needs 4/],
  [new Int32Array(4), /Int32Array.*Float32Array/],
  [[1, 2, 3, 4], /tensor\(\)/],
  [new DataView(new ArrayBuffer(16)), /DataView/],
  [undefined, /undefined/],
])('wrong data is an error %#', (data, message) => {
  const error = failureOf(() => concat([{ dtype: 'float32', shape: [4], data }]));
  expect(error.code).toBe('INVALID_TENSOR');
  expect(error.message).toMatch(message);
});

test('out must match the result', () => {
  const inputs = [tensor([1, 2]), tensor([3, 4])];
  for (const out of [
    tensor([
      [0, 0],
      [0, 0],
    ]),
    tensor([0, 0, 0, 0], { dtype: 'int32' }),
    { dtype: 'float32', shape: [4], data: new Float32Array(5) },
    new Float32Array(4),
    null,
  ]) {
    expect(failureOf(() => concat(inputs, { out })).code).toBe('INVALID_OUTPUT');
  }
});

test('every entry point refuses a strided lookalike and points to tensor()', () => {
  const dense = ndarray(Float32Array.of(1, 2, 3, 4), [2, 2]);
  expect(toArray(concat([dense]))).toEqual([
    [1, 2],
    [3, 4],
  ]);
  for (const view of [dense.transpose(1, 0), dense.step(-1, 1), dense.lo(1, 0)]) {
    for (const use of [
      () => concat([view]),
      () => stack([view]),
      () => split(view, { sizes: [view.shape[0]] }),
      () => concatSources([view]),
      () => toArray(view),
    ]) {
      expect(failureOf(use).message).toMatch(/strided.*tensor\(\)/);
    }
  }
});
