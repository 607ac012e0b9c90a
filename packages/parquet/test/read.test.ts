import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { encodeTable, joinTables, sliceTable, type TableDataset } from '@tensorcat/arrow/tables';
import { createContext, readTensor, TensorcatError } from '@tensorcat/core';
import { openPage, seededRandom, serveFolder } from '@tensorcat/fixtures';
import { openParquetDataset } from '@tensorcat/parquet/read';
import { build } from 'vite';
import { expect, test } from 'vitest';
import { decompress } from '../src/read/codecs.js';
import { footerOf, withFooter, write } from './files.js';
import { bytesIn, writtenBy } from './support.js';

const fixtures = writtenBy(readFileSync(new URL('read-fixtures.py', import.meta.url), 'utf8'));

async function toArrow(dataset: TableDataset): Promise<Buffer> {
  const blocks = [];
  for await (const block of await encodeTable(dataset, { format: 'stream' })) {
    blocks.push(Buffer.from(block));
  }
  return Buffer.concat(blocks);
}

async function tensorIn(bytes: Uint8Array) {
  return bytesIn(await (await openParquetDataset(bytes, { schemaOnly: true })).select().open());
}

test("every dtype, encoding, codec and writer gives NumPy's bytes, from any offset", async (context) => {
  const { list, read } = await fixtures(context);
  const random = seededRandom(1);
  const names = list(/^tensor-.*\.parquet$/);
  expect(names.length).toBeGreaterThan(70);
  for (const name of names) {
    const expected = Buffer.from(read(name.replace('.parquet', '.bin')));
    const spec = JSON.parse(Buffer.from(read(name.replace('.parquet', '.json'))).toString());
    const dataset = await openParquetDataset(read(name), {
      context: createContext({ memory: 2 ** 20 }),
    });
    expect(dataset.entries[0].spec, name).toEqual(spec);
    const source = await dataset.select().open();
    const reads = Array.from({ length: 4 }, async () => {
      const from = random.int(0, expected.length);
      const into = Buffer.alloc(random.int(0, expected.length - from));
      await source.read(from, into);
      expect(into.equals(expected.subarray(from, from + into.length)), name).toBe(true);
    });
    await Promise.all(reads);
    expect((await bytesIn(source)).equals(expected), name).toBe(true);
    await dataset.close();
  }
});

test('a table, and any of its rows, is what pyarrow reads', async (context) => {
  const { folder, list, read, python } = await fixtures(context);
  const random = seededRandom(2);
  const cases = [];
  for (const name of list(/^table-.*\.parquet$/)) {
    const dataset = await openParquetDataset(read(name));
    const starts = [random.int(0, 59), random.int(0, 59)];
    for (const [from, to] of [...starts.map((at) => [at, random.int(at, 60)]), [0, 60]]) {
      const path = join(folder, `${name}-${from}-${to}.arrows`);
      writeFileSync(path, await toArrow(await sliceTable(dataset, from, to)));
      cases.push([name, from, to, path]);
    }
  }
  const differences = await python(`
for name, start, stop, path in ${JSON.stringify(cases)}:
    ours, theirs = pa.ipc.open_stream(path).read_all(), pq.read_table(name)[start:stop]
    ours.validate(full=True)
    assert ours.column_names == theirs.column_names and (ours.schema.metadata or {}) == (theirs.schema.metadata or {}), name
    for field, a, b in zip(ours.schema, ours.columns, theirs.columns):
        # pyarrow narrows the values of a dictionary that polars recorded as large strings.
        if (name, field.name) == ('table-polars.parquet', 'category'): a = a.cast(b.type)
        # INT96 is read as microseconds where that is exact.
        if (name, field.name) == ('table-bare.parquet', 'zoned'): a = a.cast(b.type)
        same = a.equals(b) or a.type == b.type and a.to_pylist() == b.to_pylist()
        if not same: print(name, start, stop, field.name, a.type, b.type)
    if 'ranked' in ours.column_names and stop > start:
        assert ours['ranked'].chunk(0).dictionary.to_pylist() == ['low', 'mid', 'high']`);
  expect(cases).toHaveLength(21);
  expect(differences.trim()).toBe('');
});

