// Reading, copying and cutting the committed files. No test here needs Python.
import {
  addConstantColumns,
  estimateTableBytes,
  joinTables,
  selectColumns,
  setColumn,
  sliceTable,
} from '@tensorcat/arrow/internal';
import { openArrowDataset } from '@tensorcat/arrow/read';
import { encodeTable } from '@tensorcat/arrow/tables';
import { allocate, castSource, readTensor, TensorcatError, toSource } from '@tensorcat/core';
import { encodeParquet } from '@tensorcat/parquet';
import { describe, expect, test } from 'vitest';
import { annotationOf, FileMetaData, PageHeader, RowGroup } from '../src/format/structs.js';
import { encode } from '../src/format/thrift.js';
import { chunksFor } from '../src/read/footer.js';
import {
  cellsOf,
  chunksOf,
  collect,
  datasetOf,
  endWith,
  fileBytes,
  footerOf,
  mapCells,
  open,
  TABLE,
  withFooter,
  write,
} from './files.js';

const WRITERS = ['pyarrow', 'version-2', 'polars', 'duckdb'];
const TWICE = mapCells(TABLE, (column) => [...column, ...column]);
const MAGIC = Buffer.from('PAR1');

async function join(...files: (string | Uint8Array)[]) {
  return joinTables(await Promise.all(files.map(open)));
}

async function throughArrow(file: string | Uint8Array) {
  const stream = await collect(await encodeTable(await open(file), { format: 'stream' }));
  return write(await openArrowDataset(stream));
}

function holds(file: Uint8Array, part: string | Uint8Array): boolean {
  return Buffer.from(file).includes(part);
}

/** The stored pages of one column of one row group. */
async function pagesOf(file: string, column: string, group: number): Promise<Uint8Array> {
  const { parquet } = await open(file);
  const { leaf } = parquet.layout.columns.find(({ field }) => field.name === column)!;
  const { start, end } = chunksFor(parquet, leaf)[group];
  return fileBytes(file).subarray(start, end);
}

describe.for(WRITERS)('the table that %s wrote', (name) => {
  test('is read, and its vectors as a tensor', async () => {
    expect(await cellsOf(name)).toEqual(TABLE);
    const { shape, data } = await readTensor(await (await open(name)).select('v').open());
    expect([shape, [...data]]).toEqual([[12, 3], TABLE.v.flat()]);
  });

  test('is copied, compressed again and encoded again with its own Parquet types', async () => {
    const joined = await join(name, name);
    expect((await encodeParquet(joined)).kind).toBe('ranged');
    const codecs = ['none', 'snappy', 'zstd', 'gzip', 'lz4'] as const;
    const ways = [{}, { batchRows: 5 }, ...codecs.map((compression) => ({ compression }))];
    for (const options of ways) {
      const file = await write(joined, options);
      expect(await cellsOf(file), JSON.stringify(options)).toEqual(TWICE);
      expect(footerOf(file).schema.slice(1)).toEqual(footerOf(fileBytes(name)).schema.slice(1));
    }
  });

  test('holds no value of other rows in a part', async () => {
    const plain = await write(await open(name), { compression: 'none' });
    const whole = await join(plain);
    for (const [from, to] of [
      [0, 4],
      [3, 9],
      [4, 12],
      [6, 7],
      [8, 8],
    ]) {
      const part = await write(await sliceTable(whole, from, to), { compression: 'none' });
      expect(await cellsOf(part)).toEqual(mapCells(TABLE, (column) => column.slice(from, to)));
      const others = [TABLE.text, TABLE.owner].flatMap((all) => all.toSpliced(from, to - from));
      expect(others.filter((value) => value && holds(part, value as string))).toEqual([]);
    }
  });
});

test.for([['id', 'text'], ['v', 'holed'], ['holed']])(
  'a table of %s and so on needs no one tensor',
  async (names) => {
    const table = await selectColumns(await join('pyarrow', 'pyarrow'), names);
    const expected = Object.fromEntries(names.map((name) => [name, TWICE[name]]));
    expect(await cellsOf(await write(table))).toEqual(expected);
    expect(await cellsOf(await write(table, { batchRows: 7 }))).toEqual(expected);
  },
);

