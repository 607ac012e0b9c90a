// Everything imported here is loaded on every run. Keep it light: actions import their own code.
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { register as registerCluster } from './cluster/register.js';
import { register as registerFiles } from './commands/register.js';
import { register as registerDevice } from './device/register.js';
import { examples } from './options.js';
import { printable } from './terminal/text.js';

/** The whole command line. Parsing throws instead of ending the process. */
export function createProgram(): Command {
  const manifest = readFileSync(new URL('../package.json', import.meta.url), 'utf8');
  const program = new Command('tensorcat')
    .description('cat for tensors: join Arrow, .npy and .safetensors files along any axis')
    .version((JSON.parse(manifest) as { version: string }).version)
    .exitOverride()
    .configureOutput({
      outputError: (text, write) =>
        write(text.replace(/^error:/, 'tensorcat:').replace(/[^\n]+/g, printable)),
    })
    .showHelpAfterError('Add --help for the usage.');
  registerFiles(program);
  registerCluster(program);
  registerDevice(program);
  return examples(program, [
    ['See what a file holds', 'tensorcat inspect shard-0.arrow'],
    ['Join a folder of shards, row after row', 'tensorcat concat shards --axis 0 -o all.arrow'],
    ['Read about a command', 'tensorcat concat --help'],
  ]);
}
