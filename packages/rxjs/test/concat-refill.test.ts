import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { setOrigins } from '@tensorcat/core/internal';
import { createTensorSink, openTensor } from '@tensorcat/io';
import { readTensor, release, tensor, toSource } from '@tensorcat/core';
import {
  assertSameTensor,
  naiveConcat,
  randomTensor,
  seededRandom,
  temporaryFolder,
} from '@tensorcat/fixtures';
import {
  collect,
  concatAlong,
  concatFrom,
  fromPull,
  pacedMap,
  windowAlong,
  writeTo,
} from '@tensorcat/rxjs';
import { from, identity, lastValueFrom, map, of, tap } from 'rxjs';
import { expect, test } from 'vitest';
import { all, failure, ints, MiB, spySink } from './support.js';

test('concatAlong is right for a producer that refills one buffer, whatever the sizes', async () => {
  for (let seed = 0; seed < 80; seed++) {
    const random = seededRandom(seed);
    const [axis, step] = [random.int(0, 1), random.pick([1, 40, 200])];
    const usual = random.int(1, 6);
    const inputs = Array.from({ length: random.int(1, 25) }, (_, at) => {
      const extent = random.int(0, seed % 4) > 0 ? random.int(0, 40) : usual;
      return randomTensor('int16', [3, 3, step].with(axis, extent), at);
    });
    const buffer = new Int16Array(3 * 40 * step);
    function refill(input) {
      if (random.int(0, 9) === 0) return toSource(input);
      buffer.fill(-1).set(input.data);
      return { ...input, data: buffer.subarray(0, input.data.length) };
    }
    const producer = seed % 3 ? from(inputs) : fromPull(() => inputs);
    const chunks = producer.pipe(
      map(refill),
      concatAlong({
        axis,
        chunkBytes: 6 * step * random.int(1, 30),
        maxDelayMs: random.pick([undefined, undefined, 1000]),
      }),
      seed % 2 ? pacedMap(async (chunk) => chunk) : map((chunk) => chunk),
      collect(),
    );
    assertSameTensor(await lastValueFrom(chunks), naiveConcat(inputs, axis));
  }
});

test('wide rows land in their places, at any alignment', async () => {
  const inputs = [1031, 1031, 2049, 1500, 9000].map((width, seed) =>
    randomTensor('uint8', [70, width], seed),
  );
  const chunks = from(inputs).pipe(concatAlong({ axis: 1, chunkBytes: 400_000 }), collect());
  assertSameTensor(await lastValueFrom(chunks), naiveConcat(inputs, 1));
});

test('a chunk holds no byte of released memory, and can be released itself', async () => {
  const inputs = [4, 4, 1, 7, 3].map((extent) =>
    tensor(new Uint8Array(extent * 2 ** 16), { shape: [2, extent * 2 ** 15] }),
  );
  const options = { axis: 1, chunkBytes: MiB };
  for (const chunks of [from(inputs).pipe(concatAlong(options)), concatFrom(inputs, options)]) {
    release(tensor(new Uint8Array(MiB).fill(7)));
    for (const chunk of await all(chunks)) {
      expect(Buffer.from(chunk.data.buffer).includes(7)).toBe(false);
      release(chunk);
    }
  }
});

test('concatFrom reads nothing outside an array that an input is given later', async () => {
  const input = tensor(new Uint8Array(8).fill(1));
  const other = new Uint8Array(8).fill(7).subarray(0, 1);
  const chunks = concatFrom([input], { chunkBytes: 2 }).pipe(tap(() => (input.data = other)));
  expect([...(await lastValueFrom(chunks.pipe(collect()))).data]).toEqual(Array(8).fill(1));
});

test('concatAlong refuses rows, and names what takes them', async () => {
  const { message } = await failure(of({ id: ints([1]) }).pipe(concatAlong()));
  expect(message).toMatch(/concatAlong takes tensors.*windowRows/);
});

test('the chunks of a table’s column are joined on axis 0, and so are their windows', async () => {
  const batches = [1, 2].map((seed) => randomTensor('float32', [4, 3, 4, 4], seed));
  for (const { data } of batches) setOrigins(data, [{}]);
  const joined = await lastValueFrom(from(batches).pipe(concatAlong(), collect()));
  assertSameTensor(joined, naiveConcat(batches, 0));
  const windows = await all(from(batches).pipe(concatAlong(), windowAlong({ size: 4 })));
  expect(windows).toHaveLength(2);
  windows.forEach((window, at) => assertSameTensor(window, batches[at]));
  assertSameTensor(await lastValueFrom(concatFrom(batches).pipe(collect())), joined);
});

test('a chunk is reused after a sink has written it, unless anyone else has seen it', async (context) => {
  const inputs = [1, 2].map((seed) => randomTensor('uint8', [64, 2 ** 15], seed));
  const expected = naiveConcat(inputs, 1);
  const options = { axis: 1, chunkBytes: MiB / 2 };
  for (const chunks of [concatFrom(inputs, options), from(inputs).pipe(concatAlong(options))]) {
    const path = join(temporaryFolder(context), 'out.npy');
    await lastValueFrom(chunks.pipe(writeTo(createTensorSink(path))));
    const written = await openTensor(path);
    assertSameTensor(await readTensor(written), expected);
    await written.close();

    const pipe = new PassThrough();
    const received = pipe.toArray();
    await lastValueFrom(chunks.pipe(writeTo(createTensorSink(pipe, { format: 'npy' }))));
    pipe.end();
    expect(Buffer.concat(await received).equals(readFileSync(path))).toBe(true);

    for (const [copies, between, released] of [
      [true, identity, true],
      [undefined, identity, false],
      [true, tap(() => undefined), false],
    ]) {
      const seen = [];
      const sink = { ...spySink((chunk) => seen.push(chunk)), copies };
      await lastValueFrom(chunks.pipe(between, writeTo(sink)));
      expect(seen[0].data.length === 0).toBe(released);
    }
  }
});
