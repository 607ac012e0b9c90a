import { MAX_ELEMENTS } from '@tensorcat/core';
import { proxy } from 'comlink';
import { formatBytes } from '../text.js';
import { byId, fill, messageOf } from './dom.js';
import type { StreamReport } from './worker/stream.js';
import { startWorker } from './workers.js';

function show({ done, seconds, inFlight, peakInFlight }: StreamReport): void {
  byId<HTMLProgressElement>('stream-progress').value = done / MAX_ELEMENTS;
  fill('stream-elements', done.toLocaleString('en'));
  fill('stream-rate', `${formatBytes(done / seconds || 0)}/s`);
  fill('stream-flight', `${formatBytes(inFlight)} (peak ${formatBytes(peakInFlight)})`);
}

async function run(): Promise<void> {
  const worker = startWorker();
  byId('stream-toggle').onclick = worker.stop;
  fill('stream-toggle', 'Cancel');
  fill('stream-status', 'Running…');
  const ending = await worker
    .run((tasks) => tasks.stream(proxy(show)))
    .then((count) => `Done: ${count} inputs joined and checked.`, messageOf);
  worker.stop();
  fill('stream-status', ending);
  offerStream();
}

export function offerStream(): void {
  byId('stream-toggle').onclick = () => void run();
  fill('stream-toggle', 'Start');
}