test('pyarrow and DuckDB read any cut of a join, in any codec, as they read the input', async (context) => {
  const { folder, list, read, python } = await fixtures(context);
  const random = seededRandom(4);
  const cases = [];
  for (const name of list(/^table-.*\.parquet$/)) {
    const dataset = await openParquetDataset(read(name));
    const joined = await joinTables([dataset, dataset, dataset]);
    for (const [from, to] of [
      [0, 180],
      [random.int(0, 59), random.int(120, 179)],
    ]) {
      const compression = random.pick(['none', 'zstd', 'gzip', 'lz4'] as const);
      for (const options of [{}, { compression }]) {
        const path = join(folder, `cut-${cases.length}.parquet`);
        writeFileSync(path, await write(await sliceTable(joined, from, to), options));
        cases.push([name, from, to, path]);
      }
    }
  }
  const differences = await python(`import duckdb
for name, start, stop, path in ${JSON.stringify(cases)}:
    ours = pq.read_table(path, page_checksum_verification=True)
    theirs = pa.concat_tables([pq.read_table(name)] * 3)[start:stop]
    for field, a, b in zip(ours.schema, ours.columns, theirs.columns, strict=True):
        if not (a.equals(b) or a.type == b.type and a.to_pylist() == b.to_pylist()): print(name, path, field.name)
    rows = lambda files: duckdb.sql(f'select t::text from read_parquet({files}) t').fetchall()
    if rows([path]) != rows([name] * 3)[start:stop]: print(name, path, 'DuckDB')`);
  expect(differences.trim()).toBe('');
});

test("the lists of older writers, made by changing pyarrow's footer, are read and written", async (context) => {
  const { read } = await fixtures(context);
  const file = read('tensor-required.parquet');
  const [root, list, , element] = footerOf(file).schema;
  const repeated = { ...element, repetition_type: 'REPEATED' as const };
  for (const fields of [[list, { ...repeated, name: 'array' }], [{ ...repeated, name: 'v' }]]) {
    const older = withFooter(file, (footer) => (footer.schema = [root, ...fields]));
    const dataset = await openParquetDataset(
      await write(await openParquetDataset(older), { batchRows: 20 }),
    );
    expect(dataset.parquet.layout.columns[0].elements).toEqual(fields);
    const source = await dataset.select().open();
    expect(source.shape).toEqual([50, 12]);
    expect(await bytesIn(source)).toEqual(Buffer.from(read('tensor-required.bin')));
  }
});

test("the older LZ4 is read in Hadoop's framing, as a bare block and as a frame", async (context) => {
  const { read } = await fixtures(context);
  const expected = read('tensor-required.bin');
  for (const form of ['hadoop', 'block', 'frame']) {
    expect(await decompress({}, form, 'LZ4', read(`lz4-${form}`), expected.length)).toEqual(
      expected,
    );
  }
});

test('a large LZ4 block is read, and a cut one is refused', async (context) => {
  const stored = (await fixtures(context)).read('lz4-large');
  const expected = Buffer.from(Int32Array.from({ length: 300_000 }, (_, at) => at % 5000).buffer);
  expect(expected.equals(await decompress({}, '', 'LZ4_RAW', stored, expected.length))).toBe(true);
  const cut = decompress({}, 'a page', 'LZ4_RAW', stored.subarray(0, -9), expected.length);
  await expect(cut).rejects.toThrow('a page cannot be decompressed');
});

test('a small part of a column costs only its pages', async (context) => {
  const file = (await fixtures(context)).read('tensor-large-pages.parquet');
  let fetched = 0;
  const read = async (at: number, into: Uint8Array) => {
    into.set(file.subarray(at, at + into.length));
    fetched += into.length;
  };
  const source = await (await openParquetDataset({ size: file.length, read })).select().open();
  await source.read(100_000, new Uint8Array(8));
  fetched = 0;
  await source.read(100_008, new Uint8Array(8));
  expect(fetched).toBe(0);
  await source.read(140_000, new Uint8Array(8));
  expect(fetched).toBeLessThan(file.length / 2);
});

test.for([
  ['null-row', 'NULL_VALUES', 31],
  ['null-value', 'NULL_VALUES', 31],
  ['null-fixed', 'NULL_VALUES', 1],
  ['ragged', 'RAGGED_ROWS', 31],
  ['ragged-empty', 'RAGGED_ROWS', 31],
  ['ragged-even', 'RAGGED_ROWS', 31],
] as const)('%s is refused with its row', async ([name, code, row], context) => {
  await expect(tensorIn((await fixtures(context)).read(`${name}.parquet`))).rejects.toMatchObject({
    code,
    message: expect.stringMatching(new RegExp(`row ${row}\\b`, 'i')),
  });
});

test('ragged rows open one by one, and a null list of fixed size keeps its place', async (context) => {
  const { read } = await fixtures(context);
  const rows = await (await openParquetDataset(read('ragged-empty.parquet'))).select().openRows();
  const values = await Promise.all(rows.slice(30, 33).map((row) => readTensor(row)));
  expect(values.map(({ data }) => [...data].join())).toEqual(['1,2,3', '', '1,2,3']);
  const { table } = await openParquetDataset(read('null-fixed.parquet'));
  const items = [];
  for await (const { columns } of table.read([0], { from: 0, to: 3 })) {
    const [child] = columns[0].array.children;
    for await (const chunk of child.buffers[1].chunks(0, child.length, {})) items.push(...chunk);
  }
  expect(items).toEqual([1, 2, 0, 0, 3, 4]);
});

