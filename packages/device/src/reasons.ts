import {
  planConcat,
  TensorcatError,
  type PlanOptions,
  type Reason,
  type TensorSpec,
} from '@tensorcat/core';

/** What the operator itself has against these inputs, which holds on every backend. */
export function operatorReasons(inputs: readonly TensorSpec[], options?: PlanOptions): Reason[] {
  try {
    planConcat(inputs, options);
    return [];
  } catch (error) {
    if (!(error instanceof TensorcatError)) throw error;
    return [{ rule: error.code.toLowerCase().replaceAll('_', '-'), message: error.message }];
  }
}

export function refusal(backend: string, reasons: Reason[], remedy = ''): TensorcatError {
  const parts = reasons.map(({ message }) => message);
  const message = [`The ${backend} backend cannot join these inputs.`, ...parts, remedy];
  return new TensorcatError('BACKEND_REFUSED', message.join(' ').trim(), { backend, reasons });
}
