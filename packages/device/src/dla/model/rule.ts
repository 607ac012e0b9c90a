// A rule says what follows for an operator's outputs from what is known of its inputs. It must be
// sound: where it cannot be sure, it gives NaN, or gives up by way of `need`.
import type { Fact, GraphNode } from './graph.js';

export interface Call {
  node: GraphNode;
  /** An optional input that was left out is undefined. */
  inputs: readonly (Fact | undefined)[];
}

/** An output has the first input's dtype unless the rule names one. */
export type Rule = (call: Call) => Fact | Fact[];

export class NotKnown extends Error {}
const NOT_KNOWN = new NotKnown();

export function need<T>(value: T | undefined | false): T {
  if (value === undefined || value === false) throw NOT_KNOWN;
  return value;
}

/** One rule under each of several operators' names. */
export function forEach(operators: string, rule: Rule): Record<string, Rule> {
  return Object.fromEntries(operators.split(/\s+/).map((operator) => [operator, rule]));
}

export function shapeOf({ inputs }: Call, index = 0): readonly number[] {
  return need(inputs[index]?.shape);
}

export function listAttribute({ node }: Call, name: string): readonly number[] | undefined {
  return node.attributes.get(name)?.numbers;
}

export function attribute(call: Call, name: string, fallback: number): number {
  const given = listAttribute(call, name);
  // Some writers leave a value of 0 out.
  return given ? (given[0] ?? 0) : fallback;
}

/** A list that is an attribute in early opsets and an input in later ones; undefined if neither. */
export function listArgument(
  call: Call,
  name: string,
  index: number,
): readonly number[] | undefined {
  const input = call.inputs[index];
  if (input === undefined) return listAttribute(call, name);
  return input.values ?? unknowns(need(input.shape?.length === 1 && input.shape[0]));
}

/** As many NaNs as `count`, which stands for a rank or the length of a short list. */
export function unknowns(count: number): number[] {
  return new Array<number>(need(count >= 0 && count <= 1024 && count)).fill(NaN);
}

export function axisIn(rank: number, axis: number): number {
  return need(axis >= -rank && axis < rank && (axis + rank) % rank);
}

export function axesIn(rank: number, axes: readonly number[] | undefined): number[] {
  return axes?.map((axis) => axisIn(rank, axis)) ?? [...unknowns(rank).keys()];
}

export function broadcast(shapes: readonly (readonly number[])[]): number[] {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  return unknowns(rank).map((_, dim) => {
    const extents = shapes.map((shape) => shape[dim - rank + shape.length] ?? 1);
    // An unknown extent is 1 or equal to the others, so a known one that is not 1 decides.
    return extents.find((extent) => extent === 0 || extent > 1) ?? Math.max(...extents);
  });
}
