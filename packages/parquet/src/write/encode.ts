import {
  closingAfter,
  joinBytes,
  tableOfDataset,
  type TableDataset,
} from '@tensorcat/arrow/internal';
import { concatSources, type ByteSource, type Dataset, type TensorSource } from '@tensorcat/core';
import {
  borrow,
  byteSourceOf,
  fileError,
  giveBack,
  sourceFromBytes,
} from '@tensorcat/core/internal';
import { MAGIC } from '../format/structs.js';
import { crc32 } from '../read/node.js';
import { type Piece, type StoredRange } from './file.js';
import { checkOptions, type EncodeParquetOptions } from './options.js';
import { planFile, type Plan } from './plan.js';
import { filePieces, makesPages } from './table.js';

const BLOCK_BYTES = 2 ** 21;
const SMALL_PIECE_BYTES = 2 ** 12;

/** `sources` are what the bytes are read from. Sequential bytes can be iterated once. */
export type ParquetEncoding =
  | { kind: 'ranged'; bytes: ByteSource; sources: readonly TensorSource[] }
  | { kind: 'sequential'; bytes: AsyncIterable<Uint8Array>; sources: readonly TensorSource[] };

/** Joins ranges that adjoin, and small pieces of bytes. */
async function* fewerPieces(pieces: AsyncIterable<Piece>): AsyncGenerator<Piece> {
  let last: Piece | undefined;
  for await (const piece of pieces) {
    if (piece instanceof Uint8Array) {
      if (last instanceof Uint8Array && last.length + piece.length < SMALL_PIECE_BYTES) {
        last = joinBytes([last, piece]);
        continue;
      }
    } else if (last && 'to' in last && last.bytes === piece.bytes && last.to === piece.from) {
      last = { ...last, to: piece.to };
      continue;
    }
    if (last) yield last;
    last = piece;
    if (piece instanceof Uint8Array && piece.length >= SMALL_PIECE_BYTES) {
      last = undefined;
      yield piece;
    }
  }
  if (last) yield last;
}

/** The pieces in blocks of one size. Each is filled while the caller writes the one before it. */
async function* blocksOf(
  pieces: AsyncGenerator<Piece>,
  { signal, reuse }: EncodeParquetOptions,
): AsyncGenerator<Uint8Array> {
  let rest: StoredRange = { bytes: byteSourceOf(MAGIC), from: 0, to: 0 };
  async function fill(block: Uint8Array): Promise<Uint8Array> {
    let filled = 0;
    while (filled < block.length) {
      if (rest.from === rest.to) {
        const { done, value } = await pieces.next();
        if (done) break;
        rest = rangeOf(value);
      }
      const part = block.subarray(filled, filled + rest.to - rest.from);
      await rest.bytes.read(rest.from, part, { signal });
      rest.from += part.length;
      filled += part.length;
    }
    return block.subarray(0, filled);
  }
  const ring = reuse ? [borrow(BLOCK_BYTES), borrow(BLOCK_BYTES)] : [];
  let next = fill(ring[0] ?? new Uint8Array(BLOCK_BYTES));
  try {
    for (let count = 1, block = await next; block.length > 0; count++, block = await next) {
      next = fill(ring[count % 2] ?? new Uint8Array(BLOCK_BYTES));
      // Its failure is reported in turn, and must not count as unhandled until then.
      next.catch(() => undefined);
      yield block;
    }
  } finally {
    await pieces.return(undefined);
    await next.catch(() => undefined);
    ring.forEach(giveBack);
  }
}

function rangeOf(piece: Piece): StoredRange {
  if (!(piece instanceof Uint8Array)) return { ...piece };
  return { bytes: byteSourceOf(piece), from: 0, to: piece.length };
}

function sourceOf(bytes: ByteSource, from = 0, to = bytes.size): TensorSource {
  return sourceFromBytes({ dtype: 'uint8', shape: [to - from] }, bytes, from);
}

async function rangedFile(
  pieces: AsyncIterable<Piece>,
  { files }: Plan,
  { table }: TableDataset,
): Promise<ParquetEncoding> {
  const parts: TensorSource[] = [];
  const checksums: number[] = [];
  for await (const piece of pieces) {
    const { bytes, from, to } = rangeOf(piece);
    parts.push(sourceOf(bytes, from, to));
    if (piece instanceof Uint8Array) checksums.push(crc32(piece));
  }
  const { read, locate, shape } = concatSources(parts, { axis: 0, limits: false });
  // A resumed run knows by this that the same chunks are copied to the same places.
  const checksum = crc32(new Uint8Array(Int32Array.from(checksums).buffer));
  const options = { 'the checksum of the new footer': checksum };
  const footer = { ...parts.at(-1)!, derivedFrom: { operation: 'footer', options, inputs: [] } };
  return {
    kind: 'ranged',
    bytes: { size: shape[0]!, read, locate, context: table.context },
    sources: [...files.map(({ bytes }) => sourceOf(bytes)), footer],
  };
}

/**
 * A dataset's entries and metadata as a Parquet file, in bounded memory. Row groups of Parquet
 * inputs are copied as they are stored wherever that is possible. If all are, the file can be read
 * by range.
 *
 * @example
 * const { kind, bytes } = await encodeParquet(await joinTables(shards));
 */
export async function encodeParquet(
  dataset: Dataset,
  options: EncodeParquetOptions = {},
): Promise<ParquetEncoding> {
  checkOptions(options);
  if (dataset.entries.length === 0) {
    const problem = 'has no entries, and a Parquet file needs a column. Write Arrow.';
    throw fileError('UNSUPPORTED_FORMAT', dataset.name ?? 'The dataset', problem);
  }
  // Every reader takes a vector as a list, and not all of them know the extension type.
  const table = await tableOfDataset(dataset, { ...options, plainRank: 2 });
  const plan = await planFile(table, options);
  const pieces = fewerPieces(await filePieces(table, plan, options));
  if (plan.files.length > 0 && !makesPages(plan, options)) return rangedFile(pieces, plan, table);
  const bytes = closingAfter(blocksOf(pieces, options), table);
  return { kind: 'sequential', bytes, sources: table.table.tensors ?? [] };
}
