// A tensor that grows on the device, laid out as on the host.
import {
  byteSize,
  elementSize,
  TensorcatError,
  type DType,
  type Tensor,
  type TensorBufferOptions,
  type TensorBufferView,
  type TensorSpec,
} from '@tensorcat/core';
import {
  checkAppend,
  checkSpec,
  checkTensor,
  denseStrides,
  elementCount,
  planAppend,
  planTruncate,
  resolveBufferOptions,
  type BufferExtent,
} from '@tensorcat/core/internal';
import { roundDown } from '../align.js';
import { checkAlive, submit, type Batch, type Context } from './context.js';
import { checkDeviceTensor, checkFitsOneBuffer, type DeviceTensor } from './device-tensor.js';
import { encodeSchedule } from './encode.js';
import { scheduleStridedCopy, type StridedRows } from './schedule.js';
import { filledBuffer, tensorBuffer } from './transfer.js';

/** As on the host, in elements. It is no `DeviceTensor`, whose data is dense: take a `snapshot`. */
export interface DeviceTensorBufferView<D extends DType = DType> extends Omit<
  TensorBufferView<D>,
  'data'
> {
  buffer: GPUBuffer;
}

/**
 * Each call's work is on the device's queue when it returns, so calls need not wait for each other.
 * If the device refuses an append, the contents are lost and later calls fail.
 */
export interface DeviceTensorBuffer<D extends DType = DType> {
  readonly length: number;
  /**
   * The storage: a row-major tensor with `view().capacity` indices on the axis. An append that
   * passes its end destroys it and makes another, so read this again after each.
   */
  readonly buffer: GPUBuffer;
  append(tensor: Tensor<D> | DeviceTensor<D>): Promise<void>;
  /** The contents, dense, in a new GPUBuffer that is the caller's to destroy. */
  snapshot(): Promise<DeviceTensor<D>>;
  /** The contents with no copy, good until the next `append`. */
  view(): DeviceTensorBufferView<D>;
  /** Keeps the oldest `length` indices. */
  truncate(length: number): void;
  /** Frees the storage. */
  destroy(): void;
}

const APPENDED = 'The appended tensor';

export function createDeviceTensorBuffer<D extends DType>(
  context: Context,
  spec: TensorSpec<D>,
  options: TensorBufferOptions,
): DeviceTensorBuffer<D> {
  const { axis, capacity, maxLength } = resolveBufferOptions(spec, options);
  const empty = { dtype: spec.dtype, shape: spec.shape.with(axis, 0) };
  const rows = elementCount(empty.shape, 0, axis);
  const step = elementCount(empty.shape, axis + 1);
  const stepBytes = step * elementSize(empty.dtype);
  const mostBytes = roundDown(context.device.limits.maxBufferSize, 16);
  const maxCapacity = Math.floor(mostBytes / (rows * stepBytes));
  const specOf = (length: number): TensorSpec<D> => ({
    dtype: empty.dtype,
    shape: empty.shape.with(axis, length),
  });
  let extent: BufferExtent = { start: 0, length: 0, capacity };
  let storage: GPUBuffer;
  let failure: { error: unknown } | undefined;
  let destroyed = false;

  const newBuffer = (batch: Batch, length: number): GPUBuffer =>
    batch.result(tensorBuffer(byteSize(specOf(length))));

  /** From `index` on, in a tensor that has `length` indices on the axis. */
  function rowsAt(buffer: GPUBuffer, length: number, index: number, byteOffset = 0): StridedRows {
    return { buffer, offset: byteOffset + index * stepBytes, stride: length * stepBytes };
  }

  function copy(batch: Batch, from: StridedRows, to: StridedRows, count: number): void {
    if (rows * count * stepBytes === 0) return;
    const schedule = scheduleStridedCopy(from, to, { rows, span: count * stepBytes }, context);
    encodeSchedule(batch, schedule, to.buffer);
  }

  function checkUsable(): void {
    if (failure) throw failure.error;
    if (!destroyed) return;
    throw new TensorcatError('ALREADY_CONSUMED', 'The buffer is destroyed. Create a new one.');
  }

  /** Runs `work` at once. The device objects only later, when the contents have moved on. */
  async function change(work: (batch: Batch) => void): Promise<void> {
    await submit(context, work).catch((error: unknown) => {
      throw (failure ??= { error }).error;
    });
  }

  function checkInput(input: Tensor<D> | DeviceTensor<D>): void {
    checkSpec(input, APPENDED);
    checkAppend(empty, input, axis);
    checkFitsOneBuffer(context, input);
    if (!('buffer' in input)) return checkTensor(input, APPENDED);
    checkDeviceTensor(input, APPENDED, 'storage');
    if (input.buffer !== storage) return;
    throw new TensorcatError('INVALID_TENSOR', `${APPENDED} is in this buffer. Append a snapshot.`);
  }

  async function append(input: Tensor<D> | DeviceTensor<D>): Promise<void> {
    checkUsable();
    checkInput(input);
    const count = input.shape[axis]!;
    const plan = planAppend(extent, count, maxLength, maxCapacity);
    checkFitsOneBuffer(context, specOf(plan.capacity));
    const old = storage;
    const appending = change((batch) => {
      if (plan.moveFrom !== undefined) {
        const from = rowsAt(storage, extent.capacity, plan.moveFrom);
        storage = newBuffer(batch, plan.capacity);
        copy(batch, from, rowsAt(storage, plan.capacity, 0), plan.kept);
      }
      const { buffer, byteOffset } =
        'buffer' in input
          ? input
          : { buffer: filledBuffer(batch.temporary, [input.data]), byteOffset: 0 };
      const taken = plan.length - plan.kept;
      const to = rowsAt(storage, plan.capacity, plan.start + plan.kept);
      copy(batch, rowsAt(buffer, count, count - taken, byteOffset), to, taken);
      extent = plan;
    });
    if (old !== storage) old.destroy();
    await appending;
  }

  async function snapshot(): Promise<DeviceTensor<D>> {
    checkUsable();
    const { start, length, capacity: room } = extent;
    const buffer = await submit(context, (batch) => {
      const dense = newBuffer(batch, length);
      copy(batch, rowsAt(storage, room, start), rowsAt(dense, length, 0), length);
      return dense;
    });
    // An append before this one may have failed meanwhile.
    if (!failure) return { ...specOf(length), buffer };
    buffer.destroy();
    throw failure.error;
  }

  checkAlive(context);
  checkFitsOneBuffer(context, specOf(capacity));
  // The first call that is awaited reports a failure of this one.
  change((batch) => (storage = newBuffer(batch, capacity))).catch(() => undefined);

  return {
    get length() {
      return extent.length;
    },
    get buffer() {
      return storage;
    },
    append,
    snapshot,
    view() {
      checkUsable();
      const { start, length, capacity: room } = extent;
      const strides = denseStrides(specOf(room).shape);
      const offset = start * step;
      return { ...specOf(length), buffer: storage, start, capacity: room, strides, offset };
    },
    truncate(length) {
      extent = planTruncate(extent, length);
    },
    destroy() {
      destroyed = true;
      storage.destroy();
    },
  };
}
