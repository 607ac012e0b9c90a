// Batches in memory as an Arrow stream or file, one at a time.
import type { TableFormat } from '../ipc/encode.js';
import type { Field, Schema } from '../ipc/schema.js';
import { createEntries, type Entries } from '../table/entries.js';
import { hasDictionary } from '../table/fields.js';
import type { MemoryArray } from '../table/memory-array.js';
import { createMessageWriter, type MessageOptions } from '../table/messages.js';
import { joinEntries } from '../table/take.js';

/** What a format gives a writer of rows. */
export interface BatchEncoder {
  /** Set if all batches share one dictionary for each field, and these are to hold its values. */
  entries?: Map<Field, Entries>;
  head(): Uint8Array;
  /** The columns are laid out as the schema's fields. */
  batch(rows: number, columns: readonly MemoryArray[]): AsyncIterable<Uint8Array>;
  end(): AsyncIterable<Uint8Array>;
  close(): Promise<void>;
}

/**
 * In a stream, each batch brings its own dictionaries. A file has one for each field, which comes
 * after the batches: readers find it through the footer.
 */
export function createIpcEncoder(
  schema: Schema,
  format: TableFormat,
  options: MessageOptions = {},
): BatchEncoder {
  const writer = createMessageWriter(schema, format, options);
  const entries = format === 'file' ? new Map<Field, Entries>() : undefined;

  /** Inner dictionaries come first, as readers need them. Without `array`, it writes the shared ones. */
  async function* dictionaries(field: Field, array?: MemoryArray): AsyncGenerator<Uint8Array> {
    const values =
      field.dictionary &&
      (array?.dictionary ?? joinEntries(entries!.get(field) ?? createEntries(field)));
    for (const [index, child] of field.children.entries())
      yield* dictionaries(child, (values ?? array)?.children[index]);
    if (values) yield* writer.dictionary(field, values);
  }

  return {
    entries,
    head: writer.head,
    async *batch(rows, columns) {
      for (const [index, field] of schema.fields.entries()) {
        if (!entries && hasDictionary(field)) yield* dictionaries(field, columns[index]);
      }
      yield* writer.batch(rows, columns);
    },
    async *end() {
      for (const field of entries ? schema.fields : []) yield* dictionaries(field);
      yield writer.tail();
    },
    close: writer.close,
  };
}
