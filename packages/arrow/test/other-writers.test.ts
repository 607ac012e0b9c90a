import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openArrow, openArrowRows, readArrowStream } from '@tensorcat/arrow';
import { concatSources, readTensor } from '@tensorcat/core';
import { bytesOfSample, runPython, seededRandom, temporaryFolder } from '@tensorcat/fixtures';
import { Field, FixedSizeList, Float32, Table, tableToIPC, vectorFromArray } from 'apache-arrow';
import { expect, test } from 'vitest';
import { chunksOf, counted, gather, readRange, sha256 } from './support.js';

const PRELUDE = `
import hashlib, json, sys, numpy as np, polars as pl, pyarrow as pa
rng, made = np.random.default_rng(1), {}
def note(name, values):
    made[name] = [values.dtype.name, values.shape, hashlib.sha256(values.tobytes()).hexdigest()]
    return f'{sys.argv[1]}/{name}'
def write(path, column, rows=None, codec=None, new=pa.ipc.new_file):
    table = pa.table({'text': pa.array(np.arange(len(column))).cast(pa.string()), 'x': column})
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table, rows)
def fixed(values):
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
def varied(count):
    "Runs, repeats at many distances, and noise."
    parts = [np.resize(rng.integers(0, 256, rng.choice([1, 2, 3, 5, 40, 3000, 70000]), np.uint8), rng.choice([9, 200, 90000])) for _ in range(count // 15000)]
    return np.resize(np.concatenate(parts), count)
`;

async function generate(
  context: Parameters<typeof runPython>[0] & Parameters<typeof temporaryFolder>[0],
  code: string,
) {
  const folder = temporaryFolder(context);
  const made = JSON.parse(
    await runPython(context, `${PRELUDE}${code}\nprint(json.dumps(made))`, folder),
  );
  return Object.entries(made).map(([name, expected]) => ({
    name,
    expected,
    bytes: readFileSync(join(folder, name)),
  }));
}

test('every dtype from pyarrow and polars, in every format and codec', async (context) => {
  const files = await generate(
    context,
    `
for dtype in 'bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64'.split():
    raw = rng.integers(0, 2 if dtype == 'bool' else 256, 37 * 11 * np.dtype(dtype).itemsize, np.uint8)
    values = raw.view(dtype).reshape(37, 11)
    for codec in [None, 'lz4', 'zstd']:
        write(note(f'{dtype}-{codec}.arrow', values), fixed(values), 10, codec)
        write(note(f'{dtype}-{codec}.arrows', values), fixed(values).cast(pa.list_(pa.from_numpy_dtype(dtype))), 10, codec, pa.ipc.new_stream)
        frame = pl.from_arrow(pa.table({'x': fixed(values)}))
        frame.write_ipc(note(f'{dtype}-{codec}.polars', values), compression=codec or 'uncompressed')
        frame.write_ipc_stream(note(f'{dtype}-{codec}.polars.arrows', values), compression=codec or 'uncompressed')
    if dtype != 'bool':
        with pa.OSFile(note(f'{dtype}.tensor', values.T), 'wb') as sink:
            pa.ipc.write_tensor(pa.Tensor.from_numpy(values.T), sink)`,
  );
  expect(files).toHaveLength(155);
  for (const { name, bytes, expected } of files) {
    const { dtype, shape, data } = await readTensor(await openArrow(bytes));
    expect([dtype, shape, sha256(data)], name).toEqual(expected);
  }
});

test('large compressed batches, whatever the order of the reads', async (context) => {
  const files = await generate(
    context,
    `
values = varied(6_000_000).view('int32').reshape(-1, 250)
bits = (varied(3_000_003) > 127).reshape(-1, 3)
for codec in ['lz4', 'zstd']:
    write(note(f'one-{codec}', values), fixed(values), None, codec)
    write(note(f'lists-{codec}', values), fixed(values).cast(pa.large_list(pa.int32())), 1100, codec, pa.ipc.new_stream)
    write(note(f'bits-{codec}', bits), fixed(bits).cast(pa.list_(pa.bool_())), 700_001, codec)
    pl.DataFrame({'x': values}).write_ipc(note(f'polars-{codec}', values), compression=codec)`,
  );
  for (const { name, bytes, expected } of files) {
    const source = await openArrow(bytes);
    const whole = await readRange(source);
    expect([source.dtype, source.shape, sha256(whole)], name).toEqual(expected);
    if (name.startsWith('lists')) {
      const batches = await gather(readArrowStream(chunksOf(bytes, 50_001)));
      expect(Buffer.concat(batches.map(bytesOfSample)).equals(whole)).toBe(true);
    }
    const step = 70_001;
    const forward = Array.from(
      { length: Math.ceil(whole.length / step) },
      (_, index) => index * step,
    );
    const random = seededRandom(5);
    // Each order, with how many times over the file may be read.
    const orders: [number[], number][] = [
      [forward, 1],
      [
        forward.map(
          (_, index) =>
            forward[
              index === 0 || !name.startsWith('one') ? index : index % 2 ? index + 1 : index - 1
            ] ?? forward[index]!,
        ),
        1,
      ],
      [forward.toReversed(), 2],
      [forward.flatMap(() => [random.int(0, whole.length), random.int(0, whole.length)]), 2],
    ];
    for (const [offsets, passes] of orders) {
      const file = counted(bytes);
      const fresh = await openArrow(file);
      file.bytesRead = 0;
      for (let next = 0; next < offsets.length; next += 4) {
        const reads = offsets.slice(next, next + 4).map(async (offset) => {
          const wanted = whole.subarray(offset, offset + step);
          expect((await readRange(fresh, offset, wanted.length)).equals(wanted), name).toBe(true);
        });
        await Promise.all(reads);
      }
      expect(file.bytesRead, name).toBeLessThanOrEqual(passes * bytes.length);
      await fresh.close();
      await expect(readRange(fresh, 1, 1)).rejects.toMatchObject({ code: 'SOURCE_CLOSED' });
    }
  }
});

