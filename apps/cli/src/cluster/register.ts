import { Option, type Command } from 'commander';
import { examples, jsonOption, memoryOption, parsePositive, quietOption } from '../options.js';
import type { JobOptions } from './job.js';
import type { WorkerCommandOptions } from './worker.js';

const EXAMPLE_QUEUE = '--queue redis://queue-host:6379';

function queueOption(): Option {
  const help = 'the Valkey or Redis server; its password can be in TENSORCAT_QUEUE_PASSWORD';
  return new Option('--queue <url>', help).makeOptionMandatory();
}

function addWorker(program: Command): void {
  const command = program
    .command('worker')
    .summary('run the jobs of a queue')
    .description(
      'Run the jobs that --queue submits, until stopped. Start one on each host. All ' +
        'must see the same files under the same paths, or the same bucket. Ctrl-C finishes the ' +
        'ranges in hand first.',
    )
    .addOption(queueOption())
    .option(
      '--root <location...>',
      'the folders and s3:// or http(s):// prefixes that jobs may use (default: the working directory)',
    )
    .option('--concurrency <n>', 'ranges at once (default: 4)', parsePositive)
    .addOption(memoryOption())
    .option(
      '--lock <seconds>',
      'how long this worker keeps its ranges if it falls silent (default: 30)',
      parsePositive,
    )
    .option('--json', 'print every event on stdout, as a line of JSON')
    .addOption(quietOption())
    .action(async (options: WorkerCommandOptions) => (await import('./worker.js')).work(options));
  examples(command, {
    'On a shared filesystem': `tensorcat worker ${EXAMPLE_QUEUE} --root /mnt/shared`,
    'On a bucket': `tensorcat worker ${EXAMPLE_QUEUE} --root s3://data/shards s3://data/merged`,
  });
}

function addJob(program: Command): void {
  const job = program
    .command('job')
    .summary('see, follow or cancel the jobs of a queue')
    .description('See, follow or cancel the jobs that --queue has submitted.');
  const add = (usage: string, description: string): Command =>
    job.command(usage).description(description).addOption(queueOption()).addOption(jsonOption());
  add('status [id]', 'print the state of one job, or of all').action(
    async (id: string | undefined, options: JobOptions) =>
      (await import('./job.js')).showStatus(id, options),
  );
  add('attach <id>', 'follow a job until it ends')
    .addOption(quietOption())
    .action(async (id: string, options: JobOptions) =>
      (await import('./job.js')).attach(id, options),
    );
  add('cancel <id>', 'stop a job and delete its partial output').action(
    async (id: string, options: JobOptions) => (await import('./job.js')).cancel(id, options),
  );
  examples(job, {
    'List the jobs': `tensorcat job status ${EXAMPLE_QUEUE}`,
    'Follow one again': `tensorcat job attach 3f9a1c0e5b7d2468 ${EXAMPLE_QUEUE}`,
  });
}

export function register(program: Command): void {
  addWorker(program);
  addJob(program);
}
