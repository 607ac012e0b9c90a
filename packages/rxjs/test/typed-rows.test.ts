// Rows that were read keep their types and metadata. programs/tables.py makes the inputs and judges the outputs.
import { createReadStream, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  decodeRows,
  encodeRows,
  fromArrow,
  readArrowStream,
  rowsFromArrow,
  rowsToArrow,
} from '@tensorcat/arrow';
import { takeRows, tensor } from '@tensorcat/core';
import { requirePython, runPython, seededRandom } from '@tensorcat/fixtures';
import { createRowSink, readRows } from '@tensorcat/io';
import {
  castTo,
  collect,
  concatAlong,
  filterRows,
  fromPull,
  toAsyncIterable,
  windowAlong,
  windowRows,
  writeTo,
  zipConcat,
} from '@tensorcat/rxjs';
import { tableFromArrays, tableFromIPC, tableToIPC } from 'apache-arrow';
import { concat, concatMap, from, identity, lastValueFrom, map, of, take } from 'rxjs';
import { afterAll, expect, test } from 'vitest';
import { all, decoded, failure } from './support.js';

const PROGRAM = join(import.meta.dirname, 'programs', 'tables.py');
const SCRIPT = `import runpy; runpy.run_path(${JSON.stringify(PROGRAM)})`;
const folder = mkdtempSync(join(tmpdir(), 'typed-rows-'));
afterAll(() => rmSync(folder, { recursive: true }));

let written: Promise<unknown> | undefined;
const withInputs = (name, body) =>
  test(name, { timeout: 60_000 }, async (context) => {
    await requirePython(context, ['pyarrow']);
    await (written ??= runPython(context, SCRIPT, 'write', folder));
    await body(context);
  });

const at = (name) => join(folder, name);
const rowsOf = (name, options?) => fromPull(() => readRows(at(name), options));
const inTurn = (...names) => concat(...names.map((name) => rowsOf(name)));
const whole = (rows) => lastValueFrom<any>(rows.pipe(collect()));
const save = (rows, name, options?) => all(rows.pipe(writeTo(createRowSink(at(name), options))));
const encoded = async (rows) => {
  const chunks = [];
  for await (const chunk of encodeRows(toAsyncIterable(rows))) chunks.push(chunk);
  return Buffer.concat(chunks);
};
const types = (bytes) => tableFromIPC(bytes).schema.fields.map(String);

withInputs(
  'any table, cut and filtered, is what pyarrow makes of it, with no trace of other rows',
  async (context) => {
    let count = 0;
    for (let seed = 0; seed < 12; seed++) {
      const random = seededRandom(seed);
      const source = seed % 4 === 0 ? 'parquet' : 'arrows';
      const input = `in-${seed}.${source}`;
      // A modulus of 1 keeps no row.
      const modulus = 1 + (seed % 5);
      const cut = () => (random.int(0, 2) ? windowRows({ size: random.int(1, 20) }) : identity);
      const filtered = (rows) =>
        rows.pipe(
          cut(),
          filterRows<any>(({ row }) => row % modulus === 1),
          cut(),
        );
      const name = `out-${seed}-${source}-${modulus}`;
      const batchRows = [undefined, 7][seed % 2];
      await save(filtered(rowsOf(input, { batchRows })), `${name}.arrow`, { batchRows });
      const streamed = fromPull(() =>
        readRows(createReadStream(at(input), { highWaterMark: 999 })),
      );
      await writeFile(at(`${name}.arrows`), await encoded(filtered(streamed)));
      if (seed % 2 === 0)
        await save(filtered(rowsOf(input)), `${name}.parquet`, { compression: 'none' });
      count += 3 - (seed % 2);
    }
    const renamed = rowsOf('typed.arrows').pipe(map((rows) => ({ ...rows })));
    for (const suffix of ['arrow', 'arrows']) await save(renamed, `same.${suffix}`);
    expect(await runPython(context, SCRIPT, 'check', folder)).toBe(`${count + 2}\n`);
  },
);

