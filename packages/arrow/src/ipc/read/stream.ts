// One column of bytes that cannot seek, as a tensor for each batch.
import {
  allocate,
  readTensor,
  type ByteSource,
  type NewTensor,
  type TensorSource,
} from '@tensorcat/core';
import { formatShape, markOwn, sameShape, setOrigins } from '@tensorcat/core/internal';
import type { OpenArrowOptions } from '../../options.js';
import type { Origin } from '../../rows/column.js';
import { raggedRows, type Extents } from '../../tensor/descend.js';
import { selectColumn } from '../../tensor/select.js';
import { columnSource, logicalShape } from '../../tensor/source.js';
import { openValues } from '../../tensor/values.js';
import { createWalk } from '../../tensor/walk.js';
import { arraysOf, buffersOf, type StoredArray } from '../arrays.js';
import type { ByteQueue } from '../buffers/queue.js';
import type { Message } from '../message.js';
import type { Schema } from '../schema.js';
import { streamMessages, toByteQueue, type ByteChunks, type StreamOptions } from './messages.js';
import { messageIndex, messageSource, noSuchMessage } from './tensor-message.js';

export interface ReadArrowStreamOptions extends StreamOptions, Pick<OpenArrowOptions, 'select'> {}

/**
 * One tensor for each batch that has rows, or for each Tensor message, as soon as it has arrived.
 * Streams that lie end to end are all read, so it ends when the bytes do. A file with no
 * schema in front, as Arrow JS and polars write, waits in scratch space for its footer. A table with no rows
 * gives one empty tensor. Chunks are not used once the next is asked for.
 * @example
 * for await (const batch of readArrowStream(socket)) console.log(batch.shape);
 */
export async function* readArrowStream(
  bytes: ByteChunks,
  options: ReadArrowStreamOptions = {},
): AsyncGenerator<NewTensor, void> {
  const { select, signal } = options;
  const queue = toByteQueue(bytes, options);
  let reader: BatchReader | undefined;
  let tensorMessages = 0;
  try {
    for await (const { message, keep } of streamMessages(queue, options)) {
      if (message.kind === 'schema') {
        yield* reader?.finish() ?? [];
        reader = createBatchReader(queue, message.schema, options);
      } else if (message.kind !== 'tensor') {
        const array = reader!.arrayOf(message);
        if (array) yield await reader!.read(await keep(buffersOf(array)), array);
      } else if (select === undefined || messageIndex(select) === tensorMessages++) {
        const body = await keep([message.tensor.data]);
        yield markOwn(await readAndClose(messageSource(body, message.tensor), signal));
        if (select !== undefined) return;
      }
    }
    if (tensorMessages > 0) throw noSuchMessage(queue, select!, tensorMessages);
    yield* reader?.finish() ?? [];
  } finally {
    await queue.close();
  }
}

async function readAndClose(source: TensorSource, signal?: AbortSignal): Promise<NewTensor> {
  try {
    return await readTensor(source, { signal });
  } finally {
    await source.close?.();
  }
}

/** Makes a tensor of each batch, and holds them to one row shape. */
interface BatchReader {
  /** The column's part of a batch that has rows. */
  arrayOf(message: Message): StoredArray | undefined;
  read(body: ByteSource, array: StoredArray): Promise<NewTensor>;
  /** An empty tensor, if no batch had rows. */
  finish(): NewTensor[];
}

function createBatchReader(
  queue: ByteQueue,
  schema: Schema,
  options: OpenArrowOptions,
): BatchReader {
  const column = selectColumn(queue, schema, options.select);
  let rowShape: readonly number[] | undefined;
  let rows = 0;
  const extents: Extents = [];
  const origin: Origin = {
    field: schema.fields[column.index]!,
    table: { name: queue.name, schema },
  };

  /** The tensor remembers its column, so it joins on axis 0, and a sink of rows writes its type. */
  function asRows(tensor: NewTensor): NewTensor {
    origin.row ??= { dtype: tensor.dtype, shape: tensor.shape.slice(1) };
    setOrigins(tensor.data, [origin]);
    return markOwn(tensor);
  }

  return {
    arrayOf(message) {
      if (message.kind !== 'batch') return undefined;
      const array = arraysOf(queue, schema.fields, message.batch)[column.index]!;
      return array.length > 0 ? array : undefined;
    },
    async read(body, array) {
      const walk = createWalk(queue, schema, column, options, { firstRow: rows, extents });
      await walk.add(body, array);
      const placement = walk.whole();
      const found = logicalShape(placement).slice(1);
      if (!sameShape((rowShape ??= found), found)) {
        throw raggedRows(queue, column.label, formatShape(rowShape), formatShape(found), rows);
      }
      rows += array.length;
      const values = openValues(body, column, walk.runs);
      const source = columnSource(column.dtype, values, placement);
      return asRows(await readAndClose(source, options.signal).finally(values.close));
    },
    finish() {
      if (rowShape) return [];
      const shape = logicalShape(createWalk(queue, schema, column, options).whole());
      return [asRows(allocate({ dtype: column.dtype, shape }))];
    },
  };
}
