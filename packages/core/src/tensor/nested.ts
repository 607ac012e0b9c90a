// Nested JS arrays, to and from tensors.
import type { DType } from './dtype.js';
import { describeValue, TensorcatError } from '../errors/errors.js';
import { allocate } from './memory.js';
import { formatShape } from './shape.js';
import type { Tensor } from '../types.js';
import { checkTensor } from './validate.js';
import { cast } from '../cast/cast.js';
import { checkInteger, convertElements, isBigInteger } from '../cast/elements.js';
import { isHeldAsBits } from '../cast/small-floats.js';

/** NumPy's limit. It also ends the descent into an array that holds itself. */
const MAX_DEPTH = 64;

export type Scalar = number | bigint | boolean;
export type Nested<T> = T | readonly Nested<T>[];
export type ScalarOf<D extends DType> = D extends 'bool'
  ? boolean
  : D extends 'int64' | 'uint64'
    ? bigint
    : number;

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

function flatten(values: unknown): { shape: number[]; items: Scalar[] } {
  const shape: number[] = [];
  for (let level = values; isList(level) && shape.length < MAX_DEPTH; level = level[0]) {
    shape.push(level.length);
  }
  const items: Scalar[] = [];
  const path: number[] = [];
  function visit(value: unknown): void {
    const extent = shape[path.length];
    if (extent === undefined && ['number', 'bigint', 'boolean'].includes(typeof value)) {
      items.push(value as Scalar);
    } else if (isList(value) && value.length === extent) {
      for (let index = 0; index < extent; index++) {
        path.push(index);
        visit(value[index]);
        path.pop();
      }
    } else {
      const found = isList(value) ? `an array of ${value.length}` : describeValue(value);
      const expected =
        extent === undefined ? 'a number, bigint or boolean' : `an array of ${extent}`;
      throw new TensorcatError(
        'INVALID_TENSOR',
        `The value${path.length > 0 ? ` at ${formatShape(path)}` : ''} is ${found}, not ${expected}. ` +
          'A tensor holds numbers, in rows that are never ragged.',
        { path },
      );
    }
  }
  visit(values);
  return { shape, items };
}

function defaultDType(items: readonly Scalar[]): DType {
  if (items.some((item) => typeof item === 'bigint')) return 'int64';
  if (items.length > 0 && items.every((item) => typeof item === 'boolean')) return 'bool';
  const index = items.findIndex(
    (item) => Number.isSafeInteger(item) && Math.fround(item as number) !== item,
  );
  if (index < 0) return 'float32';
  throw new TensorcatError(
    'INVALID_TENSOR',
    `Element ${index} is the integer ${items[index]}, which the default dtype, float32, would ` +
      "round. Pass `dtype: 'int64'` or `dtype: 'float64'` to keep it, or `dtype: 'float32'` to round it.",
  );
}

export function fromNested(values: unknown, given?: DType): Tensor {
  const { shape, items } = flatten(values);
  const dtype = given ?? defaultDType(items);
  const result = allocate({ dtype, shape });
  const conversion = { from: 'float64', to: dtype, literal: true } as const;
  // A double cannot hold every 64-bit integer, so bigints are stored apart.
  const apart = (item: Scalar): item is bigint => typeof item === 'bigint' && isBigInteger(dtype);
  convertElements(
    Float64Array.from(items, (item) => (apart(item) ? 0 : Number(item))),
    result.data,
    conversion,
  );
  items.forEach((item, index) => {
    if (!apart(item)) return;
    checkInteger(item, index, conversion);
    result.data[index] = item;
  });
  return result;
}

/** The values as nested arrays of numbers, bigints (64-bit integers) or booleans. */
export function toArray<D extends DType>(input: Tensor<D>): Nested<ScalarOf<D>> {
  checkTensor(input, 'The input');
  const { dtype, shape } = input;
  const { data } = isHeldAsBits(dtype) ? cast(input, 'float32') : input;
  let next = 0;
  function build(dim: number): Nested<Scalar> {
    if (dim < shape.length) return Array.from({ length: shape[dim]! }, () => build(dim + 1));
    return dtype === 'bool' ? data[next++] !== 0 : data[next++]!;
  }
  return build(0) as Nested<ScalarOf<D>>;
}
