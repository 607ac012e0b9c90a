// The footer, and where it says that each column chunk is.
import { viewOf } from '@tensorcat/arrow/internal';
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import {
  fileError,
  invalidFile,
  isCount,
  limitExceeded,
  readBytes,
  withFields,
} from '@tensorcat/core/internal';
import { MAX_CHUNKS, MAX_FOOTER_BYTES } from '../format/limits.js';
import {
  FileMetaData,
  RowGroup,
  SizeStatistics,
  type ColumnChunk,
  type ColumnMetaData,
} from '../format/structs.js';
import { decode } from '../format/thrift.js';
import type { Chunk } from './chunks.js';
import type { Leaf } from './columns.js';
import { encrypted, parsing, unsupported } from './errors.js';

const MAGIC = 'PAR1';
const ENCRYPTED_MAGIC = 'PARE';
/** The footer's length, and the magic. */
const TRAILER_BYTES = 8;
const TAIL_BYTES = 2 ** 16;
/** parquet-mr before 1.2.9 left this header out of a chunk's size (PARQUET-816). */
const DICTIONARY_HEADER_BYTES = 100;

export interface Footer extends FileMetaData {
  /** Where it starts in the file. */
  at: number;
}

/** The row groups that have rows. */
export interface Groups {
  /** The first row of each, and then the number of rows. */
  starts: number[];
  /** The Thrift of each, for a copy. */
  encoded: Uint8Array[];
  /** For each leaf, one chunk for each group, or the reason that they cannot be read. */
  chunks: (Chunk[] | Error)[];
}

export function chunksFor({ chunks }: Groups, { index }: Leaf): Chunk[] {
  const own = chunks[index]!;
  if (own instanceof Error) throw own;
  return own;
}

const latin1 = new TextDecoder('latin1');

export async function readFooter(bytes: ByteSource, options: ReadOptions): Promise<Footer> {
  const tail = await readTail(bytes, Math.min(bytes.size, TAIL_BYTES), options);
  const magic = latin1.decode(tail.subarray(-MAGIC.length));
  if (magic === ENCRYPTED_MAGIC) throw encrypted(bytes, 'its footer');
  if (magic !== MAGIC || bytes.size < MAGIC.length + TRAILER_BYTES) {
    const problem =
      'does not end with a Parquet footer: it is truncated, or other bytes follow it. ' +
      'Copy it again, or wait for its writer to finish.';
    throw fileError('TRUNCATED_FILE', bytes, problem);
  }
  const length = viewOf(tail).getUint32(tail.length - TRAILER_BYTES, true);
  const at = bytes.size - TRAILER_BYTES - length;
  if (at < MAGIC.length) throw invalidFile(bytes, 'its footer is longer than the file');
  if (length > MAX_FOOTER_BYTES) {
    throw limitExceeded(bytes, `a footer of ${length} bytes`, MAX_FOOTER_BYTES);
  }
  const wanted = length + TRAILER_BYTES;
  const whole = wanted > tail.length ? await readTail(bytes, wanted, options) : tail.slice(-wanted);
  const footer = parsing(bytes, 'its footer', () =>
    decode(FileMetaData, whole.subarray(0, length)),
  );
  return withFields(footer, { at });
}

function readTail(bytes: ByteSource, length: number, options: ReadOptions): Promise<Uint8Array> {
  return readBytes(bytes, bytes.size - length, length, options);
}

/** Whether parquet-mr before that version wrote it. As in Arrow C++, no version counts as 0. */
export function isOlderParquetMr(
  { created_by = '' }: Pick<Footer, 'created_by'>,
  version: string,
): boolean {
  const found = /^parquet-mr(?: version ([\d.]+)|\s*$)/.exec(created_by);
  return found !== null && (found[1] ?? '0').localeCompare(version, 'en', { numeric: true }) < 0;
}

/** Where a column chunk's first page is. Some writers give 0 for a page that they do not have. */
function chunkStart({ dictionary_page_offset = 0, data_page_offset }: ColumnMetaData): number {
  const given = [dictionary_page_offset, data_page_offset].filter((offset) => offset > 0);
  return given.length > 0 ? Math.min(...given) : 0;
}

/** The end of its pages, its Bloom filter or its page index, whichever is last. */
function endOf({ meta_data: meta, ...chunk }: ColumnChunk): number {
  if (!meta || chunk.file_path) return 0;
  return Math.max(
    chunkStart(meta) + meta.total_compressed_size,
    (meta.bloom_filter_offset ?? 0) + (meta.bloom_filter_length ?? 0),
    (chunk.column_index_offset ?? 0) + (chunk.column_index_length ?? 0),
    (chunk.offset_index_offset ?? 0) + (chunk.offset_index_length ?? 0),
  );
}

