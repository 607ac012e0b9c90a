// Thrift's compact protocol. Each type of value is a `Codec` that reads and writes it. hyparquet's
// reader forgets the types of numbers and allocates whatever a list claims, so it is not used.
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { MAX_LIST_ITEMS, MAX_NESTING } from './limits.js';

const [TRUE, FALSE, I8, I32, I64, DOUBLE, BINARY, LIST, STRUCT] = [1, 2, 3, 5, 6, 7, 8, 9, 12];
const LONG_LIST = 15;

export interface Reader {
  bytes: Uint8Array;
  at: number;
}

export interface Codec<T> {
  /** The protocol's number for the type. */
  type: number;
  read(reader: Reader, type: number): T;
  write(writer: ByteWriter, value: T): void;
}

export type ValueOf<C> = C extends Codec<infer T> ? T : never;

/** The bytes end within a value. */
export class EndsEarly extends RangeError {}

/** The message says what there is too much of. */
export class OverLimit extends RangeError {
  constructor(
    what: string,
    readonly limit: number,
  ) {
    super(what);
  }
}

function readByte(reader: Reader): number {
  const byte = reader.bytes[reader.at++];
  if (byte === undefined) throw new EndsEarly();
  return byte;
}

function advance(reader: Reader, length: number): number {
  if (length > reader.bytes.length - reader.at) throw new EndsEarly();
  return (reader.at += length);
}

function readVarint(reader: Reader): number {
  let value = 0;
  for (let scale = 1; scale < 2 ** 70; scale *= 128) {
    const byte = readByte(reader);
    value += (byte & 127) * scale;
    if (byte < 128) return value;
  }
  throw new RangeError('A number has no end.');
}

function writeVarint(writer: ByteWriter, value: number): void {
  for (; value >= 128; value = Math.floor(value / 128)) writer.appendUint8((value % 128) + 128);
  writer.appendUint8(value);
}

function readListHeader(reader: Reader): { type: number; count: number } {
  const header = readByte(reader);
  const count = header >> 4 === LONG_LIST ? readVarint(reader) : header >> 4;
  if (count > reader.bytes.length - reader.at) throw new EndsEarly();
  return { type: header & 15, count };
}

/** A boolean field has no bytes of its own: its header holds its value. */
function skipField(reader: Reader, type: number, depth: number): void {
  if (type > FALSE) skip(reader, type, depth);
}

function skip(reader: Reader, type: number, depth: number): void {
  if (depth > MAX_NESTING) throw new OverLimit('too many levels of nesting', MAX_NESTING);
  if (type === STRUCT) {
    for (let header = readByte(reader); (header & 15) !== 0; header = readByte(reader)) {
      if (header >> 4 === 0) readVarint(reader);
      skipField(reader, header & 15, depth + 1);
    }
  } else if (type === LIST) {
    const items = readListHeader(reader);
    for (let left = items.count; left > 0; left--) skip(reader, items.type, depth + 1);
  } else if (type === BINARY) advance(reader, readVarint(reader));
  else if (type === DOUBLE) advance(reader, 8);
  else if (type > I8 && type <= I64) readVarint(reader);
  else if (type >= TRUE && type <= I8) advance(reader, 1);
  else throw new RangeError('Parquet uses no such type.');
}

/** Exact up to 2^52, which is more than any size or count in a file. */
function integer(type: number): Codec<number> {
  return {
    type,
    read(reader) {
      const zigzag = readVarint(reader);
      const value = zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
      // V8 then stores a small number within its object.
      return (value | 0) === value ? value | 0 : value;
    },
    write: (writer, value) => writeVarint(writer, value < 0 ? -2 * value - 1 : 2 * value),
  };
}

/** A value that is not decoded: a view of its bytes, which can be written again. */
function undecoded(type: number): Codec<Uint8Array> {
  return {
    type,
    read(reader) {
      const start = reader.at;
      skip(reader, type, 0);
      return reader.bytes.subarray(start, reader.at);
    },
    write: (writer, bytes) => writer.appendBytes(bytes),
  };
}

export function mapped<A, B>(codec: Codec<A>, from: (a: A) => B, to: (b: B) => A): Codec<B> {
  return {
    type: codec.type,
    read: (reader, type) => from(codec.read(reader, type)),
    write: (writer, value) => codec.write(writer, to(value)),
  };
}

