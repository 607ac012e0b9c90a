import { byteSize, elementSize, type ByteSource } from '@tensorcat/core';
import {
  checkRead,
  extentAt,
  forEachConcurrently,
  indexAt,
  offsetsOf,
  opaque,
  withExtents,
} from '@tensorcat/core/internal';
import type { DecodedDataset, Encoding } from '../driver.js';
import { createOpener, holdEntries, sourcesOf, type HeldEntry } from '../entry-sources.js';
import { safetensorsHeader } from './header.js';

const READS_AT_ONCE = 8;

export async function encodeSafetensors(dataset: DecodedDataset): Promise<Encoding> {
  const tensors = await holdEntries(dataset, true);
  // The format allows no padding, so only this order aligns each tensor for a reader that maps it.
  tensors.sort((a, b) => elementSize(b.spec.dtype) - elementSize(a.spec.dtype));
  const sources = await sourcesOf(dataset, tensors);
  const bytes = endToEnd(safetensorsHeader(tensors, dataset.metadata), tensors);
  const context = sources.find((source) => source.context)?.context;
  return { kind: 'ranged', bytes: { ...bytes, context }, sources };
}

/** Unlike a join of the tensors' bytes, this adds no object for each of very many tensors. */
function endToEnd(header: Uint8Array, tensors: readonly HeldEntry[]): ByteSource {
  const parts = tensors.filter(({ spec }) => byteSize(spec) > 0);
  const starts = offsetsOf([header.length, ...parts.map(({ spec }) => byteSize(spec)), 0]);
  const size = starts.at(-1)!;
  const open = createOpener();

  /** The header is no part. */
  function runAt(offset: number, most: number): { part?: HeldEntry; from: number; length: number } {
    const at = indexAt(starts, offset);
    const length = Math.min(most, starts[at + 1]! - offset);
    return { part: parts[at - 1], from: offset - starts[at]!, length };
  }
  function* readsOf(offset: number, into: Uint8Array): Generator<[HeldEntry, number, Uint8Array]> {
    for (let done = 0; done < into.length;) {
      const { part, from, length } = runAt(offset + done, into.length - done);
      if (part) yield [part, from, into.subarray(done, done + length)];
      else into.set(header.subarray(from, from + length));
      done += length;
    }
  }
  return {
    size,
    read: withExtents(
      async (offset, most) => {
        const { part, from, length } = runAt(offset, most);
        return part ? extentAt(await open(part), from, length) : opaque(length);
      },
      async (offset, into, options) => {
        checkRead({ name: 'the safetensors file' }, size, offset, into);
        const reads = readsOf(offset, into);
        await forEachConcurrently(reads, READS_AT_ONCE, async ([part, from, piece]) => {
          options?.signal?.throwIfAborted();
          await (await open(part)).read(from, piece, options);
        });
      },
    ),
    locate(offset, most) {
      const { part, from, length } = runAt(offset, most);
      return length === most ? part?.source?.locate?.(from, length) : undefined;
    },
  };
}
