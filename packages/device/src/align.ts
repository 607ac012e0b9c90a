// By arithmetic, not masks: offsets pass 2^32.

export function roundUp(value: number, step: number): number {
  return Math.ceil(value / step) * step;
}

export function roundDown(value: number, step: number): number {
  return value - (value % step);
}
