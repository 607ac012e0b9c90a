// A .npy header is the text of a Python dict. It is matched against the few forms that its three
// values can take, and never evaluated.
import { DTYPES, type ByteSource, type DType, type TensorSpec } from '@tensorcat/core';
import { describeValue, elementCount, fileError } from '@tensorcat/core/internal';
import { readPrefix } from '../head.js';
import { checkHeaderLength, checkStoredShape } from '../limits.js';
import type { StoredTensor } from '../stored.js';
import { timeCodeOf, timeTypeOf } from '../time-types.js';

export const NPY_MAGIC = '\x93NUMPY';
const ALIGNMENT = 64;
const MAX_HEADER_BYTES = 2 ** 20;
/** NumPy leaves room for the first extent to grow to this many digits. */
const GROWTH_DIGITS = 21;

const TYPE_CODES: Record<DType, string> = {
  bool: 'b1',
  int8: 'i1',
  uint8: 'u1',
  int16: 'i2',
  uint16: 'u2',
  int32: 'i4',
  uint32: 'u4',
  int64: 'i8',
  uint64: 'u8',
  float16: 'f2',
  // NumPy has no bfloat16. ml_dtypes saves it as two untyped bytes.
  bfloat16: 'V2',
  float32: 'f4',
  float64: 'f8',
  // As ml_dtypes saves them. It saves all its other 8-bit types as V1 too.
  float8_e4m3fn: 'V1',
  float8_e5m2: 'f1',
};

const OTHER_KINDS: Record<string, string> = {
  U: 'strings. Encode them as numbers first',
  S: 'strings. Encode them as numbers first',
  O: 'pickled Python objects, which are never loaded. Save np.stack(array) instead or, if their shapes differ, each in a file of its own',
  c: 'complex numbers. Save np.stack([array.real, array.imag], -1) instead',
};

/** `head` is the start of the file, if it has been read. The data's length is not checked. */
export async function readNpyHeader(
  bytes: ByteSource,
  head?: Uint8Array,
  parseType = parseDescr,
): Promise<StoredTensor> {
  const { name } = bytes;
  const prefix = await readPrefix(bytes, 12, head);
  const version = prefix[6]!;
  if (version < 1 || version > 3) {
    const problem = `is in .npy version ${version}.${prefix[7]}. Save it as version 1, 2 or 3.`;
    throw fileError('UNSUPPORTED_FORMAT', name, problem);
  }
  const view = new DataView(prefix.buffer, prefix.byteOffset);
  const [start, length] =
    version === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  checkHeaderLength(name, length, MAX_HEADER_BYTES);
  const dataOffset = start + length;
  const text = decoder.decode((await readPrefix(bytes, dataOffset, head)).subarray(start));
  const { descr, fortranOrder, shape } = parseDict(name, text.trim());
  const type = parseType(name, descr);
  checkStoredShape(name, shape, elementCount(shape) * type.itemBytes);
  return { descr, ...type, fortranOrder, shape, dataOffset };
}