test('a shard with no rows, whose columns have no type, is an empty tensor', async (context) => {
  const dataset = await openParquetDataset((await fixtures(context)).read('untyped.parquet'));
  expect(await dataset.select().open()).toMatchObject({ dtype: 'float64', shape: [0] });
});

test('files that cannot be read are named', async (context) => {
  const { read } = await fixtures(context);
  const file = read('tensor-float32.parquet');
  const ending = (footer: number[], length = footer.length, padding = 0) =>
    Buffer.concat([
      Buffer.from('PAR1'),
      Buffer.alloc(padding),
      Buffer.from(footer),
      Buffer.from(Uint32Array.of(length).buffer),
      Buffer.from('PAR1'),
    ]);
  const cases: [Uint8Array, string, RegExp][] = [
    [read('encrypted-footer.parquet'), 'UNSUPPORTED_FORMAT', /footer encrypted/],
    [read('encrypted-column.parquet'), 'UNSUPPORTED_FORMAT', /column "v" encrypted/],
    [Buffer.concat([file, file]), 'INVALID_FILE', /end to end/],
    [Buffer.concat([read('table-v2.parquet'), file]), 'INVALID_FILE', /end to end/],
    [file.subarray(0, -1), 'TRUNCATED_FILE', /truncated/],
    [ending([], 2 ** 26 + 1, 2 ** 26 + 1), 'LIMIT_EXCEEDED', /footer/],
    [ending(Array(500).fill(0x1c)), 'LIMIT_EXCEEDED', /nesting/],
    [ending([0x19, 0xfc, 0xff, 0xff, 0xff, 0x07, 0]), 'INVALID_FILE', /ends early/],
  ];
  for (const [bytes, code, message] of cases) {
    await expect(tensorIn(bytes)).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  }
});

test('a cut or corrupt file fails clearly, and a checksum catches every changed value', async (context) => {
  const { list, read } = await fixtures(context);
  const random = seededRandom(3);
  const names = list(/^(tensor-(codec|int64|bool|variable)|table-(delta|bare|v2)).*\.parquet$/);
  const codes = new Set<string>();
  for (let round = 0; round < 250; round++) {
    const name = random.pick(names);
    let bytes = read(name);
    const footerAt = bytes.length - 8 - Buffer.from(bytes).readUInt32LE(bytes.length - 8);
    const at = random.int(4, bytes.length - 1);
    if (round % 10 === 0) bytes = bytes.subarray(0, at);
    else bytes[at] ^= random.pick([1, 0x80, random.int(1, 255)]);
    try {
      const dataset = await openParquetDataset(bytes);
      if (name.startsWith('table') || round % 2 === 0) await toArrow(dataset);
      const values = name.startsWith('tensor') && (await bytesIn(await dataset.select().open()));
      expect(round % 10, name).not.toBe(0);
      if (name.includes('codec') && at < footerAt) {
        expect(values, `${name} at ${at}`).toEqual(
          Buffer.from(read(name.replace('.parquet', '.bin'))),
        );
      }
    } catch (error) {
      if (!(error instanceof TensorcatError)) throw error;
      codes.add(error.message.includes('checksum') ? 'checksum' : error.code);
    }
  }
  expect([...codes]).toEqual(
    expect.arrayContaining(['checksum', 'INVALID_FILE', 'TRUNCATED_FILE']),
  );
});

test('a browser reads every codec', async (context) => {
  const page = await openPage(context);
  const { folder, list, read } = await fixtures(context);
  const entry = fileURLToPath(new URL('../dist/read.js', import.meta.url));
  const lib = { entry, formats: ['es' as const], fileName: () => 'parquet.js' };
  await build({
    configFile: false,
    logLevel: 'error',
    build: { outDir: folder, emptyOutDir: false, minify: false, lib },
  });
  writeFileSync(join(folder, 'index.html'), '<!doctype html>');
  const server = await serveFolder(folder);
  context.onTestFinished(server.close);
  await page.goto(server.url);
  const names = list(/^tensor-codec.*\.parquet$/);
  const expected = read('tensor-codec-none-1.0.bin');
  const results = await page.evaluate(`(async () => {
    const { openParquetDataset } = await import('./parquet.js');
    return Promise.all(${JSON.stringify(names)}.map(async (name) => {
      const dataset = await openParquetDataset(new Uint8Array(await (await fetch(name)).arrayBuffer()));
      const into = new Uint8Array(${expected.length});
      await (await dataset.select().open()).read(0, into);
      return into.join();
    }));
  })()`);
  expect(results).toEqual(Array(12).fill(expected.join()));
});
