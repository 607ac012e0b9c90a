// Copies a box between two strided layouts in memory. It goes block by block, with blocks that
// cover whole cache lines on both sides, and one table of offsets serves every block: so a single
// inner loop is as quick for a million 2x3 matrices as for one large one.
import { elementCount } from '../shape.js';
import { cellShape, offsetTable } from './box.js';

/** Runs this long are left to the engine's own block copy. */
const LONG_RUN_BYTES = 256;
const LINE_BYTES = 128;
const BLOCK_WORDS = 1024;

/** Bytes, below 2 GiB of them, and the strides of a box that starts at the first. */
export interface View {
  bytes: Uint8Array;
  strides: readonly number[];
}

type Words = Uint8Array | Uint16Array | Int32Array;

interface Side {
  words: Words;
  at: number;
  strides: readonly number[];
}

export function copyBox(shape: readonly number[], from: View, to: View): void {
  const run = shape.at(-1)!;
  if (run >= LONG_RUN_BYTES) {
    const outer = shape.slice(0, -1);
    const targets = offsetTable(outer, to.strides);
    offsetTable(outer, from.strides).forEach((source, index) =>
      to.bytes.set(from.bytes.subarray(source, source + run), targets[index]),
    );
    return;
  }
  const steps = [from, to].flatMap(({ bytes, strides }) => [
    bytes.byteOffset,
    ...strides.slice(0, -1).filter((_, dim) => shape[dim]! > 1),
  ]);
  const size = [4, 2].find((width) => [run, ...steps].every((step) => step % width === 0)) ?? 1;
  copyWords(shape.with(-1, run / size), inWords(from, size), inWords(to, size));
}

function inWords({ bytes, strides }: View, size: number): Side {
  const type = size === 4 ? Int32Array : size === 2 ? Uint16Array : Uint8Array;
  return {
    words: new type(bytes.buffer as ArrayBuffer, bytes.byteOffset, Math.floor(bytes.length / size)),
    at: 0,
    strides: strides.map((stride) => stride / size).with(-1, 1),
  };
}

function copyWords(shape: readonly number[], from: Side, to: Side): void {
  const block = cellShape(
    shape,
    { strides: from.strides, volume: LINE_BYTES / from.words.BYTES_PER_ELEMENT },
    { strides: to.strides, volume: BLOCK_WORDS },
  );
  // What whole blocks leave over is peeled off, one dimension at a time.
  const whole = [...shape];
  shape.forEach((extent, dim) => {
    const rest = extent % block[dim]!;
    if (rest === 0) return;
    whole[dim] = extent - rest;
    const moved = (side: Side): Side => ({
      ...side,
      at: side.at + whole[dim]! * side.strides[dim]!,
    });
    copyWords(whole.with(dim, rest), moved(from), moved(to));
  });
  const grid = whole.map((extent, dim) => extent / block[dim]!);
  const cornersOf = ({ strides }: Side): Int32Array =>
    offsetTable(
      grid,
      strides.map((stride, dim) => stride * block[dim]!),
    );
  const [fromCorners, toCorners] = [cornersOf(from), cornersOf(to)];
  const [sources, targets] = [offsetTable(block, from.strides), offsetTable(block, to.strides)];
  for (let index = 0, count = elementCount(grid); index < count; index++) {
    const [source, target] = [from.at + fromCorners[index]!, to.at + toCorners[index]!];
    copyBlock(from.words, source, sources, to.words, target, targets);
  }
}

function copyBlock(
  from: Words,
  source: number,
  sources: Int32Array,
  to: Words,
  target: number,
  targets: Int32Array,
): void {
  for (let index = 0; index < sources.length; index++) {
    to[target + targets[index]!] = from[source + sources[index]!]!;
  }
}
