import { allocate, type Tensor, type TensorSource, type TensorSpec } from '@tensorcat/core';
import { bytesOf, confirmShape } from '@tensorcat/core/internal';
import { existsSync } from 'node:fs';
import { expandInputs, openTensor } from '@tensorcat/io/read';
import { usageError, type InputOptions } from '../options.js';
import { warnUnless } from '../terminal/print.js';
import { parseSpec } from './typed-shape.js';

export interface LayerOptions extends InputOptions {
  asGiven?: boolean;
  axis?: number;
  scales?: number[];
  tensorrt: string;
  json?: boolean;
}

/** Repeatable bits. `ordinary` leaves out what a DLA might alter: NaN, subnormals and -128. */
export function seededTensor({ dtype, shape }: TensorSpec, seed: number, ordinary = false): Tensor {
  const sample = allocate({ dtype, shape });
  const data = ordinary ? sample.data : bytesOf(sample.data);
  for (let at = 0, state = seed + 1; at < data.length; at++) {
    state = (state * 48271) % 2147483647;
    if (!ordinary) data[at] = state % (dtype === 'bool' ? 2 : 256);
    // As float16 bits, 0x3000 to 0x4fff are the values from 1/8 up to 32.
    else data[at] = dtype === 'int8' ? (state % 255) - 127 : 0x3000 + (state % 0x2000);
  }
  return sample;
}

export function isModel(arg: string): boolean {
  return /\.onnx($|\?)/i.test(arg);
}

/** Lends `work` a spec for each shape and a source for each tensor file, in the order given. */
export async function withOperands<T>(
  args: readonly string[],
  options: LayerOptions,
  work: (operands: (TensorSpec | TensorSource)[]) => Promise<T>,
): Promise<T> {
  const { select, as, raw, allowUnfinished, asGiven, scales, quiet } = options;
  const opening = { as, raw, allowUnfinished, onWarning: warnUnless(quiet) };
  const operands: (TensorSpec | TensorSource)[] = [];
  try {
    for (const arg of args) {
      const spec = existsSync(arg) ? undefined : parseSpec(arg);
      if (spec) operands.push(spec);
      for (const ref of spec ? [] : await expandInputs([arg], { asGiven })) {
        const source = await openTensor(ref.location, { ...opening, select: ref.select ?? select });
        operands.push(source);
        if (source.format === 'parquet') await confirmShape(source);
      }
    }
    if (scales && scales.length !== operands.length) {
      throw usageError(
        `--scales needs one scale for each of the ${operands.length} inputs, and has ${scales.length}.`,
      );
    }
    return await work(operands);
  } finally {
    for (const operand of operands) await (operand as TensorSource).close?.();
  }
}
