// Any byte range of the output needs one contiguous range of each input, so the concatenation of
// readable tensors is itself a readable tensor. Files, streams, resume and workers all read this.
import { concatParts } from '../concat.js';
import type { DType } from '../dtype.js';
import { bytesOf } from '../memory.js';
import { planConcat, type ConcatPlan } from '../plan.js';
import {
  createRangeMap,
  inputRanges,
  outputRuns,
  type InputRange,
  type RangeMap,
} from '../ranges.js';
import { byteSize, elementCount } from '../shape.js';
import type { PlanOptions, ReadOptions, Tensor, TensorSource } from '../types.js';
import { checkData, isSource } from '../validate.js';
import { checkRead } from './bytes.js';
import { forEachConcurrently } from './concurrency.js';
import { blocksOf } from './source.js';
import { withStaging } from './staging.js';

/** Runs this long on average are read straight into place. Shorter ones are staged and woven. */
const DIRECT_RUN_BYTES = 2 ** 18;
/** The most that one read stages at a time. */
const TILE_BYTES = 2 ** 25;
const READS_AT_ONCE = 8;

export interface ConcatSource<D extends DType = DType> extends TensorSource<D> {
  plan: ConcatPlan<D>;
}

interface Join {
  inputs: readonly (Tensor | TensorSource)[];
  map: RangeMap;
}

/** Joins lazily: nothing is read until a range is. Closing the inputs is left to their opener. */
export function concatSources<D extends DType>(
  inputs: readonly (Tensor<D> | TensorSource<D>)[],
  options?: PlanOptions,
): ConcatSource<D> {
  const plan = planConcat(inputs, options);
  inputs.forEach(
    (input, index) => isSource(input) || checkData(input, index, elementCount(input.shape)),
  );
  const size = byteSize(plan);
  const filled = inputs.filter((_, index) => plan.widths[index]! > 0);
  // The rows of a lone input follow each other in the output: they are one long run.
  const widths = filled.length === 1 ? [size] : plan.widths.filter((width) => width > 0);
  const join: Join = { inputs: filled, map: createRangeMap({ widths }) };
  const direct =
    plan.rows === 1 || filled.length === 1 || join.map.rowBytes / filled.length >= DIRECT_RUN_BYTES;
  const names = new Set(inputs.map((input) => (input as TensorSource).tensorName).filter(Boolean));
  return {
    dtype: plan.dtype,
    shape: plan.shape,
    plan,
    derivedFrom: { operation: 'concat', options: { axis: plan.axis }, inputs: [...inputs] },
    tensorName: names.size === 1 ? [...names][0] : undefined,
    async read(byteOffset, into, readOptions) {
      readOptions?.signal?.throwIfAborted();
      checkRead({ name: 'the concatenation' }, size, byteOffset, into);
      if (direct) return readRuns(join, byteOffset, into, readOptions);
      for (const { offset, length } of blocksOf(0, into.length, TILE_BYTES)) {
        await readTile(join, byteOffset + offset, bytesOf(into, offset, length), readOptions);
      }
    },
    locate(byteOffset, length) {
      const [run] = outputRuns(join.map, byteOffset, length);
      if (run?.length !== length) return undefined;
      return (filled[run.input] as TensorSource).locate?.(run.byteOffset, length);
    },
  };
}

async function readInput(
  { inputs }: Join,
  range: InputRange,
  into: Uint8Array,
  options?: ReadOptions,
): Promise<void> {
  options?.signal?.throwIfAborted();
  const input = inputs[range.input]!;
  if (isSource(input)) await input.read(range.byteOffset, into, options);
  else into.set(bytesOf(input.data, range.byteOffset, range.length));
}

function readRuns(
  join: Join,
  byteOffset: number,
  into: Uint8Array,
  options?: ReadOptions,
): Promise<void> {
  return forEachConcurrently(outputRuns(join.map, byteOffset, into.length), READS_AT_ONCE, (run) =>
    readInput(join, run, bytesOf(into, run.outputOffset - byteOffset, run.length), options),
  );
}

/** Reads one range of each input, then weaves them. Inputs in memory are used where they lie. */
async function readTile(
  join: Join,
  byteOffset: number,
  into: Uint8Array,
  options?: ReadOptions,
): Promise<void> {
  const { inputs, map } = join;
  if ((byteOffset % map.rowBytes) + into.length <= map.rowBytes)
    return readRuns(join, byteOffset, into, options);
  const ranges = inputRanges(map, byteOffset, into.length);
  const toStage = ranges.filter((range) => isSource(inputs[range.input]));
  await withStaging(toStage.length > 0 ? into.length : 0, async (staging) => {
    const pieces: Uint8Array[] = [];
    let used = 0;
    for (const { input: index, byteOffset: from, length } of ranges) {
      const input = inputs[index]!;
      pieces[index] = isSource(input)
        ? staging.subarray(used, (used += length))
        : bytesOf(input.data, from, length);
    }
    await forEachConcurrently(toStage, READS_AT_ONCE, (range) =>
      readInput(join, range, pieces[range.input]!, options),
    );
    await weave(map, byteOffset, into, pieces);
  });
}

/** `pieces[i]` is all that input i adds to `into`, which may start and end in mid-row. */
async function weave(
  map: RangeMap,
  byteOffset: number,
  into: Uint8Array,
  pieces: readonly Uint8Array[],
): Promise<void> {
  const { rowBytes, widths } = map;
  const head = (rowBytes - (byteOffset % rowBytes)) % rowBytes;
  const rows = Math.floor((into.length - head) / rowBytes);
  const tail = head + rows * rowBytes;
  const taken = new Array<number>(widths.length).fill(0);
  const take = (input: number, length: number): Uint8Array =>
    pieces[input]!.subarray(taken[input], (taken[input]! += length));
  const copyRuns = (from: number, to: number): void => {
    for (const run of outputRuns(map, byteOffset + from, to - from)) {
      into.set(take(run.input, run.length), run.outputOffset - byteOffset);
    }
  };
  copyRuns(0, head);
  if (rows > 0) {
    const parts = widths.map((width, input) => take(input, rows * width));
    await concatParts(into.subarray(head, tail), parts, rows);
  }
  copyRuns(tail, into.length);
}
