// What only Node can write: files, objects, and the process's own streams. ../browser.ts is its twin.
import { standardOutput } from '../../stores/file/devices.js';
import { parseLocation } from '../../stores/location.js';
import { storeFor } from '../../stores/node.js';
import type { Output } from '../../stores/output.js';
import { notWritable } from '../../stores/write-errors.js';
import type { OutputFile } from '../encode.js';
import type { WriteTask, WrittenFile } from '../options.js';
import type { Destination } from '../target.js';

export async function destinationAt(location: string): Promise<Destination> {
  const parsed = parseLocation(location, 'output');
  const output = await (await storeFor(parsed)).output?.(parsed);
  if (!output) throw notWritable(parsed.store);
  const { name, path } = output;
  if (!path) return output;
  const record: Destination['record'] = async (...args) =>
    (await import('./recording.js')).openRecording({ name, path }, ...args);
  return { ...output, record };
}

/** For stdout and stderr, which are never ended. */
export function standardOutputOf(stream: unknown): Output | undefined {
  const name = (['stdout', 'stderr'] as const).find((key) => stream === process[key]);
  return name && standardOutput(name);
}

export async function writeStored(
  files: readonly OutputFile[],
  task: WriteTask,
): Promise<WrittenFile[]> {
  if (task.mode !== 'append') return (await import('./write-set.js')).writeSet(files, task);
  return [await (await import('./append-file.js')).appendToFile(files, task)];
}
