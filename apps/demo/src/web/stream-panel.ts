import { formatBytes } from '../text.js';
import { byId, fill } from './dom.js';
import type { StreamCommand, StreamReport } from './stream-worker.js';

export function setUpStreamPanel(): void {
  const button = byId('stream-toggle');
  let worker: Worker | undefined;

  function finish(status: string): void {
    worker?.terminate();
    worker = undefined;
    fill('stream-toggle', 'Start');
    fill('stream-status', status);
  }

  function show({ done, total, seconds, inFlight, peakInFlight, ending }: StreamReport): void {
    byId<HTMLProgressElement>('stream-progress').value = done / total;
    fill('stream-elements', done.toLocaleString('en'));
    fill('stream-rate', `${formatBytes(done / seconds || 0)}/s`);
    fill('stream-flight', `${formatBytes(inFlight)} (peak ${formatBytes(peakInFlight)})`);
    if (ending) finish(ending);
  }

  button.onclick = () => {
    if (worker) return worker.postMessage('cancel' satisfies StreamCommand);
    worker = new Worker(new URL('./stream-worker.ts', import.meta.url), { type: 'module' });
    worker.onmessage = (event: MessageEvent<StreamReport>) => show(event.data);
    worker.onerror = (event) => finish(`The worker failed. ${event.message ?? ''}`);
    worker.postMessage('start' satisfies StreamCommand);
    fill('stream-toggle', 'Cancel');
    fill('stream-status', 'Running…');
  };
}
