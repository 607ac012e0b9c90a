// Columns of the null type, which pandas writes for a column that holds only None.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sliceTable } from '@tensorcat/arrow/tables';
import { test } from 'vitest';
import { open, write } from './files.js';
import { writtenBy } from './support.js';

/** Enough for a second page. */
const ROWS = 2 ** 20 + 2 ** 18;

const files = writtenBy(`
pq.write_table(pa.table({'blank': pa.nulls(${ROWS}), 'id': np.arange(${ROWS}, dtype='int32')}), 'all', row_group_size=${ROWS})
`);

test('DuckDB filters the rows of a column of nulls that was encoded again', async (context) => {
  const { folder, read, python } = await files(context);
  const part = await write(await sliceTable(await open(read('all')), 1, ROWS));
  writeFileSync(join(folder, 'part'), part);
  await python(`
import duckdb, polars as pl
assert pq.read_table('part').equals(pq.read_table('all')[1:])
assert pl.read_parquet('part').equals(pl.read_parquet('all')[1:])
assert duckdb.sql("from read_parquet('part') where id = 20000").fetchall() == [(None, 20000)]
`);
}, 60_000);
