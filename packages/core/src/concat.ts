import { elementSize, type DType, type TypedArray } from './dtype.js';
import { describeInput, TensorcatError } from './errors.js';
import { kernelFor } from './kernel/select.js';
import { allocate } from './memory.js';
import { planConcat, type ConcatPlan } from './plan.js';
import { formatShape, sameShape } from './shape.js';
import type { PlanOptions, Tensor } from './types.js';
import { checkData, checkTensor } from './validate.js';

export interface ConcatOptions<D extends DType = DType> extends PlanOptions {
  /** Receives the result, and is returned. It may not overlap an input. */
  out?: Tensor<D>;
}

/** Joins tensors along an axis, bit for bit. It always copies. */
export function concat<D extends DType>(
  inputs: readonly Tensor<D>[],
  options?: ConcatOptions<D>,
): Tensor<D> {
  const plan = planConcat(inputs, options);
  const parts = checkedParts(inputs, plan);
  const out = outputFor(inputs, plan, options?.out);
  kernelFor(out.data).concat(out.data, parts, plan.rows);
  return out;
}

/**
 * `concat` on the native threads, leaving the event loop free. The inputs and `out` must not be
 * changed, resized or transferred until the promise settles.
 */
export async function concatAsync<D extends DType>(
  inputs: readonly Tensor<D>[],
  options?: ConcatOptions<D>,
): Promise<Tensor<D>> {
  const plan = planConcat(inputs, options);
  const parts = checkedParts(inputs, plan);
  const out = outputFor(inputs, plan, options?.out);
  await concatParts(out.data, parts, plan.rows);
  return out;
}

/** Runs the kernel off the main thread where it can. */
export async function concatParts(
  whole: TypedArray,
  parts: readonly TypedArray[],
  rows: number,
): Promise<void> {
  const kernel = kernelFor(whole);
  await (kernel.concatAsync ?? kernel.concat)(whole, parts, rows);
}

function checkedParts(
  inputs: readonly Tensor[],
  { dtype, rows, widths }: ConcatPlan,
): TypedArray[] {
  const size = elementSize(dtype);
  const parts = new Array<TypedArray>(inputs.length);
  for (let index = 0; index < inputs.length; index++) {
    parts[index] = checkData(inputs[index]!, index, (rows * widths[index]!) / size || 0);
  }
  return parts;
}

function outputFor<D extends DType>(
  inputs: readonly Tensor[],
  plan: ConcatPlan<D>,
  out: Tensor<D> | undefined,
): Tensor<D> {
  if (out === undefined) return allocate(plan);
  checkTensor(out, 'out');
  if (out.dtype !== plan.dtype || !sameShape(out.shape, plan.shape)) {
    throw new TensorcatError(
      'INVALID_OUTPUT',
      `out is ${out.dtype} ${formatShape(out.shape)} but the result is ${plan.dtype} ` +
        `${formatShape(plan.shape)}. Pass an out like the result, or none.`,
      {
        found: { dtype: out.dtype, shape: out.shape },
        expected: { dtype: plan.dtype, shape: plan.shape },
      },
    );
  }
  const { buffer, byteOffset, byteLength } = out.data;
  for (let input = 0; input < inputs.length; input++) {
    const { data } = inputs[input]!;
    if (data.buffer !== buffer) continue;
    const end = Math.min(byteOffset + byteLength, data.byteOffset + data.byteLength);
    if (Math.max(byteOffset, data.byteOffset) >= end) continue;
    const message = `out overlaps ${describeInput(inputs[input], input)}. Give it memory of its own.`;
    throw new TensorcatError('INVALID_OUTPUT', message, { input });
  }
  return out;
}
