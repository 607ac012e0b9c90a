// Copies a box between two strided layouts in memory. It goes block by block, with blocks that
// cover whole cache lines on both sides, and one table of row starts serves every block: so a single
// inner loop is as quick for a million 2x3 matrices as for one large one.
import { cellShape, offsetTable } from './box.js';

/** Runs this long are left to the engine's own block copy. */
const LONG_RUN_BYTES = 256;
/** A block is this long where it is read, and wider where it is written, which costs more. */
const READ_WORDS = 32;
const BLOCK_WORDS = 2048;

/** Bytes, below 2 GiB of them, and the strides of a box that starts at the first. */
export interface View {
  bytes: Uint8Array;
  strides: readonly number[];
}

type Words = Uint8Array | Uint16Array | Int32Array;

interface Side {
  words: Words;
  strides: readonly number[];
}

export function copyStrided(shape: readonly number[], from: View, to: View): void {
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
    strides: strides.map((stride) => stride / size).with(-1, 1),
  };
}

function copyWords(shape: readonly number[], from: Side, to: Side): void {
  const block = cellShape(
    shape,
    { strides: from.strides, volume: READ_WORDS },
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
      words: side.words.subarray(whole[dim]! * side.strides[dim]!),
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
  const along = block.lastIndexOf(Math.max(...block));
  const rowsOf = ({ strides }: Side): Int32Array => offsetTable(block.with(along, 1), strides);
  const [fromRows, toRows] = [rowsOf(from), rowsOf(to)];
  // Through an Int32Array, so that the engine knows them to be integers.
  const [count, fromStep, toStep] = Int32Array.of(
    block[along]!,
    from.strides[along]!,
    to.strides[along]!,
  );
  for (let corner = 0; corner < toCorners.length; corner++) {
    const source = fromCorners[corner]!;
    const target = toCorners[corner]!;
    for (let row = 0; row < toRows.length; row++) {
      copyRow(
        count!,
        from.words,
        source + fromRows[row]!,
        fromStep!,
        to.words,
        target + toRows[row]!,
        toStep!,
      );
    }
  }
}

function copyRow(
  count: number,
  from: Words,
  source: number,
  fromStep: number,
  to: Words,
  target: number,
  toStep: number,
): void {
  // Unrolled, because the engine checks both arrays again on every turn of a loop.
  for (; count >= 4; count -= 4, source += fromStep, target += toStep) {
    to[target] = from[source]!;
    to[(target += toStep)] = from[(source += fromStep)]!;
    to[(target += toStep)] = from[(source += fromStep)]!;
    to[(target += toStep)] = from[(source += fromStep)]!;
  }
  for (; count > 0; count--, source += fromStep, target += toStep) to[target] = from[source]!;
}
