// Operators that rearrange. Those that exporters use to compute a shape pass its values on.
import { denseStrides, elementCount } from '@tensorcat/core/internal';
import { joinedShape } from '../check.js';
import { ELEMENT_TYPES } from '../onnx.js';
import type { Fact } from './graph.js';
import {
  attribute,
  axesIn,
  axisIn,
  broadcast,
  listArgument,
  listAttribute,
  need,
  shapeOf,
  unknowns,
  type Call,
  type Rule,
} from './rule.js';

/** No shape or list of pads is longer. */
const MOST_VALUES = 64;

/** The same elements under another shape. */
function reshaped(call: Call, shape: readonly number[]): Fact {
  return { shape, values: call.inputs[0]?.values };
}

/** A strided view of the first input. `first` and `strides` count its elements. */
function view(
  call: Call,
  shape: readonly number[],
  first: number,
  strides: readonly number[],
): Fact {
  const whole = call.inputs[0]?.values;
  const known = whole && ![...shape, ...strides, first].includes(NaN);
  if (!known || elementCount(shape) > whole.length) return { shape };
  const dense = denseStrides(shape);
  const placeOf = (at: number): number =>
    shape.reduce(
      (sum, extent, dim) => sum + (Math.floor(at / dense[dim]!) % extent) * strides[dim]!,
      first,
    );
  return {
    shape,
    values: whole.slice(0, elementCount(shape)).map((_, at) => whole[placeOf(at)] ?? NaN),
  };
}

function constant({ node }: Call): Fact {
  const [name, { tensor, numbers }] = need([...node.attributes][0]);
  if (tensor) return tensor;
  const [, kind, list] = need(/^value_(int|float)(s?)$/.exec(name) ?? undefined);
  const values = list ? numbers : [numbers[0] ?? 0];
  return {
    dtype: kind === 'int' ? 'int64' : 'float32',
    shape: list ? [values.length] : [],
    values,
  };
}

function castTo(call: Call, dtype: string | undefined): Fact {
  const { shape, values } = call.inputs[0] ?? {};
  const convert =
    dtype === 'float32' ? Math.fround : /^int(32|64)$/.test(dtype ?? '') && Math.trunc;
  return { dtype, shape, values: convert ? values?.map(convert) : undefined };
}

function concat(call: Call): Fact {
  const shapes = call.inputs.map((_, index) => shapeOf(call, index));
  const rank = need(shapes[0]).length;
  need(shapes.every((shape) => shape.length === rank));
  const axis = axisIn(rank, attribute(call, 'axis', 1));
  const shape = joinedShape(shapes, axis);
  const short = rank === 1 && shape[0]! <= MOST_VALUES;
  const values = short
    ? call.inputs.flatMap((_, index) => listArgument(call, '', index)!)
    : undefined;
  return { shape, values };
}

function split(call: Call): Fact[] {
  const shape = shapeOf(call);
  const axis = axisIn(shape.length, attribute(call, 'axis', 0));
  const sizes = listArgument(call, 'split', 1);
  const { outputs } = call.node;
  const share = Math.ceil(shape[axis]! / outputs.length);
  return outputs.map((_, at) => ({
    shape: shape.with(axis, sizes ? need(sizes[at]) : Math.min(share, shape[axis]! - at * share)),
  }));
}

function slice(call: Call): Fact {
  const shape = [...shapeOf(call)];
  const [starts, ends] = [
    need(listArgument(call, 'starts', 1)),
    need(listArgument(call, 'ends', 2)),
  ];
  const axes = axesIn(shape.length, listArgument(call, 'axes', 3) ?? [...starts.keys()]);
  const steps = listArgument(call, 'steps', 4);
  const strides = denseStrides(shape);
  let origin = 0;
  axes.forEach((axis, at) => {
    const [size, step] = [shape[axis]!, steps?.[at] ?? 1];
    const clamp = (index: number, least: number): number =>
      Math.max(least, Math.min(step < 0 ? size - 1 : size, index < 0 ? index + size : index));
    const first = clamp(need(starts[at]), 0);
    const count = Math.max(0, Math.ceil((clamp(need(ends[at]), step < 0 ? -1 : 0) - first) / step));
    shape[axis] = size === 0 ? 0 : count;
    origin += first * strides[axis]!;
    strides[axis]! *= step;
  });
  return view(call, shape, origin, strides);
}

function reshape(call: Call): Fact {
  const from = call.inputs[0]?.shape;
  const target = need(listArgument(call, 'shape', 1));
  const copied = (dim: number): boolean => target[dim] === 0 && !attribute(call, 'allowzero', 0);
  // Copied extents cancel, so the rest can be known even where they are not.
  const rest = from ? elementCount(from.filter((_, dim) => !copied(dim))) : NaN;
  const stated = elementCount(target.filter((extent, dim) => extent !== -1 && !copied(dim)));
  const shape = target.map((extent, dim) =>
    copied(dim) ? (from?.[dim] ?? NaN) : extent === -1 ? rest / stated : extent,
  );
  return reshaped(call, shape);
}

