// A table's rows in memory, a few at a time, for a writer whose format is not laid out as Arrow's.
import { TensorcatError } from '@tensorcat/core';
import { contextOf, limitExceeded, sumOf } from '@tensorcat/core/internal';
import type { Field } from '../ipc/schema.js';
import type { ArrowOptions } from '../options.js';
import { byteLengthOf } from './arrays.js';
import { expectCuts, outputBatches } from './batches.js';
import { checkByteOrder } from './columns.js';
import { planDictionaries } from './dictionaries.js';
import { NO_BYTES } from './layouts.js';
import { loadArray, type MemoryArray } from './memory-array.js';
import type { TableDataset } from './table.js';

const MAX_PIECE_BYTES = 2 ** 28;

export interface HeldArray extends MemoryArray {
  children: HeldArray[];
  /** The width of a dictionary's indices, if it is not the one in the table's schema. */
  indexBits?: number;
}

export interface HeldPiece {
  rows: number;
  bytes: number;
  columns: HeldArray[];
}

export interface HeldTable {
  /** Each is valid until the next. Each dictionary is the same for all the rows. */
  pieces(pieceBytes: number): AsyncGenerator<HeldPiece>;
}

function withDictionaries(
  field: Field,
  array: MemoryArray,
  dictionaries: Map<Field, MemoryArray>,
): HeldArray {
  return {
    ...array,
    children: array.children.map((child, at) =>
      withDictionaries(field.children[at]!, child, dictionaries),
    ),
    dictionary: dictionaries.get(field),
    indexBits: field.dictionary && Number(field.dictionary.indexType.parameters[0]),
  };
}

/** Reads the headers and the dictionaries' values, and no rows yet. */
export async function holdTable(dataset: TableDataset, options: ArrowOptions): Promise<HeldTable> {
  const { table, name } = dataset;
  const { signal } = options;
  checkByteOrder({ name, schema: table.schema });
  await expectCuts(table, { from: 0, to: await table.countRows() }, options);
  const plan = await planDictionaries(dataset, false, options);
  return {
    async *pieces(batchBytes) {
      const dictionaries = new Map<Field, MemoryArray>();
      let room = contextOf(table).memory.bytes;
      for await (const { field, values } of plan.initial()) {
        if ((room -= byteLengthOf(values)) < 0) {
          const message = 'The dictionaries do not fit in memory. Raise `memory`, or write Arrow.';
          throw new TensorcatError('LIMIT_EXCEEDED', message);
        }
        dictionaries.set(field, await loadArray(values));
      }
      let buffer = NO_BYTES;
      for await (const { rows, columns } of outputBatches(table, plan, { batchBytes, signal })) {
        signal?.throwIfAborted();
        const bytes = sumOf(columns.map(byteLengthOf));
        if (bytes > MAX_PIECE_BYTES) {
          const what = `rows that need ${bytes} bytes in memory at once`;
          throw limitExceeded(dataset, what, MAX_PIECE_BYTES, 'Write Arrow or .npy.');
        }
        if (bytes > buffer.length) buffer = new Uint8Array(bytes + (bytes >> 3));
        let used = 0;
        const allocate = (length: number): Uint8Array => buffer.subarray(used, (used += length));
        const held: HeldArray[] = [];
        for (const [at, column] of columns.entries()) {
          const array = await loadArray(column, name, allocate);
          held.push(withDictionaries(plan.fields[at]!, array, dictionaries));
        }
        yield { rows, bytes, columns: held };
      }
    },
  };
}
