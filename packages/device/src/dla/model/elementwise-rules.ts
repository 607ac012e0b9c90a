// Operators that work element by element. Exporters compute shapes and scales with them, so small
// values are followed: PyTorch writes `expand(-1, ...)` as Mul, Equal and Where, for one.
import type { Fact } from './graph.js';
import { attribute, broadcast, forEach, shapeOf, type Call, type Rule } from './rule.js';

const SAME_SHAPE = `BatchNormalization Celu Clip Cos CumSum Dropout Elu Erf Exp Gelu
  GroupNormalization HardSigmoid HardSwish Hardmax InstanceNormalization LRN LayerNormalization
  LeakyRelu Log LogSoftmax LpNormalization Mish PRelu Reciprocal Relu Round ScatterElements
  ScatterND Selu Sigmoid Sign Sin Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Trilu`;

type Operation = (...operands: number[]) => number | boolean;

function broadcastInputs(call: Call): number[] {
  return broadcast(call.inputs.map((_, index) => shapeOf(call, index)));
}

function compute(call: Call, dtype: string | undefined, operation: Operation): Fact {
  const shape = broadcastInputs(call);
  const lists = call.inputs.map((input) => input?.values ?? []);
  const round = dtype === 'float32' ? Math.fround : /^(int|bool)/.test(dtype ?? '') && Math.trunc;
  if (!round || shape.length > 1 || lists.some(({ length }) => length === 0))
    return { dtype, shape };
  const values = Array.from({ length: Math.max(...lists.map(({ length }) => length)) }, (_, at) => {
    const operands = lists.map((list) => list[at % list.length]!);
    return operands.includes(NaN) ? NaN : round(Number(operation(...operands)));
  });
  return { dtype, shape, values };
}

function arithmetic(operation: Operation): Rule {
  return (call) => compute(call, call.inputs[0]?.dtype, operation);
}

function predicate(operation: Operation): Rule {
  return (call) => compute(call, 'bool', operation);
}

export const ELEMENTWISE_RULES: Record<string, Rule> = {
  ...forEach(SAME_SHAPE, (call) => ({ shape: shapeOf(call) })),
  ...forEach('Mean Pow Sum', (call) => ({ shape: broadcastInputs(call) })),
  Abs: arithmetic(Math.abs),
  Ceil: arithmetic(Math.ceil),
  Floor: arithmetic(Math.floor),
  Max: arithmetic(Math.max),
  Min: arithmetic(Math.min),
  Neg: arithmetic((a) => 0 - a),
  Add: arithmetic((a, b) => a + b),
  Sub: arithmetic((a, b) => a - b),
  Mul: arithmetic((a, b) => a * b),
  Div: arithmetic((a, b) => a / b),
  Mod: (call) => arithmetic((a, b) => (attribute(call, 'fmod', 0) ? a : (a % b) + b) % b)(call),
  Equal: predicate((a, b) => a === b),
  Greater: predicate((a, b) => a > b),
  GreaterOrEqual: predicate((a, b) => a >= b),
  Less: predicate((a, b) => a < b),
  LessOrEqual: predicate((a, b) => a <= b),
  Not: predicate((a) => !a),
  And: predicate((a, b) => a && b),
  Or: predicate((a, b) => a || b),
  Xor: predicate((a, b) => a !== b),
  Where: (call) => compute(call, call.inputs[1]?.dtype, (test, a, b) => (test ? a : b)),
};
