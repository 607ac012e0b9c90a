import { setTimeout } from 'node:timers/promises';
import { allocate, concat, release, type Tensor } from '@tensorcat/core';
import { assertSameTensor, bytesOfSample, randomTensor } from '@tensorcat/fixtures';
import { collect, concatAlong, concatFrom } from '@tensorcat/rxjs';
import { from, lastValueFrom } from 'rxjs';
import { atMost, ratio } from '../kernels/contest.js';
import { alternate, timed } from '../measure.js';
import { timeRows, type Case, type Outcome } from './case.js';

/** 512 MiB each: inputs that are gathered into chunks, that are cut, and that have short rows. */
const SHAPES = [
  { count: 512, shape: [256, 1024] },
  { count: 64, shape: [2048, 1024] },
  { count: 4, shape: [2 ** 21, 16] },
];

const CHUNK_BYTES = 4 * 2 ** 20;
/** After this long, the pool has forgotten that results were being released. */
const POOL_EMPTY_MS = 5100;

/** What any code pays that hands out the same bytes in new buffers. */
function copyInChunks(bytes: Uint8Array): void {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES)
    Buffer.allocUnsafeSlow(CHUNK_BYTES).set(bytes.subarray(at, at + CHUNK_BYTES));
}

async function measure(inputs: Tensor[], rounds: number): Promise<Outcome> {
  const expected = concat(inputs, { axis: 1 });
  const pipelines = {
    concatFrom: concatFrom(inputs, { axis: 1 }),
    concatAlong: from(inputs).pipe(concatAlong({ axis: 1 })),
  };
  for (const chunks of Object.values(pipelines))
    assertSameTensor(await lastValueFrom(chunks.pipe(collect())), expected);
  const out = allocate(expected);
  const copy = (): void => bytesOfSample(out).set(bytesOfSample(expected));
  copy();
  globalThis.gc?.();
  const times = await alternate(rounds, {
    copy: () => timed(copy),
    '`concat` with `out`': () => timed(() => concat(inputs, { axis: 1, out })),
    'copy into new chunks': () => timed(() => copyInChunks(bytesOfSample(expected))),
    concatFrom: () => timed(() => pipelines.concatFrom.forEach(() => undefined)),
    concatAlong: () => timed(() => pipelines.concatAlong.forEach(() => undefined)),
  });
  // Apart, as a process that releases its results is not also one that leaves them.
  const released = await alternate(rounds, {
    'copy, again': () => timed(copy),
    'concatFrom, released': () => timed(() => pipelines.concatFrom.forEach(release)),
    'concatAlong, released': () => timed(() => pipelines.concatAlong.forEach(release)),
  });
  await setTimeout(rounds > 2 ? POOL_EMPTY_MS : 0);
  const name = `${inputs.length} of float32 [${inputs[0]!.shape.join()}] on axis 1`;
  return {
    targets: (['concatFrom', 'concatAlong'] as const).flatMap((operator) => [
      atMost(`${name}: \`${operator}\` over the copy`, 1.5, ratio(times, operator)),
      atMost(
        `${name}: the same, with each chunk released`,
        1.5,
        ratio(released, `${operator}, released`, 'copy, again'),
      ),
    ]),
    rows: timeRows(name, { ...times, ...released }),
  };
}

export const innerAxis: Case = async (quick) => {
  const outcomes: Outcome[] = [];
  for (const { count, shape } of SHAPES) {
    const own = quick ? shape.with(0, shape[0]! / 64) : shape;
    const inputs = Array.from({ length: count }, (_, seed) => randomTensor('float32', own, seed));
    outcomes.push(await measure(inputs, quick ? 2 : 11));
  }
  return {
    targets: outcomes.flatMap(({ targets }) => targets),
    rows: outcomes.flatMap(({ rows }) => rows),
  };
};
