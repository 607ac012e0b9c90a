// Writes an ONNX model of one Concat. The numbers are field numbers from onnx.proto.
import { planConcat, type PlanOptions, type TensorSpec } from '@tensorcat/core';
import { PbfWriter } from 'pbf';

const IR_VERSION = 7;
const OPSET = 13;
const INT_ATTRIBUTE = 2;

export const NODE_NAME = 'tensorcat_concat';
export const OUTPUT_NAME = 'y';

/** ONNX's element types, by number. */
export const ELEMENT_TYPES: readonly (string | undefined)[] = [
  undefined,
  ...'float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32'.split(' '),
  ...'uint64 complex64 complex128 bfloat16 float8_e4m3fn float8e4m3fnuz float8_e5m2'.split(' '),
  ...'float8e5m2fnuz uint4 int4 float4e2m1'.split(' '),
];

type Value = number | string | Uint8Array | Fields;

/** A protobuf message, by field number. A list is a repeated field. */
interface Fields {
  [field: number]: Value | readonly Value[];
}

function writeFields(fields: Fields, writer: PbfWriter): void {
  for (const tag of Object.keys(fields).map(Number)) {
    for (const value of [fields[tag]!].flat()) {
      if (typeof value === 'number') writer.writeVarintField(tag, value);
      else if (typeof value === 'string') writer.writeStringField(tag, value);
      else if (value instanceof Uint8Array) writer.writeBytesField(tag, value);
      else writer.writeMessage(tag, writeFields, value);
    }
  }
}

function valueInfo(name: string, { dtype, shape }: TensorSpec): Fields {
  const dimensions = shape.map((extent) => ({ 1: extent }));
  const tensorType = { 1: ELEMENT_TYPES.indexOf(dtype), 2: { 1: dimensions } };
  return { 1: name, 2: { 1: tensorType } };
}

function scalar(name: string, dtype: string, value: ArrayBufferView): Fields {
  return { 2: ELEMENT_TYPES.indexOf(dtype), 8: name, 9: new Uint8Array(value.buffer) };
}

function concatNode(inputs: string[], output: string, axis: number): Fields {
  const attribute = { 1: 'axis', 3: axis, 20: INT_ATTRIBUTE };
  return { 1: inputs, 2: output, 3: NODE_NAME, 4: 'Concat', 5: attribute };
}

function conversionNode(operator: string, input: string, output: string): Fields {
  return { 1: [input, 'scale', 'zero'], 2: output, 3: `to_${output}`, 4: operator };
}

/** The nodes and initializers of a Concat whose int8 values are dequantized and quantized again. */
function quantizedConcat(inputs: string[], axis: number, scale: number): Fields {
  const reals = inputs.map((name) => `${name}_real`);
  return {
    1: [
      ...inputs.map((name, at) => conversionNode('DequantizeLinear', name, reals[at]!)),
      concatNode(reals, 'joined', axis),
      conversionNode('QuantizeLinear', 'joined', OUTPUT_NAME),
    ],
    5: [
      scalar('scale', 'float32', Float32Array.of(scale)),
      scalar('zero', 'int8', Int8Array.of(0)),
    ],
  };
}

export function inputName(index: number): string {
  return `x${index}`;
}

/** `scale` is that of int8 values in a strongly typed model. */
export function concatModel(
  inputs: readonly TensorSpec[],
  options: PlanOptions,
  scale?: number,
): Uint8Array {
  const plan = planConcat(inputs, options);
  const names = inputs.map((_, index) => inputName(index));
  const graph: Fields = {
    ...(scale === undefined
      ? { 1: concatNode(names, OUTPUT_NAME, plan.axis) }
      : quantizedConcat(names, plan.axis, scale)),
    2: 'concat',
    11: inputs.map((input, index) => valueInfo(names[index]!, input)),
    12: valueInfo(OUTPUT_NAME, plan),
  };
  const writer = new PbfWriter();
  writeFields({ 1: IR_VERSION, 2: 'tensorcat', 7: graph, 8: { 1: '', 2: OPSET } }, writer);
  return writer.finish().slice();
}

/** A model that joins inputs named x0, x1, ... into an output named y. */
export function toOnnx(inputs: readonly TensorSpec[], options: PlanOptions = {}): Uint8Array {
  return concatModel(inputs, options);
}
