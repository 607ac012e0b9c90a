// What `--backend` and `--no-fallback` do.
import {
  TensorcatError,
  type ConcatSource,
  type PlanOptions,
  type RanOn,
  type TensorSource,
} from '@tensorcat/core';
import { concatSourcesOn, selectBackend, type DeviceKind, type Fallback } from '@tensorcat/device';

const ORDER: readonly DeviceKind[] = ['dla', 'gpu', 'cpu'];
/** A tile is held about five times on its trip, and the writer has a few in flight. */
const TILES_IN_MEMORY = 24;

interface JoinOptions extends PlanOptions {
  backend: DeviceKind;
  fallback: boolean;
  memory: number;
  onFallback(line: string): void;
}

export interface BackendJoin {
  source: ConcatSource;
  summary(): { ranOn: RanOn[]; fallbacks: Fallback[] };
  /** Where the ranges read so far were joined, in words. */
  describe(): string;
  close(): Promise<void>;
}

function describePlace({ backend, device, software }: RanOn): string {
  const where = device === 'unknown' ? 'placement not reported' : device;
  return `${backend} (${where}${software ? ', software adapter' : ''})`;
}

/** Reports the fallbacks that follow from the plan at once, and those from failures as they come. */
export async function joinOnBackend(
  inputs: TensorSource[],
  options: JoinOptions,
): Promise<BackendJoin> {
  const { axis, limits, fallback } = options;
  const fallbacks: Fallback[] = [];
  const backend = await selectBackend({
    prefer: ORDER.slice(ORDER.indexOf(options.backend)),
    fallback,
    onFallback(event) {
      fallbacks.push(event);
      const reasons = event.reasons.map(({ message }) => message).join(' ');
      options.onFallback(`falling back from ${event.from} to ${event.to}. ${reasons}`);
    },
  });
  try {
    const tileBytes = Math.ceil(options.memory / TILES_IN_MEMORY / 4096) * 4096;
    const source = concatSourcesOn(backend, inputs, { axis, limits, tileBytes });
    return {
      source,
      summary: () => ({ ranOn: source.ranOn, fallbacks }),
      describe: () =>
        source.ranOn.map(describePlace).join(', then ') || 'no device, with nothing to join',
      close: backend.dispose,
    };
  } catch (error) {
    await backend.dispose();
    if (error instanceof TensorcatError && error.code === 'BACKEND_REFUSED') {
      error.message += ' Here that means leaving out --no-fallback.';
    }
    throw error;
  }
}
