// `concat`, `stack`, `split` and `append`.
import { appendFiles, concatFiles, splitFile, stackFiles, type JobResult } from '@tensorcat/io';
import { formatBytes, parseLocation } from '@tensorcat/io/internal';
import { usageError } from '../options.js';
import { countOf, describeResult } from '../terminal/text.js';
import { printPlan } from './dry-run.js';
import { optionsOf, type JobFlags } from './flags.js';
import { printOutcome, printWrote, runJob } from './run.js';

function onAxis({ rows, axis }: JobResult): string {
  return rows !== undefined && axis === 0 ? '' : ` on axis ${axis}`;
}

export async function join(
  operation: 'concat' | 'stack',
  args: readonly string[],
  flags: JobFlags,
): Promise<void> {
  const options = optionsOf(args, flags);
  const { output, backend = 'cpu' } = options;
  const device =
    backend === 'cpu'
      ? undefined
      : await (await import('../device/backend.js')).openDevice(backend, options);
  const joinFiles = operation === 'stack' ? stackFiles : concatFiles;
  const result = await runJob(operation, args, options, printPlan, (hooks) =>
    joinFiles(args, output, { ...options, backend: device?.join, ...hooks }),
  ).finally(device?.close);
  if (!result) return;
  const facts = [describeResult(result), countOf(result.inputs.length, 'input') + onAxis(result)];
  printWrote({ ...result, ...device?.summary() }, facts, options, device?.describe());
}

export async function split(args: readonly string[], flags: JobFlags): Promise<void> {
  const options = optionsOf(args, flags);
  const result = await runJob('split', args, options, printPlan, (hooks) =>
    splitFile(args, options.output, { ...options, ...hooks }),
  );
  if (!result) return;
  const { parts = [], bytes, resumedBytes } = result;
  const names = parts[0]?.name + (parts.length > 1 ? ` to ${parts.at(-1)!.name}` : '');
  const what = `${describeResult(result)} in ${countOf(parts.length, 'part')}${onAxis(result)}`;
  const resumed = resumedBytes ? `, resumed at ${formatBytes(resumedBytes)}` : '';
  printOutcome(`Wrote ${names}: ${what}, ${formatBytes(bytes)}${resumed}`, result, options);
}

export async function append(file: string, args: string[], flags: JobFlags): Promise<void> {
  if (file !== '' && parseLocation(file, 'output').store === 'stdio') {
    throw usageError('append grows a file. For stdout, use concat with -o -.');
  }
  const options = optionsOf(args, { ...flags, output: file });
  const result = await runJob('append', args, options, printPlan, (hooks) =>
    appendFiles(file, args, { ...options, ...hooks }),
  );
  if (!result) return;
  const rows = countOf(result.appendedRows!, 'row');
  const now = result.rows === undefined ? ' on axis 0: it is now' : ': it now has';
  printOutcome(`Appended ${rows} to ${file}${now} ${describeResult(result)}`, result, options);
}
