// Cuts inside a row group, whose whole pages are copied.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sliceTable } from '@tensorcat/arrow/tables';
import { readTensor } from '@tensorcat/core';
import { openParquetDataset } from '@tensorcat/parquet';
import { expect, test, type TestContext } from 'vitest';
import { MAGIC } from '../src/format/structs.js';
import { pagesOf, windowOn, type Chunk } from '../src/read/chunks.js';
import { dataHeader } from '../src/write/chunk.js';
import { UNCOMPRESSED } from '../src/write/compressors.js';
import { createFileWriter, pageStep, sizesOf, type Step } from '../src/write/file.js';
import { COMPRESSIONS } from '../src/write/options.js';
import { addLevels, createPage, pageBody } from '../src/write/page.js';
import { footerSchema, leafPaths, parquetColumns } from '../src/write/schema.js';
import { chunksOf, collect, footerOf, open, withFooter, write } from './files.js';
import { writtenBy } from './support.js';

/** A row group of under 4 MiB is never cut by pages. */
const ROWS = 3000;
const PARTS = [
  [0, 1],
  [1, 301],
  [1401, 1900],
  [2700, ROWS],
];

const files = writtenBy(`
import polars as pl
random = np.random.default_rng(1)
def lists(sizes, nulls):
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    values = random.random(offsets[-1], np.float32)
    return pa.ListArray.from_arrays(offsets, pa.array(values, mask=values < nulls), mask=pa.array((sizes == 0) & (random.random(${ROWS}) < 0.5)))
table = pa.table({
    'id': np.arange(${ROWS}),
    'text': [None if row % 7 == 0 else f'<row {row}>' * 5 for row in range(${ROWS})],
    'flag': random.random(${ROWS}) < 0.5,
    'vector': lists(np.full(${ROWS}, 384), 0),
    'ragged': lists(random.integers(0, 40, ${ROWS}), 0.1),
})
small = dict(data_page_size=2**13, write_batch_size=64, dictionary_pagesize_limit=2**11)
pq.write_table(table, 'none.parquet', compression='none', **small)
pq.write_table(table, 'zstd.parquet', compression='zstd', write_page_checksum=True, write_page_index=True, **small)
pq.write_table(table, 'large.parquet', data_page_size=2**16, use_dictionary=False, write_page_checksum=True)
pq.write_table(table, 'two.parquet', data_page_version='2.0', **small)
pl.from_arrow(table).write_parquet('polars.parquet', data_page_size=2**13)
`);

async function bodiesOf(file: Uint8Array, leaf: number): Promise<string[]> {
  const [chunk] = (await open(file)).parquet.chunks[leaf] as [Chunk];
  const bodies = [];
  for await (const { at, storedBytes } of pagesOf(chunk, windowOn(chunk.bytes, {}))) {
    bodies.push(Buffer.from(file.subarray(at, at + storedBytes)).toString('latin1'));
  }
  return bodies;
}

async function partsOf(file: Uint8Array): Promise<Uint8Array[]> {
  const dataset = await open(file);
  const parts = [];
  for (const [from, to] of PARTS) parts.push(await write(await sliceTable(dataset, from, to)));
  return parts;
}

/** The vectors in pages of 1,000 values, wherever the rows end, as older writers make them. */
async function withRowsAcrossPages(file: Uint8Array): Promise<Uint8Array> {
  const { data } = await readTensor(await (await open(file)).select('vector').open());
  const columns = parquetColumns({}, (await open(file)).table.schema.fields.slice(3, 4));
  const leaf = columns[0].leaves[0];
  async function* steps(): AsyncGenerator<Step> {
    for (let first = 0; first < data.length; first += 1000) {
      const page = createPage(leaf);
      for (let at = first; at < first + 1000; at++)
        addLevels(page.repetitions, Math.sign(at % 384), 1);
      addLevels(page.definitions, 3, 1000);
      const body = pageBody(page, new Uint8Array(data.buffer, 4 * first, 4000));
      yield pageStep({ header: dataHeader(1000, 'PLAIN'), body }, UNCOMPRESSED);
    }
    const meta = {
      type: 'FLOAT',
      codec: 'UNCOMPRESSED',
      num_values: data.length,
      data_page_offset: 4,
    } as const;
    yield {
      kind: 'chunk',
      describe: (_, pages) => ({
        meta: { ...meta, ...sizesOf(pages), encodings: ['PLAIN', 'RLE'] },
      }),
    };
    yield { kind: 'group', rows: ROWS };
  }
  const writer = createFileWriter(leafPaths(columns));
  const schema = { fields: [], metadata: new Map(), bigEndian: false };
  async function* pieces() {
    yield MAGIC;
    yield* writer.add(steps());
    yield* writer.end(footerSchema(columns, schema, false));
  }
  return collect(pieces() as AsyncIterable<Uint8Array>);
}

