// Lays out a file: it gives each page and copied chunk its place, and ends with the footer.
import { TensorcatError, type ByteSource } from '@tensorcat/core';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { MAX_CHUNKS, MAX_FOOTER_BYTES } from '../format/limits.js';
import {
  FileMetaData,
  MAGIC,
  OffsetIndex,
  RowGroup,
  type ColumnChunk,
  type ColumnMetaData,
} from '../format/structs.js';
import { decode, encode } from '../format/thrift.js';
import {
  AHEAD,
  packPage,
  type Compressor,
  type PackedPage,
  type PlainPage,
} from './compressors.js';

export interface StoredRange {
  bytes: ByteSource;
  from: number;
  to: number;
}

/**
 * A part of the output: bytes of its own, or a range of an input. The body of a page may
 * change once the next piece is asked for.
 */
export type Piece = Uint8Array | StoredRange;

interface PlacedPage {
  offset: number;
  /** Both include its header. */
  storedBytes: number;
  plainBytes: number;
}

export interface WrittenChunk {
  meta: ColumnMetaData;
  offsetIndex?: OffsetIndex;
  columnIndex?: StoredRange;
  bloomFilter?: StoredRange;
}

/** What goes into the file next. A chunk follows its pages or its range, and a group its chunks. */
export type Step =
  | { kind: 'page'; page: Promise<PackedPage>; heldBytes: number }
  | { kind: 'range'; range: StoredRange }
  | { kind: 'chunk'; describe(start: number, pages: PlacedPage[]): WrittenChunk }
  | { kind: 'group'; rows: number; sorting?: Uint8Array };

export function pageStep(page: PlainPage, compressor: Compressor): Step {
  return { kind: 'page', page: packPage(page, compressor), heldBytes: page.body.length };
}

export interface FileWriter {
  /** The last few steps wait for the next call, so that their pages are compressed meanwhile. */
  add(steps: AsyncIterable<Step>): AsyncGenerator<Piece>;
  end(footer: Omit<FileMetaData, 'num_rows' | 'row_groups'>): AsyncGenerator<Piece>;
}

/** Pieces that follow all the row groups. Until the end, their offsets count from their own start. */
interface Section {
  size: number;
  ranges: StoredRange[];
}

function lengthOf(range: StoredRange): number {
  return range.to - range.from;
}

function addTo(section: Section, range?: StoredRange): [offset?: number, length?: number] {
  if (!range) return [];
  const last = section.ranges.at(-1);
  if (last?.bytes === range.bytes && last.to === range.from) last.to = range.to;
  else section.ranges.push({ ...range });
  section.size += lengthOf(range);
  return [section.size - lengthOf(range), lengthOf(range)];
}

export function tooManyChunks(): TensorcatError {
  const message =
    `The Parquet file would have too many row groups: it can list ${MAX_CHUNKS} column chunks, ` +
    `in a footer of ${MAX_FOOTER_BYTES / 2 ** 20} MiB. Raise \`batchRows\` or \`batchBytes\`.`;
  return new TensorcatError('LIMIT_EXCEEDED', message, { limit: MAX_CHUNKS });
}

/** The sizes of a chunk that is made of these pages. */
export function sizesOf(
  pages: readonly PlacedPage[],
): Pick<ColumnMetaData, 'total_compressed_size' | 'total_uncompressed_size'> {
  return {
    total_uncompressed_size: pages.reduce((sum, { plainBytes }) => sum + plainBytes, 0),
    total_compressed_size: pages.reduce((sum, { storedBytes }) => sum + storedBytes, 0),
  };
}

