// The numbers of the zip format, from PKWARE's APPNOTE.TXT.

export const LOCAL_HEADER = { signature: 0x04034b50, bytes: 30 };
export const DESCRIPTOR = { signature: 0x08074b50 };
export const DIRECTORY_HEADER = { signature: 0x02014b50, bytes: 46 };
export const END_64 = { signature: 0x06064b50, bytes: 56 };
export const LOCATOR_64 = { signature: 0x07064b50, bytes: 20 };
export const END = { signature: 0x06054b50, bytes: 22 };

export const [STORED, DEFLATED] = [0, 8];
export const [ENCRYPTED_FLAG, DESCRIPTOR_FLAG, UTF8_FLAG] = [0x1, 0x8, 0x800];
export const ZIP64_FIELD = 1;
/** Stands in a 32-bit field whose value is in the Zip64 field. */
export const SEE_ZIP64 = 0xffffffff;

export const nameDecoder = new TextDecoder('utf-8', { ignoreBOM: true });

export type Field = [width: 2 | 4 | 8, value: number] | Uint8Array;

/** Little-endian numbers and plain bytes, end to end. */
export function packFields(...fields: Field[]): Uint8Array<ArrayBuffer> {
  const bytes: number[] = [];
  for (const field of fields) {
    if (field instanceof Uint8Array) for (const byte of field) bytes.push(byte);
    else for (let at = 0; at < field[0]; at++) bytes.push(Math.floor(field[1] / 256 ** at) % 256);
  }
  return new Uint8Array(bytes);
}

/** Whatever lies past the end reads as zero, so that damage fails a check and not the read. */
export function numberAt(bytes: Uint8Array, at: number, width: 2 | 4 | 8): number {
  let value = 0;
  for (let index = width - 1; index >= 0; index--) value = value * 256 + (bytes[at + index] ?? 0);
  return value;
}
