import type { DType } from './dtype.js';
import { describeValue, TensorcatError } from './errors.js';
import { kernelFor } from './kernel/select.js';
import { allocate } from './memory.js';
import { elementCount, formatShape, resolveAxis } from './shape.js';
import { sliceSource } from './source/region.js';
import { toSource } from './source/source.js';
import type { Tensor, TensorSource, TensorSpec } from './types.js';
import { checkTensor, isShape } from './validate.js';

export interface SplitOptions {
  /** As for `concat`: `max(0, rank - 3)` by default. */
  axis?: number;
  /** Each part's extent on the axis. */
  sizes: readonly number[];
}

/** The inverse of `concat`. It always copies. */
export function split<D extends DType>(input: Tensor<D>, options: SplitOptions): Tensor<D>[] {
  checkTensor(input, 'The input');
  const axis = planSplit(input, options);
  const { dtype, shape, data } = input;
  const parts = options.sizes.map((size) => allocate({ dtype, shape: shape.with(axis, size) }));
  kernelFor(data).split(
    data,
    parts.map((part) => part.data),
    elementCount(shape, 0, axis),
  );
  return parts;
}

/** The lazy form of `split`. */
export function splitSource<D extends DType>(
  input: Tensor<D> | TensorSource<D>,
  options: SplitOptions,
): TensorSource<D>[] {
  const source = toSource(input);
  const axis = planSplit(source, options);
  let end = 0;
  return options.sizes.map((size) => sliceSource(source, axis, (end += size) - size, size));
}

/** Checks the sizes and returns the axis. */
function planSplit({ shape }: TensorSpec, options: SplitOptions | undefined): number {
  const axis = resolveAxis(options?.axis, shape.length);
  const sizes = options?.sizes;
  if (!isShape(sizes) || sizes.length === 0) {
    const message = `sizes is ${describeValue(sizes)}. Give one or more integers, each 0 or more.`;
    throw new TensorcatError('INVALID_OPTION', message, { option: 'sizes', value: sizes });
  }
  const total = sizes.reduce((sum, size) => sum + size, 0);
  if (total === shape[axis]) return axis;
  const why = options?.axis === undefined ? ` (the default for rank ${shape.length})` : '';
  throw new TensorcatError(
    'SHAPE_MISMATCH',
    `The sizes add up to ${total}, but ${formatShape(shape)} has ${shape[axis]} on axis ${axis}${why}. ` +
      'Change the sizes or the axis.',
    { axis, found: total, expected: shape[axis] },
  );
}
