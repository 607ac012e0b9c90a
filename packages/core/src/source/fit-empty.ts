import type { TensorSource } from '../types.js';

/**
 * A column of variable-length lists with no rows reads as `[0, 0]`. This gives each such extent the
 * value that the other sources have, so that they can be joined. Stated extents are never changed.
 */
export function fitEmpty<S extends Pick<TensorSource, 'shape' | 'unknownAxes'>>(
  sources: readonly S[],
): S[] {
  const knownByRank = new Map<number, (number | undefined)[]>();
  for (const { shape, unknownAxes } of sources) {
    const known = knownByRank.get(shape.length) ?? [];
    knownByRank.set(shape.length, known);
    shape.forEach((extent, axis) => unknownAxes?.includes(axis) || (known[axis] ??= extent));
  }
  return sources.map((source) => {
    const { shape, unknownAxes } = source;
    if (!unknownAxes) return source;
    const known = knownByRank.get(shape.length)!;
    const left = unknownAxes.filter((axis) => known[axis] === undefined);
    return {
      ...source,
      shape: shape.map((extent, axis) =>
        unknownAxes.includes(axis) ? (known[axis] ?? 0) : extent,
      ),
      unknownAxes: left.length > 0 ? left : undefined,
    };
  });
}
