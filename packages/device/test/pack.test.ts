import { concatPacked, pack, packedSize, unpack, type PackedFormat } from '@tensorcat/device/dla';
import {
  assertSameTensor,
  bytesOfSample,
  emptySample,
  naiveConcat,
  randomTensor,
  type DTypeName,
} from '@tensorcat/fixtures';
import fc from 'fast-check';
import { expect, test } from 'vitest';

/** Byte offset and total bytes, of (1,2,1,3) in [2,3,2,5] and of (0,33,1,2) in [1,35,2,5]. */
const WORKED: [PackedFormat, DTypeName, number[], number[]?, 'xavier'?][] = [
  ['chw', 'float16', [116, 120], [674, 700]],
  ['chw2', 'float16', [152, 160], [670, 720]],
  ['chw4', 'int8', [74, 80], [349, 360]],
  ['chw16', 'float16', [580, 640], [866, 960]],
  ['chw32', 'int8', [578, 640], [545, 640]],
  ['hwc', 'float32', [224, 240], [1112, 1400]],
  ['hwc8', 'float16', [292, 320], [626, 800]],
  ['hwc16', 'float16', [580, 640], [738, 960]],
  ['dla_linear', 'float16', [710, 768], [4292, 4480]],
  ['dla_linear', 'int8', [707, 768], [4290, 4480]],
  ['dla_hwc4', 'int8', [206, 256]],
  ['dla_hwc4', 'int8', [110, 128], undefined, 'xavier'],
  ['dla_hwc4', 'float16', [220, 256]],
  ['dla_hwc4', 'float16', [220, 256], undefined, 'xavier'],
];

/** Zeros, but for a 1 in the first byte of one element. */
function marked(dtype: DTypeName, shape: number[], index: number[]) {
  const tensor = emptySample(dtype, shape);
  const element = index.reduce((sum, at, dim) => sum * shape[dim]! + at, 0);
  bytesOfSample(tensor)[element * tensor.data.BYTES_PER_ELEMENT] = 1;
  return tensor;
}

function oneAt([offset, total]: number[]): Uint8Array {
  return new Uint8Array(total!).fill(1, offset, offset! + 1);
}

test.for(WORKED)('%s, %s: the worked offsets', ([format, dtype, small, large, chip]) => {
  const first = marked(dtype, [2, 3, 2, 5], [1, 2, 1, 3]);
  expect(pack(first, format, { chip })).toEqual(oneAt(small));
  expect(packedSize(first, format, { chip })).toBe(small[1]);
  assertSameTensor(unpack(oneAt(small), first, format, { chip }), first);
  const second = marked(dtype, [1, 35, 2, 5], [0, 33, 1, 2]);
  if (large) expect(pack(second, format)).toEqual(oneAt(large));
  else expect(() => pack(second, format)).toThrow('1, 3 or 4 channels');
});

test('lanes shift in chw16 when the first input does not fill its block', () => {
  const [a, b] = [
    emptySample('float16', [1, 3, 2, 5]),
    marked('float16', [1, 2, 2, 5], [0, 1, 1, 3]),
  ];
  const packed = [a, b].map((input) => ({ ...input, bytes: pack(input, 'chw16') }));
  expect(packed[1]!.bytes).toEqual(oneAt([258, 320]));
  expect(concatPacked(packed, 'chw16')).toEqual({
    dtype: 'float16',
    shape: [1, 5, 2, 5],
    bytes: oneAt([264, 320]),
  });
});

test('concatPacked equals unpack, concat, pack, whatever is in the padding', () => {
  const layouts = WORKED.filter(([format]) => format !== 'dla_hwc4');
  const extent = (max: number) => fc.integer({ min: 1, max });
  const channels = fc.oneof(fc.nat(70), fc.constantFrom(16, 32, 64));
  const property = fc.property(
    fc.constantFrom(...layouts, ['chw32', 'float32'], ['chw', 'int64']),
    fc.array(extent(2), { maxLength: 2 }),
    fc.array(channels, { minLength: 1, maxLength: 4 }),
    fc.tuple(extent(3), fc.oneof(extent(7), fc.constantFrom(32, 64, 65))),
    ([format, dtype]: any, batch, counts, plane) => {
      const inputs = counts.map((count, seed) => {
        const spec = { dtype, shape: [...batch, count, ...plane] };
        return {
          ...spec,
          bytes: randomTensor('uint8', [packedSize(spec, format)], seed, seed).data as Uint8Array,
        };
      });
      const expected = naiveConcat(
        inputs.map((input) => unpack(input.bytes, input, format)),
        batch.length,
      );
      const joined = concatPacked(inputs, format);
      expect(joined.shape).toEqual(expected.shape);
      expect(Buffer.compare(joined.bytes, pack(expected, format))).toBe(0);
      assertSameTensor(unpack(joined.bytes, joined, format), expected);
    },
  );
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test('out is filled and its padding zeroed, also when unaligned or over the tensor', () => {
  const tensor = randomTensor('float16', [3, 2, 5]);
  const expected = pack(tensor, 'chw16');
  for (const skip of [0, 1]) {
    const out = new Uint8Array(320 + skip).fill(255).subarray(skip);
    expect(pack(tensor, 'chw16', { out })).toBe(out);
    expect(out).toEqual(expected);
  }
  const out = new Uint8Array(320);
  const data = new Uint16Array(out.buffer, 0, 30);
  data.set(tensor.data as Uint16Array);
  expect(pack({ ...tensor, data }, 'chw16', { out })).toEqual(expected);
});

test('refuses what a format cannot hold, and data of the wrong size', () => {
  const tensor = randomTensor('float16', [3, 2, 5]);
  expect(() => pack(tensor, 'nchw' as any)).toThrow("Use one of 'chw', 'chw2'");
  expect(() => pack(randomTensor('float32', [3, 2, 5]), 'chw16')).toThrow(
    'holds float16, not float32',
  );
  expect(() => pack(randomTensor('float16', [2, 5]), 'chw16')).toThrow('[..., C, H, W]');
  expect(() => pack(tensor, 'chw16', { out: new Uint8Array(60) })).toThrow('out is 60 bytes');
  expect(() => unpack(new Uint8Array(60), tensor, 'chw16')).toThrow('is 320 bytes');
  const good = { ...tensor, bytes: pack(tensor, 'chw16') };
  expect(() => concatPacked([good, { ...good, bytes: new Uint8Array(1) }], 'chw16')).toThrow(
    'input 1 is 1 bytes',
  );
});
