// An IPC file or stream as a dataset.
import type { ByteSource } from '@tensorcat/core';
import { isNoTensor } from '@tensorcat/core/internal';
import { planColumn } from '../../tensor/plan.js';
import { logicalShape } from '../../tensor/source.js';
import { openValues } from '../../tensor/values.js';
import { createWalk, type Placement, type Walk } from '../../tensor/walk.js';
import type { TableMessages } from '../container.js';
import { columnDataset, type PlacedColumn } from './column-dataset.js';
import { storedTable, type StoredTable } from './stored-table.js';
import type { ArrowDataset, ArrowDatasetOptions } from './types.js';

export async function openColumns(
  bytes: ByteSource,
  container: TableMessages,
  options: ArrowDatasetOptions,
): Promise<ArrowDataset> {
  const { format, schema } = container;
  const table = storedTable(bytes, container, options);
  const walks = options.schemaOnly ? undefined : await walkAll(bytes, table, options);
  async function place(index: number, asRows: boolean): Promise<PlacedColumn> {
    const walked = asRows ? undefined : walks?.get(index);
    const walk = walked ?? createWalk(bytes, schema, planColumn(bytes, schema, index), options);
    const rows: Placement[] = [];
    if (!walked) {
      await table.walk(async (cached, arrays) => {
        if (!asRows) return walk.add(cached, arrays[index]!);
        for (const row of await walk.addRows(cached, arrays[index]!)) rows.push(row);
      }, index);
    }
    const { column, runs } = walk;
    const placements = asRows ? rows : [walk.whole()];
    return { column, placements, openValues: () => openValues(bytes, column, runs) };
  }

  const specs = schema.fields.map((_, index) => {
    const walk = walks?.get(index);
    return walk && { dtype: walk.column.dtype, shape: logicalShape(walk.whole()) };
  });
  return {
    ...(await columnDataset(bytes, { format, table, specs, place })),
    rows: walks && (await table.countRows()),
    measure: table.measure,
  };
}

/** One pass over the batches finds the shape of every column that is a tensor. */
async function walkAll(
  bytes: ByteSource,
  table: StoredTable,
  options: ArrowDatasetOptions,
): Promise<Map<number, Walk>> {
  const { schema } = table;
  const walks = new Map<number, Walk>();
  function giveUp(index: number, error: unknown): void {
    if (!isNoTensor(error)) throw error;
    walks.delete(index);
  }
  for (const index of schema.fields.keys()) {
    try {
      walks.set(index, createWalk(bytes, schema, planColumn(bytes, schema, index), options));
    } catch (error) {
      giveUp(index, error);
    }
  }
  await table.walk(async (cached, arrays) => {
    for (const [index, walk] of walks) {
      await walk.add(cached, arrays[index]!).catch((error: unknown) => giveUp(index, error));
    }
  });
  return walks;
}
