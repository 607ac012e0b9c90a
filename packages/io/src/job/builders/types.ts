import type { Context, Dataset, TensorSource } from '@tensorcat/core';

/** What the steps of a build share. */
export interface Owner {
  context: Context;
  /** Has `held` closed when the build is, and returns it. */
  own<T extends { close?(): Promise<void> }>(held: T): T;
}

export interface Joined {
  /** The result before a split. It has no entries where it is cut into ranks. */
  whole: Dataset;
  /** One for each output, or for each model folder. */
  parts: Dataset[];
  /** For a split: each part's extent on the axis. */
  sizes?: number[];
  /** For a join of one tensor from each input: what the operator was given. */
  operands?: readonly TensorSource[];
}
