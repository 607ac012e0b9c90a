// A safetensors file is the length of a JSON header, the header, and then the data of each tensor.
import {
  byteSize,
  DTYPES,
  TensorcatError,
  type ByteSource,
  type DType,
  type Entry,
  type TensorSpec,
} from '@tensorcat/core';
import { describeValue, fileError, isShape } from '@tensorcat/core/internal';
import { readPrefix } from '../head.js';
import { countJsonValues, isRecord, textsOf } from '../json.js';
import { checkHeaderLength, MAX_HEADER_BYTES } from '../limits.js';

const METADATA_KEY = '__metadata__';
const ALIGNMENT = 64;
const PIECE_LENGTH = 2 ** 14;
/** About 250,000 tensors: far more than a real header has, and few enough to hold in memory. */
const MAX_VALUES = 2_000_000;

const TYPE_NAMES: Record<DType, string> = {
  bool: 'BOOL',
  int8: 'I8',
  uint8: 'U8',
  int16: 'I16',
  uint16: 'U16',
  int32: 'I32',
  uint32: 'U32',
  int64: 'I64',
  uint64: 'U64',
  float16: 'F16',
  bfloat16: 'BF16',
  float32: 'F32',
  float64: 'F64',
  float8_e4m3fn: 'F8_E4M3',
  float8_e5m2: 'F8_E5M2',
};

/** The types that no dtype matches, with their bits for each element. Any F8_ type has 8. */
const RAW_BITS = new Map([
  ['F4', 4],
  ['F6_E2M3', 6],
  ['F6_E3M2', 6],
  ['C64', 64],
]);

const bitsOf = (type: string): number => RAW_BITS.get(type) ?? (type.startsWith('F8_') ? 8 : NaN);

/** The integers that hold the bits of such a type. Where elements share bytes, the last axis counts bytes. */
export function rawSpecOf(type: string, shape: readonly number[]): TensorSpec | undefined {
  const bits = bitsOf(type);
  if (bits >= 8) return { dtype: bits === 8 ? 'uint8' : 'uint64', shape };
  const rowBytes = (shape.at(-1)! * bits) / 8;
  return Number.isInteger(rowBytes)
    ? { dtype: 'uint8', shape: shape.with(-1, rowBytes) }
    : undefined;
}

function storedShapeOf({ shape }: TensorSpec, rawType?: string): readonly number[] {
  const bits = bitsOf(rawType ?? '');
  return bits < 8
    ? shape.map((extent, axis) => (axis === shape.length - 1 ? (extent * 8) / bits : extent))
    : shape;
}

interface TensorRecord {
  dtype: string;
  shape: number[];
  data_offsets: [number, number];
}

export type NamedRecord = [key: string, record: TensorRecord];

interface Header {
  /** In the order of their data. */
  tensors: NamedRecord[];
  metadata: Map<string, string>;
  dataStart: number;
  /** Of the header and the data together. */
  length: number;
}

export function dtypeNamed(name: string): DType | undefined {
  return DTYPES.find((dtype) => TYPE_NAMES[dtype] === name);
}

export function damaged(name: string | undefined, problem: string): TensorcatError {
  return fileError('INVALID_FILE', name, `has a damaged header: ${problem}. Save it again.`);
}

export async function readHeader(bytes: ByteSource, head: Uint8Array): Promise<Header> {
  const { name } = bytes;
  const jsonBytes = Number(new DataView(head.buffer, head.byteOffset).getBigUint64(0, true));
  checkHeaderLength(name, jsonBytes, MAX_HEADER_BYTES);
  const dataStart = 8 + jsonBytes;
  // The head alone may show that the rest is not worth reading.
  countJsonValues(name, head.subarray(8, dataStart), MAX_VALUES);
  const json = (await readPrefix(bytes, dataStart, head)).subarray(8);
  const records = parseJson<TensorRecord>(name, json);
  const notes: unknown = records[METADATA_KEY] ?? {};
  if (!isRecord(notes)) throw damaged(name, `${METADATA_KEY} is no object`);
  const tensors = Object.entries(records).filter(([key]) => key !== METADATA_KEY);
  for (const [key, record] of tensors) {
    const { dtype, shape, data_offsets: offsets } = record ?? {};
    if (typeof dtype !== 'string' || !isShape(shape) || !isShape(offsets) || offsets.length !== 2) {
      throw damaged(name, `${describeValue(key)} lacks a valid dtype, shape or data_offsets`);
    }
  }
  tensors.sort(([, { data_offsets: a }], [, { data_offsets: b }]) => a[0] - b[0] || a[1] - b[1]);
  // The format allows neither gaps nor overlaps, which exposes a damaged offset.
  let end = 0;
  for (const [from, to] of tensors.map(([, record]) => record.data_offsets)) {
    if (from !== end || to < from) throw damaged(name, `its tensors do not meet at byte ${end}`);
    end = to;
  }
  return { tensors, metadata: new Map(textsOf(notes)), dataStart, length: dataStart + end };
}

export function parseJson<T>(name: string | undefined, json: Uint8Array): Record<string, T> {
  countJsonValues(name, json, MAX_VALUES);
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(json)) as Record<string, T>;
  } catch {
    throw damaged(name, 'it is not JSON');
  }
}

/** For data that follows in this order. With one tensor, its length does not depend on the extents. */
export function safetensorsHeader(
  tensors: readonly { entry: Pick<Entry, 'name' | 'raw'>; spec: TensorSpec }[],
  metadata: ReadonlyMap<string, string>,
): Uint8Array {
  const keys = new Set([METADATA_KEY]);
  for (const {
    entry: { name: key },
  } of tensors) {
    if (typeof key !== 'string' || keys.has(key)) {
      const message = `${describeValue(key)} cannot name this tensor in safetensors. Give another name.`;
      throw new TensorcatError('INVALID_OPTION', message, { option: 'column', value: key });
    }
    keys.add(key);
  }
  const encoder = new TextEncoder();
  /** The JSON, in pieces: text for all of very many tensors would wait long to be collected. */
  function* pieces(widen: (count: number) => number): Generator<Uint8Array> {
    const notes = `"${METADATA_KEY}":${JSON.stringify(Object.fromEntries(metadata))}`;
    let [text, comma, end] = metadata.size > 0 ? [`{${notes}`, ',', 0] : ['{', '', 0];
    for (const {
      entry: { name, raw },
      spec,
    } of tensors) {
      const dtype = raw?.type ?? TYPE_NAMES[spec.dtype];
      const shape = storedShapeOf(spec, raw?.type).map(widen);
      const record = { dtype, shape, data_offsets: [end, widen((end += byteSize(spec)))] };
      text += `${comma}${JSON.stringify(name)}:${JSON.stringify(record)}`;
      comma = ',';
      if (text.length < PIECE_LENGTH) continue;
      yield encoder.encode(text);
      text = '';
    }
    yield encoder.encode(`${text}}`);
  }
  let [room, at] = [8, 8];
  for (const piece of pieces(() => Number.MAX_SAFE_INTEGER)) room += piece.length;
  const length = Math.ceil(room / ALIGNMENT) * ALIGNMENT;
  checkHeaderLength('The output', length - 8, MAX_HEADER_BYTES);
  const header = new Uint8Array(length).fill(0x20);
  new DataView(header.buffer).setBigUint64(0, BigInt(length - 8), true);
  for (const piece of pieces((count) => count)) {
    header.set(piece, at);
    at += piece.length;
  }
  return header;
}
