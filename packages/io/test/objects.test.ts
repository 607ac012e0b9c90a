import { readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readArrowStream } from '@tensorcat/arrow';
import { concatSources, readTensor } from '@tensorcat/core';
import { assertSameTensor, corpusFiles, randomTensor, temporaryFolder } from '@tensorcat/fixtures';
import { encodeTensor, openDataset, openTensor, openTensorRows, openTensors } from '@tensorcat/io';
import { expect, test, vi } from 'vitest';
import { checkReplaceable } from '../src/output/node/replaced-inputs.js';
import { FORMATS, load, npyOf, refusal, safetensorsWithHeader } from './samples.js';

const int32 = (shape, from) => ({
  dtype: 'int32' as const,
  shape,
  data: Int32Array.from({ length: shape[0] * shape[1] }, (_, at) => from + at),
});
// Of one size, so that the footer of one Arrow file fits the other.
const [a, b] = [int32([3, 4], 0), int32([3, 4], 100)];
const cat = (...parts) => new File(parts, 'both');

async function encode(tensor, format, options = {}) {
  const encoded = encodeTensor('', tensor, { format, ...options });
  const bytes = Buffer.alloc(encoded.size);
  await encoded.read(0, bytes);
  return bytes;
}

async function loadAll(location, options?) {
  const sources = await openTensors(location, options);
  const tensors = await Promise.all(sources.map((source) => readTensor(source)));
  for (const source of sources) await source.close();
  return tensors;
}

async function streamed(bytes, options?) {
  const tensors = [];
  for await (const tensor of readArrowStream([bytes], options)) tensors.push(tensor);
  return tensors;
}

test.for(FORMATS.flatMap((first) => FORMATS.map((second) => [first, second])))(
  '%s then %s are two tensors',
  async ([first, second]) => {
    const [one, two] = [await encode(a, first), await encode(b, second)];
    const both = cat(one, two);
    const onWarning = vi.fn();
    expect(await loadAll(both, { onWarning })).toEqual([a, b]);
    expect(await load(both, { select: 0, onWarning })).toEqual(a);
    expect(await load(both, { select: '1', onWarning })).toEqual(b);
    expect(await load(both, { offset: one.length, onWarning })).toEqual(b);
    expect(onWarning).not.toHaveBeenCalled();
    await expect(load(both, { select: 2 })).rejects.toMatchObject(refusal('SELECTION_NOT_FOUND'));
    await expect(loadAll(cat(one, two.subarray(0, -9)))).rejects.toMatchObject(
      refusal('TRUNCATED_FILE'),
    );
    await expect(load(both)).rejects.toMatchObject(refusal('AMBIGUOUS_SELECTION', '`select: 0`'));
    await expect(openDataset(both)).rejects.toMatchObject(refusal('AMBIGUOUS_SELECTION'));
  },
);

test("the end of every other writer's file is found", async () => {
  const readable = corpusFiles()
    .filter(({ file }) => !/no_end_marker|three_in_a_row|bfloat16_void/.test(file))
    .flatMap((entry) =>
      entry.expect.filter(({ sha256 }) => sha256).map((found) => ({ ...found, ...entry })),
    );
  expect(readable.length).toBeGreaterThan(40);
  for (const { file, path, column, name: key } of readable) {
    const bytes = readFileSync(path);
    const sources = await openTensors(cat(bytes, bytes), { select: column ?? key });
    const sizes = sources.map(({ object }) => object!.bytes.size);
    expect(sizes, file).toEqual([bytes.length, bytes.length]);
    for (const source of sources) await source.close();
  }
});

test('rows run on from one object to the next', async () => {
  const rows = await openTensorRows(cat(npyOf(a), await encode(b, 'arrow-file')));
  const { data } = await readTensor(concatSources(rows, { axis: 0 }));
  expect([rows.length, [...data]]).toEqual([6, [...a.data, ...b.data]]);
});

test('a key that is a number is no index', async () => {
  const keyed = (tensor) => encode(tensor, 'safetensors', { column: '1' });
  expect(await loadAll(cat(await keyed(a), await keyed(b)), { select: '1' })).toEqual([a, b]);
});

