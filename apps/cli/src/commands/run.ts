// What the commands that write have in common: running a job, and its last line.
import type { ClusterRequest } from '@tensorcat/cluster';
import { TensorcatError } from '@tensorcat/core';
import { listSome } from '@tensorcat/core/internal';
import type { Forecast, JobOptions, JobResult, MergeResult } from '@tensorcat/io';
import { formatBytes } from '@tensorcat/io/internal';
import { listenForInterrupt } from '../terminal/interrupt.js';
import { printJson, printNote, printResult, warnUnless } from '../terminal/print.js';
import { withProgress } from '../terminal/progress.js';
import { formatDuration } from '../terminal/text.js';
import type { JobFlags } from './flags.js';

/** What every result has. `--json` prints its other fields too. */
type Outcome = Pick<JobResult, 'output' | 'bytes' | 'resumedBytes' | 'unstoredMetadata'> & {
  inputs: unknown[];
};

/** Shows a progress bar, and lets the job clean up after an interruption. */
function runLocally<T>(options: JobFlags, job: (hooks: JobOptions) => Promise<T>): Promise<T> {
  const { signal, start, stop } = listenForInterrupt();
  return withProgress(options, (show) =>
    job({
      onWarning: warnUnless(options.quiet),
      signal,
      onProgress(progress) {
        // Opening and a pipe leave nothing to clean up, and a write to a full pipe cannot be called off.
        if (progress.phase !== 'headers' && options.output !== '-') start();
        show(progress);
      },
    }),
  ).finally(stop);
}

/**
 * Runs a job here, or with `--queue` on workers. It has no result if it is a dry run, which is
 * printed and then fails where the real run would, or if it is left running.
 */
export async function runJob<Result extends JobResult | MergeResult>(
  operation: ClusterRequest['operation'] | 'append',
  args: readonly string[],
  options: JobFlags,
  printPlan: (plan: Result, forecast: Forecast) => void,
  job: (hooks: JobOptions) => Promise<Result>,
): Promise<Result | undefined> {
  const { queue, dryRun, json, quiet } = options;
  if (queue !== undefined && !dryRun && operation !== 'append') {
    const { submit } = await import('../cluster/submit.js');
    return submit<Result>(operation, args, { ...options, queue });
  }
  const result = await runLocally(options, job).catch((error) => explainStop(error, options));
  if (!result?.forecast) return result;
  const { obstacle, ...forecast } = result.forecast;
  const { disks } = forecast;
  const fits = disks[0] && disks.every(({ neededBytes, freeBytes }) => neededBytes <= freeBytes);
  const room = { freeBytes: disks[0]?.freeBytes, fits };
  if (json) printJson({ dryRun, ...result, forecast: undefined, ...forecast, ...room });
  else if (!quiet) printPlan(result, forecast);
  if (obstacle) throw obstacle;
}

/** It is no failure that the reader of stdout has seen enough, as `head` soon has. */
function explainStop(error: unknown, { output, resume }: JobFlags): undefined {
  if (resume && (error as Error).name === 'AbortError')
    printNote('tensorcat: interrupted. Run the same command again to continue.');
  const isOfStdout = error instanceof TensorcatError && error.location === 'stdout';
  const hasLeft = isOfStdout && (Object(error.cause) as NodeJS.ErrnoException).code === 'EPIPE';
  if (output !== '-' || !hasLeft) throw error;
}

/** The closing line of a job that writes one thing: `facts`, and then its size and time. */
export function printWrote<T extends Outcome>(
  result: T,
  facts: readonly string[],
  options: JobFlags,
  place?: string,
): void {
  const { output, bytes, resumedBytes } = result;
  const seconds = Math.round(performance.now()) / 1000;
  const parts = [...facts, `${formatBytes(bytes)} in ${formatDuration(seconds)}`];
  if (resumedBytes) parts.push(`resumed at ${formatBytes(resumedBytes)}`);
  if (place) parts.push(`on ${place}`);
  const line = `Wrote ${output === '-' ? 'stdout' : output}: ${parts.join(', ')}`;
  printOutcome(line, { ...result, seconds }, options);
}

/** The closing line goes to stderr when stdout carries the tensor. */
export function printOutcome(line: string, result: Outcome, { json, quiet }: JobFlags): void {
  const { output, inputs, unstoredMetadata } = result;
  if (json) return printJson({ ...result, inputs: inputs.length });
  if (quiet) return;
  const print = output === '-' ? printNote : printResult;
  print(line);
  if (unstoredMetadata)
    print(`The format has no place for this metadata: ${listSome(unstoredMetadata)}`);
}
