// A table as a dataset with an entry for each column, whether it is stored as Arrow or as Parquet.
import type { ByteSource, Dataset, RangeReader, TensorSource, TensorSpec } from '@tensorcat/core';
import type { Table } from '../../table/table.js';
import { innermost, type Column } from '../../tensor/plan.js';
import { selectIndex } from '../../tensor/select.js';
import { columnSource } from '../../tensor/source.js';
import type { Placement } from '../../tensor/walk.js';
import { Type } from '../generated.js';
import { describeField, textMetadata, type Field } from '../schema.js';
import { identify } from './identify.js';

/** Tensors among a column's values. */
export interface PlacedColumn {
  column: Column;
  placements: Placement[];
  openValues(this: void): RangeReader & { close(): Promise<void> };
}

interface StoredColumns<Format> {
  format: Format;
  table: Table;
  /** For each column that is known to be a tensor. */
  specs: readonly (TensorSpec | undefined)[];
  /** The column as one tensor, or as one for each row. */
  place(this: void, index: number, asRows: boolean): Promise<PlacedColumn>;
}

type Source<Format> = TensorSource & {
  format: Format;
  otherColumns: string[];
  close(): Promise<void>;
};
type Entry<Format> = Omit<Dataset['entries'][number], 'open' | 'openRows'> & {
  open(): Promise<Source<Format>>;
  openRows(): Promise<Source<Format>[]>;
};

interface ColumnDataset<Format extends string> extends Dataset {
  format: Format;
  table: Table;
  entries: Entry<Format>[];
  select(selection?: string | number): Entry<Format>;
}

/** pandas and pyarrow infer types from values, so a shard with no rows has columns of the null type. */
function isUntyped(field: Field): boolean {
  return innermost(field).type.id === Type.Null;
}

export async function columnDataset<Format extends string>(
  bytes: ByteSource,
  { format, table, specs, place }: StoredColumns<Format>,
): Promise<ColumnDataset<Format>> {
  const { schema } = table;
  const names = schema.fields.map(({ name }) => name);
  const isEmpty = schema.fields.some(isUntyped) && (await table.countRows()) === 0;
  const opened: Source<Format>[] = [];

  /** The last source to be closed frees the values that they share. */
  async function open(index: number, asRows: boolean): Promise<Source<Format>[]> {
    const { column, placements, openValues } = await place(index, asRows);
    const values = openValues();
    const facts = { format, otherColumns: names.toSpliced(index, 1), tensorName: column.name };
    let users = placements.length;
    const release = async (): Promise<void> => (--users === 0 ? values.close() : undefined);
    return placements.map((placement, row) => {
      const part = asRows ? `${column.name}[${row}]` : column.name;
      const tensor = columnSource(column.dtype, values, placement);
      const source = identify(tensor, bytes, part, facts, release);
      if (placement.unknownAxes.length > 0) source.unknownAxes = placement.unknownAxes;
      if (asRows) source.name = `${bytes.name ?? 'The table'} row ${row}`;
      opened.push(source);
      return source;
    });
  }

  const entries = schema.fields.map((field, index): Entry<Format> => ({
    name: field.name,
    storedType: describeField(field),
    spec: specs[index],
    async open() {
      if (!isEmpty || !isUntyped(field)) return (await open(index, false))[0]!;
      // This is NumPy's `array([])`, which `fitEmpty` fits to any tensor.
      const empty: TensorSource = { dtype: 'float64', shape: [0], read: async () => undefined };
      const facts = { format, otherColumns: [], tensorName: field.name };
      return identify(empty, bytes, field.name, facts);
    },
    openRows: () => open(index, true),
  }));
  return {
    format,
    name: bytes.name,
    entries,
    metadata: textMetadata(schema.metadata),
    table,
    select(selection) {
      try {
        return entries[selectIndex(bytes, schema, selection)]!;
      } catch (error) {
        // In a table with no rows, where no column is clearly the tensor, an untyped one stands in.
        if (!isEmpty || selection !== undefined) throw error;
        return entries[schema.fields.findIndex(isUntyped)]!;
      }
    },
    async close() {
      for (const source of opened.splice(0)) await source.close();
    },
  };
}
