// What `--backend` and `--no-fallback` do.
import { activeKernel, isTensorcatError, type RanOn } from '@tensorcat/core';
import { DEFAULT_MEMORY } from '@tensorcat/core/internal';
import { concatSourcesOn, selectBackend, type DeviceKind, type Fallback } from '@tensorcat/device';
import type { JobBackend } from '@tensorcat/io';
import type { JobFlags } from '../commands/flags.js';
import { warnUnless } from '../terminal/print.js';

const ORDER: readonly DeviceKind[] = ['dla', 'gpu', 'cpu'];
/** A tile is held about five times on its trip, and the writer has a few in flight. */
const TILES_IN_MEMORY = 24;

export interface Device {
  join: JobBackend;
  summary(): { ranOn: RanOn[]; fallbacks: Fallback[] };
  /** Where the ranges read so far were joined, in words. */
  describe(): string;
  close(): Promise<void>;
}

function describePlace({ backend, device, software }: RanOn): string {
  const where = device === 'unknown' ? 'placement not reported' : device;
  return `${backend} (${where}${software ? ', software adapter' : ''})`;
}

/** Warns of the fallbacks that follow from the plan at once, and of those from failures as they come. */
export async function openDevice(
  kind: DeviceKind,
  { fallback, memory = DEFAULT_MEMORY, quiet }: JobFlags,
): Promise<Device> {
  const fallbacks: Fallback[] = [];
  const backend = await selectBackend({
    prefer: ORDER.slice(ORDER.indexOf(kind)),
    fallback,
    onFallback(event) {
      fallbacks.push(event);
      const reasons = event.reasons.map(({ message }) => message).join(' ');
      warnUnless(quiet)(`falling back from ${event.from} to ${event.to}. ${reasons}`);
    },
  });
  const tileBytes = Math.ceil(memory / TILES_IN_MEMORY / 4096) * 4096;
  // Tables and named tensors never come to the backend.
  let source: { ranOn: RanOn[] } = { ranOn: [{ backend: activeKernel().name, device: 'cpu' }] };
  return {
    join(inputs, options) {
      try {
        return (source = concatSourcesOn(backend, inputs, { ...options, tileBytes }));
      } catch (error) {
        if (isTensorcatError(error, 'BACKEND_REFUSED')) {
          error.message += ' Here that means leaving out --no-fallback.';
        }
        throw error;
      }
    },
    summary: () => ({ ranOn: source.ranOn, fallbacks }),
    describe: () =>
      source.ranOn.map(describePlace).join(', then ') || 'no device, with nothing to join',
    close: backend.dispose,
  };
}
