// A program of its own, for its peak RSS: `slow-sink.js INPUT GIB` streams into a slow sink.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Tensor, TensorSink, TensorSource } from '@tensorcat/core';
import { concatAlong, fromPull, writeTo } from '@tensorcat/rxjs';
import { lastValueFrom, of, type Observable } from 'rxjs';

const MiB = 2 ** 20;
const PAUSE_MS = 5;

const [input, gibibytes] = process.argv.slice(2);
const blocks = Number(gibibytes) * 1024;

/** Every byte is written, so that no page stays virtual. */
const markOf = (block: number): number => 1 + (block % 251);

const lazy: TensorSource = {
  dtype: 'uint8',
  shape: [blocks * MiB],
  read(offset, into) {
    for (let at = 0; at < into.length; at += MiB)
      into.fill(markOf((offset + at) / MiB), at, at + MiB);
    return Promise.resolve();
  },
};

function* tensors(): Generator<Tensor> {
  for (let block = 0; block < blocks; block++) {
    yield { dtype: 'uint8', shape: [MiB], data: new Uint8Array(MiB).fill(markOf(block)) };
  }
}

let written = 0;
const sink: TensorSink = {
  async write({ data }) {
    for (let at = 0; at < data.length; at += MiB) {
      if (data[at] !== markOf(written++)) throw new Error(`Block ${written - 1} is wrong.`);
    }
    await sleep(PAUSE_MS);
  },
  close: () => Promise.resolve(),
  abort: () => Promise.resolve(),
};

const values: Observable<Tensor | TensorSource> = input === 'source' ? of(lazy) : fromPull(tensors);
await lastValueFrom(values.pipe(concatAlong(), writeTo(sink)));
if (written !== blocks) throw new Error(`${written} of ${blocks} blocks were written.`);
