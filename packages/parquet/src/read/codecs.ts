// Each codec, as a function from one page's stored bytes to all of its decoded ones.
import {
  CODECS,
  createByteQueue,
  decodeLz4Block,
  SLACK_BYTES,
  viewOf,
  type Room,
} from '@tensorcat/arrow/internal';
import { TensorcatError } from '@tensorcat/core';
import { invalidFile } from '@tensorcat/core/internal';
import { readVarInt } from 'hyparquet/src/thrift.js';
import type { CompressionCodec } from 'hyparquet/src/types.js';
import { unsupported } from './errors.js';
import { nativeSnappy, nodeZlib } from './node.js';
import { decodeSnappy } from './snappy.js';

/** Less than this is decoded sooner than it is handed to another thread. */
const THREAD_BYTES = 2 ** 15;
const HARDLY_COMPRESSED = 0.97;
const HADOOP_HEADER_BYTES = 8;

/** Undefined, an error or another length all mean that the input is bad. */
type Decode = (
  input: Uint8Array,
  length: number,
  name?: string,
  room?: Uint8Array,
) => Promise<Uint8Array | undefined>;

async function collect(
  decode: (room: Room) => AsyncIterable<Uint8Array>,
  length: number,
): Promise<Uint8Array> {
  const output = new Uint8Array(length);
  let filled = 0;
  for await (const chunk of decode(() => output.subarray(filled))) {
    if (chunk.buffer !== output.buffer) output.set(chunk, filled);
    filled += chunk.length;
  }
  return output.subarray(0, filled);
}

/** Whether `decompress` does best with memory that the caller lends it. */
export function wantsRoom(codec: CompressionCodec, stored: number, decoded: number): boolean {
  return codec === 'SNAPPY' && stored > HARDLY_COMPRESSED * decoded;
}

const snappy: Decode = async (input, length, _name, room) => {
  const reader = { view: viewOf(input), offset: 0 };
  // The addon allocates whatever the data says that it needs.
  if (readVarInt(reader) !== length) return undefined;
  const isQuick = length < THREAD_BYTES || wantsRoom('SNAPPY', input.length, length);
  const native = isQuick ? undefined : nativeSnappy();
  // V8 frees a copy of its own much sooner than the addon's memory.
  if (native) return native.uncompress(input, { copyOutputData: true });
  const output = room?.subarray(0, length) ?? new Uint8Array(length);
  return decodeSnappy(input, reader.offset, output) ? output : undefined;
};

function framed(codec: keyof typeof CODECS): Decode {
  return async (input, length, name) => {
    const decode = await CODECS[codec].load();
    const stored = createByteQueue([input], name);
    return collect((room) => decode(stored, length, () => undefined, room), length);
  };
}

function zlibOr(method: 'gunzip' | 'brotliDecompress', portable: Decode): Decode {
  return (input, length) => {
    const zlib = nodeZlib();
    if (!zlib) return portable(input, length);
    // One chunk holds it all, so that nothing is joined afterwards.
    const options = { maxOutputLength: length, chunkSize: length + 64 };
    const decode: typeof zlib.gunzip = zlib[method];
    return new Promise((resolve) =>
      decode(input, options, (error, output) => resolve(error ? undefined : output)),
    );
  };
}

const lz4Raw: Decode = async (input, length) => {
  const output = new Uint8Array(length + SLACK_BYTES);
  return decodeLz4Block(input, output, 0, length) === length
    ? output.subarray(0, length)
    : undefined;
};

/** Blocks, each behind its decoded and stored lengths. */
function hadoopLz4(input: Uint8Array, length: number): Uint8Array | undefined {
  const output = new Uint8Array(length + SLACK_BYTES);
  const view = viewOf(input);
  let filled = 0;
  for (let at = 0; at + HADOOP_HEADER_BYTES <= input.length;) {
    const end = filled + view.getUint32(at);
    const start = at + HADOOP_HEADER_BYTES;
    at = start + view.getUint32(at + 4);
    if (end > length) return undefined;
    filled = decodeLz4Block(input.subarray(start, at), output, filled, end);
    if (filled !== end) return undefined;
  }
  return filled === length ? output.subarray(0, length) : undefined;
}

/** `mostExpansion` is the most that one stored byte can stand for. */
const DECODERS: Partial<Record<CompressionCodec, { mostExpansion: number; decode: Decode }>> = {
  SNAPPY: { mostExpansion: 22, decode: snappy },
  ZSTD: { mostExpansion: CODECS.zstd.mostExpansion, decode: framed('zstd') },
  LZ4_RAW: { mostExpansion: CODECS.lz4.mostExpansion, decode: lz4Raw },
  LZ4: {
    mostExpansion: CODECS.lz4.mostExpansion,
    // Writers have given this name to Hadoop's framing, to a bare block and to LZ4's own frames.
    decode: async (input, length, name) =>
      hadoopLz4(input, length) ??
      (await lz4Raw(input, length)) ??
      framed('lz4')(input, length, name),
  },
  GZIP: {
    mostExpansion: 1032,
    decode: zlibOr('gunzip', async (input, length) => {
      const stream = new Blob([input.slice()])
        .stream()
        .pipeThrough(new DecompressionStream('gzip'));
      return collect(() => chunksOf(stream), length);
    }),
  },
  BROTLI: {
    mostExpansion: Infinity,
    decode: zlibOr('brotliDecompress', async (input, length) =>
      (await import('hyparquet-compressors')).decompressBrotli(input, length),
    ),
  },
};

/** Safari's streams are not iterable. */
async function* chunksOf(stream: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
}

/** Gives new memory, part of `room`, or `input` if it is not compressed. `what` names the page. */
export async function decompress(
  file: { name?: string },
  what: string,
  codec: CompressionCodec,
  input: Uint8Array,
  length: number,
  room?: Uint8Array,
): Promise<Uint8Array> {
  if (length === 0) return new Uint8Array(0);
  if (codec === 'UNCOMPRESSED' && input.length === length) return input;
  const decoder = DECODERS[codec];
  if (!decoder && codec !== 'UNCOMPRESSED') {
    throw unsupported(file, `pages compressed with ${codec ?? 'an unknown codec'}`);
  }
  const output =
    decoder && length <= decoder.mostExpansion * input.length
      ? await decoder.decode(input, length, file.name, room).catch(keepOwnError)
      : undefined;
  if (output?.length !== length) throw invalidFile(file, `${what} cannot be decompressed`);
  // A Buffer's methods are slower, and its `slice` does not copy.
  return new Uint8Array(output.buffer, output.byteOffset, length);
}

function keepOwnError(error: unknown): undefined {
  if (error instanceof TensorcatError) throw error;
  return undefined;
}
