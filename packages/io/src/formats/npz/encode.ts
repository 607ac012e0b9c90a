import { byteSize, type DType } from '@tensorcat/core';
import { invalidOption, readBlocks } from '@tensorcat/core/internal';
import type { DecodedDataset, EncodeOptions, Encoding } from '../driver.js';
import { holdEntries, sourcesOf, type HeldEntry } from '../entry-sources.js';
import { checkStoredShape } from '../limits.js';
import { npyHeader } from '../npy/npy-header.js';
import { TIME_TYPE_KEY } from '../time-types.js';
import { zipChunks, type NewMember } from '../zip/write.js';

const MAX_NAME_BYTES = 2 ** 16 - 1;
/** What would leave the folder when the file is unzipped, and what Python cuts a name at. */
const UNSAFE_NAME = /^[/\\]|^[a-z]:[/\\]|(?:^|[/\\])\.\.[/\\]|\0/i;
/** The dtypes that become bytes of no type. np.load refuses the `<f1` that E5M2 has in a .npy file. */
const UNTYPED: Partial<Record<DType, DType>> = {
  bfloat16: 'bfloat16',
  float8_e4m3fn: 'float8_e4m3fn',
  float8_e5m2: 'float8_e4m3fn',
};

export async function encodeNpz(
  dataset: DecodedDataset,
  { signal }: EncodeOptions,
): Promise<Encoding> {
  async function* chunksOf(header: Uint8Array, { entry, source }: HeldEntry): NewMember['chunks'] {
    yield header;
    source ??= await entry.open();
    yield* readBlocks(source, 0, byteSize(source), { signal });
  }
  const members = new Map<string, NewMember>();
  const tensors = await holdEntries(dataset);
  for (const held of tensors) {
    const { entry, spec } = held;
    const path = `${entry.name}.npy`;
    const isTooLong = new TextEncoder().encode(path).length > MAX_NAME_BYTES;
    if (isTooLong || UNSAFE_NAME.test(path) || members.has(path)) {
      const remedy = 'It cannot name an array in .npz. Give another name, or write .safetensors.';
      throw invalidOption('column', entry.name, remedy);
    }
    const { dtype, shape } = spec;
    checkStoredShape('The output', shape, byteSize(spec));
    const timeType = entry.metadata?.get(TIME_TYPE_KEY);
    const header = npyHeader({ dtype: UNTYPED[dtype] ?? dtype, shape, timeType });
    const size = header.length + byteSize(spec);
    members.set(path, { name: path, size, chunks: chunksOf(header, held) });
  }
  const sources = await sourcesOf(dataset, tensors);
  return { kind: 'sequential', bytes: zipChunks([...members.values()]), sources };
}
