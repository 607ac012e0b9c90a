import {
  columnDataset,
  logicalShape,
  planColumn,
  type PlacedColumn,
} from '@tensorcat/arrow/internal';
import type { ByteSource, TensorcatError, TensorSpec } from '@tensorcat/core';
import { byteSourceOf, isNoTensor, sliceBytes, withFields } from '@tensorcat/core/internal';
import { readFile } from './file.js';
import { createTable } from './table.js';
import { placeByFooter, placeRows, placeTensor, type TensorColumn } from './tensors.js';
import type { ParquetDataset, ParquetDatasetOptions } from './types.js';

/**
 * A Parquet file's columns, each as a tensor that is read page by page, and all as a table in
 * Arrow's layout. Closing it leaves the bytes open.
 *
 * @example
 * const dataset = await openParquetDataset(bytes);
 * const vectors = await readTensor(await dataset.select('embedding').open());
 * await dataset.close();
 */
export async function openParquetDataset(
  input: ByteSource | Uint8Array,
  options: ParquetDatasetOptions = {},
): Promise<ParquetDataset> {
  const given = input instanceof Uint8Array ? byteSourceOf(input) : input;
  const bytes = withFields(sliceBytes(given, 0, given.size), {
    context: given.context ?? options.context,
  });
  const read = { signal: options.signal };
  const parquet = await readFile(bytes, read);
  const { schema, columns } = parquet.layout;
  const rows = parquet.starts.at(-1)!;

  function tensorAt(index: number): TensorColumn {
    const column = planColumn(bytes, schema, index);
    return { bytes, rows, column, node: columns[index]!, groups: parquet };
  }

  async function specAt(index: number): Promise<TensorSpec | undefined> {
    try {
      const tensor = tensorAt(index);
      const placed = options.schemaOnly ? placeByFooter(tensor) : await placeTensor(tensor, read);
      return placed && { dtype: tensor.column.dtype, shape: logicalShape(placed.placements[0]!) };
    } catch (error) {
      if (isNoTensor(error) || (error as TensorcatError).code === 'UNSUPPORTED_FORMAT')
        return undefined;
      throw error;
    }
  }

  const place = (index: number, asRows: boolean): Promise<PlacedColumn> =>
    (asRows ? placeRows : placeTensor)(tensorAt(index), read);
  const specs = [];
  for (const index of columns.keys()) specs.push(await specAt(index));
  const table = createTable(parquet);
  const dataset = await columnDataset(bytes, { format: 'parquet', table, specs, place });
  return withFields(dataset, { rows, parquet });
}