const decoder = new TextDecoder();
const ENTRY = /u?['"](\w+)['"]\s*:\s*(u?'[^']*'|u?"[^"]*"|\([^()]*\)|\w+|\[)\s*(?:,\s*)?/y;

function parseDict(
  name: string | undefined,
  text: string,
): Pick<StoredTensor, 'descr' | 'fortranOrder' | 'shape'> {
  const values = new Map<string, string>();
  let at = /^\{\s*/.exec(text)?.[0].length ?? text.length;
  for (let entry; (ENTRY.lastIndex = at), (entry = ENTRY.exec(text)); at = ENTRY.lastIndex) {
    values.set(entry[1]!, entry[2]!);
  }
  if (values.get('descr') === '[') {
    const problem = 'holds records with named fields. Save one field: array["name"].';
    throw fileError('UNSUPPORTED_TYPE', name, problem);
  }
  const descr = /^u?['"](.*).$/.exec(values.get('descr') ?? '')?.[1];
  const order = values.get('fortran_order');
  const extents = /^\((.*)\)$/s.exec(values.get('shape') ?? '')?.[1]?.split(',');
  if (extents?.at(-1)?.trim() === '') extents.pop();
  if (
    text[at] !== '}' ||
    descr === undefined ||
    (order !== 'True' && order !== 'False') ||
    // Python 2 wrote an L after a long integer.
    !extents?.every((extent) => /^\d+L?$/.test(extent.trim()))
  ) {
    const problem = `has a damaged .npy header: ${describeValue(text)}. Save it again.`;
    throw fileError('INVALID_FILE', name, problem);
  }
  const shape = extents.map((extent) => Number.parseInt(extent, 10));
  return { descr, fortranOrder: order === 'True', shape };
}

type StoredType = Pick<StoredTensor, 'dtype' | 'itemBytes' | 'bigEndian' | 'timeType'>;

/** As `parseDescr`, with the dtype of a string's characters or of a complex number's parts. */
export function parseCompoundDescr(name: string | undefined, descr: string): StoredType {
  const [, order, kind, count] = /^([<>|=]?)([US]|c(?=8$|16$))(\d+)$/.exec(descr) ?? [];
  if (!kind) return parseDescr(name, descr);
  const itemBytes = Number(count) * (kind === 'U' ? 4 : 1);
  const dtype = { U: 'uint32', S: 'uint8', c: `float${4 * itemBytes}` }[kind] as DType;
  return { dtype, itemBytes, bigEndian: order === '>' };
}

function parseDescr(name: string | undefined, descr: string): StoredType {
  const timeType = timeTypeOf(descr);
  if (timeType) return { dtype: 'int64', timeType, itemBytes: 8, bigEndian: descr[0] === '>' };
  const code = descr.replace(/^[<>|=]/, '').replace(/^\?$/, TYPE_CODES.bool);
  const untyped = /^V[1248]$/.test(code);
  const dtype = untyped ? undefined : DTYPES.find((known) => TYPE_CODES[known] === code);
  if (dtype || untyped) return { dtype, itemBytes: Number(code[1]), bigEndian: descr[0] === '>' };
  const kind = OTHER_KINDS[code[0] ?? ''] ?? 'a type that no dtype matches. Convert it with astype';
  throw fileError('UNSUPPORTED_TYPE', name, `(${describeValue(descr)}) holds ${kind}.`, { descr });
}

/** `timeType` applies to int64 only: times that were cast are plain numbers. */
type NpySpec = TensorSpec & Pick<StoredTensor, 'timeType'>;

function dictOf({ dtype, shape, timeType }: NpySpec): string {
  const code = (dtype === 'int64' && timeCodeOf(timeType)) || TYPE_CODES[dtype];
  const extents = shape.join(', ') + (shape.length === 1 ? ',' : '');
  const descr = (/^[biu]1/.test(code) ? '|' : '<') + code;
  return `{'descr': '${descr}', 'fortran_order': False, 'shape': (${extents}), }`;
}

/** The header that `np.save` writes. Its length does not depend on the first extent. */
export function npyHeader(spec: NpySpec): Uint8Array {
  const room = spec.shape.length > 0 ? GROWTH_DIGITS - String(spec.shape[0]).length : 0;
  const needed = 10 + dictOf(spec).length + room + 1;
  return npyHeaderOfLength(spec, needed + ALIGNMENT - (needed % ALIGNMENT))!;
}

/** A header that takes the place of one of `length` bytes, if the spec fits in that. */
export function npyHeaderOfLength(spec: NpySpec, length: number): Uint8Array | undefined {
  const [version, start] = length - 10 < 2 ** 16 ? [1, 10] : [2, 12];
  const dict = dictOf(spec);
  if (start + dict.length + 1 > length) return undefined;
  const prefix = (NPY_MAGIC + String.fromCharCode(version)).padEnd(start, '\0');
  const text = `${(prefix + dict).padEnd(length - 1)}\n`;
  const header = Uint8Array.from(text, (character) => character.charCodeAt(0));
  const view = new DataView(header.buffer);
  if (version === 1) view.setUint16(8, length - start, true);
  else view.setUint32(8, length - start, true);
  return header;
}
