// How each Arrow type that has no children is stored. The choices are pyarrow's.
import {
  bitReader,
  bytesIn,
  bytesReader,
  EXTENSION_NAME,
  flatLayout,
  textMetadata,
  Type,
  viewOf,
  type Field,
  type HeldArray,
} from '@tensorcat/arrow/internal';
import type { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import type { SchemaElement } from '../format/structs.js';
import { physicalWidth, TIME_UNITS } from '../read/leaf-types.js';
import { DAY_NANOSECONDS, JULIAN_1970 } from '../read/values.js';

const DAY_MS = 86_400_000n;
const UNITS = ['MILLIS', 'MILLIS', 'MICROS', 'NANOS'] as const;
const SECONDS = 0;

/** Gives a function that appends items in the PLAIN encoding, but a boolean as a byte. */
type Append = (page: ByteWriter, array: HeldArray) => (from: number, to: number) => void;

export interface Storage {
  element: Omit<SchemaElement, 'name'>;
  append: Append;
}

/** A value that has no exact form in Parquet. */
export class Unrepresentable extends Error {}

function copied(width: number): Append {
  return (page, array) => (from, to) =>
    page.appendBytes(bytesIn(array, 1, from * width, to * width));
}

/** `open` gives what `put` needs of an array. */
function eachOf<T>(
  open: (array: HeldArray) => T,
  put: (page: ByteWriter, values: T, index: number) => void,
): Append {
  return (page, array) => {
    const values = open(array);
    return (from, to) => {
      for (let index = from; index < to; index++) put(page, values, index);
    };
  };
}

/** A short buffer is a RangeError. */
function each(put: (page: ByteWriter, values: DataView, index: number) => void): Append {
  return eachOf(({ buffers }) => viewOf(buffers[1]!), put);
}

const booleans = eachOf(
  (array) => bitReader(array, 1),
  (page, isSet, at) => page.appendUint8(Number(isSet(at))),
);

/** A bool tensor's elements, which are bytes. */
export const BYTE_BOOLEANS: Storage = { element: { type: 'BOOLEAN' }, append: copied(1) };

const WIDENED: Record<string, Append> = {
  INT_8: each((page, values, at) => page.appendInt32(values.getInt8(at))),
  UINT_8: each((page, values, at) => page.appendInt32(values.getUint8(at))),
  INT_16: each((page, values, at) => page.appendInt32(values.getInt16(2 * at, true))),
  UINT_16: each((page, values, at) => page.appendInt32(values.getUint16(2 * at, true))),
};

function integers(bits: number, signed: boolean): Storage {
  const name = `${signed ? '' : 'U'}INT_${bits}` as NonNullable<SchemaElement['converted_type']>;
  const logical_type = { INTEGER: { bitWidth: bits, isSigned: signed } };
  const annotation = signed && bits >= 32 ? {} : { converted_type: name, logical_type };
  const type = bits === 64 ? 'INT64' : 'INT32';
  return { element: { type, ...annotation }, append: WIDENED[name] ?? copied(bits / 8) };
}

function fixedBytes(width: number, element: Storage['element'], append = copied(width)): Storage {
  return { element: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: width, ...element }, append };
}

/** The low `length` bytes of each value, the highest first. A value's precision says that it fits. */
function bigEndian(width: number, length: number): Append {
  return each((page, values, at) => {
    const sign = values.getInt8((at + 1) * width - 1) >> 7;
    for (let byte = length - 1; byte >= 0; byte--) {
      page.appendUint8(byte < width ? values.getUint8(at * width + byte) : sign);
    }
  });
}

function decimals(width: number, precision: number, scale: number): Storage | undefined {
  if (scale < 0 || scale > precision) return undefined;
  const logical_type = { DECIMAL: { precision, scale } };
  const element = { converted_type: 'DECIMAL', precision, scale, logical_type } as const;
  return fixedBytes(width, element, bigEndian(width, width));
}

const daysFromMilliseconds = each((page, values, at) => {
  const time = values.getBigInt64(8 * at, true);
  const days = BigInt.asIntN(32, time / DAY_MS);
  if (days * DAY_MS !== time) throw new Unrepresentable('a date that is not a whole day');
  page.appendInt32(Number(days));
});

const timestampsFromSeconds = each((page, values, at) => {
  const time = 1000n * values.getBigInt64(8 * at, true);
  if (BigInt.asIntN(64, time) !== time) throw new Unrepresentable('a time that is out of range');
  page.appendInt64(time);
});

const timesFromSeconds = each((page, values, at) =>
  page.appendInt32(1000 * values.getInt32(4 * at, true)),
);

