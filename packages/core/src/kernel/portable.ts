import type { TypedArray } from '../dtype.js';
import type { Kernel } from './kernel.js';

function move(whole: TypedArray, parts: readonly TypedArray[], rows: number, join: boolean): void {
  if (whole.length === 0) return;
  const all = whole as Uint8Array;
  let at = 0;
  for (let row = 0; row < rows; row++) {
    for (const part of parts as Uint8Array[]) {
      const width = part.length / rows;
      if (join) all.set(part.subarray(row * width, (row + 1) * width), at);
      else part.set(all.subarray(at, at + width), row * width);
      at += width;
    }
  }
}

export const portableKernel: Kernel = {
  name: 'portable',
  concat: (whole, parts, rows) => move(whole, parts, rows, true),
  split: (whole, parts, rows) => move(whole, parts, rows, false),
};
