// What the inputs hold under one name. Planning and building both start from this.
import type { Dataset, Entry } from '@tensorcat/core';
import { findEntry, formatShape, sameShape } from '@tensorcat/core/internal';
import { assemble } from '../../formats/pieces.js';

/** One input's entry. Of a type that no dtype matches, `spec` and `open` give the bits. */
export interface Holder extends Pick<Entry, 'storedType' | 'spec' | 'shard' | 'open'> {
  input: string;
  rawType?: string;
}

export function labelOf({ name }: Dataset, at: number): string {
  return name ?? `input ${at}`;
}

export function holdersOf(inputs: readonly Dataset[], name: string): Holder[] {
  return inputs.flatMap((input, at) => {
    const entry = findEntry(input, name);
    if (!entry) return [];
    const { storedType, shard, raw } = entry;
    const stored = raw ?? entry;
    const [spec, open] = [stored.spec, stored.open.bind(stored)];
    return { input: labelOf(input, at), storedType, shard, rawType: raw?.type, spec, open };
  });
}

export function describeHolder(...holders: Holder[]): string {
  return holders
    .map(
      ({ input, spec, rawType }) =>
        `${rawType ?? spec!.dtype} ${formatShape(spec!.shape)} in ${input}`,
    )
    .join(' and ');
}

/** PyTorch also records offsets, all zero, in safetensors files that hold whole tensors. */
export function arePieces(holders: readonly Holder[]): boolean {
  return holders.some(({ shard }) => shard?.wholeShape || shard?.offset.some(Boolean));
}

/** The whole tensor, by the pieces' offsets. A string is the problem, and follows the name. */
export function wholeOf(name: string, holders: readonly Holder[]): Holder | string {
  const [first] = holders as [Holder];
  const { dtype } = first.spec!;
  const recorded = first.shard?.wholeShape;
  const other = holders.find(
    ({ shard, spec }) =>
      !shard || spec!.dtype !== dtype || !sameShape(shard.wholeShape ?? [], recorded ?? []),
  );
  if (other) {
    const both = describeHolder(other, other === first ? holders[1]! : first);
    return `is ${both}, which are not pieces of one tensor. Give the ranks of one checkpoint.`;
  }
  const pieces = holders.map(({ input, shard, spec, open }) => {
    return { file: input, offset: shard!.offset, shape: spec!.shape, open };
  });
  const endOf = (axis: number): number =>
    pieces.reduce((end, { offset, shape }) => Math.max(end, offset[axis]! + shape[axis]! || 0), 0);
  const spec = { dtype, shape: recorded ?? first.spec!.shape.map((_, axis) => endOf(axis)) };
  const open = assemble(name, spec, pieces);
  if (typeof open === 'string') return `${open}. Give every rank of one checkpoint.`;
  return { ...first, input: 'its pieces together', shard: undefined, spec, open };
}
