// An array's metadata, of either version, as one record.
import { isDType, type DType } from '@tensorcat/core';
import { invalidFile, isShape, type EntryMetadata } from '@tensorcat/core/internal';
import { isRecord, textsOf } from '../json.js';
import { checkStoredShape } from '../limits.js';
import { isTimeType, TIME_TYPE_KEY, timeTypeOf } from '../time-types.js';

export type Document = Record<string, unknown>;

export interface Codec {
  name: string;
  configuration: Document;
}

export interface ZarrArray {
  /** The file that the metadata is in. */
  file: string;
  storedType: string;
  /** Undefined for text, complex numbers and the like. */
  dtype?: DType;
  /** For int64 that counts time: NumPy's name of the type. */
  timeType?: string;
  shape: number[];
  /** Of what one file holds: a chunk, or a shard of them. */
  gridShape: number[];
  keyEncoding: Codec;
  codecs: Codec[];
  fill: unknown;
  /** A feature that changes where or how data is stored, and that is not read. */
  unsupported?: string;
}

const V3_FIELDS =
  /^(zarr_format|node_type|shape|data_type|chunk_grid|chunk_key_encoding|fill_value|codecs|attributes|storage_transformers|dimension_names)$/;
const KINDS: Record<string, string> = { i: 'int', u: 'uint', f: 'float' };

export function describeArray(document: Document, file: string): ZarrArray {
  const array = document.zarr_format === 3 ? fromV3(document, file) : fromV2(document, file);
  if (!isShape(array.shape)) throw invalidFile(file, 'its shape is not a list of counts');
  checkStoredShape(file, array.shape, 0);
  return array;
}

/** Version 3 writes these as a name alone, or with a configuration. */
function codecOf(value: unknown, file: string): Codec {
  const { name, configuration = {} } = isRecord(value) ? value : ({ name: value } as Document);
  if (typeof name === 'string' && isRecord(configuration)) return { name, configuration };
  throw invalidFile(file, 'a codec, grid or type lacks a name or a configuration');
}

export function codecsOf(list: unknown, file: string): Codec[] {
  return listOf(list, file).map((codec) => codecOf(codec, file));
}

function listOf(value: unknown, file: string): unknown[] {
  if (!Array.isArray(value)) throw invalidFile(file, 'its codecs are not a list');
  return value;
}

function fromV3(document: Document, file: string): ZarrArray {
  const { name: storedType, configuration: type } = codecOf(document.data_type, file);
  const scale = type.scale_factor === 1 ? '' : String(type.scale_factor);
  const unit = type.unit === 'generic' ? '' : `[${scale}${String(type.unit).replace('μ', 'u')}]`;
  const named = storedType.replace(/^numpy\./, '') + unit;
  const timeType = isTimeType(named) ? named : undefined;
  const grid = codecOf(document.chunk_grid, file);
  const [transformer] = codecsOf(document.storage_transformers ?? [], file);
  // The specification says to refuse any other field, unless it says that it may be ignored.
  const [extension] = Object.entries(document).flatMap(([key, value]) =>
    V3_FIELDS.test(key) || (isRecord(value) && value.must_understand === false) ? [] : key,
  );
  const isPlain = isDType(storedType) && Object.keys(type).length === 0;
  return {
    file,
    storedType: timeType ?? storedType,
    dtype: timeType ? 'int64' : isPlain ? storedType : undefined,
    timeType,
    shape: document.shape as number[],
    gridShape: grid.configuration.chunk_shape as number[],
    keyEncoding: codecOf(document.chunk_key_encoding, file),
    codecs: codecsOf(document.codecs, file),
    fill: document.fill_value ?? undefined,
    unsupported:
      extension ?? transformer?.name ?? (grid.name === 'regular' ? undefined : grid.name),
  };
}

function fromV2(document: Document, file: string): ZarrArray {
  const { dtype: type, order, filters, compressor, dimension_separator: separator } = document;
  if (order !== 'C' && order !== 'F') throw invalidFile(file, 'its order is neither C nor F');
  if (!type || compressor === undefined)
    throw invalidFile(file, 'it lacks a dtype or a compressor');
  const storedType = typeof type === 'string' ? type : JSON.stringify(type);
  const [, kind = '', bytes] = /^[<>|]([iuf])(\d)$/.exec(storedType) ?? [];
  const timeType = timeTypeOf(storedType);
  const dtype = storedType === '|b1' ? 'bool' : `${KINDS[kind]}${8 * Number(bytes)}`;
  const stages = [...listOf(filters ?? [], file), ...(compressor === null ? [] : [compressor])];
  const dims = Array.isArray(document.shape) ? [...document.shape.keys()] : [];
  return {
    file,
    storedType,
    dtype: timeType ? 'int64' : isDType(dtype) ? dtype : undefined,
    timeType,
    shape: document.shape as number[],
    gridShape: document.chunks as number[],
    keyEncoding: { name: 'v2', configuration: { separator: separator ?? '.' } },
    codecs: [
      { name: 'transpose', configuration: { order: order === 'C' ? dims : dims.reverse() } },
      { name: 'bytes', configuration: { endian: storedType[0] === '>' ? 'big' : 'little' } },
      ...stages.map((stage) =>
        codecOf({ name: isRecord(stage) && stage.id, configuration: stage }, file),
      ),
    ],
    fill: document.fill_value,
  };
}

/** What an array says of its values. */
export function meaningOf(
  array: ZarrArray,
  document: Document,
  attributes: unknown,
): EntryMetadata {
  const { fill, timeType, shape, file } = array;
  const metadata = new Map(textsOf(attributes));
  if (timeType) metadata.set(TIME_TYPE_KEY, timeType);
  // In version 2, xarray takes the fill value to mark missing values. A time's default is NaT.
  const isDefault = !fill || (timeType && /^(NaT|-9223372036854775808)$/.test(String(fill)));
  if (document.zarr_format === 2 && !isDefault)
    metadata.set(metadata.has('fill_value') ? '.zarray/fill_value' : 'fill_value', String(fill));
  // Version 2 has no dimension names, so xarray stores them in an attribute.
  const names = document.dimension_names ?? (Object(attributes) as Document)._ARRAY_DIMENSIONS;
  if (names === undefined || names === null) return { metadata };
  const isName = (name: unknown): boolean => typeof name === 'string' || name === null;
  if (!Array.isArray(names) || names.length !== shape.length || !names.every(isName))
    throw invalidFile(file, 'its dimension names do not fit its shape');
  metadata.delete('_ARRAY_DIMENSIONS');
  return { metadata, dimNames: names.map((name: string | null) => name ?? '') };
}
