// What every backend must do, bit for bit. conformance.test.ts runs these on each of them.
import {
  ALL_DTYPES,
  randomConcatCase,
  randomTensor,
  type DTypeName,
  type Sample,
} from '@tensorcat/fixtures';

export interface Join {
  inputs: Sample[];
  /** Left out of the call when `byDefault` is set. */
  axis: number;
  byDefault?: boolean;
}

function join(dtype: DTypeName, shapes: number[][], axis: number): Join {
  return { inputs: shapes.map((shape, seed) => randomTensor(dtype, shape, seed, seed % 3)), axis };
}

function columns(dtype: DTypeName, rows: number, widths: number[]): Join {
  return join(
    dtype,
    widths.map((width) => [rows, width]),
    1,
  );
}

function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

function literal(dtype: DTypeName, ...arrays: Sample['data'][]): Join {
  return { inputs: arrays.map((data) => ({ dtype, shape: [data.length], data })), axis: 0 };
}

export const CASES: Record<string, () => Join[]> = {
  'the default axis': () => [
    {
      ...join(
        'float32',
        [
          [1, 1, 2, 5],
          [1, 2, 2, 5],
          [1, 1, 2, 5],
        ],
        1,
      ),
      byDefault: true,
    },
  ],
  'every dtype on every axis': () =>
    ALL_DTYPES.flatMap((dtype) =>
      times(3, (axis) =>
        join(dtype, [[3, 2, 5], [3, 2, 5].with(axis, 1), [3, 2, 5].with(axis, 4)], axis),
      ),
    ),
  'int64 beyond 2^53, NaN payloads and -0': () => [
    literal('int64', BigInt64Array.of(2n ** 40n + 1n, -1n), BigInt64Array.of(2n ** 63n - 1n)),
    ...[
      [0x7fa00001, 0x80000000],
      [0xffc12345, 1],
    ].map((bits) => {
      const input = {
        dtype: 'float32' as const,
        shape: [2, 1],
        data: new Float32Array(Uint32Array.from(bits).buffer),
      };
      return { inputs: [input, input], axis: 1 };
    }),
  ],
  'rows at every alignment': () => [
    columns('int8', 3, [3, 2]),
    ...times(36, (at) => columns('uint8', 1 + (at % 11), [1 + (at % 6), 1 + Math.floor(at / 6)])),
    ...[4, 8, 16, 48].map((width) => columns('uint8', 37, [width, 2 * width, width])),
    ...[
      [3, 1],
      [1, 1],
      [1, 1, 1],
      [5, 2, 6],
    ].map((widths) => columns('uint8', 3001, widths)),
  ],
  'long runs beside short ones': () => [
    columns('uint8', 3, [2 ** 15, 1, 3, 2 ** 14, 4]),
    columns('uint8', 5, [2 ** 14 + 1, 2 ** 14, 2]),
    columns('uint8', 1, [8, 3, 1, 4, 2, 4096, 2, 16]),
  ],
  'empty inputs and outputs': () => [
    join(
      'float16',
      [
        [1, 8, 0, 128],
        [1, 8, 5, 128],
      ],
      2,
    ),
    columns('int8', 3, [0, 1, 0, 0, 2, 0]),
    columns('int8', 3, [0, 0]),
    columns('float32', 0, [2, 3]),
  ],
  'one input': () => [columns('int8', 3, [3]), columns('float64', 7, [2])],
  'more inputs than bindings': () =>
    [8, 9, 15, 23].flatMap((count) => [
      columns(
        'uint8',
        5,
        times(count, () => 1),
      ),
      columns(
        'uint8',
        601,
        times(count, (at) => 1 + ((at * 7) % 5)),
      ),
      columns(
        'float32',
        9,
        times(count, (at) => 1 + (at % 3)),
      ),
    ]),
  '10,000 inputs': () => [
    columns(
      'int8',
      2,
      times(10_000, (at) => 1 + (at % 3)),
    ),
  ],
  'random cases': () => times(80, randomConcatCase),
};
