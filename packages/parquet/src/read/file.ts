// A file's footer, schema and column chunks together.
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import { isNoTensor } from '@tensorcat/core/internal';
import { forOnePass, windowOn, type Chunk } from './chunks.js';
import { readLayout, type Layout } from './columns.js';
import { openCursor } from './cursor.js';
import { readFooter, readGroups } from './footer.js';
import type { ParquetFile } from './types.js';

const ROWS_AT_ONCE = 2 ** 14;

/** Whether a read as microseconds fails, because some INT96 time is more precise. */
async function needsNanoseconds(chunks: Chunk[], options: ReadOptions): Promise<boolean> {
  try {
    for (const chunk of chunks) {
      const [cursor, fetch] = [openCursor(forOnePass(chunk)), windowOn(chunk.bytes, options)];
      for (let row = 0; row < chunk.rows; row += ROWS_AT_ONCE) {
        await cursor.read(row, Math.min(chunk.rows, row + ROWS_AT_ONCE), fetch);
      }
    }
    return false;
  } catch (error) {
    if (isNoTensor(error)) return true;
    throw error;
  }
}

export async function readFile(bytes: ByteSource, options: ReadOptions): Promise<ParquetFile> {
  const footer = await readFooter(bytes, options);
  async function withLayout(layout: Layout): Promise<ParquetFile> {
    const { starts, encoded, chunks } = await readGroups(bytes, footer, layout.leaves, options);
    return { starts, encoded, chunks, bytes, layout };
  }

  const file = await withLayout(await readLayout(bytes, footer));
  // INT96 has both the range of microseconds and the precision of nanoseconds, and no Arrow type
  // does. So the values decide, unless they are Spark's, which has only microseconds.
  if (footer.key_value_metadata?.some(({ key }) => key.startsWith('org.apache.spark.')))
    return file;
  const precise: number[] = [];
  for (const [index, chunks] of file.chunks.entries()) {
    if (chunks instanceof Error || chunks[0]?.leaf.element.type !== 'INT96') continue;
    if (await needsNanoseconds(chunks, options)) precise.push(index);
  }
  return precise.length > 0 ? withLayout(await readLayout(bytes, footer, precise)) : file;
}
