// A detector ends by joining thousands of anchors, which no layout fits on the DLA. The remedy is
// to end the model before that.
import type { Graph, GraphNode } from './graph.js';

const REARRANGES = /^(Reshape|Transpose|Flatten|Squeeze|Unsqueeze)$/;
const HAS_WEIGHTS = /^(Conv|ConvTranspose|Gemm|MatMul)$/;

/** The values in `names`, and all that are computed from their elements. */
function downstreamOf({ nodes }: Graph, names: readonly string[]): Set<string> {
  const found = new Set(names);
  for (const { operator, inputs, outputs } of nodes) {
    if (operator !== 'Shape' && inputs.some((name) => found.has(name)))
      for (const name of outputs) if (name) found.add(name);
  }
  return found;
}

/** The outputs of the model without the `unfit` values, if little of its work comes after those. */
export function findCut(graph: Graph, inputs: string[], unfit: string[]): string[] | undefined {
  const { nodes } = graph;
  const removed = downstreamOf(graph, unfit);
  const isRemoved = ({ outputs }: GraphNode): boolean => outputs.some((name) => removed.has(name));
  const layers = nodes.filter(({ operator }) => HAS_WEIGHTS.test(operator));
  if (unfit.length === 0 || layers.filter(isRemoved).length > layers.length / 4) return undefined;
  const makers = new Map(nodes.flatMap((node) => node.outputs.map((name) => [name, node])));
  const ends = [...graph.outputs, ...nodes.filter(isRemoved).flatMap((node) => node.inputs)];
  const computed = downstreamOf(graph, inputs);
  const outputs = ends.flatMap((name) => {
    if (removed.has(name) || !computed.has(name)) return [];
    // What only prepares the join goes with it.
    while (REARRANGES.test(makers.get(name)?.operator ?? '')) name = makers.get(name)!.inputs[0]!;
    return makers.has(name) ? name : [];
  });
  return outputs.length > 0 ? [...new Set(outputs)] : undefined;
}
