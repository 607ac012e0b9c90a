import { InvalidArgumentError, type Command } from 'commander';
import {
  addInputOptions,
  asGivenOption,
  axisOption,
  examples,
  jsonOption,
  parseCount,
} from '../options.js';
import type { CheckOptions } from './check.js';
import type { ExportOptions } from './export.js';
import { parseExtents } from './typed-shape.js';

const INPUT_HELP = 'shapes such as float16:1x64x20x20, or tensor files';

function parseScales(text: string): number[] {
  const scales = text.split(',').map(Number);
  if (scales.every((scale) => Number.isFinite(scale) && scale > 0)) return scales;
  throw new InvalidArgumentError('Give a positive number for each input, such as 0.1,0.1.');
}

/** Several may be joined by commas, as for trtexec's --shapes. A name may hold a colon: `x:0`. */
function addInputShapes(
  text: string,
  earlier?: Record<string, number[]>,
): Record<string, number[]> {
  const given = text.split(/,(?=[^,]*[:=])/).map((item): [string, number[]] => {
    const [, name, extents = ''] = /^(.+)[:=](.+)$/.exec(item) ?? [];
    const shape = parseExtents(extents);
    if (name && shape && !shape.includes(-1)) return [name, shape];
    throw new InvalidArgumentError("Give an input's name and shape, such as images:1x3x640x640.");
  });
  return { ...earlier, ...Object.fromEntries(given) };
}

function addLayerOptions(command: Command): Command {
  return addInputOptions(command, { rows: false })
    .addOption(asGivenOption())
    .addOption(axisOption())
    .option('--scales <list>', 'the INT8 scale of each input, such as 0.1,0.1', parseScales)
    .option('--tensorrt <version>', 'the version on the Jetson: 8.6 to 10.7, or 11.4.1', '10.3');
}

export function register(program: Command): void {
  const dla = program.command('dla').description("check and prepare a concat for NVIDIA's DLA");

  const check = addLayerOptions(dla.command('check'))
    .description('list what would keep a concat off the DLA; exit 1 if anything would, 2 if unsure')
    .argument('<input...>', `${INPUT_HELP}, or one .onnx model`)
    .option(
      '--shape <name:shape>',
      "a model input's shape at build time; may be repeated",
      addInputShapes,
    )
    .option('--fp16', 'judge a model as trtexec --fp16 builds it, which is implied without --int8')
    .option('--int8', 'the same for trtexec --int8; TensorRT 11 has neither flag')
    .addOption(jsonOption())
    .action(async (inputs: string[], options: CheckOptions) =>
      (await import('./check.js')).check(inputs, options),
    );
  examples(check, {
    'Two feature maps': 'tensorcat dla check float16:1x64x20x20 float16:1x32x20x20',
    'Every Concat of a model':
      'tensorcat dla check model.onnx --tensorrt 10.3 --shape images:1x3x640x640',
  });

  const exportJob = addLayerOptions(dla.command('export'))
    .description('write a model, packed inputs, the expected output and a script for a Jetson')
    .argument('<input...>', INPUT_HELP)
    .option('-o, --output <folder>', 'the folder to create (required)')
    .option('--dla-core <n>', 'the DLA core', parseCount, 0)
    .option('--force', 'replace an earlier export')
    .addOption(jsonOption())
    .action(async (inputs: string[], options: ExportOptions) =>
      (await import('./export.js')).exportJob(inputs, options),
    );
  examples(exportJob, {
    'For JetPack 6': 'tensorcat dla export a.npy b.npy -o job --tensorrt 10.3',
  });

  dla
    .command('verify')
    .description("compare trtexec's output in an exported folder with the expected one")
    .argument('<folder>', 'a folder from dla export, after its run.sh has run')
    .action(async (folder: string) => (await import('./verify.js')).verify(folder));

  program
    .command('doctor')
    .description('list the kernel, backends and optional packages found, and how to get the rest')
    .option('--test', 'check joins on each backend, and time the GPU; exit 1 on a wrong bit')
    .addOption(jsonOption())
    .action(async (options: { test?: boolean; json?: boolean }) =>
      options.test
        ? (await import('./self-test.js')).selfTest(options)
        : (await import('./doctor.js')).doctor(options),
    );
}
