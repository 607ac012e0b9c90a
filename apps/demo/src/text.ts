import type { RanOn, TensorSpec } from '@tensorcat/core';

export function formatSpec({ dtype, shape }: TensorSpec): string {
  return `${dtype} [${shape.join()}]`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

export function formatRanOn({ backend, device, software }: RanOn): string {
  return `${device.toUpperCase()} (${backend}${software ? ', software adapter' : ''})`;
}
