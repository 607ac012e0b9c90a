import {
  byteSize,
  planConcat,
  readTensor,
  toSource,
  type Backend,
  type RanOn,
  type TensorSource,
} from '@tensorcat/core';
import { concatSourcesOn, selectBackend, type DeviceKind, type Fallback } from '@tensorcat/device';
import { preference, type Settings } from './settings.js';

/** A larger result is never held whole: each part is joined when it is viewed or downloaded. */
const IN_MEMORY_BYTES = 2 ** 26;

export interface Joined {
  source: TensorSource;
  axis: number;
  /** Where the work so far has run, and why not elsewhere. Both grow as a lazy result is read. */
  ranOn: readonly RanOn[];
  fallbacks: readonly Fallback[];
  lazy: boolean;
}

const backends = new Map<DeviceKind, Promise<Backend>>();
let fallbacks: Fallback[] = [];

function backendFor(device: DeviceKind): Promise<Backend> {
  if (!backends.has(device)) {
    backends.set(
      device,
      selectBackend({
        prefer: preference(device),
        onFallback: (fallback) => fallbacks.push(fallback),
      }),
    );
  }
  return backends.get(device)!;
}

export async function join({ inputs, axis, device }: Settings): Promise<Joined> {
  const sources = inputs.map((input) => input.source);
  const plan = planConcat(sources, { axis });
  fallbacks = [];
  const backend = await backendFor(device);
  const common = { axis: plan.axis, fallbacks };
  if (byteSize(plan) > IN_MEMORY_BYTES) {
    const source = concatSourcesOn(backend, sources, { axis });
    return { ...common, source, ranOn: source.ranOn, lazy: true };
  }
  const result = await backend.concat(
    await Promise.all(sources.map((source) => readTensor(source))),
    { axis },
  );
  return { ...common, source: toSource(result), ranOn: [result.ranOn], lazy: false };
}
