// Files with no header: row-major, little-endian data, whose dtype and shape the caller gives.
import { byteSize, DTYPES, elementSize, isDType, type TensorSpec } from '@tensorcat/core';
import { fileError, formatShape, invalidOption, isCount } from '@tensorcat/core/internal';
import type { DecodedDataset, DecodeOptions, FormatDriver, FormatFile } from '../driver.js';
import { checkStoredShape } from '../limits.js';
import { storedDataset, storedEntry } from '../stored.js';

export const raw: FormatDriver = {
  name: 'raw',
  suffixes: [],
  readOnly: true,
  ignoresSelection: true,
  detect: () => false,
  open: openRaw,
};

/** The `raw` option, from text of the form DTYPE:SHAPE, such as 'float32:-1,768'. */
export function parseRawSpec(text: string): TensorSpec {
  const [, dtype, extents] =
    /^(\w+):\[?((?:-?\d+(?:,-?\d+)*)?)\]?$/.exec(text.replaceAll(' ', '')) ?? [];
  if (!dtype) throw invalidOption('raw', text, 'Give DTYPE:SHAPE, such as float32:-1,768.');
  const spec = { dtype, shape: extents ? extents.split(',').map(Number) : [] } as TensorSpec;
  return resolveRawSpec(spec);
}

/** One extent may be -1: whatever the size of the file makes it. */
export function resolveRawSpec(spec: TensorSpec | string): TensorSpec {
  if (typeof spec === 'string') return parseRawSpec(spec);
  const { dtype, shape } = Object(spec) as TensorSpec;
  if (!isDType(dtype)) throw invalidOption('raw', dtype, `Give a dtype: ${DTYPES.join(', ')}.`);
  const known = Array.isArray(shape) ? shape.filter((extent) => extent !== -1) : undefined;
  const unknown = known ? shape.length - known.length : 0;
  if (!known?.every(isCount) || unknown > 1 || (unknown === 1 && known.includes(0))) {
    const remedy = 'Give extents of 0 or more. One may be -1, if no other is 0.';
    throw invalidOption('raw', String(shape), remedy);
  }
  return spec;
}

async function openRaw({ bytes }: FormatFile, { raw }: DecodeOptions): Promise<DecodedDataset> {
  const { dtype, shape: given } = resolveRawSpec(raw!);
  const step = byteSize({ dtype, shape: given.map(Math.abs) });
  const shape = given.map((extent) => (extent === -1 ? Math.floor(bytes.size / step) : extent));
  checkStoredShape(bytes.name, shape, step);
  if (byteSize({ dtype, shape }) !== bytes.size) {
    const needed = given.includes(-1) ? `a multiple of ${step}` : step;
    const problem = `has ${bytes.size} bytes, but ${dtype} ${formatShape(given)} needs ${needed}. Check the dtype and the shape, and that the file is whole and has no header.`;
    throw fileError('INVALID_FILE', bytes, problem);
  }
  const stored = { dtype, descr: dtype, itemBytes: elementSize(dtype), shape, dataOffset: 0 };
  return storedDataset('raw', bytes, bytes.size, [storedEntry(bytes, stored)]);
}
