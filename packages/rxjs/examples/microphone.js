// A microphone gives 10 ms frames and cannot be paused. A model wants 1024 samples every 512.
// The microphone here plays three notes, and the model finds the pitch by autocorrelation.
import assert from 'node:assert/strict';
import { tensor, toArray } from '@tensorcat/core';
import { castTo, collect, pacedMap, windowAlong } from '@tensorcat/rxjs';
import { interval, lastValueFrom, map, take } from 'rxjs';

const RATE = 48_000;
const FRAME = 480;
const NOTES = [300, 400, 480];
const FRAMES_A_NOTE = 25;

const microphone = interval(10).pipe(
  take(NOTES.length * FRAMES_A_NOTE),
  map((frame) => {
    const step = (2 * Math.PI * NOTES[Math.floor(frame / FRAMES_A_NOTE)]) / RATE;
    const sample = (_, at) => 8000 * Math.sin(step * (frame * FRAME + at));
    return tensor(Int16Array.from({ length: FRAME }, sample));
  }),
);

async function findPitch({ data }) {
  let best = { score: -Infinity, lag: 0 };
  for (let lag = 90; lag < 180; lag++) {
    let score = 0;
    for (let at = 0; at < 800; at++) score -= (data[at] - data[at + lag]) ** 2;
    if (score > best.score) best = { score, lag };
  }
  return tensor([RATE / best.lag]);
}

const pitches = await lastValueFrom(
  microphone.pipe(
    castTo('float32'),
    // Should the model fall ten seconds behind, fail. `overflow: 'drop-oldest'` would catch up.
    windowAlong({ size: 1024, hop: 512, partial: 'drop', maxBufferBytes: 10 * RATE * 4 }),
    pacedMap(findPitch),
    collect(),
  ),
);

const heard = [10, 35, 60].map((window) => toArray(pitches)[window]);
console.log(`${pitches.shape[0]} windows; notes heard: ${heard.join(', ')} Hz`);
assert.deepEqual(heard, NOTES);
