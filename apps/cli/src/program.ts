// Everything imported here is loaded on every run. Keep it light: actions import their own code.
import { createRequire } from 'node:module';
import { withoutSecrets } from '@tensorcat/core/internal';
import { Command } from 'commander';
import { register as registerCluster } from './cluster/register.js';
import { register as registerFiles } from './commands/register.js';
import { register as registerDevice } from './device/register.js';
import { examples } from './options.js';
import { register as registerSee } from './see/register.js';
import { printHelp, setRunningCommand } from './terminal/print.js';
import { printable } from './terminal/text.js';

/** The whole command line. Parsing throws instead of ending the process. */
export function createProgram(): Command {
  const manifest = createRequire(import.meta.url)('tensorcat/package.json') as { version: string };
  const program = new Command('tensorcat')
    .description(
      'cat for tensors: join, split and compare tables, tensors and models in Parquet, Arrow, NumPy, safetensors, PyTorch and Zarr',
    )
    .version(manifest.version)
    .exitOverride()
    .hook('preAction', (_program, command) => setRunningCommand(command))
    .configureOutput({
      writeOut: printHelp,
      outputError: (text, write) =>
        write(
          withoutSecrets(text)
            .replace(/^error:/, 'tensorcat:')
            .replace(/[^\n]+/g, printable),
        ),
    })
    .showHelpAfterError('Add --help for the usage.');
  registerFiles(program);
  registerSee(program);
  registerCluster(program);
  registerDevice(program);
  return examples(program, {
    'Join a folder of shards, with every column': 'tensorcat concat shards -o all.parquet',
    'See what the result holds': 'tensorcat inspect all.parquet',
    'Check it against the shards': 'tensorcat diff shards all.parquet',
    'Read about a command': 'tensorcat concat --help',
  });
}
