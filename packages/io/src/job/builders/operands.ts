// What the operator is given in a join of one tensor from each input. Nothing is read here.
import {
  castSource,
  concatSources,
  planConcat,
  regionSource,
  type DType,
  type TensorSource,
} from '@tensorcat/core';
import { liftForStack, reshapeSource } from '@tensorcat/core/internal';
import { bySide, type Plan } from '../plan.js';
import { boxOfSlice, sharesOfBox } from '../slice.js';

type Steps = Pick<Plan, 'operation' | 'inputs' | 'axis' | 'cast' | 'unsafe' | 'slice' | 'limits'>;

export interface Operands {
  sources: TensorSource[];
  axis?: number;
}

/** The sources as they are joined: sliced, cast, and with the new axis of a stack. */
export function operandsOf(plan: Steps, given: readonly TensorSource[]): Operands {
  const { operation, slice, limits } = plan;
  const joinSide = (side: TensorSource[]): TensorSource =>
    side.length === 1 ? side[0]! : concatSources(side, { axis: 0, limits: false });
  const stored = plan.inputs[0]?.side === undefined ? given : bySide(plan, given).map(joinSide);
  // Each is cast by itself, so that inputs of several dtypes can meet.
  const cast = (source: TensorSource): TensorSource => castTo(source, plan.cast, plan);
  // The whole inputs must fit together, however little of them the slice takes.
  const checking = { axis: plan.axis, limits: slice === undefined && limits };
  const { inputs, axis } =
    operation === 'stack'
      ? liftForStack(stored.map(cast), checking)
      : { inputs: stored.map(cast), axis: plan.axis };
  if (slice === undefined) return { sources: inputs as TensorSource[], axis };

  const whole = planConcat(inputs, { axis, limits: false });
  const extents = inputs.map(({ shape }) => shape[whole.axis]!);
  const shares = sharesOfBox(boxOfSlice(slice, whole.shape), whole.axis, extents);
  // Each is cut to its share before it is cast, so that nothing else of it is read or refused.
  const sources = shares.map(({ offset, shape }, at) => {
    const source =
      operation === 'stack' ? reshapeSource(stored[at]!, inputs[at]!.shape) : stored[at]!;
    return cast(regionSource(source, offset, shape));
  });
  return { sources, axis };
}

export function castTo(
  source: TensorSource,
  dtype: DType | undefined,
  { unsafe }: Pick<Plan, 'unsafe'>,
): TensorSource {
  return dtype && dtype !== source.dtype ? castSource(source, dtype, { unsafe }) : source;
}
