import { activeKernel, concatAsync, type Backend, type RanOn } from '@tensorcat/core';
import { operatorReasons } from './reasons.js';

export function ranOnCpu(): RanOn {
  return { backend: activeKernel().name, device: 'cpu' };
}

/** core's kernel behind the `Backend` interface. */
export function createCpuBackend(): Backend {
  return {
    name: 'cpu',
    check: operatorReasons,
    async concat(inputs, { axis, limits, signal } = {}) {
      signal?.throwIfAborted();
      return { ...(await concatAsync(inputs, { axis, limits })), ranOn: ranOnCpu() };
    },
    dispose: async () => undefined,
  };
}
