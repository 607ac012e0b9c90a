// The sizes and the names of a split's parts.
import { byteSize, MAX_INPUTS, TensorcatError, type TensorSpec } from '@tensorcat/core';
import { blocksOf, checkCount, formatShape, invalidOption, sumOf } from '@tensorcat/core/internal';
import type { Cut } from './options.js';
import type { Plan } from './plan.js';

/** How often the row count of a part is corrected by its measured size, before it only shrinks. */
const MOST_CORRECTIONS = 4;

/** What is cut: its extent on the axis, and how many bytes a range of that axis holds. */
export interface Whole {
  /** For messages, such as "float32 [6,4] on axis 0". */
  name: string;
  extent: number;
  /** A number where each index holds as many bytes as any other. */
  bytes: number | ((from: number, to: number) => Promise<number>);
}

/** Numbers of one length sort rightly in a shell too. */
export function partName(pattern: string, index: number, count: number): string {
  return pattern.replaceAll('{}', String(index).padStart(String(count - 1).length, '0'));
}

function percentOf(size: unknown): number | undefined {
  return typeof size === 'string' && /^(\d+\.?\d*|\.\d+)%$/.test(size)
    ? parseFloat(size)
    : undefined;
}

export function checkCut({ sizes, parts, partSize }: Cut): void {
  if ([sizes, parts, partSize].filter((way) => way !== undefined).length !== 1) {
    const message = 'Say how to cut with exactly one of `sizes`, `parts` and `partSize`.';
    throw new TensorcatError('INVALID_OPTION', message);
  }
  if (!sizes) return checkCount(parts === undefined ? 'partSize' : 'parts', parts ?? partSize);
  const isSize = (size: unknown): boolean =>
    percentOf(size) !== undefined || (Number.isSafeInteger(size) && Number(size) >= -1);
  if (!Array.isArray(sizes) || sizes.length === 0 || !sizes.every(isSize)) {
    throw invalidOption(
      'sizes',
      sizes,
      "Give whole numbers, shares such as '80%', or -1 for the rest.",
    );
  }
  if (sizes.indexOf(-1) !== sizes.lastIndexOf(-1)) {
    throw invalidOption(
      'sizes',
      sizes,
      'Only one can be -1, which takes the rest. Give the others.',
    );
  }
}

/** Shares are rounded where they end, so that shares of 100% in all leave no row out. */
function givenSizes(given: NonNullable<Cut['sizes']>, { name, extent }: Whole): number[] {
  let percent = 0;
  const endOfShares = (): number => Math.round((extent * Number(percent.toFixed(9))) / 100);
  const sizes = given.map((size) => {
    if (typeof size === 'number') return Math.max(0, size);
    const start = endOfShares();
    percent += percentOf(size)!;
    return endOfShares() - start;
  });
  const taken = sumOf(sizes);
  const rest = given.indexOf(-1);
  if (rest >= 0 ? taken <= extent : taken === extent) {
    return rest >= 0 ? sizes.with(rest, extent - taken) : sizes;
  }
  const total = given.every(percentOf)
    ? `${Number(percent.toFixed(9))}%, which is ${taken}`
    : taken;
  const remedy = taken > extent ? 'Lower them.' : 'Add a size of -1, which takes the rest.';
  const message = `The sizes add up to ${total}, but ${name} has ${extent}. ${remedy}`;
  throw new TensorcatError('SHAPE_MISMATCH', message, { found: taken, expected: extent });
}

function checkPartCount(count: number, limits: boolean): void {
  if (!limits || count <= MAX_INPUTS) return;
  const message = `That makes at least ${count} parts, and the limit is ${MAX_INPUTS}. Pass \`limits: false\` to lift it.`;
  throw new TensorcatError('LIMIT_EXCEEDED', message, { count, limit: MAX_INPUTS });
}

function equalSizes(count: number, { name, extent }: Whole, limits: boolean): number[] {
  if (count > Math.max(1, extent)) {
    const message = `${name} cannot fill ${count} parts. Ask for at most ${Math.max(1, extent)}.`;
    throw new TensorcatError('SHAPE_MISMATCH', message);
  }
  checkPartCount(count, limits);
  const size = Math.floor(extent / count);
  return Array.from({ length: count }, (_, at) => size + Number(at < extent % count));
}

function partTooSmall({ name }: Whole, bytes: number): TensorcatError {
  const message = `One index of ${name} takes ${Math.ceil(bytes)} bytes. Raise \`partSize\`.`;
  return new TensorcatError('SHAPE_MISMATCH', message);
}

async function sizesWithin(most: number, whole: Whole, limits: boolean): Promise<number[]> {
  const { extent, bytes } = whole;
  if (extent === 0) return [0];
  if (typeof bytes === 'number') {
    if (bytes > most) throw partTooSmall(whole, bytes);
    const size = Math.min(extent, Math.floor(most / bytes));
    checkPartCount(Math.ceil(extent / size), limits);
    return [...blocksOf(0, extent, size)].map(({ length }) => length);
  }
  const sizes: number[] = [];
  for (let from = 0, guess = extent; from < extent; from += guess) {
    let [fits, size] = [0, Math.min(guess, extent - from)];
    for (let round = 0; size > fits && (round < MOST_CORRECTIONS || fits === 0); round++) {
      const found = await bytes(from, from + size);
      if (found <= most) fits = size;
      else if (size === 1) throw partTooSmall(whole, found);
      size = Math.max(1, Math.min(extent - from, Math.floor((size * most) / found)));
    }
    checkPartCount(sizes.push((guess = fits)), limits);
  }
  return sizes;
}

export async function partSizes({ cut, limits = true }: Plan, whole: Whole): Promise<number[]> {
  const { sizes, parts, partSize } = cut!;
  if (sizes) return givenSizes(sizes, whole);
  return parts ? equalSizes(parts, whole, limits) : sizesWithin(partSize!, whole, limits);
}

/** For tensors that are cut alike, each on its axis. Every part also holds `sharedBytes`. */
export function sizesOnAxis(
  plan: Plan,
  tensors: readonly (TensorSpec & { axis: number })[],
  sharedBytes = 0,
): Promise<number[]> {
  const { dtype, shape, axis } = tensors[0]!;
  const step = sumOf(
    tensors.map((one) => byteSize({ ...one, shape: one.shape.with(one.axis, 1) })),
  );
  const name = `${dtype} ${formatShape(shape)} on axis ${axis}`;
  const bytes = async (from: number, to: number): Promise<number> =>
    sharedBytes + (to - from) * step;
  return partSizes(plan, { name, extent: shape[axis]!, bytes: sharedBytes > 0 ? bytes : step });
}
