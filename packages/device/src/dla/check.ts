// The rules that NVIDIA documents for a concatenation on the DLA. A plan that meets them all is
// eligible; TensorRT may still move it, for reasons that only a build reveals.
import { MAX_ELEMENTS, MAX_INPUTS, type Reason, type TensorSpec } from '@tensorcat/core';
import {
  checkInputCount,
  checkSpec,
  describeInput,
  describeValue,
  elementCount,
  formatShape,
  invalidOption,
  sumOf,
} from '@tensorcat/core/internal';
import type { PackedFormat } from './formats.js';
import { versionReasons } from './versions.js';

const MOST_EXTENT = 8192;
const MOST_BATCH = 4096;
export const MOST_RANK = 8;
/** A reason names this many inputs and counts the rest. */
const MOST_NAMED = 3;

export const NATIVE_FORMATS: Partial<Record<string, PackedFormat>> = {
  float16: 'chw16',
  int8: 'chw32',
};

export interface DlaOptions {
  axis?: number;
  /** One INT8 scale for each input. */
  scales?: readonly number[];
  /** The TensorRT version on the Jetson, such as "10.3". Default: any that has DLA support. */
  tensorrt?: string;
}

export interface DlaReport {
  /** The version judged for, if one was given. */
  tensorrt?: string;
  eligible: boolean;
  reasons: Reason[];
  /** What could not be judged from the arguments. */
  unchecked: string[];
  /** The DLA's own layout for the dtype, when eligible. */
  format?: PackedFormat;
}

/** An input as far as it is known, as in a model. An extent that is not known is NaN. */
export interface Operand {
  name?: string;
  dtype?: string;
  shape?: readonly number[];
  scale?: number;
}

interface Layer {
  inputs: readonly Operand[];
  axis?: number;
  outputScale?: number;
}

export function formatKnownShape(shape: readonly number[]): string {
  return formatShape(shape).replaceAll('NaN', '?');
}

/** "input 1 is float32, input 4 is bool", for those inputs that `fact` says something about. */
function listInputs(inputs: readonly Operand[], fact: (input: Operand) => string | false): string {
  const facts = inputs.flatMap((input, index) => {
    const text = fact(input);
    return text ? [`${describeInput(input, index)} ${text}`] : [];
  });
  const rest = facts.length > MOST_NAMED ? ` and ${facts.length - MOST_NAMED} more` : '';
  return facts.slice(0, MOST_NAMED).join(', ') + rest;
}

/** "input 1 is [0,3]", for the inputs whose shape is known and meets `test`. */
function listShapes(
  inputs: readonly Operand[],
  test: (shape: readonly number[]) => boolean,
): string {
  return listInputs(
    inputs,
    ({ shape }) => !!shape && test(shape) && `is ${formatKnownShape(shape)}`,
  );
}

/** The shape of a join, as far as it is known. `unknownAs` stands for an unknown extent on the axis. */
export function joinedShape(
  shapes: readonly (readonly number[])[],
  axis: number,
  unknownAs = NaN,
): number[] {
  const extents = shapes.map((shape) => (Number.isNaN(shape[axis]) ? unknownAs : shape[axis]!));
  return shapes[0]!.map((_, dim) =>
    dim === axis
      ? sumOf(extents)
      : (shapes.find((shape) => !Number.isNaN(shape[dim]))?.[dim] ?? NaN),
  );
}

function* countRules({ inputs }: Layer): Generator<Reason> {
  const rule = 'input-count';
  if (inputs.length === 1) {
    yield { rule, message: 'The DLA needs at least two inputs. Use the one input as it is.' };
  } else if (inputs.length > MAX_INPUTS) {
    const message = `There are ${inputs.length} inputs, and TensorRT takes ${MAX_INPUTS}. Join them in groups.`;
    yield { rule, message };
  }
}

