import { ARRAY_TYPES, type DType, type TypedArray } from './dtype.js';
import { describeInput, TensorcatError } from '../errors/errors.js';
import { kernelFor } from '../kernel/select.js';
import { allocateResult } from './memory.js';
import { planConcat, type ConcatPlan } from './plan.js';
import { isNewMemoryCold } from './pool.js';
import { formatShape, sameShape } from './shape.js';
import type { NewTensor, PlanOptions, Tensor } from '../types.js';
import { checkData, checkTensor, hasPlainData } from './validate.js';

export interface ConcatOptions<D extends DType = DType> extends PlanOptions {
  /** Receives the result, and is returned. It may not overlap an input. */
  out?: Tensor<D>;
}

/**
 * Joins tensors along an axis, bit for bit. It always copies.
 * @example
 * const rgba = concat([rgb, alpha], { axis: -1 });
 */
export function concat<D extends DType>(
  inputs: readonly Tensor<D>[],
  options?: ConcatOptions<D>,
): NewTensor<D> {
  return concatPlanned(inputs, planConcat(inputs, options), options?.out);
}

/** The inputs need only hold the bytes that the plan expects: their shapes are not compared again. */
export function concatPlanned<D extends DType>(
  inputs: readonly Tensor[],
  plan: ConcatPlan<D>,
  given?: Tensor<D>,
): Tensor<D> {
  const parts = checkedParts(inputs, plan);
  const out = outputFor(inputs, plan, given);
  kernelFor(out.data, plan.rows).concat(out.data, parts, plan.rows, !given && isNewMemoryCold());
  return out;
}

/**
 * `concat` on the native threads, with the event loop running meanwhile. The inputs and `out` must not be
 * changed, resized or transferred until the promise settles.
 * @example
 * const batch = await concatAsync(tensors, { axis: 0 });
 */
export async function concatAsync<D extends DType>(
  inputs: readonly Tensor<D>[],
  options?: ConcatOptions<D>,
): Promise<NewTensor<D>> {
  const plan = planConcat(inputs, options);
  const parts = checkedParts(inputs, plan);
  const out = outputFor(inputs, plan, options?.out);
  await concatParts(out.data, parts, plan.rows);
  return out;
}

/** Runs the kernel on memory that `allocateResult` has just given. */
export function fillResult(whole: TypedArray, parts: readonly TypedArray[], rows: number): void {
  if (parts.length > 0) kernelFor(whole, rows).concat(whole, parts, rows, isNewMemoryCold());
}

/** Runs the kernel without blocking the event loop, where it can. */
export async function concatParts(
  whole: TypedArray,
  parts: readonly TypedArray[],
  rows: number,
): Promise<void> {
  const kernel = kernelFor(whole, rows);
  if (kernel.concatAsync) await kernel.concatAsync(whole, parts, rows);
  else kernel.concat(whole, parts, rows);
}

function checkedParts(
  inputs: readonly Tensor[],
  { dtype, rows, widths }: ConcatPlan,
): TypedArray[] {
  const type = ARRAY_TYPES[dtype];
  const size = type.BYTES_PER_ELEMENT;
  const parts = new Array<TypedArray>(inputs.length);
  for (let index = 0; index < inputs.length; index++) {
    const input = inputs[index]!;
    const count = (rows * widths[index]!) / size || 0;
    parts[index] = hasPlainData(input, type, count) ? input.data : checkData(input, index, count);
  }
  return parts;
}

function outputFor<D extends DType>(
  inputs: readonly Tensor[],
  plan: ConcatPlan<D>,
  out: Tensor<D> | undefined,
): Tensor<D> {
  if (out === undefined) return allocateResult(plan);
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
  // The addon compares addresses itself, which is quicker than asking each array for its buffer.
  if (kernelFor(out.data, plan.rows).name === 'native') return out;
  const input = findOverlap(out.data, inputs);
  if (input < 0) return out;
  const message = `out overlaps ${describeInput(inputs[input], input)}. Give it memory of its own.`;
  throw new TensorcatError('INVALID_OUTPUT', message, { input });
}

function findOverlap(
  { buffer, byteOffset, byteLength }: TypedArray,
  inputs: readonly Tensor[],
): number {
  const shared = buffer[Symbol.toStringTag] === 'SharedArrayBuffer';
  return inputs.findIndex(({ data }) => {
    const start = Math.max(byteOffset, data.byteOffset);
    if (start >= Math.min(byteOffset + byteLength, data.byteOffset + data.byteLength)) return false;
    if (data.buffer === buffer) return true;
    if (!shared) return false;
    // Two SharedArrayBuffer objects can be the same memory, and only a write shows it.
    const [ours, theirs] = [buffer, data.buffer].map((memory) => new Uint8Array(memory, start, 1));
    const before = theirs![0];
    ours![0]! ^= 1;
    const same = theirs![0] !== before;
    ours![0]! ^= 1;
    return same;
  });
}