withInputs('shards are held to the rules of a join', async () => {
  const classes = inTurn('cat-dog.arrows', 'dog-cat.arrows');
  for (const rows of [classes, classes.pipe(windowRows({ size: 3 }))]) {
    const error = await failure(rows.pipe(writeTo(createRowSink(at('labels.arrow')))));
    expect(error.code).toBe('METADATA_MISMATCH');
    await expect(encoded(rows)).rejects.toMatchObject({ code: 'METADATA_MISMATCH' });
    const dropMetadata = JSON.parse(/`dropMetadata: (.*?)`/.exec(error.message)[1]);
    expect(await save(rows, 'dropped.arrow', { dropMetadata, force: true })).toEqual([{ rows: 4 }]);
  }

  await save(inTurn('full.arrows', 'holed.arrows'), 'nulls.parquet');
  expect(decoded(await whole(rowsOf('nulls.parquet')))).toEqual({ n: [1n, 2n, null, 4n] });
});

withInputs(
  'time units widen, and a stream that has begun says how to widen them first',
  async () => {
    const units = inTurn('us.arrows', 'ns.arrows');
    await save(units, 'times.parquet');
    expect(decoded(await whole(rowsOf('times.parquet')))).toEqual({ at: [1000n, 1n] });
    await expect(whole(units).then(decoded)).rejects.toThrow('different units');
    await expect(encoded(units)).rejects.toThrow(
      /Timestamp\(ns\).*Timestamp\(us\).*one readRows call/,
    );
    const together = fromPull(() => readRows([at('us.arrows'), at('ns.arrows')]));
    expect(types(await encoded(together))).toEqual(['at: Timestamp<NANOSECOND>']);
    expect(types(await encoded(inTurn('ns.arrows', 'us.arrows')))).toEqual([
      'at: Timestamp<NANOSECOND>',
    ]);
    const error = await failure(zipConcat([rowsOf('us.arrows'), rowsOf('ns.arrows')], { axis: 1 }));
    expect(error.code).toBe('ROW_MISMATCH');
  },
);

withInputs('a field keeps its type when it is picked, renamed, cast or zipped', async () => {
  const typed = rowsOf('typed.arrows');
  const picked = typed.pipe(
    map(({ at: time, vector }) => ({ time, vector })),
    castTo('float16'),
  );
  const time = 'Timestamp<MICROSECOND, Europe/Paris>';
  expect(types(await encoded(picked))).toEqual([
    `time: ${time}`,
    'vector: FixedSizeList[2]<Float16>',
  ]);
  const zipped = zipConcat([typed, typed.pipe(windowRows({ size: 2 }))], { axis: 1 });
  expect(types(await encoded(zipped)).slice(2, 4)).toEqual([
    `at: ${time}`,
    'vector: FixedSizeList[4]<Float32>',
  ]);
  expect((await whole(typed.pipe(castTo('uint8', { select: 'label' })))).label).toEqual(
    tensor(Uint8Array.of(0, 1, 0)),
  );
  const opposite = zipConcat([rowsOf('cat-dog.arrows'), rowsOf('dog-cat.arrows')], { axis: 1 });
  await expect(encoded(opposite)).rejects.toMatchObject({ code: 'METADATA_MISMATCH' });
});

withInputs('a column decodes its values, and goes through Arrow JS with its type', async () => {
  const rows = await whole(rowsOf('typed.arrows'));
  expect([rows.id.length, rows.id.at(-2), rows.id.at(3), [...rows.kind]]).toEqual([
    3,
    2n ** 60n + 2n,
    undefined,
    ['b', 'a', 'b'],
  ]);
  expect([rows.kind[1], rows.kind[3]]).toEqual(['a', undefined]);
  const taken = takeRows(rows, [2, 0, 2]);
  expect(decoded(taken)).toMatchObject({
    id: [null, 2n ** 60n + 1n, null],
    vector: tensor([
      [5, 6],
      [1, 2],
      [5, 6],
    ]),
  });
  expect(() => takeRows(rows, [3])).toThrow('There are 3 rows');
  const bytes = tableToIPC(rowsToArrow(taken));
  expect(types(bytes)).toEqual(types(readFileSync(at('typed.arrows'))));
  expect(decoded(rowsFromArrow(tableFromIPC(bytes).slice(1)))).toEqual(
    decoded(takeRows(rows, [0, 2])),
  );
  const [file] = await all(fromPull(() => decodeRows([tableToIPC(rowsToArrow(taken), 'file')])));
  expect(decoded(file)).toEqual(decoded(taken));
});

