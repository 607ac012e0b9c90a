// The flags and help of the commands that write.
import { listOutputFormats } from '@tensorcat/io/internal';
import { Option, type Command } from 'commander';
import {
  addReadingOptions,
  allowUnfinishedOption,
  asGivenOption,
  axisOption,
  examples,
  INPUTS,
  jsonOption,
  memoryOption,
  namedAxisOption,
  parseDType,
  parseName,
  parseNames,
  parsePositive,
  parseSize,
  parseSizes,
  quietOption,
} from '../options.js';
import type { JobFlags } from './flags.js';

const RULES_HELP = `
Rules:
  A JSON object of patterns over the names. * matches dots too, and the first match wins.
    1                                    join on that axis
    {"axis": 0, "sections": [4, 1, 1]}   each rank has fused sections in these proportions
    {"axis": 0, "length": 32000}         join, and cut the padding off the end
    {"axis": 0, "replicas": 2}           each 2 neighbouring ranks repeat a head
    "same"                               a replica: compared bit for bit, and written once
    "skip"                               left out
  Pieces that record their offsets, as FSDP's do, need no rule. Nor does a name that only one
  input has, which is copied. Any other needs a rule or --axis.`;

/** Asked for when the program is made, so that a format registered by then is listed. */
function suffixes(formats = listOutputFormats()): string {
  return formats.flatMap((format) => format.suffixes.map((suffix) => `.${suffix}`)).join(', ');
}

/** The everyday flags: which values are taken. */
function addValueOptions(command: Command, { tables = true } = {}): Command {
  command.option('--select <name>', 'take only this column, key or Tensor message', parseName);
  if (tables) {
    command
      .option(
        '--keep <columns>',
        `take only these columns beside the tensor, as id,text or '["a,b"]' (default: all)`,
        parseNames,
      )
      .option(
        '--keep-from <input>',
        'add the columns of this table, folder or quoted glob, row for row',
        (text, earlier: string[] = []) => [...earlier, parseName(text)],
      )
      .option('--union', 'fill the columns that some inputs lack with nulls');
  }
  return command
    .option('--cast <dtype>', 'convert the tensor to this dtype', parseDType)
    .option(
      '--slice <ranges>',
      "take only this part of the result, as in NumPy: '0:1000,:256'",
      parseName,
    );
}

function dryRunOption(): Option {
  return new Option('-n, --dry-run', 'check the headers and print the plan; write nothing');
}

function forceOption(): Option {
  return new Option('-f, --force', 'replace what exists');
}

function addDurableOptions(command: Command): Command {
  return command
    .option('--durable', 'sync outputs to disk before they get their names (default)')
    .option('--no-durable', 'skip that, so that a power cut may damage them');
}

function addOutputOptions(command: Command): Command {
  const parseRows = (text: string): number | 'all' => (text === 'all' ? text : parsePositive(text));
  const names = listOutputFormats().map(({ name }) => name);
  command
    .optionsGroup('Writing:')
    .option('--format <format>', `the format, if not by the suffix:  ${names.join(', ')}`)
    .option(
      '--column <name>',
      "the column or key to write (default: the inputs', or tensor)",
      parseName,
    )
    .option('--batch-rows <n>', 'rows in each Arrow batch or Parquet row group, or all', parseRows)
    .addOption(
      new Option('--batch-size <size>', 'bytes in each batch or row group (default for Arrow: 1G)')
        .argParser(parseSize)
        .conflicts('batchRows'),
    )
    .option('--plain-list', 'write a tensor as plain lists, which Hugging Face datasets can load')
    .option('--compression <codec>', 'none, zstd or lz4; for Parquet also snappy or gzip', (text) =>
      text.trim().toLowerCase(),
    );
  return addDurableOptions(command);
}

function addRunOptions(command: Command): Command {
  return command
    .optionsGroup('Going on after a refusal:')
    .addOption(asGivenOption())
    .option(
      '--drop-metadata <keys>',
      'go without these metadata keys, or all that differ',
      parseNames,
    )
    .option('--unsafe-cast', 'let --cast overflow and drop fractions, as NumPy does')
    .addOption(allowUnfinishedOption())
    .option('--no-limits', 'allow more than 10,000 inputs and 2^31 - 1 elements')
    .optionsGroup('Running:')
    .addOption(memoryOption())
    .addOption(jsonOption())
    .addOption(quietOption());
}