function squeeze(call: Call): Fact {
  const shape = shapeOf(call);
  const given = listArgument(call, 'axes', 1);
  // Without axes, the rank depends on every extent. Runtimes disagree on an empty list.
  need(given ? given.length > 0 : !shape.includes(NaN));
  const axes = given && axesIn(shape.length, given);
  return reshaped(
    call,
    shape.filter((extent, dim) => (axes ? !axes.includes(dim) : extent !== 1)),
  );
}

function unsqueeze(call: Call): Fact {
  const shape = [...shapeOf(call)];
  const given = need(listArgument(call, 'axes', 1));
  const axes = axesIn(shape.length + given.length, given).sort((a, b) => a - b);
  for (const axis of axes) shape.splice(axis, 0, 1);
  return reshaped(call, shape);
}

function gather(call: Call): Fact {
  const shape = shapeOf(call);
  const axis = axisIn(shape.length, attribute(call, 'axis', 0));
  const [data, indices] = call.inputs.map((input) => input?.values);
  const values =
    data && shape.length === 1
      ? indices?.map((at) => (Number.isNaN(at) ? NaN : (data.at(at) ?? NaN)))
      : undefined;
  return { shape: shape.toSpliced(axis, 1, ...shapeOf(call, 1)), values };
}

function pad(call: Call): Fact {
  const shape = [...shapeOf(call)];
  const pads = need(listArgument(call, 'pads', 1));
  const axes = axesIn(shape.length, listArgument(call, 'axes', 3));
  axes.forEach((axis, at) => (shape[axis]! += need(pads[at]) + need(pads[at + axes.length])));
  return { shape };
}

/** SpaceToDepth moves square blocks of pixels to the channels, and DepthToSpace moves them back. */
function moveBlocks(toChannels: boolean): Rule {
  return (call) => {
    const block = attribute(call, 'blocksize', NaN);
    const [batch = NaN, channels = NaN, ...space] = shapeOf(call);
    const scaled = space.map((extent) => (toChannels ? extent / block : extent * block));
    return {
      shape: [batch, toChannels ? channels * block ** 2 : channels / block ** 2, ...scaled],
    };
  };
}

export const LAYOUT_RULES: Record<string, Rule> = {
  Identity: ({ inputs }) => need(inputs[0]),
  Constant: (call) => ({ ...constant(call), constant: true }),
  ConstantOfShape(call) {
    const fill = call.node.attributes.get('value')?.tensor ?? { dtype: 'float32', values: [0] };
    const shape = need(listArgument(call, '', 0));
    const count = elementCount(shape);
    const values = count <= MOST_VALUES ? unknowns(count).fill(fill.values?.[0] ?? NaN) : undefined;
    return { dtype: fill.dtype, shape, values };
  },
  Shape(call) {
    const shape = call.inputs[0]?.shape;
    const values = shape?.slice(attribute(call, 'start', 0), attribute(call, 'end', shape.length));
    return { dtype: 'int64', shape: [values?.length ?? NaN], values, constant: true };
  },
  Size({ inputs }) {
    const values = [elementCount(inputs[0]?.shape ?? [NaN])];
    return { dtype: 'int64', shape: [], values, constant: true };
  },
  Range({ inputs }) {
    const [start = NaN, limit = NaN, delta = NaN] = inputs.map((input) => input?.values?.[0]);
    // With fractions, the count depends on the precision in which a runtime divides.
    const whole = [start, limit, delta].every(Number.isInteger);
    return { shape: [whole ? Math.max(0, Math.ceil((limit - start) / delta)) : NaN] };
  },
  Cast: (call) => castTo(call, ELEMENT_TYPES[attribute(call, 'to', 0)]),
  CastLike: (call) => castTo(call, call.inputs[1]?.dtype),
  Concat: concat,
  Split: split,
  Slice: slice,
  Reshape: reshape,
  Squeeze: squeeze,
  Unsqueeze: unsqueeze,
  Gather: gather,
  GatherElements: (call) => ({ shape: shapeOf(call, 1) }),
  Pad: pad,
  Flatten(call) {
    const shape = shapeOf(call);
    const axis = attribute(call, 'axis', 1);
    return { shape: [elementCount(shape.slice(0, axis)), elementCount(shape.slice(axis))] };
  },
  Transpose(call) {
    const shape = shapeOf(call);
    const order = listAttribute(call, 'perm') ?? [...shape.keys()].reverse();
    const permute = (list: readonly number[]): number[] => order.map((dim) => need(list[dim]));
    return view(call, permute(shape), 0, permute(denseStrides(shape)));
  },
  Expand: (call) => ({ shape: broadcast([shapeOf(call), need(listArgument(call, '', 1))]) }),
  Tile(call) {
    const repeats = need(listArgument(call, '', 1));
    return { shape: shapeOf(call).map((extent, dim) => extent * need(repeats[dim])) };
  },
  DepthToSpace: moveBlocks(false),
  SpaceToDepth: moveBlocks(true),
};
