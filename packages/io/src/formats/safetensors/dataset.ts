import {
  byteSize,
  elementSize,
  type DType,
  type Entry,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';
import {
  describeValue,
  formatShape,
  isShape,
  sourceFromBytes,
  withFields,
} from '@tensorcat/core/internal';
import type { DecodedDataset, DecodeOptions, FormatFile } from '../driver.js';
import { checkStoredShape } from '../limits.js';
import { rawEntry, unreadableEntry } from '../raw-entry.js';
import { storedDataset } from '../stored.js';
import {
  damaged,
  dtypeNamed,
  parseJson,
  rawSpecOf,
  readHeader,
  type NamedRecord,
} from './header.js';

export async function openSafetensors(
  { bytes, head }: FormatFile,
  { as }: DecodeOptions,
): Promise<DecodedDataset> {
  const { name, origin } = bytes;
  const { tensors, metadata, dataStart, length } = await readHeader(bytes, head);
  const offsetsOfPieces = takeShardingInfo(name, metadata);

  async function open(key: string, spec: TensorSpec, start: number): Promise<TensorSource> {
    const source = sourceFromBytes(spec, bytes, dataStart + start);
    return withFields(source, {
      tensorName: key,
      origin: origin && withFields(origin, { part: key }),
    });
  }

  // A model has very many names, and few shapes.
  const specs = new Map<string, TensorSpec>();
  function sharedSpec(dtype: DType, shape: readonly number[]): TensorSpec {
    const key = `${dtype} ${shape.join()}`;
    return specs.get(key) ?? specs.set(key, { dtype, shape }).get(key)!;
  }

  function entryOf([key, { dtype: storedType, shape, data_offsets: span }]: NamedRecord): Entry {
    const dtype = dtypeNamed(storedType);
    const bits = dtype ? sharedSpec(dtype, shape) : rawSpecOf(storedType, shape);
    if (!bits) return unreadableEntry(bytes, key, storedType, 'Convert it to float16 or float32.');
    const [size, needed] = [span[1] - span[0], byteSize(bits)];
    checkStoredShape(name, shape, needed);
    if (size !== needed) {
      const found = `${describeValue(key)} has ${size} bytes`;
      throw damaged(name, `${found}, but its shape ${formatShape(shape)} needs ${needed}`);
    }
    // An 8-bit float that no dtype matches can be read with `as`.
    const isNamed = !dtype && as && elementSize(as) === 1 && storedType.startsWith('F8_');
    const spec = isNamed ? { dtype: as, shape } : bits;
    // A bool stays uint8 for now, so that `reinterpret` turns its bytes into 0 and 1.
    const stored = as === 'bool' ? bits : spec;
    const entry: Entry = {
      name: key,
      storedType,
      spec,
      open: open.bind(null, key, stored, span[0]),
    };
    if (offsetsOfPieces) entry.shard = { offset: offsetsOfPieces(key, shape.length) };
    return dtype || isNamed ? entry : rawEntry(bytes, entry, storedType);
  }

  const entries = tensors.map(entryOf);
  const dataset = storedDataset('safetensors', bytes, length, entries);
  return { ...dataset, metadata };
}

/** torch.distributed.checkpoint notes where each piece starts. That describes this file alone. */
function takeShardingInfo(
  name: string | undefined,
  metadata: Map<string, string>,
): ((key: string, rank: number) => readonly number[]) | undefined {
  const text = metadata.get('DCP_SHARDING_INFO');
  if (text === undefined) return undefined;
  metadata.delete('DCP_SHARDING_INFO');
  metadata.delete('DCP_VERSION');
  const pieces = parseJson<{ saved_offsets?: unknown }>(name, new TextEncoder().encode(text));
  return (key, rank) => {
    const offset = pieces?.[key]?.saved_offsets;
    if (isShape(offset) && offset.length === rank) return offset;
    throw damaged(name, `DCP_SHARDING_INFO has no valid offsets for ${describeValue(key)}`);
  };
}
