import type { Rows } from '@tensorcat/core';
import { checkRowsOptions, invalidFile } from '@tensorcat/core/internal';
import { arraysOf, buffersOf } from '../ipc/arrays.js';
import {
  spoolFile,
  streamMessages,
  toByteQueue,
  type ByteChunks,
  type StreamOptions,
} from '../ipc/read/messages.js';
import { openArrowDataset } from '../ipc/read/open.js';
import { arrayData } from '../ipc/read/stored-table.js';
import type { Field } from '../ipc/schema.js';
import { checkKind, sniff, SNIFF_BYTES } from '../ipc/start.js';
import { valuesField } from '../table/fields.js';
import { wholeSlice, type ArrayData } from '../table/table.js';
import {
  createRowReader,
  readTableRows,
  type ReadRows,
  type RowReader,
  type RowsOptions,
} from './read.js';

export interface DecodeRowsOptions<T extends string = string>
  extends RowsOptions<T>, StreamOptions {}

function fieldWithDictionary(fields: readonly Field[], id: bigint): Field | undefined {
  for (const field of fields) {
    const found = field.dictionary?.id === id ? field : fieldWithDictionary(field.children, id);
    if (found) return found;
  }
  return undefined;
}

/**
 * The rows of an Arrow stream, one piece for each batch as soon as it has arrived. Streams that lie
 * end to end are all read, so it ends when the bytes do. An Arrow file waits in scratch space for its footer.
 *
 * @example
 * for await (const { id, vector } of decodeRows(socket, { tensors: ['vector'] })) console.log(id?.at(0), vector.shape);
 */
export function decodeRows<const T extends string = never>(
  bytes: ByteChunks,
  options?: DecodeRowsOptions<T>,
): AsyncGenerator<ReadRows<T>, void>;
export async function* decodeRows(
  bytes: ByteChunks,
  options: DecodeRowsOptions = {},
): AsyncGenerator<Rows, void> {
  checkRowsOptions(options);
  const queue = toByteQueue(bytes, options);
  let stream: { fields: Field[]; reader: RowReader } | undefined;
  /** Those that have come in the stream, each with its deltas. */
  const dictionaries = new Map<bigint, ArrayData[]>();
  const valuesOf = (field: Field): ArrayData[] => dictionaries.get(field.dictionary!.id) ?? [];
  try {
    // A file may keep its schema and its dictionaries behind its batches.
    if (sniff(queue, await queue.peek(SNIFF_BYTES)) === 'file') {
      const file = await spoolFile(queue, options);
      try {
        const dataset = await openArrowDataset(file, { ...options, schemaOnly: true });
        return yield* readTableRows(dataset, options);
      } finally {
        await file.close?.();
      }
    }
    for await (const { message, keep } of streamMessages(queue, options)) {
      checkKind<'schema' | 'batch' | 'dictionary'>(queue, message, 'schema', 'batch', 'dictionary');
      if (message.kind === 'schema') {
        yield* stream?.reader.finish() ?? [];
        const { schema } = message;
        const reader = createRowReader({ name: queue.name, schema }, options);
        stream = { fields: schema.fields, reader };
        dictionaries.clear();
        continue;
      }
      const { fields, reader } = stream!;
      if (message.kind === 'dictionary') {
        const field = fieldWithDictionary(fields, message.id);
        if (!field) throw invalidFile(queue, 'it has a dictionary that no column uses');
        const [stored] = arraysOf(queue, [valuesField(field)], message.batch);
        const body = await keep(buffersOf(stored!));
        const values = arrayData(body, valuesField(field), stored!, valuesOf);
        dictionaries.set(message.id, message.isDelta ? [...valuesOf(field), values] : [values]);
      } else if (message.batch.rows > 0) {
        const all = arraysOf(queue, fields, message.batch);
        const body = await keep(reader.columns.flatMap((column) => buffersOf(all[column]!)));
        const arrays = reader.columns.map((at) => arrayData(body, fields[at]!, all[at]!, valuesOf));
        yield await reader.fromSlices(arrays.map(wholeSlice));
      }
    }
    yield* stream!.reader.finish();
  } finally {
    await queue.close();
  }
}