test('a cut copies the row groups that lie wholly within it', async () => {
  const part = await write(await sliceTable(await open('version-2'), 3, 9));
  const copied = await Promise.all([0, 1, 2].map((group) => pagesOf('version-2', 'v', group)));
  // The middle group's dictionary of owners is the whole table's, so that small group is encoded.
  expect(copied.map((pages) => holds(part, pages))).toEqual([false, false, false]);
  const subset = await selectColumns(await open('version-2'), ['text', 'v']);
  const cut = await write(await sliceTable(subset, 3, 9));
  expect(copied.map((pages) => holds(cut, pages))).toEqual([false, true, false]);
  expect(footerOf(cut).row_groups.map(({ num_rows }) => num_rows)).toEqual([1, 4, 1]);
  expect((await encodeParquet(await sliceTable(subset, 4, 12))).kind).toBe('ranged');
});

test('a large row group keeps the chunks of the columns that do not change', async () => {
  const rows = 2 ** 18;
  const ids = { dtype: 'int64', shape: [rows], data: new BigInt64Array(rows).fill(5n) } as const;
  const data = Float32Array.from({ length: 4 * rows }, (_, at) => at % 1000);
  const tensors = { id: ids, v: { dtype: 'float32', shape: [rows, 4], data } as const };
  const source = await open(await write(datasetOf(tensors), { compression: 'lz4' }));
  const halves = castSource(await source.select('v').open(), 'float16');
  const file = await write(await setColumn(source, 'v', halves, { replaces: 'v' }));
  expect(chunksOf(footerOf(file)).map(({ codec }) => codec)).toEqual(['LZ4_RAW', 'SNAPPY']);
  const read = await (await open(file)).select('v').open();
  const back = await readTensor(castSource(read, 'float32'));
  expect(Buffer.from(back.data.buffer).equals(Buffer.from(data.buffer))).toBe(true);
});

test('a wide table is given new row groups column by column', async () => {
  const ids = Array.from({ length: 70 }, (_, column) =>
    Int32Array.of(1, 2, 3, 4, 5).map((n) => n * column),
  );
  const tensors = ids.map((data, at) => [`c${at}`, { dtype: 'int32', shape: [5], data }]);
  const file = await write(datasetOf(Object.fromEntries(tensors)));
  for (const options of [{ batchRows: 3 }, { batchBytes: 3.5 * 4 * 70 }]) {
    const again = await write(await join(file, file), options);
    expect(footerOf(again).row_groups.map(({ num_rows }) => num_rows)).toEqual([3, 3, 3, 1]);
    expect(Object.values(await cellsOf(again))).toEqual(ids.map((data) => [...data, ...data]));
  }
});

test('partition keys, and the null columns of a union, are added to a copy', async () => {
  const shards = [await open('pyarrow'), await selectColumns(await open('pyarrow'), ['id'])];
  const keyed = shards.map((shard, at) =>
    addConstantColumns(shard, [
      { name: 'year', type: 'int32', value: 2020 + at },
      { name: 'label', type: 'string', value: at === 0 ? 'cat' : null },
    ]),
  );
  const joined = await joinTables(await Promise.all(keyed), { union: true });
  expect((await encodeParquet(joined)).kind).toBe('ranged');
  const twelve = (value: unknown) => Array(12).fill(value);
  expect(await cellsOf(await write(joined))).toEqual({
    ...mapCells(TABLE, (column) => [...column, ...twelve(null)]),
    id: TWICE.id,
    year: [...twelve(2020), ...twelve(2021)],
    label: [...twelve('cat'), ...twelve(null)],
  });
});

test('a union’s null vectors are lists of any size, since pyarrow cannot read them otherwise', async () => {
  const ids = await selectColumns(await open('pyarrow'), ['id']);
  const typeOfVector = async (table) =>
    (await open(await write(table))).entries.find(({ name }) => name === 'v')!.storedType;
  const vectors = await setColumn(
    ids,
    'v',
    toSource(allocate({ dtype: 'float32', shape: [12, 2] })),
  );
  const joined = await joinTables([await open(await write(vectors)), ids], { union: true });
  expect(await typeOfVector(joined)).toMatch(/^list/i);
  expect(await typeOfVector(await sliceTable(joined, 0, 12))).toMatch(/^fixed/i);
});