export const i8: Codec<number> = { type: I8, read: readByte, write: (to, n) => to.appendUint8(n) };
export const i32 = integer(I32);
export const i64 = integer(I64);
export const rawList = undecoded(LIST);
export const rawStruct = undecoded(STRUCT);

/** For a field of a struct. */
export const bool: Codec<boolean> = {
  type: TRUE,
  read: (_reader, type) => type === TRUE,
  write: () => undefined,
};

export const binary: Codec<Uint8Array> = {
  type: BINARY,
  read(reader) {
    const length = readVarint(reader);
    return reader.bytes.subarray(reader.at, advance(reader, length));
  },
  write(writer, bytes) {
    writeVarint(writer, bytes.length);
    writer.appendBytes(bytes);
  },
};

const [decoder, encoder] = [new TextDecoder('utf-8', { ignoreBOM: true }), new TextEncoder()];

export const text = mapped(
  binary,
  (bytes) => decoder.decode(bytes),
  (value) => encoder.encode(value),
);

/** A number that has no name yet is read as its digits, and so is written back as it was. */
export function enumOf<T extends string>(names: readonly T[]): Codec<T> {
  return mapped(
    i32,
    (number) => names[number] ?? (String(number) as T),
    (name) => (names.includes(name) ? names.indexOf(name) : Number(name)),
  );
}

export function list<T>(item: Codec<T>, what = 'items', limit = MAX_LIST_ITEMS): Codec<T[]> {
  return {
    type: LIST,
    read(reader) {
      const { type, count } = readListHeader(reader);
      if (count > limit) throw new OverLimit(`a list of ${count} ${what}`, limit);
      if (count > 0 && type !== item.type) throw new RangeError('A list has another type.');
      const items: T[] = [];
      while (items.length < count) items.push(item.read(reader, type));
      return items;
    },
    write(writer, items) {
      writer.appendUint8((Math.min(items.length, LONG_LIST) << 4) | item.type);
      if (items.length >= LONG_LIST) writeVarint(writer, items.length);
      for (const value of items) item.write(writer, value);
    },
  };
}

type Fields<T> = { [Name in keyof T]: [id: number, codec: Codec<T[Name]>] };
type Struct<T, Needed extends keyof T> = Partial<T> & Pick<T, Needed>;

/** As Thrift's own readers do, it skips a field that it does not know or that has another type. */
export function struct<T, Needed extends keyof T & string = never>(
  fields: Fields<T>,
  required: Needed[] = [],
): Codec<Struct<T, Needed>> {
  const known = Object.entries<[number, Codec<unknown>]>(fields).map(([name, [id, codec]]) => ({
    name,
    id,
    codec,
  }));
  const byId = new Map(known.map((field) => [field.id, field]));
  return {
    type: STRUCT,
    read(reader) {
      const value: Record<string, unknown> = {};
      for (let id = 0, header = readByte(reader); (header & 15) !== 0; header = readByte(reader)) {
        id = header >> 4 === 0 ? i32.read(reader, I32) : id + (header >> 4);
        const [type, field] = [header & 15, byId.get(id)];
        if (field?.codec.type !== (type === FALSE ? TRUE : type)) skipField(reader, type, 0);
        else value[field.name] = field.codec.read(reader, type);
      }
      if (!required.every((name) => name in value)) throw new RangeError('A field is missing.');
      return value as Struct<T, Needed>;
    },
    write(writer, value) {
      let last = 0;
      for (const { name, id, codec } of known) {
        const field = (value as Record<string, unknown>)[name];
        if (field === undefined) continue;
        const type = field === false ? FALSE : codec.type;
        writer.appendUint8(id - last > 15 ? type : ((id - last) << 4) | type);
        if (id - last > 15) i32.write(writer, id);
        codec.write(writer, field);
        last = id;
      }
      writer.appendUint8(0);
    },
  };
}

export function decode<T>(codec: Codec<T>, bytes: Uint8Array): T {
  return codec.read({ bytes, at: 0 }, codec.type);
}

export function encode<T>(codec: Codec<T>, value: T): Uint8Array {
  const writer = new ByteWriter(64);
  codec.write(writer, value);
  return writer.getBytes();
}