/** For all but `append`, which can neither be resumed nor be shared out. */
function addLongRunOptions(command: Command): Command {
  return addRunOptions(command)
    .option('--resume', 'keep partial output, and continue it when run again')
    .option('--queue <url>', 'hand the job to the workers of this Valkey or Redis server')
    .option('--detach', "with --queue: print the job's id and leave it running")
    .option('--range-size <size>', 'with --queue: the unit of work (default: 64M)', parseSize)
    .option('--store-urls', 'with --queue: let it store presigned URLs, or any with a query');
}

function addJoin(program: Command, operation: 'concat' | 'stack', axis: Option): Command {
  const command = program
    .command(operation)
    .usage('<input...> -o <output> [options]')
    .argument('<input...>', INPUTS)
    .requiredOption(
      '-o, --output <output>',
      `a file, an s3:// URL, or - for stdout. Its suffix sets the format: ${suffixes()}`,
      parseName,
    )
    .addOption(axis);
  addValueOptions(command, { tables: operation === 'concat' })
    .addOption(forceOption())
    .addOption(dryRunOption());
  addReadingOptions(command.optionsGroup('Reading:'));
  return addLongRunOptions(addOutputOptions(command))
    .addOption(new Option('--backend <device>', 'where to join').choices(['cpu', 'gpu', 'dla']))
    .option('--no-fallback', 'fail if that backend cannot run the job')
    .action(async (inputs: string[], flags: JobFlags) =>
      (await import('./files.js')).join(operation, inputs, flags),
    );
}

function addConcat(program: Command): void {
  const command = addJoin(program, 'concat', namedAxisOption())
    .summary('join tables or tensors')
    .description(
      'Join tables row after row, with every column, or tensors along an axis, bit for bit. The ' +
        'output appears whole or not at all.',
    );
  examples(command, {
    'A folder of shards, in numeric order': 'tensorcat concat shards -o all.parquet',
    'Two tables side by side, whose ids must agree':
      'tensorcat concat text image --axis 1 -o wide.parquet',
    'Tensors on their last axis, from two formats':
      'tensorcat concat rgb.npy alpha.tensor --axis -1 -o rgba.npy',
    'Embeddings with their ids, at half the size':
      'tensorcat concat shards --select vector --keep id --cast float16 -o small.parquet',
    'The first rows, with ids from other files':
      "tensorcat concat 'emb_*.npy' --keep-from 'meta_*.parquet' --slice :1000 -o top.parquet",
    'A long job that may be cut short':
      'tensorcat concat @list.txt --no-limits --resume -o all.npy',
  });
}

function addStack(program: Command): void {
  const command = addJoin(program, 'stack', axisOption('0'))
    .summary('join tensors along a new axis')
    .description('Join tensors of one shape along a new axis.');
  examples(command, {
    'Frames of [H,W] into [N,H,W]': "tensorcat stack 'frame-*.npy' -o video.npy",
    'Planes of [H,W] into [H,W,3]': 'tensorcat stack r.npy g.npy b.npy --axis -1 -o rgb.npy',
  });
}

function addSplit(program: Command): void {
  const command = program
    .command('split')
    .summary('cut a table or a tensor into parts')
    .description(
      'Cut a table by rows, or a tensor along an axis: the inverse of concat. Several inputs are joined on that axis ' +
        'first. All parts appear, or none.',
    )
    .usage('<input...> -o <pattern> (--sizes <list> | --parts <n> | --part-size <size>) [options]')
    .argument('<input...>', INPUTS)
    .requiredOption('-o, --output <pattern>', "the parts' names, with {} for the number", parseName)
    .addOption(namedAxisOption())
    .option(
      '--sizes <list>',
      "each part's extent on the axis, such as 3,1 or 80%,20%; -1 is the rest",
      parseSizes,
    )
    .option('--parts <n>', 'this many parts, as equal as can be', parsePositive)
    .option('--part-size <size>', 'at most this much data in a part, such as 512M', parseSize);
  addValueOptions(command).addOption(forceOption()).addOption(dryRunOption());
  addReadingOptions(command.optionsGroup('Reading:'), { rows: false });
  addLongRunOptions(addOutputOptions(command)).action(async (inputs: string[], flags: JobFlags) =>
    (await import('./files.js')).split(inputs, flags),
  );
  examples(command, {
    'Shards of 512 MiB': "tensorcat split all.npy --axis 0 --part-size 512M -o 'shard-{}.arrow'",
    'Any number of shards into 8': "tensorcat split shards --parts 8 -o '{}.parquet'",
    'For training and testing': "tensorcat split all.parquet --sizes 80%,20% -o 'set-{}.parquet'",
    'Colour and alpha': "tensorcat split rgba.npy --axis -1 --sizes 3,1 -o 'plane-{}.npy'",
  });
}

