// Locks, markers and staged files carry their owner in their name, so that those of a killed
// process can be told from those in use.
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { errorCode } from './files.js';

const OWNED = /^[a-z]+-([0-9a-f]{12})-(\d+)-(\d+)-[0-9a-f]+$/;

let self: { machine: string; start: string } | undefined;

function attempt(read: () => string): string {
  try {
    return read();
  } catch {
    return '';
  }
}

/** Linux alone tells these. The start time sets a process apart from a later one with its id. */
function processState(pid: number): { state?: string; start?: string } {
  const line = attempt(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
  const fields = line.slice(line.lastIndexOf(')') + 2).split(' ');
  return { state: fields[0], start: fields[19] };
}

/** A process id means something only on one host, in one boot and in one container. */
function identify(): { machine: string; start: string } {
  return (self ??= {
    machine: createHash('sha256')
      .update(hostname())
      .update(attempt(() => readFileSync('/proc/sys/kernel/random/boot_id', 'latin1')))
      .update(attempt(() => readlinkSync('/proc/self/ns/pid')))
      .digest('hex')
      .slice(0, 12),
    start: processState(process.pid).start ?? '0',
  });
}

export function uniqueName(label: string): string {
  return `${label}-${randomBytes(8).toString('hex')}`;
}

/** `uniqueName` of this label gives a name that `ownerOf` can read. */
export function ownLabel(kind: string): string {
  const { machine, start } = identify();
  return `${kind}-${machine}-${process.pid}-${start}`;
}

/** For an output that dies with this process, so that a later run can clear it away. */
export function runLabel(): string {
  return ownLabel('run');
}

/** A frozen process is alive. Nothing is known of one on another host or in another container. */
export function ownerOf(name: string): { state: 'alive' | 'dead' | 'unknown'; pid?: number } {
  const [, machine, id, start] = OWNED.exec(name) ?? [];
  if (machine !== identify().machine) return { state: 'unknown' };
  const pid = Number(id);
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) === 'ESRCH') return { state: 'dead' };
  }
  const now = processState(pid);
  if (now.start === undefined) return { state: 'unknown' };
  return now.start === start && now.state !== 'Z' ? { state: 'alive', pid } : { state: 'dead' };
}