function plainBytesOf({ total_uncompressed_size, size_statistics }: ColumnMetaData): number {
  const sizes = size_statistics && decode(SizeStatistics, size_statistics);
  return Math.max(0, total_uncompressed_size, sizes?.unencoded_byte_array_data_bytes ?? 0);
}

export async function readGroups(
  bytes: ByteSource,
  footer: Footer,
  leaves: readonly Leaf[],
  options: ReadOptions,
): Promise<Groups> {
  const total = footer.row_groups.length * leaves.length;
  if (total > MAX_CHUNKS) {
    const remedy = 'Write it again with larger row groups.';
    throw limitExceeded(bytes, `${total} column chunks`, MAX_CHUNKS, remedy);
  }
  const disagrees = (what: string): Error =>
    invalidFile(bytes, `its footer does not agree with itself on ${what}`);
  const padding = isOlderParquetMr(footer, '1.2.9') ? DICTIONARY_HEADER_BYTES : 0;
  const chunks = leaves.map((): Chunk[] => []);
  const problems: (Error | undefined)[] = [];
  const [starts, encoded]: [number[], Uint8Array[]] = [[0], []];
  let end = MAGIC.length;

  /** Gives the reason if the chunk cannot be read. The other columns still can. */
  function addChunk(leaf: Leaf, stored: ColumnChunk, rows: number): Error | undefined {
    const { meta_data: meta, crypto_metadata, file_path } = stored;
    if (crypto_metadata) return encrypted(bytes, leaf.label);
    if (file_path) return unsupported(bytes, 'its values in other files');
    if (!meta || meta.type !== leaf.element.type) return disagrees(leaf.label);
    const before = chunks[leaf.index]!.at(-1);
    const [first, count] = [before ? before.first + before.count : 0, meta.num_values];
    const fits = leaf.depth === 0 ? count === rows : isCount(first + count) && count >= rows;
    if (!fits || meta.total_compressed_size < 0) return disagrees(leaf.label);
    const start = chunkStart(meta);
    chunks[leaf.index]!.push({
      bytes,
      leaf,
      codec: meta.codec,
      start,
      end: Math.min(footer.at, start + meta.total_compressed_size + padding),
      plainBytes: plainBytesOf(meta),
      hasNulls: Boolean(meta.statistics?.null_count),
      firstRow: starts.at(-1)!,
      rows,
      first,
      count,
      dictionary: undefined,
      walk: undefined,
    });
    return undefined;
  }

  parsing(bytes, 'its footer', () => {
    for (const group of footer.row_groups) {
      const { columns, num_rows: rows } = decode(RowGroup, group);
      const next = starts.at(-1)! + rows;
      if (rows < 0 || !isCount(next) || columns.length !== leaves.length) {
        throw disagrees('its row groups');
      }
      for (const chunk of columns) end = Math.max(end, endOf(chunk));
      if (rows === 0) continue;
      for (const leaf of leaves)
        problems[leaf.index] ??= addChunk(leaf, columns[leaf.index]!, rows);
      starts.push(next);
      // A view would keep the whole footer in memory, of which one row group is the lesser part.
      encoded.push(footer.row_groups.length === 1 ? group.slice() : group);
    }
  });
  // Early versions of parquet-rs left the total at 0, and readers go by the row groups.
  if (footer.num_rows !== 0 && footer.num_rows !== starts.at(-1)) throw disagrees('its rows');
  if (end > footer.at) throw invalidFile(bytes, 'its footer lists data that is not in the file');
  await checkAlone(bytes, footer.at - end, options);
  // Copies have no spare room, which counts in a join of many thousand files.
  const stored = chunks.map((own, index) => problems[index] ?? own.slice());
  return { starts: starts.slice(), encoded: encoded.slice(), chunks: stored };
}

/**
 * After `cat a b`, the offsets in b's footer point into a. The bytes that the footer does not
 * account for are then about as many as a has, so that is where the two would meet.
 */
async function checkAlone(bytes: ByteSource, unlisted: number, read: ReadOptions): Promise<void> {
  if (unlisted < MAGIC.length + TRAILER_BYTES) return;
  const end = unlisted + MAGIC.length;
  const start = Math.max(0, end - TAIL_BYTES);
  const text = latin1.decode(await readBytes(bytes, start, end - start, read));
  if (!text.includes(MAGIC + MAGIC)) return;
  const problem =
    'is several Parquet files end to end, which is not a Parquet file. Give each as an input of its own.';
  throw fileError('INVALID_FILE', bytes, problem);
}
