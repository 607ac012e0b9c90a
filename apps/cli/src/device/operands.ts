import { DTYPES, isDType, type TensorSource, type TensorSpec } from '@tensorcat/core';
import { existsSync } from 'node:fs';
import { resolveInputs, withInputs } from '../inputs.js';
import { usageError, type InputOptions } from '../options.js';

export interface LayerOptions extends InputOptions {
  axis?: number;
  scales?: number[];
  json?: boolean;
}

/** TensorRT's own words are taken too. */
const ALIASES: Record<string, string> = { fp16: 'float16', fp32: 'float32', bf16: 'bfloat16' };

/** `float16:1x64x20x20` as a spec, or undefined for what must be a location. */
function parseShape(text: string): TensorSpec | undefined {
  const [, word, extents] = /^([a-z]+\d*):([^/\\.]*)$/i.exec(text) ?? [];
  if (word === undefined || word.length === 1 || existsSync(text)) return undefined;
  const dtype = Object.hasOwn(ALIASES, word) ? ALIASES[word] : word;
  if (!isDType(dtype))
    throw usageError(`${text} starts with no dtype. Use one of ${DTYPES.join(', ')}.`);
  const shape = extents!
    .split(/[x,]/)
    .map((extent) => (/^(\d+|-1)$/.test(extent) ? Number(extent) : NaN));
  if (shape.every(Number.isSafeInteger)) return { dtype, shape };
  throw usageError(`${text} is not a shape. Write it like ${dtype}:1x64x20x20.`);
}

/** Lends `work` a spec for each shape and a source for each tensor file, in the order given. */
export async function withOperands<T>(
  args: readonly string[],
  options: LayerOptions,
  work: (operands: (TensorSpec | TensorSource)[]) => Promise<T>,
): Promise<T> {
  const specs = args.map(parseShape);
  const refs = [];
  const order: (TensorSpec | number)[] = [];
  for (const [at, spec] of specs.entries()) {
    if (spec) order.push(spec);
    else
      for (const ref of await resolveInputs([args[at]!], options)) order.push(refs.push(ref) - 1);
  }
  if (options.scales && options.scales.length !== order.length) {
    throw usageError(
      `--scales needs one scale for each of the ${order.length} inputs, and has ${options.scales.length}.`,
    );
  }
  return withInputs(refs, options, (sources) =>
    work(order.map((item) => (typeof item === 'number' ? sources[item]! : item))),
  );
}
