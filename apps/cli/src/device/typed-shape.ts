// Shapes as people type or paste them.
import { DTYPES, type TensorSpec } from '@tensorcat/core';
import { dtypeNamed, usageError } from '../options.js';

/** `1x3x8`, `1,3,8`, `[1, 3, 8]` or `(1, 3, 8)`. A dynamic extent is `-1`, `?` or `N`, and gives -1. */
export function parseExtents(text: string): number[] | undefined {
  const shape = text
    .trim()
    .replace(/^[[(](.*?),?[\])]$/, '$1')
    .split(/[x×,]/i)
    .map((extent) => extent.trim())
    .map((extent) =>
      /^\d+$/.test(extent) ? Number(extent) : /^(-1|\?|N)$/i.test(extent) ? -1 : NaN,
    );
  return shape.every(Number.isSafeInteger) ? shape : undefined;
}

/** `float16:1x64x20x20` or `float16 [1,64,20,20]` as a spec, or undefined for what must be a location. */
export function parseSpec(text: string): TensorSpec | undefined {
  if (/^[[(]?\d+([x×,] ?\d+)+[\])]?$/i.test(text))
    throw usageError(`${text} has no dtype. Write it like float16:1x64x20x20.`);
  const [, word, colon, extents] =
    /^([a-z]+\d*(?:_e\dm\d\w*)?)(?:(:)| ?(?=[[(]))([^/\\.]*)$/i.exec(text) ?? [];
  if (word === undefined || word.length === 1) return undefined;
  // These are TensorRT's words, in which a float has 32 bits.
  const dtype = dtypeNamed(word.toLowerCase().replace(/^float$/, 'float32'));
  if (!dtype) {
    // Without the colon it may be a glob, such as part[12].
    if (!colon) return undefined;
    throw usageError(`${text} starts with no dtype. Use one of ${DTYPES.join(', ')}.`);
  }
  const shape = parseExtents(extents!);
  if (shape) return { dtype, shape };
  throw usageError(`${text} is not a shape. Write it like ${dtype}:1x64x20x20.`);
}
