// A tensor from pieces that record their offsets, as lazy joins of joins.
import { concatSources, type Entry, type TensorSource, type TensorSpec } from '@tensorcat/core';
import { elementCount, formatShape, sameShape, type Box } from '@tensorcat/core/internal';
import { checkedReplicas } from './replicas.js';

/** Real checkpoints cut each axis once or twice. */
const MAX_NESTING = 64;

export interface Piece extends Box, Pick<Entry, 'open'> {
  /** The file that holds it, for messages. */
  file: string;
}

/** The pieces that each hold all of a box, or the parts of the box along an axis. */
type Arrangement = { replicas: Piece[] } | { axis: number; parts: Arrangement[] };

/**
 * Returns what opens the whole tensor. Pieces with the same box are replicas, and are compared as
 * they are read. If the pieces do not cover the tensor exactly, it returns the problem instead,
 * which continues a sentence that starts with the name.
 */
export function assemble(
  name: string,
  spec: TensorSpec,
  given: readonly Piece[],
): Entry['open'] | string {
  const whole = { offset: spec.shape.map(() => 0), shape: spec.shape };
  const pieces = given.filter(({ shape }) => elementCount(shape) > 0);
  const outside = pieces.find(
    ({ offset, shape }) =>
      offset.length !== spec.shape.length ||
      shape.length !== spec.shape.length ||
      spec.shape.some((extent, axis) => offset[axis]! + shape[axis]! > extent),
  );
  if (outside)
    return `is ${formatShape(spec.shape)}, but ${outside.file} has its piece ${formatBox(outside)}`;
  if (elementCount(spec.shape) === 0) return async () => zeros(spec);
  const arrangement = arrange(whole, pieces, 0);
  return typeof arrangement === 'string' ? arrangement : () => openArranged(name, arrangement);
}

/** It says how it was made, so that a journal and a worker do not ask for its version. */
export function zeros(spec: TensorSpec): TensorSource {
  const derivedFrom = { operation: 'zeros', options: {}, inputs: [] };
  return { ...spec, derivedFrom, read: async (_offset, into) => void into.fill(0) };
}

function arrange(box: Box, pieces: Piece[], depth: number): Arrangement | string {
  if (pieces.length === 0) return `has no piece for ${formatBox(box)}`;
  const partial = pieces.find(({ shape }) => !sameShape(shape, box.shape));
  if (!partial) return { replicas: pieces };
  for (const axis of depth < MAX_NESTING ? box.shape.keys() : []) {
    const bands = bandsOf(box, pieces, axis);
    if (bands.length === 1) continue;
    const parts: Arrangement[] = [];
    for (const { from, to, inside } of bands) {
      const band = { offset: box.offset.with(axis, from), shape: box.shape.with(axis, to - from) };
      const part = arrange(band, inside, depth + 1);
      if (typeof part === 'string') return part;
      parts.push(part);
    }
    return { axis, parts };
  }
  const other = pieces.find((piece) => formatBox(piece) !== formatBox(partial)) ?? partial;
  const both = [partial, other].map((piece) => `${formatBox(piece)} in ${piece.file}`);
  return `has pieces that overlap or interlock, such as ${both.join(' and ')}`;
}

interface Band {
  from: number;
  to: number;
  inside: Piece[];
}

/** Cuts the box along an axis wherever that cuts no piece. A gap is a band with nothing inside. */
function bandsOf(box: Box, pieces: Piece[], axis: number): Band[] {
  const bands: Band[] = [];
  let end = box.offset[axis]!;
  function skipTo(to: number): void {
    if (to > end) bands.push({ from: end, to, inside: [] });
  }
  for (const piece of pieces.toSorted((a, b) => a.offset[axis]! - b.offset[axis]!)) {
    const from = piece.offset[axis]!;
    skipTo(from);
    if (from >= end) bands.push({ from, to: from, inside: [] });
    end = Math.max(end, from + piece.shape[axis]!);
    bands.at(-1)!.to = end;
    bands.at(-1)!.inside.push(piece);
  }
  skipTo(box.offset[axis]! + box.shape[axis]!);
  return bands;
}

async function openArranged(name: string, arrangement: Arrangement): Promise<TensorSource> {
  if ('replicas' in arrangement)
    return checkedReplicas(name, await Promise.all(arrangement.replicas.map(({ open }) => open())));
  const parts = await Promise.all(arrangement.parts.map((part) => openArranged(name, part)));
  return concatSources(parts, { axis: arrangement.axis, limits: false });
}

/** As NumPy slices: [3:5, 0:4]. */
function formatBox({ offset, shape }: Box): string {
  return `[${offset.map((from, axis) => `${from}:${from + (shape[axis] ?? 0)}`).join(', ')}]`;
}
