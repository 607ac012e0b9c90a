import type { RanOn } from '@tensorcat/core';

export { formatBytes } from '@tensorcat/io/internal';
export { formatSpec } from 'tensorcat/internal';

export function formatRanOn({ backend, device, software }: RanOn): string {
  return `${device.toUpperCase()} (${backend}${software ? ', software adapter' : ''})`;
}