function* typeRules({ inputs, outputScale }: Layer): Generator<Reason> {
  const dtypes = [...new Set(inputs.flatMap(({ dtype }) => dtype ?? []))];
  const foreign = dtypes.filter((dtype) => !NATIVE_FORMATS[dtype]);
  if (foreign.length > 0) {
    const message = `The DLA takes float16 and int8, not ${foreign.join(' or ')}. Cast to float16, or quantize to int8.`;
    yield { rule: 'dtype', message };
  }
  if (dtypes.length > 1) {
    const message = `The inputs mix ${dtypes.join(' and ')}. Give them all one dtype.`;
    yield { rule: 'dtype-mismatch', message };
  }
  // TensorRT holds scales as float32, so two that differ only beyond that are the same.
  const seen = new Set<number>();
  const distinct = listInputs(inputs, ({ dtype, scale }) => {
    if (dtype !== 'int8' || scale === undefined || seen.has(Math.fround(scale))) return false;
    seen.add(Math.fround(scale));
    return `has scale ${scale}`;
  });
  const outputDiffers =
    seen.size > 0 && outputScale !== undefined && !seen.has(Math.fround(outputScale));
  if (seen.size > 1 || outputDiffers) {
    const output = outputDiffers ? `, the output has scale ${outputScale}` : '';
    const message = `INT8 inputs and their output must share one scale, but ${distinct}${output}. Requantize them to the largest.`;
    yield { rule: 'scales', message };
  }
}

function* shapeRules({ inputs, axis: givenAxis }: Layer): Generator<Reason> {
  const shapes = inputs.flatMap(({ shape }) => (shape ? [shape] : []));
  const rank = shapes[0]?.length;
  if (rank === undefined) return;
  const odd = listInputs(
    inputs,
    ({ shape }) => !!shape && shape.length !== rank && `has rank ${shape.length}`,
  );
  if (odd) {
    const message = `The rank is ${rank}, but ${odd}. Reshape them to one rank.`;
    return yield { rule: 'rank-mismatch', message };
  }
  if (rank < 3 || rank > MOST_RANK) {
    const message = `The rank is ${rank}, and the DLA works on [..., C, H, W], of rank 3 to ${MOST_RANK}. Reshape to [N, C, H, W].`;
    yield { rule: 'rank', message };
  }
  const channels = Math.max(0, rank - 3);
  const asked = givenAxis ?? channels;
  const exists = Number.isInteger(asked) && asked >= -rank && asked < rank;
  const axis = exists ? (asked + rank) % rank : channels;
  // On the axis, this is the least that the sum can be.
  const output = joinedShape(shapes, axis, 0);
  if (!exists) {
    const message = `Axis ${describeValue(asked)} does not exist at rank ${rank}. The DLA joins across C, axis ${channels}.`;
    yield { rule: 'axis', message };
  } else if (rank >= 3 && axis !== channels) {
    const fits = output[axis]! <= MOST_EXTENT;
    const othersFit = !shapes.some((shape) => shape.some((extent) => extent > MOST_EXTENT));
    const remedy =
      fits && othersFit
        ? 'Transpose or reshape so that the joined dimension is C.'
        : 'A dimension is also too long for the DLA in any order, so do this join off the DLA.';
    const message = `The axis is ${axis}, and the DLA joins only across C, axis ${channels} at rank ${rank}. ${remedy}`;
    yield { rule: 'axis', message };
  }
  const differing = listShapes(inputs, (shape) =>
    shape.some((extent, dim) => dim !== axis && Math.abs(extent - output[dim]!) > 0),
  );
  if (differing) {
    const expected = formatKnownShape(output.with(axis, NaN));
    const message = `Every dimension but the axis must be equal, as in ${expected}, but ${differing}. Pad, crop or resize to match.`;
    yield { rule: 'shape-mismatch', message };
  }
  const empty = listShapes(inputs, (shape) => shape.includes(0));
  if (empty) {
    const message = `The DLA takes no empty tensor, but ${empty}. Leave empty inputs out.`;
    yield { rule: 'empty', message };
  }
  if (rank >= 3) yield* sizeRules(output);
}

