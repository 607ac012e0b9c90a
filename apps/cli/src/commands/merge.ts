import { listSome } from '@tensorcat/core/internal';
import { mergeFiles, type MergeFilesOptions } from '@tensorcat/io';
import { printNote, printResult } from '../terminal/print.js';
import { countOf } from '../terminal/text.js';
import { printMergePlan } from './dry-run.js';
import { optionsOf, type JobFlags } from './flags.js';
import { printWrote, runJob } from './run.js';

const OPTIMIZER_STATE = /(^|\.)(optim\w*|exp_avg|momentum_buffer)(\.|$)/;

export async function merge(args: readonly string[], flags: JobFlags): Promise<void> {
  const options = optionsOf(args, flags);
  const { prefix, json, quiet, output } = options;
  const result = await runJob('merge', args, options, printMergePlan, (hooks) =>
    mergeFiles(args, output, { ...(options as MergeFilesOptions), ...hooks }),
  );
  if (!result) return;
  const { inputs, entries, leftOut, files, assumedRanks } = result;
  const kept = entries.length - leftOut.length;
  const facts = [`${countOf(kept, 'tensor')} from ${countOf(inputs.length, 'input')}`];
  if (files.length > 1) facts.push(countOf(files.length, 'file'));
  printWrote({ ...result, entries: kept }, facts, options);
  if (json || quiet) return;
  const print = output === '-' ? printNote : printResult;
  if (assumedRanks) {
    print(
      `These files do not record how many ranks saved them. The result is whole if there were ${assumedRanks}. With the model's config.json beside them, that is checked.`,
    );
  }
  if (prefix || !entries.some(({ name }) => OPTIMIZER_STATE.test(name))) return;
  const prefixes = listSome(result.prefixes.map((found) => `${found.prefix} (${found.count})`));
  print(`Its names start with ${prefixes}. To take the model alone, give its prefix to --prefix.`);
}
