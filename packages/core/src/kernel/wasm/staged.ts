// WebAssembly sees only its own memory, so rows pass through it a tile at a time: block copies in,
// the loops, block copies out. The tile stays in cache, which makes the extra copies cheap.
import type { TypedArray } from '../../dtype.js';
import type { Group } from '../portable.js';
import { moveWords } from '../words.js';
import { compileLoops, type Loops } from './loops.js';
import { BLEND_MAX_ROW_BYTES, PERIOD_ROWS, planSteps, type Column } from './plan.js';

/**
 * The tile starts after the masks, in mid-page. Large arrays start just after a page boundary, and
 * a block copy between nearly equal page offsets is several times slower on some processors.
 */
const TILE_ADDRESS = 2 ** 14 + 2064;
/** A tile grows from the least to the most with the number of block copies that it takes. */
const LEAST_TILE_BYTES = 2 ** 17;
const MOST_TILE_BYTES = 2 ** 21;
const TILE_BYTES_PER_PART = 2 ** 12;
/** Room for the masks, a tile of the parts, a tile of the whole, and their padding. */
const MEMORY_BYTES = 3 * MOST_TILE_BYTES;
/** The loops go over a tile in bands that fit the first-level cache. */
const BAND_BYTES = 2 ** 13;
const LEAST_BAND_ROWS = 128;
/** Keeps strides off the powers of two, at which rows evict each other from the cache. */
const PADDING_BYTES = 64;
/** A group that is only part of a row needs a block copy for each row, so it must be this wide. */
const LEAST_PARTIAL_BYTES = 256;
/** Planning shuffles takes as long as copying about this many rows without them. */
const BLEND_MIN_ROWS = 2 ** 14;

let loops: Loops | undefined | null = null;

/** Undefined where WebAssembly SIMD cannot run. */
export function stagedMover(): ((group: Group) => void) | undefined {
  if (loops === null) loops = compileLoops(MEMORY_BYTES);
  return loops && moveStaged;
}

function wholePeriods(rows: number): number {
  return Math.floor(rows / PERIOD_ROWS) * PERIOD_ROWS;
}

function moveStaged(group: Group): void {
  const { whole, parts, rows, start, width, join } = group;
  const size = whole.BYTES_PER_ELEMENT;
  const rowBytes = (whole.length / rows) * size;
  const partial = width < rowBytes;
  if (partial && width < LEAST_PARTIAL_BYTES) return moveWords(group);

  const tileBytes = partial
    ? MOST_TILE_BYTES
    : Math.min(MOST_TILE_BYTES, Math.max(LEAST_TILE_BYTES, parts.length * TILE_BYTES_PER_PART));
  const tileRows = wholePeriods(tileBytes / width);
  const bandRows = Math.max(LEAST_BAND_ROWS, wholePeriods(BAND_BYTES / width));
  const tileStride = partial ? width + PADDING_BYTES : width;
  const widths = parts.map((part) => (part.length / rows) * size);
  let end = TILE_ADDRESS + tileRows * tileStride + PADDING_BYTES;
  let column = TILE_ADDRESS;
  const places = widths.map(
    (partWidth) => (end += tileRows * partWidth + PADDING_BYTES) - tileRows * partWidth,
  );
  const columns = widths.map((partWidth, index): Column => {
    const inWhole = (column += partWidth) - partWidth;
    const inPart = places[index]!;
    return join
      ? { to: inWhole, toStride: tileStride, from: inPart, fromStride: partWidth, width: partWidth }
      : {
          to: inPart,
          toStride: partWidth,
          from: inWhole,
          fromStride: tileStride,
          width: partWidth,
        };
  });
  const steps = planSteps(loops!, columns, width <= BLEND_MAX_ROW_BYTES && rows >= BLEND_MIN_ROWS);

  // `set` copies bits only between arrays of one type, so the memory is viewed as the arrays are.
  const memory = new (globalThis[whole[Symbol.toStringTag]] as Uint8ArrayConstructor)(
    loops!.memory,
  );
  function exchange(
    array: TypedArray,
    offset: number,
    address: number,
    length: number,
    inwards: boolean,
  ): void {
    if (!inwards)
      (array as Uint8Array).set(
        memory.subarray(address / size, (address + length) / size),
        offset / size,
      );
    else
      memory.set(
        (length === array.length * size
          ? array
          : array.subarray(offset / size, (offset + length) / size)) as Uint8Array,
        address / size,
      );
  }

  for (let row = 0; row < rows; row += tileRows) {
    const count = Math.min(tileRows, rows - row);
    const copyParts = (): void =>
      parts.forEach((part, index) =>
        exchange(part, row * widths[index]!, places[index]!, count * widths[index]!, join),
      );
    const copyWhole = (): void => {
      if (!partial) return exchange(whole, row * rowBytes, TILE_ADDRESS, count * width, !join);
      for (let line = 0; line < count; line++) {
        exchange(
          whole,
          (row + line) * rowBytes + start,
          TILE_ADDRESS + line * tileStride,
          width,
          !join,
        );
      }
    };
    (join ? copyParts : copyWhole)();
    for (let band = 0; band < count; band += bandRows) {
      for (const step of steps) step(band, Math.min(bandRows, count - band));
    }
    (join ? copyWhole : copyParts)();
  }
}