test('the size of some rows is estimated from the footer', async () => {
  const vectors = await selectColumns(await open('pyarrow'), ['id', 'v']);
  expect(await estimateTableBytes(vectors, 3, 9)).toBe(6 * (8 + 3 * 4));
});

test('INT96 times stay INT96, from the year 1 to 9999, and keep their nanoseconds', async () => {
  const at = [-62135596800000000n, -1, null, 253402214400000000n];
  const part = await write(await sliceTable(await join('int96', 'int96'), 1, 5));
  expect(await cellsOf(part)).toEqual({ at: [...at.slice(1), at[0]] });
  expect(footerOf(part).schema[1].type).toBe('INT96');
  const precise = await write(await sliceTable(await open('int96-nanoseconds'), 1, 3));
  expect(await cellsOf(precise)).toEqual({ at: [2000, 3001] });
});

test('types that Arrow lacks and binary metadata survive a cut, and a trip through Arrow', async () => {
  const columns = await cellsOf('parquet-only');
  const types = (file: Uint8Array) =>
    footerOf(file)
      .schema.filter(({ name }) => name in columns)
      .map(annotationOf);
  const expected = types(fileBytes('parquet-only'));
  expect(expected).toEqual(['INTERVAL', 'JSON', 'VARIANT', 'GEOMETRY']);
  const older = withFooter(fileBytes('parquet-only'), ({ schema }) => {
    schema.find(({ name }) => name === 'document')!.logical_type = undefined;
  });
  const cut = await write(await sliceTable(await open(older), 1, 3));
  for (const file of [await write(await join(older)), cut, await throughArrow(older)]) {
    expect(types(file)).toEqual(expected);
    const { value } = footerOf(file).key_value_metadata!.find(({ key }) => key === 'key')!;
    expect([...value!]).toEqual([0xff, 0, 0xfe]);
  }
  expect(await cellsOf(await throughArrow(older))).toEqual(columns);
});

test('a new footer has the version, the writer and both annotations of parquet.thrift', async () => {
  const { version, created_by, schema } = footerOf(await throughArrow('pyarrow'));
  expect(version).toBe(1);
  expect(created_by).toMatch(/^tensorcat version \d+\.\d+\.\d+ \(build \S+\)$/);
  const annotated = schema.filter((element) => annotationOf(element) !== '');
  expect(annotated.map((element) => [annotationOf(element), element.converted_type])).toEqual(
    expect.arrayContaining([
      ['TIMESTAMP', 'TIMESTAMP_MICROS'],
      ['INTEGER', 'INT_16'],
      ['INTEGER', 'UINT_8'],
    ]),
  );
  const other = withFooter(fileBytes('version-2'), (footer) => (footer.created_by += '1'));
  expect(footerOf(await write(await join('version-2', other))).created_by).toBe(created_by);
  expect(footerOf(await write(await join(other, other))).created_by).toMatch(/^parquet-cpp/);
});

test('a copy widens the indices of categories, and refuses orders that disagree', async () => {
  const joined = await join('categories-a', 'categories-b');
  expect((await encodeParquet(joined)).kind).toBe('ranged');
  for (const options of [{}, { batchRows: 150 }]) {
    const [kind] = (await open(await write(joined, options))).table.schema.fields;
    expect(kind.dictionary!.indexType.parameters).toEqual([16, true]);
  }
  await expect(write(await join('high', 'low'))).rejects.toMatchObject({ code: 'SCHEMA_MISMATCH' });
});

test('a chunk whose size leaves out its dictionary header is read, and not copied', async () => {
  const file = fileBytes('pyarrow');
  const short = (created_by: string) =>
    withFooter(file, (footer) => {
      footer.created_by = created_by;
      for (const chunk of chunksOf(footer)) {
        if (!chunk.dictionary_page_offset) continue;
        const reader = { bytes: file.subarray(chunk.dictionary_page_offset), at: 0 };
        PageHeader.read(reader, PageHeader.type);
        chunk.total_compressed_size -= reader.at;
      }
    });
  for (const writer of ['parquet-mr', 'parquet-mr version 1.2.8 (build abc)']) {
    expect(await cellsOf(await write(await join(short(writer), short(writer))))).toEqual(TWICE);
  }
  await expect(cellsOf(short('parquet-mr version 1.12.0'))).rejects.toThrow(/damaged/);
});

