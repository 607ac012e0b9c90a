// What Node adds, found without an import that a bundler would follow. Undefined in a browser.
import type * as Zlib from 'node:zlib';
import portable from 'crc-32';

export interface Snappy {
  compress(input: Uint8Array, options: { copyOutputData: boolean }): Promise<Uint8Array>;
  uncompress(input: Uint8Array, options: { copyOutputData: boolean }): Promise<Uint8Array>;
}

export function nodeZlib(): typeof Zlib | undefined {
  return globalThis.process?.getBuiltinModule?.('node:zlib');
}

/** gzip's CRC-32, signed as a page's header has it. Zlib's is quicker. */
export function crc32(bytes: Uint8Array): number {
  return (nodeZlib()?.crc32 ?? portable.buf)(bytes) | 0;
}

let loaded: { snappy?: Snappy } | undefined;

/** The optional `snappy` addon. Undefined too where it is not installed, or does not load. */
export function nativeSnappy(): Snappy | undefined {
  try {
    loaded ??= {
      snappy: process.getBuiltinModule('node:module').createRequire(import.meta.url)('snappy'),
    };
  } catch {
    loaded = {};
  }
  return loaded.snappy;
}
