// A table's bytes in Arrow IPC, in one pass and in bounded memory.
import type { Dataset, ReadOptions } from '@tensorcat/core';
import { coalesceChunks, contextOf } from '@tensorcat/core/internal';
import type { TableFormat } from '../ipc/encode.js';
import { tableFormat } from '../tensor/write/framing.js';
import {
  checkBatchOptions,
  expectCuts,
  keepsBatches,
  outputBatches,
  type BatchOptions,
} from './batches.js';
import { checkByteOrder } from './columns.js';
import { planDictionaries, type DictionaryPlan } from './dictionaries.js';
import {
  codecOf,
  createMessageWriter,
  type MessageOptions,
  type MessageWriter,
} from './messages.js';
import { closingAfter, tableOfDataset } from './of-dataset.js';
import type { Table, TableDataset } from './table.js';

/** For tensors, which have no batches of their own. A reader decodes a compressed batch whole. */
const BATCH_BYTES = { plain: 2 ** 30, compressed: 2 ** 24 };

export interface EncodeTableOptions extends BatchOptions, MessageOptions {
  /** Default "file". */
  format?: TableFormat;
  /** Tensors become one fixed-size list for each axis, with no extension type. */
  plainList?: boolean;
  /** Each chunk is then valid only until the next, which saves memory. */
  reuse?: boolean;
}

/**
 * Encodes the dataset's entries and metadata. Resolves once every header is checked. The chunks can
 * be iterated once.
 */
export async function encodeTable(
  dataset: Dataset,
  options: EncodeTableOptions = {},
): Promise<AsyncIterable<Uint8Array>> {
  return encodeDatasetTable(await tableOfDataset(dataset, options), options);
}

/** As `encodeTable`, for what `tableOfDataset` gave. It is closed when the chunks end. */
export async function encodeDatasetTable(
  dataset: TableDataset,
  given: EncodeTableOptions,
): Promise<AsyncIterable<Uint8Array>> {
  const format = tableFormat(given.format);
  checkBatchOptions(given);
  const batchBytes = BATCH_BYTES[codecOf(given) ? 'compressed' : 'plain'];
  const { table } = dataset;
  const options = keepsBatches(given) && table.isUnbatched ? { ...given, batchBytes } : given;
  checkByteOrder({ name: dataset.name, schema: table.schema });
  if (!keepsBatches(options))
    await expectCuts(table, { from: 0, to: await table.countRows() }, options);
  const mayReplace = format === 'stream' && keepsBatches(options);
  const plan = await planDictionaries(dataset, mayReplace, options);
  async function* pieces(): AsyncGenerator<Uint8Array> {
    const schema = { ...table.schema, fields: plan.fields };
    const writer = createMessageWriter(schema, format, { ...options, context: contextOf(table) });
    yield writer.head();
    yield* tableMessages(table, plan, writer, options);
    yield writer.tail();
  }
  return coalesceChunks(closingAfter(pieces(), dataset), { reuse: options.reuse });
}

/** The table's dictionaries and batches. */
export async function* tableMessages(
  table: Table,
  plan: DictionaryPlan,
  writer: MessageWriter,
  options: BatchOptions & ReadOptions,
): AsyncGenerator<Uint8Array> {
  const share = contextOf(table).memory.share();
  try {
    share.hold(plan.heldBytes);
    for await (const { field, values } of plan.initial()) yield* writer.dictionary(field, values);
    for await (const { rows, columns, arrays } of outputBatches(table, plan, options)) {
      for await (const { field, values } of plan.replacements(arrays))
        yield* writer.dictionary(field, values);
      yield* writer.batch(rows, columns);
    }
  } finally {
    share.release();
    await writer.close();
  }
}
