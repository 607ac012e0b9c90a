// Each codec, as a function from a page's bytes to those that are stored.
import { CODECS, joinBytes } from '@tensorcat/arrow/internal';
import { snappyCompress } from './snappy.js';
import { PageHeader } from '../format/structs.js';
import { encode } from '../format/thrift.js';
import { crc32, nativeSnappy } from '../read/node.js';
import { COMPRESSIONS, type ParquetCompression } from './options.js';

/** How much may wait for its turn in the file. Those pages are compressed at the same time. */
export const AHEAD = { pages: 16, bytes: 2 ** 23, steps: 2 ** 10 };

/** Less than this is compressed sooner than it is handed to another thread. */
const THREAD_BYTES = 2 ** 15;

/** `compress` may keep the page, and read it until its promise settles. */
export interface Compressor {
  codec: (typeof COMPRESSIONS)[ParquetCompression];
  compress(this: void, page: Uint8Array): Promise<Uint8Array>;
}

export interface PlainPage {
  header: Omit<PageHeader, 'uncompressed_page_size' | 'compressed_page_size'>;
  /** The levels of a version 2 page, which are never compressed. */
  levels?: Uint8Array;
  body: Uint8Array;
}

export interface PackedPage {
  header: Uint8Array;
  body: Uint8Array;
  /** Of the body. */
  plainBytes: number;
  /** Gives back the memory of the body, once that has been written. */
  release?: () => void;
}

export const UNCOMPRESSED: Compressor = { codec: 'UNCOMPRESSED', compress: async (page) => page };

async function gzip(page: Uint8Array): Promise<Uint8Array> {
  const packed = new Blob([page.slice()]).stream().pipeThrough(new CompressionStream('gzip'));
  return new Uint8Array(await new Response(packed).arrayBuffer());
}

async function snappy(page: Uint8Array): Promise<Uint8Array> {
  const native = page.length >= THREAD_BYTES ? nativeSnappy() : undefined;
  return native?.compress(page, { copyOutputData: true }) ?? snappyCompress(page);
}

export async function loadCompressor(name: ParquetCompression = 'snappy'): Promise<Compressor> {
  const codec = COMPRESSIONS[name];
  if (name === 'none') return UNCOMPRESSED;
  if (name === 'snappy' || name === 'gzip') return { codec, compress: { snappy, gzip }[name] };
  return { codec, compress: (await CODECS[name].loadEncoders()).block };
}

/** Starts to compress the page, on another thread where the codec can. */
export function packPage(
  page: PlainPage | Promise<PlainPage>,
  { compress }: Compressor,
): Promise<PackedPage> {
  const packed = Promise.resolve(page).then(async ({ header, levels, body: plain }) => {
    const body = levels ? joinBytes([levels, await compress(plain)]) : await compress(plain);
    const plainBytes = plain.length + (levels?.length ?? 0);
    const sizes = { uncompressed_page_size: plainBytes, compressed_page_size: body.length };
    const encoded = encode(PageHeader, { ...header, ...sizes, crc: crc32(body) });
    return { header: encoded, body, plainBytes };
  });
  // Its failure is reported in turn, and must not count as unhandled until then.
  packed.catch(() => undefined);
  return packed;
}
