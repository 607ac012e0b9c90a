import type { Format } from '@tensorcat/io';
import { usageError } from '../options.js';
import { isTable, refuseBinaryOnTerminal } from './output.js';
import type { JoinOptions } from './types.js';

/** Refuses the flags of a join that cannot work together, before anything is opened. */
export function refuseConflicts(
  args: readonly string[],
  options: JoinOptions,
  format: Format,
): void {
  const toStdout = options.output === '-';
  const fromStdin = args.some((arg) => arg === '-' || arg.startsWith('-#'));
  const keep = options.keep !== undefined;
  const queue = options.queue !== undefined;
  const onDevice = options.backend === 'gpu' || options.backend === 'dla';
  const conflicts: [applies: boolean | undefined, message: string][] = [
    [options.output === '', 'The output is an empty name. Name a file, or - for stdout.'],
    [toStdout && options.json && !options.dryRun, '--json and -o - both need stdout. Name a file.'],
    [toStdout && options.resume, 'stdout cannot be resumed. Name a file, or drop --resume.'],
    [toStdout && options.durable, 'stdout cannot be synced. Name a file, or drop --durable.'],
    [
      fromStdin && options.resume,
      'stdin cannot be read again. Save it to a file, or drop --resume.',
    ],
    [!options.fallback && !options.backend, '--no-fallback needs --backend gpu or --backend dla.'],
    [
      keep && !isTable(format),
      `--keep needs a table, and ${format} is none. Write .arrow or .arrows.`,
    ],
    [
      keep && options.rows,
      '--keep carries whole rows along, and --rows takes them apart. Drop one.',
    ],
    [
      keep && options.resume,
      'A table with kept columns cannot be resumed. Drop --keep or --resume.',
    ],
    [
      keep && (options.batchRows ?? options.batchSize) !== undefined,
      "--keep writes one batch for each of the inputs'. Drop --batch-rows and --batch-size, or --keep.",
    ],
    [options.detach && !queue, '--detach needs --queue.'],
    [options.rangeSize !== undefined && !queue, '--range-size needs --queue.'],
    [queue && keep, 'Workers join the tensor alone. Drop --keep or --queue.'],
    [queue && options.rows, 'Workers take whole inputs. Drop --rows or --queue.'],
    [queue && onDevice, 'Workers join on the CPU. Drop --backend or --queue.'],
    [
      queue && options.memoryGiven,
      'Workers have their own memory settings. Drop --memory or --queue.',
    ],
    [
      queue && (toStdout || fromStdin),
      'Workers cannot reach stdin or stdout. Name files with --queue.',
    ],
  ];
  for (const [applies, message] of conflicts) if (applies) throw usageError(message);
  if (!options.dryRun) refuseBinaryOnTerminal(options.output);
}