test.for(FORMATS)('leftover numbers after %s are refused, or left unread', async (format) => {
  const leftovers = [
    new Uint8Array(2000),
    new Int32Array(500).fill(-1),
    Int32Array.from({ length: 500 }, (_, at) => [100, 4, 0][at % 3]),
    randomTensor('uint8', [2000]).data,
  ];
  // Nothing is appended to a Tensor message, so there the start of a message is damage.
  if (format === 'arrow-tensor-message') leftovers.splice(1, 1);
  for (const rest of leftovers) {
    const file = cat(await encode(a, format), rest);
    await expect(loadAll(file)).rejects.toThrow(
      /2000 bytes after its data.*`allowUnfinished: true`/,
    );
    expect(await loadAll(file, { allowUnfinished: true })).toEqual([a]);
  }
});

test.for(['arrow-stream', 'arrow-file'])('a zeroed message in an %s is damage', async (format) => {
  const bytes = await encode(a, format, { batchRows: 1 });
  const starts = [...bytes.keys()].filter(
    (at) => at % 8 === 0 && bytes.indexOf('ffffffff', at, 'hex') === at,
  );
  const last = format === 'arrow-stream' ? bytes.length : starts[3];
  for (const end of [starts[2] + 8, starts[3], last]) {
    const zeroed = Buffer.from(bytes).fill(0, starts[2], end);
    await expect(load(cat(zeroed))).rejects.toMatchObject(refusal('INVALID_FILE'));
    await expect(streamed(zeroed)).rejects.toMatchObject(refusal('INVALID_FILE'));
  }
});

test('a cut Arrow file is not read by the footer of the next', async () => {
  const [one, two] = [await encode(a, 'arrow-file'), await encode(b, 'arrow-file')];
  await expect(load(cat(one.subarray(0, -16), two))).rejects.toMatchObject(refusal('INVALID_FILE'));
  await expect(streamed(Buffer.concat([one, two]))).rejects.toMatchObject(refusal('INVALID_FILE'));
});

test('a file is replaced only if all of it was read, by whatever name', async (context) => {
  const folder = temporaryFolder(context);
  const [path, link] = [join(folder, 'both.npy'), join(folder, 'link.npy')];
  writeFileSync(path, Buffer.concat([npyOf(a), npyOf(b)]));
  symlinkSync(path, link);
  const [first, second] = await openTensors(path);
  expect(first.origin).not.toEqual(second.origin);
  const check = (sources) => () => checkReplaceable([concatSources(sources, { axis: 0 })], [link]);
  expect(check([first, first])).toThrow(`${statSync(path).size / 2} of its bytes are not read`);
  expect(check([second, first])).not.toThrow();
  assertSameTensor(await readTensor(second), b);
});

test('a file with unread keys is not replaced', async (context) => {
  const path = join(temporaryFolder(context), 'model.safetensors');
  const entry = (at) => ({ dtype: 'I8', shape: [1], data_offsets: [at, at + 1] });
  const header = { __metadata__: { licence: 'MIT' }, q: entry(0), k: entry(1), v: entry(2) };
  writeFileSync(path, safetensorsWithHeader(header, Buffer.alloc(3)));
  const sources = [
    await openTensor(path, { select: 'q' }),
    await openTensor(path, { select: 'k' }),
  ];
  expect(() => checkReplaceable(sources, [path])).toThrow(/are not read: v\./);
  checkReplaceable([...sources, await openTensor(path, { select: 'v' })], [path]);
});

test.for(FORMATS)('%s that stands a little early or late is not passed over', async (format) => {
  const [first, second] = [npyOf(a), await encode(b, format)];
  await expect(loadAll(cat(first.subarray(0, -12), second))).rejects.toMatchObject(
    refusal('TRUNCATED_FILE', new RegExp(`starts at byte ${first.length - 12}`)),
  );
  await expect(loadAll(cat(first, '\n', second))).rejects.toMatchObject(refusal('INVALID_FILE'));
});
