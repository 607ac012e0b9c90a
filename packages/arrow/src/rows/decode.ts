import type { ByteSource, Rows } from '@tensorcat/core';
import { checkRowsOptions, invalidFile } from '@tensorcat/core/internal';
import { arraysOf, buffersOf, type StoredArray } from '../ipc/arrays.js';
import {
  spoolFile,
  streamMessages,
  toByteQueue,
  type ByteChunks,
  type StreamOptions,
} from '../ipc/read/messages.js';
import { openArrowDataset } from '../ipc/read/open.js';
import { storedBytes } from '../ipc/read/stored-table.js';
import type { Field, Schema } from '../ipc/schema.js';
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

/** One stream's schema, and the dictionaries that have come in it, each with its deltas. */
interface Stream {
  schema: Schema;
  reader: RowReader;
  dictionaries: Map<bigint, ArrayData[]>;
}

function fieldWithDictionary(fields: readonly Field[], id: bigint): Field | undefined {
  for (const field of fields) {
    const found = field.dictionary?.id === id ? field : fieldWithDictionary(field.children, id);
    if (found) return found;
  }
  return undefined;
}

function arrayData(stream: Stream, body: ByteSource, field: Field, stored: StoredArray): ArrayData {
  return {
    ...stored,
    name: body.name,
    field,
    buffers: stored.buffers.map((buffer) => storedBytes(body, buffer)),
    children: stored.children.map((child, at) =>
      arrayData(stream, body, field.children[at]!, child),
    ),
    dictionary: field.dictionary && (stream.dictionaries.get(field.dictionary.id) ?? []),
  };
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
  let stream: Stream | undefined;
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
        stream = { schema, reader, dictionaries: new Map() };
        continue;
      }
      const { schema, reader, dictionaries } = stream!;
      if (message.kind === 'dictionary') {
        const field = fieldWithDictionary(schema.fields, message.id);
        if (!field) throw invalidFile(queue, 'it has a dictionary that no column uses');
        const [stored] = arraysOf(queue, [valuesField(field)], message.batch);
        const values = arrayData(
          stream!,
          await keep(buffersOf(stored!)),
          valuesField(field),
          stored!,
        );
        const earlier = (message.isDelta && dictionaries.get(message.id)) || [];
        dictionaries.set(message.id, [...earlier, values]);
      } else if (message.batch.rows > 0) {
        const all = arraysOf(queue, schema.fields, message.batch);
        const body = await keep(reader.columns.flatMap((column) => buffersOf(all[column]!)));
        const arrays = reader.columns.map((at) =>
          arrayData(stream!, body, schema.fields[at]!, all[at]!),
        );
        yield await reader.fromSlices(arrays.map(wholeSlice));
      }
    }
    yield* stream!.reader.finish();
  } finally {
    await queue.close();
  }
}
