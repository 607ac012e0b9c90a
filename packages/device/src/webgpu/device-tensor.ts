// Tensors that stay on the device.
import {
  allocate,
  byteSize,
  planConcat,
  TensorcatError,
  type DType,
  type NewTensor,
  type PlanOptions,
  type ReadOptions,
  type Tensor,
  type TensorSpec,
} from '@tensorcat/core';
import {
  blocksOf,
  bytesOf,
  checkSpec,
  checkTensor,
  describeInput,
  describeValue,
  formatShape,
  isCount,
  type Role,
} from '@tensorcat/core/internal';
import { roundDown, roundUp } from '../align.js';
import { submit, USAGE, type Context } from './context.js';
import { encodeSchedule } from './encode.js';
import { scheduleConcat } from './schedule.js';
import { filledBuffer, readBack, tensorBuffer } from './transfer.js';

/**
 * Dense row-major data in a GPUBuffer, in as many bytes as on the host. tfjs keeps a `bool` in four
 * bytes, not one: describe such a buffer as `int32`, and give the result back to tfjs as `int32`,
 * to be cast to `bool` there.
 */
export interface DeviceTensor<D extends DType = DType> extends TensorSpec<D> {
  buffer: GPUBuffer;
  /** Where the data starts, at any alignment. Default 0. */
  byteOffset?: number;
}

export interface DeviceConcatOptions extends PlanOptions {
  /** Receives the result from byte 0, in place of a new buffer. It needs STORAGE and COPY_DST. */
  out?: GPUBuffer;
}

const USAGE_NAMES = { storage: 'STORAGE', copySource: 'COPY_SRC', copyTarget: 'COPY_DST' };
type Usage = keyof typeof USAGE_NAMES;

/** Why `buffer` cannot serve for its first `end` bytes, if it cannot. */
function bufferProblem(
  buffer: GPUBuffer | undefined,
  end: number,
  usages: Usage[],
): string | undefined {
  const size = buffer?.size;
  if (typeof size !== 'number' || typeof buffer?.mapAsync !== 'function') {
    return 'has no GPUBuffer. Put host data on the device with upload().';
  }
  if (size < roundUp(end, 4)) {
    return `has a buffer of ${size} bytes, but needs ${roundUp(end, 4)}: its data, rounded up to 4.`;
  }
  const missing = usages.find((usage) => (buffer.usage & USAGE[usage]) === 0);
  return missing && `needs a buffer that was created with the usage ${USAGE_NAMES[missing]}.`;
}

function tensorProblem(tensor: DeviceTensor, usage: Usage): string | undefined {
  const { byteOffset = 0 } = tensor;
  if (!isCount(byteOffset)) {
    return `has byteOffset ${describeValue(byteOffset)}. Give an integer of 0 or more.`;
  }
  if ('strides' in tensor && 'capacity' in tensor) {
    return "is a view of a tensor buffer, not dense data. Take the buffer's snapshot().";
  }
  return bufferProblem(tensor.buffer, byteOffset + byteSize(tensor), [usage]);
}

export function checkDeviceTensor(tensor: DeviceTensor, role: Role, usage: Usage): void {
  const problem = tensorProblem(tensor, usage);
  if (!problem) return;
  const facts = typeof role === 'number' ? { input: role } : {};
  throw new TensorcatError('INVALID_TENSOR', `${describeInput(tensor, role)} ${problem}`, facts);
}

export function checkFitsOneBuffer({ device }: Context, spec: TensorSpec): void {
  const [bytes, limit] = [byteSize(spec), device.limits.maxBufferSize];
  if (bytes <= roundDown(limit, 16)) return;
  throw new TensorcatError(
    'LIMIT_EXCEEDED',
    `${spec.dtype} ${formatShape(spec.shape)} is ${bytes} bytes, and a buffer on this device ` +
      `holds ${limit}. Pass a device with a larger maxBufferSize, or use concat(), ` +
      'which works in tiles.',
    { bytes, limit },
  );
}

export async function upload<D extends DType>(
  context: Context,
  tensor: Tensor<D>,
): Promise<DeviceTensor<D>> {
  checkTensor(tensor, 'The tensor');
  checkFitsOneBuffer(context, tensor);
  const buffer = await submit(context, (batch) => filledBuffer(batch.result, [tensor.data]));
  return { dtype: tensor.dtype, shape: [...tensor.shape], buffer };
}

export async function concatOnDevice<D extends DType>(
  context: Context,
  inputs: readonly DeviceTensor<D>[],
  options: DeviceConcatOptions = {},
): Promise<DeviceTensor<D>> {
  const plan = planConcat(inputs, options);
  const { dtype, shape, rows } = plan;
  const { out } = options;
  const parts = inputs.map((input, index) => {
    checkDeviceTensor(input, index, 'storage');
    return { buffer: input.buffer, offset: input.byteOffset ?? 0, width: plan.widths[index]! };
  });
  if (out === undefined) checkFitsOneBuffer(context, plan);
  else {
    const problem = parts.some(({ buffer }) => buffer === out)
      ? "is also an input's buffer. Give it a buffer of its own."
      : bufferProblem(out, byteSize(plan), ['storage', 'copyTarget']);
    if (problem) throw new TensorcatError('INVALID_OUTPUT', `out ${problem}`);
  }
  const buffer = await submit(context, (batch) => {
    const output = out ?? batch.result(tensorBuffer(byteSize(plan)));
    encodeSchedule(batch, scheduleConcat(parts, rows, context), output);
    return output;
  });
  return { dtype, shape, buffer };
}

export async function download<D extends DType>(
  context: Context,
  tensor: DeviceTensor<D>,
  tileBytes: number,
  options?: ReadOptions,
): Promise<NewTensor<D>> {
  checkSpec(tensor, 'The tensor');
  checkDeviceTensor(tensor, 'The tensor', 'copySource');
  const { buffer, byteOffset = 0 } = tensor;
  const result = allocate({ dtype: tensor.dtype, shape: [...tensor.shape] });
  for (const { offset, length } of blocksOf(0, byteSize(tensor), tileBytes)) {
    options?.signal?.throwIfAborted();
    const into = bytesOf(result.data, offset, length);
    await readBack(context, into, () => ({ buffer, offset: byteOffset + offset }));
  }
  return result;
}
