// A colour camera sends uint8 frames one at a time, and a depth camera uint16 frames in bursts of
// three. They are joined on the channels into RGB-D clips, and recorded as they come.
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { allocate, readRegion } from '@tensorcat/core';
import { createTensorSink, openTensor } from '@tensorcat/io';
import { castTo, writeTo, zipConcat } from '@tensorcat/rxjs';
import { interval, lastValueFrom, map, take } from 'rxjs';

const [FRAMES, HEIGHT, WIDTH] = [30, 120, 160];

/** Every pixel of frame n holds `base + n`, so that a wrong pairing would show. */
function camera({ dtype, channels, burst, base }) {
  return interval(10 * burst).pipe(
    take(FRAMES / burst),
    map((tick) => {
      const frames = allocate({ dtype, shape: [burst, channels, HEIGHT, WIDTH] });
      for (let frame = 0; frame < burst; frame++) {
        frames.data.fill(base + tick * burst + frame, frame * channels * HEIGHT * WIDTH);
      }
      return frames;
    }),
  );
}

const colour = camera({ dtype: 'uint8', channels: 3, burst: 1, base: 0 });
const depth = camera({ dtype: 'uint16', channels: 1, burst: 3, base: 1000 });

const folder = await mkdtemp(join(tmpdir(), 'cameras-'));
try {
  const path = join(folder, 'rgbd.arrows');
  const { dtype, shape } = await lastValueFrom(
    zipConcat(
      { colour: colour.pipe(castTo('uint16')), depth },
      { axis: 1, size: 4, maxBufferBytes: 64 * 2 ** 20 },
    ).pipe(writeTo(createTensorSink(path, { onAbort: 'keep' }))),
  );

  const recording = await openTensor(path);
  const corners = await readRegion(recording, [0, 0, 0, 0], [FRAMES, 4, 1, 1]);
  await recording.close?.();
  const expected = Array.from({ length: FRAMES }, (_, frame) => [
    frame,
    frame,
    frame,
    1000 + frame,
  ]);
  assert.deepEqual([...corners.data], expected.flat());
  console.log(`Recorded ${dtype} [${shape}]; every colour frame is beside its own depth frame`);
} finally {
  await rm(folder, { recursive: true });
}