test('many small batches, and many open files, stay cheap', async (context) => {
  const files = await generate(
    context,
    `
small, wide = rng.integers(0, 9, (6000, 4), np.int32), np.resize(varied(150_000), (100, 3000))
for codec in ['lz4', 'zstd']:
    write(note(f'small-{codec}', small), fixed(small).cast(pa.list_(pa.int32())), 2, codec)
    write(note(f'wide-{codec}', wide), fixed(wide), None, codec)`,
  );
  for (const { name, bytes, expected } of files) {
    const file = counted(bytes);
    const source = await openArrow(file);
    const whole = await readRange(source);
    expect([source.dtype, source.shape, sha256(whole)]).toEqual(expected);
    expect(file.reads).toBeLessThan(12);
    if (name.startsWith('small')) continue;
    // More decoders than the budget holds, each wanted again for every row.
    const copies = Array.from({ length: 150 }, () => counted(bytes));
    const sources = await Promise.all(copies.map((copy) => openArrow(copy)));
    const across = concatSources(sources, { axis: 1 });
    for (let row = 0; row < 100; row += 7) {
      const wanted = Buffer.concat(Array(150).fill(whole.subarray(row * 3000, (row + 1) * 3000)));
      expect((await readRange(across, row * wanted.length, wanted.length)).equals(wanted)).toBe(
        true,
      );
    }
    const passes = copies.map((copy) => copy.bytesRead / bytes.length);
    expect(Math.max(...passes)).toBeLessThan(3);
    expect(Math.max(...passes), 'some decoders were dropped').toBeGreaterThan(1.9);
    await Promise.all(sources.map((each) => each.close()));
  }
});

test('columns that the corpus lacks', async (context) => {
  const [nested, unused, rows] = await generate(
    context,
    `
values = rng.integers(0, 99, (4, 2, 3, 5), np.int16)
inner = pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.int16(), [3, 5], permutation=[1, 0]), fixed(values.reshape(8, 15)))
write(note('nested', values.transpose(0, 1, 3, 2)), pa.FixedSizeListArray.from_arrays(inner, 2))
write(note('empty', np.zeros((3, 0), 'int8')), pa.array([[], [], []], pa.list_(pa.int8())))
write(note('rows', np.zeros(0)), pa.array([[[1, 2]], [], [[3], [4], [5]]], pa.list_(pa.list_(pa.int8()))), 2, 'zstd')`,
  );
  for (const { bytes, expected } of [nested!, unused!]) {
    const { dtype, shape, data } = await readTensor(await openArrow(bytes));
    expect([dtype, shape, sha256(data)]).toEqual(expected);
  }
  const each = await Promise.all((await openArrowRows(rows!.bytes)).map((row) => readTensor(row)));
  expect(each.map(({ shape, data }) => [shape, [...data]])).toEqual([
    [
      [1, 2],
      [1, 2],
    ],
    [[0, 0], []],
    [
      [3, 1],
      [3, 4, 5],
    ],
  ]);
});

test.each(['file', 'stream'] as const)('a %s from stock Arrow JS', async (format) => {
  const type = new FixedSizeList(2, new Field('item', new Float32()));
  const table = new Table({
    id: vectorFromArray(['a', 'b']),
    x: vectorFromArray(
      [
        [1, 2],
        [3, 4],
      ],
      type,
    ),
  });
  const source = await openArrow(tableToIPC(table.concat(table.slice(1)), format));
  expect(source.otherColumns).toEqual(['id']);
  expect((await readTensor(source)).data).toEqual(Float32Array.of(1, 2, 3, 4, 3, 4));
});
