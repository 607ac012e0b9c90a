import type { TypedArray } from '../dtype.js';
import { TensorcatError } from '../errors.js';
import type { Kernel } from './kernel.js';

const ABI = 1;

/** What `@tensorcat/native` exports. `threads` is a cap, and 0 means every core. */
export interface NativeAddon {
  abi: number;
  concat(whole: TypedArray, parts: readonly TypedArray[], rows: number, threads: number): void;
  concatAsync(
    whole: TypedArray,
    parts: readonly TypedArray[],
    rows: number,
    threads: number,
  ): Promise<void>;
  split(whole: TypedArray, parts: readonly TypedArray[], rows: number, threads: number): void;
  adviseHugePages(array: TypedArray): void;
}

export function nativeKernel(addon: NativeAddon, threads: number): Kernel {
  if (addon?.abi !== ABI) {
    throw new TensorcatError(
      'KERNEL_UNAVAILABLE',
      `@tensorcat/native has ABI ${addon?.abi} but this core needs ${ABI}. Update both packages.`,
    );
  }
  return {
    name: 'native',
    concat: (whole, parts, rows) => addon.concat(whole, parts, rows, threads),
    concatAsync: (whole, parts, rows) => addon.concatAsync(whole, parts, rows, threads),
    split: (whole, parts, rows) => addon.split(whole, parts, rows, threads),
    prepare: (array) => addon.adviseHugePages(array),
  };
}
