// Entries of a checkpoint that do not open as a tensor of one of our dtypes.
import type { Entry } from '@tensorcat/core';
import { describeValue, fileError, type Named } from '@tensorcat/core/internal';

export interface CompoundEntry extends Entry {
  /** For strings and complex numbers: their characters or parts, on one more axis. */
  openParts?: Entry['open'];
}

export function unreadableEntry(
  file: Named,
  name: string,
  storedType: string,
  remedy: string,
): Entry {
  async function open(): Promise<never> {
    const problem = `holds ${describeValue(name)} as ${describeValue(storedType)}, which is no dtype.`;
    throw fileError('UNSUPPORTED_TYPE', file, `${problem} ${remedy}`);
  }
  return { name, storedType, open };
}

/** An entry that can only be copied to safetensors, as `type`. `bits` is its data as integers. */
export function rawEntry(file: Named, bits: Entry, type: string): Entry {
  const { name, storedType, spec, shard, open } = bits;
  const orAs = storedType.startsWith('F8_') ? ", or pass `as: 'uint8'` to read its bytes" : '';
  const remedy = `Merge it into a safetensors file, which copies it as it is${orAs}.`;
  return {
    ...unreadableEntry(file, name, storedType, remedy),
    shard,
    raw: { type, spec: spec!, open },
  };
}
