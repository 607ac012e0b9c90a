// The flags and help of the commands that only read.
import type { DiffOptions } from '@tensorcat/io/read';
import { InvalidArgumentError, type Command } from 'commander';
import type { InspectOptions } from './inspect.js';
import {
  addInputOptions,
  examples,
  INPUTS,
  jsonOption,
  memoryOption,
  parseCount,
  parseNames,
} from '../options.js';

function parseTolerance(text: string): number {
  const value = text.trim() === '' ? NaN : Number(text);
  if (Number.isFinite(value) && value >= 0) return value;
  throw new InvalidArgumentError('Give a number, 0 or more, such as 1e-5.');
}

function addInspect(program: Command): void {
  const command = program
    .command('inspect')
    .summary('show the columns, dtypes and shapes in files')
    .description(
      'Show the format, dtype and shape of each input, from its headers. A file with no tensor, ' +
        'or several, has its columns or keys listed, but --json and --sha256 need --all for that.',
    )
    .argument('<input...>', INPUTS);
  addInputOptions(command)
    .option('--all', 'list every key or column')
    .option('--head <n>', 'print the first rows', parseCount)
    .option('--stats', 'read the data for its min, max and mean, and count NaN and infinity')
    .option('--sha256', 'hash the data, row-major and little-endian, but not its dtype or shape')
    .addOption(memoryOption())
    .option('--json', 'print one line of JSON for each input, or with --all each entry')
    .option('-q, --quiet', 'print no progress or warnings')
    .action(async (inputs: string[], options: InspectOptions) =>
      (await import('./inspect.js')).inspect(inputs, options),
    );
  examples(command, {
    'Every tensor file in a folder': 'tensorcat inspect shards',
    'Look for NaN in each weight of a checkpoint': 'tensorcat inspect model --all --stats',
    'The first ids, texts and vectors': 'tensorcat inspect all.parquet --all --head 3',
    'One tensor of a model': "tensorcat inspect 'model.safetensors#lm_head.weight' --json",
  });
}

function addDiff(program: Command): void {
  const command = program
    .command('diff')
    .summary('check that two files, or shards and their join, hold the same')
    .description(
      'Compare names, types, values, partition keys and metadata, in any formats. Exit with 0 if ' +
        'they are the same, with 1 after printing the first difference, and with 2 if it could not tell.',
    )
    .argument(
      '<a>',
      'a file, a URL, a folder or quoted glob of shards, a checkpoint or Zarr folder, or - for stdin; FILE#NAME selects in it',
    )
    .argument('<b>', 'the same, and the one that --rtol is relative to');
  addInputOptions(command, { rows: false })
    .option('--rtol <x>', 'floats may differ by this fraction of b', parseTolerance)
    .option('--atol <x>', 'numbers may differ by this much', parseTolerance)
    .option('--drop-metadata <keys>', 'do not compare these metadata keys, or all', parseNames)
    .option('--as-given', 'take a folder that looks wrong, or that holds other files too')
    .addOption(memoryOption())
    .addOption(jsonOption())
    .option('-q, --quiet', 'print only a difference')
    .action(async (a: string, b: string, options: DiffOptions) =>
      (await import('./diff.js')).diff(a, b, options),
    );
  examples(command, {
    'Check a join before you delete its shards': 'tensorcat diff shards all.parquet',
    'A table and its copy, with every column': 'tensorcat diff all.parquet all.arrow',
    'One weight, up to rounding': 'tensorcat diff old new --select lm_head.weight --rtol 1e-5',
  });
}

export function register(program: Command): void {
  addInspect(program);
  addDiff(program);
}