/** The caller writes `MAGIC` first. `paths` are those of the leaves. */
export function createFileWriter(paths: readonly Uint8Array[][]): FileWriter {
  const waiting: Step[] = [];
  const ahead = { pages: 0, bytes: 0 };
  /** The Thrift of the row groups, end to end, and where each ends. */
  const groups = new ByteWriter();
  const ends: number[] = [];
  const filters: Section = { size: 0, ranges: [] };
  const columnIndexes: Section = { size: 0, ranges: [] };
  const offsetIndexes = new ByteWriter();
  let [at, chunkStart, groupStart, rows] = [MAGIC.length, MAGIC.length, MAGIC.length, 0];
  let pages: PlacedPage[] = [];
  let chunks: ColumnChunk[] = [];

  function endChunk({ meta, offsetIndex, columnIndex, bloomFilter }: WrittenChunk): void {
    const chunk: ColumnChunk = { file_offset: 0, meta_data: meta };
    meta.path_in_schema = paths[chunks.length];
    [meta.bloom_filter_offset, meta.bloom_filter_length] = addTo(filters, bloomFilter);
    if (offsetIndex) {
      [chunk.column_index_offset, chunk.column_index_length] = addTo(columnIndexes, columnIndex);
      chunk.offset_index_offset = offsetIndexes.offset;
      OffsetIndex.write(offsetIndexes, offsetIndex);
      chunk.offset_index_length = offsetIndexes.offset - chunk.offset_index_offset;
    }
    chunks.push(chunk);
    [chunkStart, pages] = [at, []];
  }

  function endGroup(num_rows: number, sorting_columns?: Uint8Array): void {
    if ((ends.length + 1) * paths.length > MAX_CHUNKS) throw tooManyChunks();
    const sizes = chunks.map(({ meta_data }) => meta_data!.total_uncompressed_size);
    RowGroup.write(groups, {
      columns: chunks,
      total_byte_size: sizes.reduce((sum, size) => sum + size, 0),
      num_rows,
      sorting_columns,
      file_offset: groupStart,
      total_compressed_size: at - groupStart,
    });
    ends.push(groups.offset);
    rows += num_rows;
    [groupStart, chunks] = [at, []];
  }

  /** Takes steps in order, and waits for a page only while `mustWait` says so. */
  async function* drain(mustWait: () => boolean): AsyncGenerator<Piece> {
    while (waiting.length > 0 && (waiting[0]!.kind !== 'page' || mustWait())) {
      const step = waiting.shift()!;
      if (step.kind === 'chunk') endChunk(step.describe(chunkStart, pages));
      else if (step.kind === 'group') endGroup(step.rows, step.sorting);
      else if (step.kind === 'range') {
        at += lengthOf(step.range);
        yield step.range;
      } else {
        const { header, body, plainBytes, release } = await step.page;
        const storedBytes = header.length + body.length;
        pages.push({ offset: at, storedBytes, plainBytes: header.length + plainBytes });
        at += storedBytes;
        ahead.pages--;
        ahead.bytes -= step.heldBytes;
        yield* [header, body];
        release?.();
      }
    }
  }

  function withFinalOffsets(encoded: Uint8Array): Uint8Array {
    if (filters.size + offsetIndexes.offset === 0) return encoded;
    const group = decode(RowGroup, encoded);
    for (const chunk of group.columns) {
      const meta = chunk.meta_data!;
      if (meta.bloom_filter_offset !== undefined) meta.bloom_filter_offset += at;
      if (chunk.column_index_offset !== undefined) chunk.column_index_offset += at + filters.size;
      if (chunk.offset_index_offset === undefined) continue;
      chunk.offset_index_offset += at + filters.size + columnIndexes.size;
    }
    return encode(RowGroup, group);
  }

  const isFull = (): boolean =>
    ahead.pages > AHEAD.pages || ahead.bytes > AHEAD.bytes || waiting.length > AHEAD.steps;

  return {
    async *add(steps) {
      for await (const step of steps) {
        waiting.push(step);
        if (step.kind === 'page') {
          ahead.pages++;
          ahead.bytes += step.heldBytes;
        }
        yield* drain(isFull);
      }
    },
    async *end(parts) {
      yield* drain(() => true);
      yield* [...filters.ranges, ...columnIndexes.ranges, offsetIndexes.getBytes()];
      const listed = groups.getBytes();
      const row_groups = ends.map((end, nth) =>
        withFinalOffsets(listed.subarray(ends[nth - 1] ?? 0, end)),
      );
      const footer = new ByteWriter(listed.length + 2 ** 16);
      // parquet.thrift asks every writer for version 1, whatever features the file uses.
      FileMetaData.write(footer, { ...parts, version: 1, num_rows: rows, row_groups });
      if (footer.offset > MAX_FOOTER_BYTES) throw tooManyChunks();
      footer.appendUint32(footer.offset);
      footer.appendBytes(MAGIC);
      yield footer.getBytes();
    },
  };
}