async function allFiles(context: TestContext): ReturnType<typeof files> {
  const written = await files(context);
  const path = join(written.folder, 'across.parquet');
  if (!existsSync(path))
    writeFileSync(path, await withRowsAcrossPages(written.read('none.parquet')));
  return written;
}

test('the parts hold their own rows and no others, for every reader', async (context) => {
  const { folder, read, list, python } = await allFiles(context);
  const names = list(/\.parquet$/);
  for (const name of names) {
    for (const [at, part] of (await partsOf(read(name))).entries()) {
      writeFileSync(join(folder, `${name}.${at}`), part);
      const rows = Array.from(
        Buffer.from(part)
          .toString('latin1')
          .matchAll(/<row (\d+)>/g),
      );
      expect(rows.filter(([, row]) => +row < PARTS[at][0] || +row >= PARTS[at][1])).toEqual([]);
    }
  }
  await python(`
import duckdb, polars as pl
for name in ${JSON.stringify(names)}:
    table = pq.read_table(name)
    for at, (start, end) in enumerate(${JSON.stringify(PARTS)}):
        path, wanted = f'{name}.{at}', table[start:end]
        assert pq.read_table(path, page_checksum_verification=True).equals(wanted), path
        assert pl.read_parquet(path).equals(pl.from_arrow(wanted)), path
        assert duckdb.read_parquet(path).to_arrow_table().cast(wanted.schema).equals(wanted), path
        pq.write_table(wanted, 'wanted')
        nulls = lambda group: [group.column(at).statistics.null_count for at in range(group.num_columns)]
        assert nulls(pq.read_metadata(path).row_group(0)) == nulls(pq.read_metadata('wanted').row_group(0)), path
`);
}, 60_000);

test.for(['none', 'zstd', 'large', 'polars', 'across'])(
  'most pages of the file "%s" are copied, in their own codec',
  async (name, context) => {
    const file = (await allFiles(context)).read(`${name}.parquet`);
    const isAcross = name === 'across';
    const leaf = isAcross ? 0 : 3;
    const part = await write(await sliceTable(await open(file), PARTS[2][0], PARTS[2][1]));
    const stored = new Set(await bodiesOf(file, leaf));
    const bodies = await bodiesOf(part, leaf);
    expect(bodies.filter((body) => !stored.has(body)).length).toBeLessThanOrEqual(2);
    expect(bodies.length).toBeGreaterThan(10);
    expect(chunksOf(footerOf(part))[leaf].codec).toBe(chunksOf(footerOf(file))[leaf].codec);
    // A page index needs every page to start a row.
    expect('offset_index_offset' in footerOf(part).row_groups[0].columns[leaf]).toBe(!isAcross);
  },
);

test('a cut obeys `compression`, and copies pages only if they have that codec', async (context) => {
  const file = (await files(context)).read('zstd.parquet');
  const stored = new Set(await bodiesOf(file, 3));
  for (const compression of ['zstd', 'none'] as const) {
    const part = await write(await sliceTable(await open(file), 201, 400), { compression });
    const codecs = new Set(chunksOf(footerOf(part)).map(({ codec }) => codec));
    expect([...codecs]).toEqual([COMPRESSIONS[compression]]);
    expect((await bodiesOf(part, 3)).some((body) => stored.has(body))).toBe(compression === 'zstd');
  }
});

test('a damaged page, or a wrong count of rows, is not copied', async (context) => {
  const { read } = await allFiles(context);
  const damaged = read('large.parquet');
  damaged[Math.floor(damaged.length / 2)] ^= 1;
  await expect(write(await sliceTable(await open(damaged), 1, ROWS))).rejects.toThrow('checksum');
  const miscounted = withFooter(read('across.parquet'), (footer) => {
    footer.num_rows = footer.row_groups[0].num_rows = ROWS + 1;
  });
  await expect(
    write(
      await sliceTable(await openParquetDataset(miscounted, { schemaOnly: true }), 1, ROWS + 1),
    ),
  ).rejects.toThrow('number of rows');
});

test('parts that follow one another read no page again', async (context) => {
  const file = (await files(context)).read('large.parquet');
  let readBytes = 0;
  const dataset = await openParquetDataset({
    size: file.length,
    async read(offset, into) {
      readBytes += into.length;
      into.set(file.subarray(offset, offset + into.length));
    },
  });
  for (let row = 0; row < 240; row += 6) await write(await sliceTable(dataset, row, row + 6));
  expect(readBytes).toBeLessThan(file.length);
});
