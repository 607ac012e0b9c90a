// Preloaded into a measured process. When that ends, this reports what it cost on descriptor 3.
import { existsSync, readFileSync, writeSync } from 'node:fs';

function counter(file: string, name: string): number | undefined {
  const path = `/proc/self/${file}`;
  if (!existsSync(path)) return undefined;
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(readFileSync(path, 'utf8'))?.[1]);
}

process.on('exit', () => {
  // On Linux maxRSS also counts the parent's memory at the time of the fork.
  const peakKiB = counter('status', 'VmHWM') ?? process.resourceUsage().maxRSS;
  writeSync(3, JSON.stringify({ peakMiB: peakKiB / 1024, bytesRead: counter('io', 'rchar') }));
});