function* sizeRules(output: readonly number[]): Generator<Reason> {
  const shown = formatKnownShape(output);
  for (const [index, rule] of ['channels', 'height', 'width'].entries()) {
    const extent = output.at(index - 3)!;
    if (!(extent > MOST_EXTENT)) continue;
    const message = `The output ${shown} has ${'CHW'[index]} = ${extent}, and the DLA's limit is ${MOST_EXTENT}. Split it into parts within the limit.`;
    yield { rule, message };
  }
  const least = output.map((extent) => (Number.isNaN(extent) ? 1 : extent));
  const batch = elementCount(least, 0, least.length - 3);
  if (batch > MOST_BATCH) {
    const message = `The dimensions before C make a batch of ${batch}, and the DLA's limit is ${MOST_BATCH}. Run smaller batches.`;
    yield { rule: 'batch', message };
  }
  if (elementCount(least) > MAX_ELEMENTS) {
    const message = `The output ${shown} has more than TensorRT's 2^31 - 1 elements. Run smaller batches.`;
    yield { rule: 'volume', message };
  }
}

/** Every rule that certainly fails, and what is left open. Unknown facts break no rule. */
export function judgeLayer(layer: Layer): Pick<DlaReport, 'reasons' | 'unchecked'> {
  const { inputs } = layer;
  const rank = inputs.find(({ shape }) => shape)?.shape?.length ?? 4;
  const unchecked = [
    inputs.some(({ dtype, scale }) => dtype === 'int8' && scale === undefined) &&
      'INT8 scales: not all are given, and the inputs and the output must share one.',
    rank !== 4 &&
      rank >= 3 &&
      `Rank ${rank}: NVIDIA documents no limit, but describes only rank 4.`,
    'DLA resources: only a TensorRT build shows whether the layer fits beside the rest of a network.',
  ].filter((note) => note !== false);
  return { reasons: [...countRules(layer), ...typeRules(layer), ...shapeRules(layer)], unchecked };
}

export function checkScales(scales: DlaOptions['scales'], count: number): void {
  const sound = (scale: number): boolean => Number.isFinite(scale) && Math.fround(scale) > 0;
  if (scales === undefined || (scales?.length === count && Array.from(scales).every(sound))) return;
  throw invalidOption(
    'scales',
    scales,
    `Give one positive number for each of the ${count} inputs.`,
  );
}

/**
 * Reports every rule that fails. An extent of -1 is TensorRT's dynamic dimension. The inputs are
 * the DLA's own buffers, so unlike a model's layers they are never judged as another dtype.
 *
 * @example
 * const map = { dtype: 'float16', shape: [1, 64, 20, 20] } as const;
 * checkDla([map, map], { tensorrt: '10.3' }).eligible; // true
 */
export function checkDla(inputs: readonly TensorSpec[], options: DlaOptions = {}): DlaReport {
  checkInputCount(Array.isArray(inputs) ? inputs.length : 0, { limits: false });
  checkScales(options.scales, inputs.length);
  const operands = inputs.map((input, index): Operand => {
    const withDynamicAs = (extent: number): readonly number[] =>
      Array.isArray(input?.shape) ? input.shape.map((n) => (n === -1 ? extent : n)) : input?.shape;
    const { name } = (input ?? {}) as Operand;
    checkSpec({ name, dtype: input?.dtype, shape: withDynamicAs(1) }, index);
    return { name, dtype: input.dtype, shape: withDynamicAs(NaN), scale: options.scales?.[index] };
  });
  const { reasons, unchecked } = judgeLayer({ inputs: operands, axis: options.axis });
  const dynamic = listShapes(operands, (shape) => shape.includes(NaN));
  if (dynamic) {
    const message = `The DLA needs static shapes, but ${dynamic}. Build for one fixed shape.`;
    reasons.push({ rule: 'static-shape', message });
  }
  const { tensorrt } = options;
  if (tensorrt !== undefined)
    reasons.unshift(...versionReasons(tensorrt, 'jetson-dla', 'tensorrt'));
  const findings = { ...(tensorrt && { tensorrt }), reasons, unchecked };
  return reasons.length > 0
    ? { eligible: false, ...findings }
    : { eligible: true, ...findings, format: NATIVE_FORMATS[inputs[0]!.dtype] };
}
