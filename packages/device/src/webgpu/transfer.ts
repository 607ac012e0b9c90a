// Bytes on their way to the device and back.
import { bytesOf } from '@tensorcat/core/internal';
import { roundDown, roundUp } from '../align.js';
import {
  MAP_MODE_READ,
  submit,
  throwDeviceError,
  USAGE,
  type Batch,
  type Context,
} from './context.js';

/** Sized in multiples of 16 and with these usages, which is what onnxruntime-web and tfjs take. */
export function tensorBuffer(bytes: number): GPUBufferDescriptor {
  const usage = USAGE.storage | USAGE.copySource | USAGE.copyTarget;
  return { size: Math.max(16, roundUp(bytes, 16)), usage };
}

/** A new buffer that holds `arrays` end to end. */
export function filledBuffer(
  create: Batch['result'],
  arrays: readonly ArrayBufferView[],
): GPUBuffer {
  const bytes = arrays.reduce((sum, array) => sum + array.byteLength, 0);
  const buffer = create({ ...tensorBuffer(bytes), mappedAtCreation: true });
  const mapped = new Uint8Array(buffer.getMappedRange());
  let offset = 0;
  for (const array of arrays) {
    mapped.set(bytesOf(array), offset);
    offset += array.byteLength;
  }
  buffer.unmap();
  return buffer;
}

/** Fills `into` from the place that `produce` names, after any commands that it records. */
export async function readBack(
  context: Context,
  into: Uint8Array,
  produce: (batch: Batch) => { buffer: GPUBuffer; offset: number },
): Promise<void> {
  const { staging, skip } = await submit(context, (batch) => {
    const { buffer, offset } = produce(batch);
    const from = roundDown(offset, 4);
    const size = roundUp(offset + into.length, 4) - from;
    const staging = batch.result({ size, usage: USAGE.mapRead | USAGE.copyTarget });
    batch.encoder.copyBufferToBuffer(buffer, from, staging, 0, size);
    return { staging, skip: offset - from };
  });
  try {
    await staging.mapAsync(MAP_MODE_READ);
    into.set(new Uint8Array(staging.getMappedRange(), skip, into.length));
  } catch (cause) {
    // A mapping fails before the loss of the device is announced. This waits for that.
    await submit(context, () => undefined);
    throwDeviceError(context, cause);
  } finally {
    staging.destroy();
  }
}