test('footers that other readers accept are read and copied', async () => {
  const file = fileBytes('version-2');
  const zeroOffsets = withFooter(file, (footer) => {
    for (const chunk of chunksOf(footer)) chunk.dictionary_page_offset ??= 0;
  });
  const noRowCount = withFooter(file, (footer) => (footer.num_rows = 0));
  // A fork of parquet-mr gave the number of the Bloom filter's length to a list of structs.
  const foreignField = withFooter(
    file,
    (footer) => chunksOf(footer).forEach((chunk) => (chunk.bloom_filter_length = 0x1234567)),
    (group) => {
      const text = Buffer.from(encode(RowGroup, group)).toString('latin1');
      const list = (header: string) => String.fromCharCode(header.charCodeAt(0) + 4, 0x1c, 0);
      expect(text).toContain('\xce\x95\x9a\x12');
      return Buffer.from(text.replaceAll(/.\xce\x95\x9a./gs, list), 'latin1');
    },
  );
  for (const odd of [zeroOffsets, noRowCount, foreignField]) {
    expect(await cellsOf(await write(await join(odd, odd)))).toEqual(TWICE);
  }
});

test('a Bloom filter is copied, even if the footer does not give its length', async () => {
  const filtersOf = (file: Uint8Array) =>
    chunksOf(footerOf(file)).flatMap(({ bloom_filter_offset: at, bloom_filter_length: length }) =>
      at ? [file.subarray(at, at + length!)] : [],
    );
  const expected = filtersOf(fileBytes('pyarrow'));
  expect(expected).toHaveLength(3);
  const older = withFooter(fileBytes('pyarrow'), (footer) => {
    for (const chunk of chunksOf(footer)) chunk.bloom_filter_length = undefined;
  });
  expect(filtersOf(await write(await join(older)))).toEqual(expected);
  expect(filtersOf(await write(await join(older), { compression: 'gzip' }))).toEqual(expected);
});

test('a footer of too many structs is refused before they are decoded', async () => {
  const structs = (count: number) => Array(count).fill(Uint8Array.of(0));
  const { schema } = footerOf(fileBytes('pyarrow'));
  const footers = [
    Buffer.concat([Buffer.from([0x29, 0xfc, 0x80, 0x80, 0x80, 0x02]), Buffer.alloc(2 ** 22 + 1)]),
    Buffer.concat([Buffer.from([0x49, 0xfc, 0x80, 0x80, 0x80, 0x02]), Buffer.alloc(2 ** 22 + 1)]),
    encode(FileMetaData, { schema, num_rows: 0, row_groups: structs(60_000) }),
  ];
  for (const footer of footers) {
    await expect(open(endWith(MAGIC, footer))).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  }
});

test('too many row groups are refused before any is written', async () => {
  const data = new Uint8Array(600_000);
  const dataset = datasetOf({ id: { dtype: 'uint8', shape: [data.length], data } });
  for (const options of [{ batchRows: 1 }, { batchBytes: 1 }]) {
    await expect(encodeParquet(dataset, options)).rejects.toThrow(/Raise `batchRows`/);
  }
  expect(footerOf(await write(dataset, { batchRows: 300_000 })).row_groups).toHaveLength(2);
});

test('any changed byte of a version 2 page header is read, or refused as damage', async () => {
  const file = fileBytes('version-2');
  const { data_page_offset: start } = chunksOf(footerOf(file))[5];
  let refused = 0;
  for (let at = start; at < start + 30; at++) {
    for (const byte of [0, file[at] ^ 1, file[at] + 3, file[at] ^ 0x10, 0xff]) {
      const table = await selectColumns(await open(file.with(at, byte)), ['v']);
      for (const options of [{ batchRows: 5 }, { compression: 'none' }] as const) {
        await write(table, options).catch((error) => {
          if (!(error instanceof TensorcatError)) throw error;
          refused++;
        });
      }
    }
  }
  expect(refused).toBeGreaterThan(100);
});
