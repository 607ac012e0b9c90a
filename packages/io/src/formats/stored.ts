// What the formats share that are a header and then plain data.
import {
  elementSize,
  type ByteSource,
  type DType,
  type Entry,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';
import { denseStrides, elementCount, stridedSource, swapBytes } from '@tensorcat/core/internal';
import { truncated } from '../stores/read-errors.js';
import type { DecodedDataset } from './driver.js';
import { dtypeForUntyped } from './reinterpret.js';
import { TIME_TYPE_KEY } from './time-types.js';

export interface StoredTensor {
  /** Undefined for a type that no dtype matches. */
  dtype: DType | undefined;
  /** The type, in the format's own words. */
  descr: string;
  /** For int64 that counts time: NumPy's name of the type. */
  timeType?: string;
  itemBytes: number;
  shape: number[];
  dataOffset: number;
  bigEndian?: boolean;
  fortranOrder?: boolean;
}

export function endOfData({ dataOffset, shape, itemBytes }: StoredTensor): number {
  return dataOffset + elementCount(shape) * itemBytes;
}

export function storedDataset(
  format: string,
  { name, size }: ByteSource,
  length: number,
  entries: Entry[],
): DecodedDataset {
  if (size < length) throw truncated(name, size, length);
  return {
    format,
    name,
    entries,
    metadata: new Map(),
    measure: async () => length,
    close: async () => {},
  };
}

/** A type that no dtype matches takes `as`, if that has its size. */
function storedSpec({ dtype, shape, itemBytes }: StoredTensor, as?: DType): TensorSpec | undefined {
  if (dtype) return { dtype, shape };
  return as && elementSize(as) === itemBytes ? { dtype: as, shape } : undefined;
}

export function describeStored(stored: StoredTensor, as?: DType): Omit<Entry, 'name' | 'open'> {
  const { descr, timeType } = stored;
  const metadata = timeType ? new Map([[TIME_TYPE_KEY, timeType]]) : undefined;
  return { storedType: descr, spec: storedSpec(stored, as), metadata };
}

/** The entry of a tensor that has no name. */
export function storedEntry(bytes: ByteSource, stored: StoredTensor, as?: DType): Entry {
  const open = async (): Promise<TensorSource> => storedSource(bytes, stored, as);
  return { name: 'tensor', ...describeStored(stored, as), open };
}

/** An element that is larger than its dtype, as a string is, becomes one more axis. */
export function storedSource(bytes: ByteSource, stored: StoredTensor, as?: DType): TensorSource {
  const { shape, itemBytes } = stored;
  const dtype = stored.dtype ?? dtypeForUntyped(bytes.name, stored, as);
  const steps = stored.fortranOrder
    ? denseStrides(shape.toReversed()).reverse()
    : denseStrides(shape);
  const strides = steps.map((step) => step * itemBytes);
  const parts = itemBytes / elementSize(dtype);
  const source =
    parts === 1
      ? stridedSource({ dtype, shape }, bytes, strides, stored.dataOffset)
      : stridedSource(
          { dtype, shape: [...shape, parts] },
          bytes,
          [...strides, elementSize(dtype)],
          stored.dataOffset,
        );
  return stored.bigEndian ? swapBytes(source) : source;
}
