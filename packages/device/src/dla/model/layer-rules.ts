// Operators that compute over windows, by products and by reduction.
import { ELEMENT_TYPES } from '../onnx.js';
import type { Fact, Quantization } from './graph.js';
import {
  attribute,
  axesIn,
  axisIn,
  broadcast,
  forEach,
  listArgument,
  listAttribute,
  need,
  shapeOf,
  type Call,
  type Rule,
} from './rule.js';

const REDUCTIONS = `ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
  ReduceProd ReduceSum ReduceSumSquare`;

/** How a window moves along one of the dimensions after N and C. */
interface Window {
  size: number;
  reach: number;
  stride: number;
  before: number;
  after: number;
}

function windowsOf(call: Call): Window[] {
  const sizes = shapeOf(call).slice(2);
  const kernel = listAttribute(call, 'kernel_shape') ?? shapeOf(call, 1).slice(2);
  const setting = (name: string, at: number, fallback: number): number =>
    listAttribute(call, name)?.[at] ?? fallback;
  return sizes.map((size, dim) => {
    const reach = (need(kernel[dim]) - 1) * setting('dilations', dim, 1) + 1;
    const [before, after] = [setting('pads', dim, 0), setting('pads', dim + sizes.length, 0)];
    return { size, reach, stride: setting('strides', dim, 1), before, after };
  });
}

function padsToSame({ node }: Call): boolean | undefined {
  return node.attributes.get('auto_pad')?.text.startsWith('SAME');
}

function slide(call: Call): number[] {
  return windowsOf(call).map(({ size, reach, stride, before, after }) => {
    if (padsToSame(call)) return Math.ceil(size / stride);
    const steps = (size + before + after - reach) / stride;
    if (!attribute(call, 'ceil_mode', 0)) return Math.floor(steps) + 1;
    // Opsets disagree on a last window that starts in the padding.
    return Math.ceil(steps) * stride < size + before ? Math.ceil(steps) + 1 : NaN;
  });
}

function convTranspose(call: Call): Fact {
  const sizes =
    listAttribute(call, 'output_shape')?.slice(2 - shapeOf(call).length) ??
    windowsOf(call).map(({ size, reach, stride, before, after }, dim) => {
      const extra = listAttribute(call, 'output_padding')?.[dim] ?? 0;
      // Runtimes disagree on SAME with an output padding, or with a kernel shorter than its stride.
      if (padsToSame(call)) return extra === 0 && reach >= stride ? size * stride : NaN;
      return stride * (size - 1) + extra + reach - before - after;
    });
  const channels = need(shapeOf(call, 1)[1]) * attribute(call, 'group', 1);
  return { shape: [need(shapeOf(call)[0]), channels, ...sizes] };
}

function resize(call: Call): Fact {
  const shape = [...shapeOf(call)];
  const text = (name: string): string | undefined => call.node.attributes.get(name)?.text;
  const plain =
    (text('keep_aspect_ratio_policy') ?? 'stretch') === 'stretch' &&
    text('coordinate_transformation_mode') !== 'tf_crop_and_resize';
  const sizes = listArgument(call, 'sizes', 3);
  // Before opset 11 the scales were the second input.
  const scales = sizes?.length
    ? undefined
    : listArgument(call, 'scales', call.inputs.length > 2 ? 2 : 1);
  axesIn(shape.length, listAttribute(call, 'axes')).forEach((axis, at) => {
    const extent = scales ? Math.floor(Math.fround(shape[axis]! * scales[at]!)) : sizes?.[at];
    shape[axis] = plain ? need(extent) : NaN;
  });
  return { shape };
}

function matMul(call: Call): Fact {
  const [a, b] = [shapeOf(call), shapeOf(call, 1)];
  const batch = broadcast([a.slice(0, -2), b.slice(0, -2)]);
  return { shape: [...batch, ...a.slice(-2, -1), ...(b.length > 1 ? b.slice(-1) : [])] };
}

function reduce(call: Call, axes: readonly number[]): number[] {
  const keep = attribute(call, 'keepdims', 1);
  return shapeOf(call).flatMap((extent, dim) => (!axes.includes(dim) ? [extent] : keep ? [1] : []));
}

function topK(call: Call): Fact[] {
  const from = shapeOf(call);
  const axis = axisIn(from.length, attribute(call, 'axis', -1));
  const shape = from.with(axis, need(listArgument(call, 'k', 1)?.[0]));
  return [{ shape }, { dtype: 'int64', shape }];
}

function quantizationOf(
  { inputs: [, scale, zero] }: Call,
  dtype: string | undefined,
): Quantization {
  const zeroPoints = zero ? zero.values : [0];
  return { dtype, scales: scale?.values, scaleType: scale?.dtype, zeroPoints };
}

function quantize(call: Call): Fact {
  const [input, , zero] = call.inputs;
  const stated = ELEMENT_TYPES[attribute(call, 'output_dtype', 0)];
  const dtype = zero ? zero.dtype : (stated ?? 'uint8');
  return { dtype, shape: input?.shape, quantized: quantizationOf(call, dtype) };
}

function dequantize(call: Call): Fact {
  const [input, scale, zero] = call.inputs;
  const dtype = ELEMENT_TYPES[attribute(call, 'output_dtype', 0)] ?? scale?.dtype;
  const quantized = quantizationOf(call, input?.dtype ?? zero?.dtype);
  return { dtype, shape: input?.shape, quantized };
}

export const LAYER_RULES: Record<string, Rule> = {
  Conv: (call) => ({ shape: [need(shapeOf(call)[0]), need(shapeOf(call, 1)[0]), ...slide(call)] }),
  ConvTranspose: convTranspose,
  ...forEach('AveragePool LpPool MaxPool', (call) => ({
    shape: [...shapeOf(call).slice(0, 2), ...slide(call)],
  })),
  ...forEach('GlobalAveragePool GlobalLpPool GlobalMaxPool', (call) => ({
    shape: shapeOf(call).map((extent, dim) => (dim < 2 ? extent : 1)),
  })),
  ...forEach('Resize Upsample', resize),
  GridSample: (call) => ({
    shape: [...shapeOf(call).slice(0, 2), ...shapeOf(call, 1).slice(1, -1)],
  }),
  MatMul: matMul,
  Gemm: (call) => ({
    shape: [
      need(shapeOf(call)[attribute(call, 'transA', 0)]),
      need(shapeOf(call, 1)[1 - attribute(call, 'transB', 0)]),
    ],
  }),
  ...forEach(REDUCTIONS, (call) => {
    const given = listArgument(call, 'axes', 1);
    const all = attribute(call, 'noop_with_empty_axes', 0) ? [] : undefined;
    return { shape: reduce(call, axesIn(shapeOf(call).length, given?.length ? given : all)) };
  }),
  ...forEach('ArgMax ArgMin', (call) => ({
    dtype: 'int64',
    shape: reduce(call, [axisIn(shapeOf(call).length, attribute(call, 'axis', 0))]),
  })),
  TopK: topK,
  QuantizeLinear: quantize,
  DequantizeLinear: dequantize,
};
