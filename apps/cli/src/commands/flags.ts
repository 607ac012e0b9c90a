// From a command's flags to the library's options, and the flags that cannot work together.
import { isatty } from 'node:tty';
import { DEFAULT_MEMORY } from '@tensorcat/core/internal';
import type { Cut, JoinFilesOptions, MergeFilesOptions } from '@tensorcat/io';
import { parseLocation } from '@tensorcat/io/internal';
import { usageError } from '../options.js';
import type { PrintOptions } from '../terminal/print.js';

/** The flags of register.ts, as commander parses them. Most are the library's options. */
export interface JobFlags
  extends Omit<JoinFilesOptions, 'backend'>, Cut, Omit<MergeFilesOptions, 'axis'>, PrintOptions {
  output: string;
  unsafeCast?: boolean;
  batchSize?: number;
  maxShardSize?: number;
  backend?: 'cpu' | 'gpu' | 'dla';
  queue?: string;
  detach?: boolean;
  rangeSize?: number;
}

/** Adds the options whose flags have other names. */
export function optionsOf(args: readonly string[], flags: JobFlags): JobFlags {
  const { output, unsafeCast, batchSize, maxShardSize } = flags;
  const isStdout = output !== '' && parseLocation(output, 'output').store === 'stdio';
  const options = {
    ...flags,
    output: isStdout ? '-' : output,
    unsafe: unsafeCast,
    batchBytes: batchSize,
    maxShardBytes: maxShardSize,
  };
  refuseConflicts(args, options);
  return options;
}

function refuseConflicts(args: readonly string[], options: JobFlags): void {
  const toStdout = options.output === '-';
  const fromStdin = args.some((arg) => arg === '-' || arg.startsWith('-#'));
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
    [
      options.fallback === false && !options.backend,
      '--no-fallback needs --backend gpu or --backend dla.',
    ],
    [options.unsafe && !options.cast, '--unsafe-cast needs --cast.'],
    [options.detach && !queue, '--detach needs --queue.'],
    [options.rangeSize !== undefined && !queue, '--range-size needs --queue.'],
    [queue && options.rows, 'Workers take whole inputs. Drop --rows or --queue.'],
    [queue && onDevice, 'Workers join on the CPU. Drop --backend or --queue.'],
    [
      queue && options.memory !== DEFAULT_MEMORY,
      'Workers have their own memory settings. Drop --memory or --queue.',
    ],
    [
      queue && (toStdout || fromStdin),
      'Workers cannot reach stdin or stdout. Name files with --queue.',
    ],
    [
      toStdout && !options.dryRun && isatty(1),
      'The output is binary and stdout is a terminal. Redirect it, or name a file.',
    ],
  ];
  for (const [applies, message] of conflicts) if (applies) throw usageError(message);
}
