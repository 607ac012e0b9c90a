// Checks of one value at a time. What must hold between inputs is in plan.ts.
import {
  ARRAY_TYPES,
  DTYPES,
  isDType,
  typedArrayName,
  type DType,
  type TypedArray,
} from './dtype.js';
import {
  describeInput,
  describeValue,
  invalidOption,
  TensorcatError,
  type Role,
} from '../errors/errors.js';
import { elementCount, formatShape, isCount, isDense } from './shape.js';
import type { Tensor, TensorSource, TensorSpec } from '../types.js';

const CONVERT = 'Convert it with tensor().';

/** A Table, a RecordBatch or a Vector of apache-arrow. */
export function isArrowObject(value: unknown): boolean {
  return typeof (value as { getChildAt?: unknown } | null | undefined)?.getChildAt === 'function';
}

/** The way from a value that is no tensor to one that is. */
function conversionOf(value: unknown): string {
  if (isArrowObject(value)) return 'Convert it with fromArrow() of @tensorcat/arrow.';
  if (!(value instanceof Uint8Array || value instanceof ArrayBuffer)) return CONVERT;
  return `${CONVERT} For raw bytes of a wider dtype, such as PCM, use fromRaw(bytes, { dtype }), or decodeRaw for a stream.`;
}

function invalid(value: unknown, role: Role, problem: string): TensorcatError {
  return new TensorcatError(
    role === 'out' ? 'INVALID_OUTPUT' : 'INVALID_TENSOR',
    `${describeInput(value, role)} ${problem}`,
    typeof role === 'number' ? { input: role } : {},
  );
}

export function isShape(shape: unknown): shape is readonly number[] {
  if (!Array.isArray(shape)) return false;
  // Not `every`, which skips holes.
  for (let dim = 0; dim < shape.length; dim++) if (!isCount(shape[dim])) return false;
  return true;
}

export function checkSpec(value: unknown, role: Role): asserts value is TensorSpec {
  const { dtype, shape } = (value ?? {}) as Partial<TensorSpec>;
  if (dtype === undefined || shape === undefined) {
    throw invalid(
      value,
      role,
      `is not a tensor, which has a dtype and a shape. ${conversionOf(value)}`,
    );
  }
  if (!isDType(dtype)) {
    const known = DTYPES.join(', ');
    throw invalid(value, role, `has dtype ${describeValue(dtype)}. Use one of ${known}.`);
  }
  if (!isShape(shape)) {
    const expected = 'Give an array of integers, each 0 or more.';
    throw invalid(value, role, `has shape ${describeValue(shape)}. ${expected}`);
  }
}

function isDetached(data: TypedArray): boolean {
  try {
    data.at(0);
    return false;
  } catch {
    return true;
  }
}

interface MaybeStrided extends TensorSpec {
  data?: unknown;
  stride?: unknown;
  strides?: unknown;
  offset?: unknown;
}

/** The quick test, for calls with thousands of inputs. `checkData` judges whatever fails it. */
export function hasPlainData(value: MaybeStrided, type: unknown, count: number): boolean {
  const data = value.data as TypedArray | undefined;
  const isUsual = (value.stride ?? value.strides ?? value.offset) === undefined;
  return isUsual && count > 0 && data?.constructor === type && data?.length === count;
}

/** Checks the data of a value whose spec is sound. `count` is its number of elements. */
export function checkData(value: MaybeStrided, role: Role, count: number): TypedArray {
  const { dtype, shape, offset } = value;
  const data = value.data as TypedArray;
  const type = ARRAY_TYPES[dtype];
  if (!(data instanceof type) && typedArrayName(data) !== type.name) {
    const found = typedArrayName(data) ?? describeValue(data);
    const remedy = isSource(value) ? 'Join sources with concatSources().' : CONVERT;
    throw invalid(value, role, `has ${found} as data, but ${dtype} needs ${type.name}. ${remedy}`);
  }
  const strides = value.stride ?? value.strides;
  if (
    (typeof offset === 'number' && offset !== 0) ||
    (strides && typeof strides === 'object' && !isDense(shape, strides as ArrayLike<number>))
  ) {
    throw invalid(value, role, `is a strided or offset view, not dense row-major data. ${CONVERT}`);
  }
  const { length } = data;
  if (length === 0 && isDetached(data)) {
    throw invalid(
      value,
      role,
      'has a detached buffer: it was released or transferred. Use or copy the data before that.',
    );
  }
  if (length !== count) {
    const needs = `shape ${formatShape(shape)} needs ${count}`;
    throw invalid(
      value,
      role,
      `has ${length} elements, but ${needs}. Correct the shape or the data.`,
    );
  }
  return data;
}

export function checkTensor(value: unknown, role: Role): asserts value is Tensor {
  checkSpec(value, role);
  checkData(value, role, elementCount(value.shape));
}

/** Narrows a plain `Tensor`, which testing its `dtype` does not. */
export function hasDType<T extends Tensor, D extends DType>(
  input: T,
  dtype: D,
): input is T & Tensor<D> {
  return input.dtype === dtype;
}

export function isSource(value: unknown): value is TensorSource {
  return typeof (value as TensorSource | null | undefined)?.read === 'function';
}

export function checkTensorOrSource(
  value: unknown,
  role: Role,
): asserts value is Tensor | TensorSource {
  if (isSource(value)) checkSpec(value, role);
  else checkTensor(value, role);
}

/** Checks an option that counts something, such as bytes. */
export function checkCount(option: string, value: unknown, least = 1): asserts value is number {
  if (isCount(value) && value >= least) return;
  throw invalidOption(option, value, `Give an integer of ${least} or more.`);
}

/** Checks an option that is one of a few words. */
export function checkChoice(option: string, value: unknown, choices: readonly string[]): void {
  if (choices.includes(value as string)) return;
  throw invalidOption(option, value, `Use one of ${choices.map((c) => `'${c}'`).join(', ')}.`);
}

/** Other libraries take an axis, a shape or a dtype in this place. Ignoring one would mislead. */
export function checkOptions(options: unknown, example: string): void {
  if (options === undefined || (typeof options === 'object' && !Array.isArray(options))) return;
  const message = `The options are ${describeValue(options)}. Name them: { ${example} }.`;
  throw new TensorcatError('INVALID_OPTION', message);
}

/** Refuses an option that would otherwise be ignored, such as a misspelt one. */
export function checkKnownOptions(options: object, known: readonly string[], prefix = ''): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const option = prefix + unknown;
  const message = `There is no option ${option}. Use one of ${known.join(', ')}.`;
  throw new TensorcatError('INVALID_OPTION', message, { option });
}