withInputs("pandas' named range index becomes a column, which a filter keeps true", async () => {
  await save(rowsOf('indexed.arrows').pipe(filterRows(({ n }) => n === 2n)), 'index.arrow');
  expect(decoded(await whole(rowsOf('index.arrow')))).toEqual({ n: [2n], id: [12n] });
});

withInputs(
  "pyarrow's batches of images join and are cut on axis 0, however they are read",
  async () => {
    const streamed = fromPull(() => readArrowStream(createReadStream(at('images.arrows'))));
    const { batches } = tableFromIPC(readFileSync(at('images.arrows')));
    const expected = tensor(
      Float32Array.from({ length: 384 }, (_, index) => index),
      { shape: [8, 3, 4, 4] },
    );
    for (const images of [
      streamed,
      rowsOf('images.arrows').pipe(map(({ image }) => image)),
      from(batches).pipe(map((batch) => fromArrow(batch))),
    ] as any[]) {
      expect(await whole(images.pipe(concatAlong()))).toEqual(expected);
      const windows = await all<any>(images.pipe(windowAlong({ size: 2 })));
      expect(windows.map(({ shape }) => shape)).toEqual(Array(4).fill([2, 3, 4, 4]));
      const zipped = zipConcat([images, images], { axis: 1, size: 4 });
      expect((await whole((zipped as any).pipe(concatAlong()))).shape).toEqual([8, 6, 4, 4]);
    }
  },
);

withInputs('repeated rows do not bring back the dictionary values of dropped ones', async () => {
  for (const again of [(rows) => rows, (rows) => takeRows(rows, [1, 0])]) {
    const doubled = rowsOf('names.arrows').pipe(
      take(1),
      concatMap((rows) => [rows, again(rows)]),
    );
    await save(doubled, 'doubled.arrow', { force: true });
    expect(readFileSync(at('doubled.arrow')).includes('secret')).toBe(false);
  }
});

withInputs("a dictionary's indices widen only where its values need that", async () => {
  const shards = inTurn('towns-a.arrows', 'towns-b.arrows');
  const together = fromPull(() => readRows([at('towns-a.arrows'), at('towns-b.arrows')]));
  const towns = [...'ab'].flatMap((shard) => Array.from({ length: 100 }, (_, n) => shard + n));
  for (const [rows, name, index] of [
    [shards, 'towns.arrow', 'Int16'],
    [together, 'towns.arrow', 'Int16'],
    [shards, 'towns.arrows', 'Int8'],
    [shards.pipe(windowRows({ size: 200 })), 'towns.arrows', 'Int16'],
  ] as const) {
    await save(rows, name, { force: true });
    expect(types(readFileSync(at(name)))).toEqual([`town: Dictionary<${index}, Utf8>`]);
    expect(decoded(await whole(rowsOf(name)))).toEqual({ town: towns });
  }
});

withInputs('`select` reads that column alone', async () => {
  expect(Object.keys(await whole(rowsOf('typed.arrows', { select: 'id' })))).toEqual(['id']);
});

test('castTo does not round an array of bigints', async () => {
  const id = [2n ** 60n + 1n, 3n];
  for (const dtype of ['int64', 'uint64'] as const)
    expect([...(await whole(of({ id }).pipe(castTo(dtype, { select: 'id' })))).id.data]).toEqual(
      id,
    );
});

test('zipConcat tells -0 from 0 in a shared field, and takes NaN as equal to NaN', async () => {
  const asArray = (x: number[]) => of({ x });
  const asColumn = (x: number[]) => of(rowsFromArrow(tableFromArrays({ x: Float64Array.from(x) })));
  for (const [a, b] of [
    [asArray, asArray],
    [asColumn, asColumn],
    [asColumn, asArray],
  ]) {
    const zip = (x: number[], y: number[]) => zipConcat<any>([a(x), b(y)], { axis: 1 });
    expect(decoded(await whole(zip([NaN, -0], [NaN, -0])))).toEqual({ x: [NaN, -0] });
    expect((await failure(zip([NaN, 0], [NaN, -0]))).message).toMatch(/^Row 1 .* is -0 .* but 0 /);
  }
});