/** The specification asks for the older annotation too where there is one, even for local times. */
function timeAnnotation(
  kind: 'TIME' | 'TIMESTAMP',
  unit: number,
  isAdjustedToUTC: boolean,
): Storage['element'] {
  const name = UNITS[unit]!;
  return {
    converted_type: name === 'NANOS' ? undefined : `${kind}_${name}`,
    logical_type: { [kind]: { isAdjustedToUTC, unit: { [name]: {} } } },
  };
}

function timestamps(unit: number, isAdjustedToUTC: boolean): Storage {
  const element = { type: 'INT64', ...timeAnnotation('TIMESTAMP', unit, isAdjustedToUTC) } as const;
  return { element, append: unit === SECONDS ? timestampsFromSeconds : copied(8) };
}

function times(unit: number, width: number): Storage {
  const type = width === 4 ? 'INT32' : 'INT64';
  const append = unit === SECONDS ? timesFromSeconds : copied(width);
  return { element: { type, ...timeAnnotation('TIME', unit, false) }, append };
}

/** The nanoseconds within a day, and then its Julian number. */
function int96(unit: number): Append {
  const tick = 1000n ** BigInt(TIME_UNITS.NANOS - unit);
  return each((page, values, at) => {
    const time = tick * values.getBigInt64(8 * at, true) + JULIAN_1970 * DAY_NANOSECONDS;
    page.appendInt64(time % DAY_NANOSECONDS);
    page.appendInt32(Number(time / DAY_NANOSECONDS));
  });
}

function byteArrays(field: Field, extension?: string): Storage {
  const append = eachOf(
    (array) => bytesReader(field, array),
    (page, bytesAt, at) => {
      const bytes = bytesAt(at);
      page.appendUint32(bytes.length);
      page.appendBytes(bytes);
    },
  );
  const isText = [Type.Utf8, Type.LargeUtf8, Type.Utf8View].includes(field.type.id);
  const annotation: Storage['element'] =
    extension === 'arrow.json'
      ? { converted_type: 'JSON', logical_type: { JSON: {} } }
      : { converted_type: 'UTF8', logical_type: { STRING: {} } };
  return { element: { type: 'BYTE_ARRAY', ...(isText && annotation) }, append };
}

/** Undefined for a type that Parquet lacks. */
export function storageOf(field: Field): Storage | undefined {
  const { id, parameters } = field.type;
  if (id === Type.Null) {
    return {
      element: { type: 'INT32', logical_type: { NULL: {} } },
      append: () => () => undefined,
    };
  }
  if (id === Type.Bool) return { ...BYTE_BOOLEANS, append: booleans };
  const layout = flatLayout(field.type);
  if (!layout) return undefined;
  const { kind, width } = layout;
  const extension = textMetadata(field.metadata).get(EXTENSION_NAME);
  if (kind !== 'fixed') return byteArrays(field, extension);
  const [first = 0, second = 0] = parameters.map(Number);
  switch (id) {
    case Type.Int:
      return integers(first, Boolean(second));
    case Type.FloatingPoint:
      if (width === 2) return fixedBytes(width, { logical_type: { FLOAT16: {} } });
      return { element: { type: width === 4 ? 'FLOAT' : 'DOUBLE' }, append: copied(width) };
    case Type.Decimal:
      return decimals(width, first, second);
    case Type.Date: {
      const append = width === 4 ? copied(width) : daysFromMilliseconds;
      const logical_type = { DATE: {} };
      return { element: { type: 'INT32', converted_type: 'DATE', logical_type }, append };
    }
    case Type.Time:
      return times(first, width);
    case Type.Timestamp:
      return timestamps(first, parameters[1] !== '');
    case Type.Duration:
      return integers(64, true);
    case Type.FixedSizeBinary:
      return fixedBytes(width, extension === 'arrow.uuid' ? { logical_type: { UUID: {} } } : {});
    default:
      return undefined;
  }
}

/** For values that were read from `element`, and are written as it again. Undefined if they cannot. */
export function storageLike(
  own: Storage,
  { type }: Field,
  element: SchemaElement,
): Storage | undefined {
  const length = physicalWidth(element);
  if (element.type === 'INT96') return { element, append: int96(Number(type.parameters[0])) };
  if (type.id === Type.Decimal && length) {
    const { width } = flatLayout(type)!;
    if (element.type === 'FIXED_LEN_BYTE_ARRAY')
      return { element, append: bigEndian(width, length) };
    const append = eachOf(
      (array) => array,
      (page, array, at) => page.appendBytes(bytesIn(array, 1, at * width, at * width + length)),
    );
    return length <= width ? { element, append } : undefined;
  }
  const isSame = element.type === own.element.type && length === physicalWidth(own.element);
  return isSame || type.id === Type.Null ? { element, append: own.append } : undefined;
}