function addAppend(program: Command): void {
  const growing = suffixes(listOutputFormats().filter(({ append }) => append));
  const command = program
    .command('append')
    .summary(`add rows to a file (${growing})`)
    .description(
      `Add rows to a file (${growing}) in place, writing only the new bytes. ` +
        'A crash leaves the old rows intact.',
    )
    .usage('<file> <input...> [options]')
    .argument('<file>', 'the file to grow; it is created if it is missing')
    .argument('<input...>', INPUTS)
    .addOption(namedAxisOption().hideHelp());
  addValueOptions(command).addOption(dryRunOption());
  addReadingOptions(command.optionsGroup('Reading:'));
  addRunOptions(command).action(async (file: string, inputs: string[], flags: JobFlags) =>
    (await import('./files.js')).append(file, inputs, flags),
  );
  examples(command, {
    "Today's rows": 'tensorcat append all.npy today.npy',
    'A table, with every column': 'tensorcat append all.arrows today.parquet',
  });
}

function addMerge(program: Command): void {
  const command = program
    .command('merge')
    .summary('merge the shards of a checkpoint, or convert a model')
    .description(
      'Merge the shards of a checkpoint into one model, by the offsets that they record or by rules. ' +
        'With one input, convert a model to safetensors, another dtype or several ranks. All outputs appear, or none.',
    )
    .usage('<input...> -o <output> [options]')
    .argument('<input...>', 'the ranks in order: files, URLs, folders, quoted globs or @list.txt')
    .requiredOption(
      '-o, --output <output>',
      'a file, an s3:// URL, - for stdout, or a model folder, which ends in /',
      parseName,
    )
    .option('--rules <file>', 'a JSON file that says how each name is merged', parseName)
    .option(
      '--prefix <text>',
      'take only the names that start so, and remove that from them',
      parseName,
    )
    .addOption(axisOption('none; it is for the names that have no rule'))
    .option(
      '--ranks <m>',
      'cut the result again, with {} in the output for the number',
      parsePositive,
    )
    .option(
      '--max-shard-size <size>',
      'write a folder of shards, such as 5GB, and their index',
      parseSize,
    )
    .option('--cast <dtype>', 'convert the floats to this dtype', parseDType)
    .addOption(forceOption())
    .addOption(dryRunOption())
    .optionsGroup('Reading:')
    .option('--as <dtype>', 'the dtype of entries whose file cannot name it', parseDType)
    .optionsGroup('Writing:')
    .option('--format <format>', 'the format, if not by the suffix, such as safetensors');
  addLongRunOptions(addDurableOptions(command))
    .addHelpText('after', RULES_HELP)
    .action(async (inputs: string[], options: JobFlags) =>
      (await import('./merge.js')).merge(inputs, options),
    );
  examples(command, {
    'An FSDP checkpoint into a folder that transformers loads':
      'tensorcat merge checkpoint --prefix model. -o model/',
    'Tensor-parallel ranks into one file':
      "tensorcat merge 'rank-*.safetensors' --rules llama.json -o model.safetensors",
    'Any number of ranks into two':
      "tensorcat merge 'rank-*.safetensors' --rules llama.json --ranks 2 -o 'tp2-{}.safetensors'",
    'Convert a PyTorch file into safetensors shards, at half the size':
      'tensorcat merge model.pt --cast bfloat16 --max-shard-size 5GB -o sharded/',
  });
}

export function register(program: Command): void {
  for (const add of [addConcat, addStack, addSplit, addAppend, addMerge]) add(program);
}
