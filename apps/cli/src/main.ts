import { type Command, CommanderError } from 'commander';
import { createProgram } from './program.js';
import { interruptedBy } from './terminal/interrupt.js';
import { printError, printNote } from './terminal/print.js';

const FAILURE = 1;
const BAD_USAGE = 2;
/** What V8's young heap can grow to hold. */
const YOUNG_HEAP_BYTES = 32 * 2 ** 20;
const LARGE_HEAP_BYTES = 64 * 2 ** 20;
const HEAP_CHECK_MS = 100;

/**
 * V8 would let the heap grow to four times what is in use, which counts with many inputs. Slow
 * growth costs more collections, so only a large heap gets the slowest.
 */
async function slowHeapGrowth(): Promise<void> {
  const { getHeapStatistics, setFlagsFromString } = await import('node:v8');
  const isLarge = getHeapStatistics().used_heap_size > LARGE_HEAP_BYTES;
  setFlagsFromString(`--heap-growing-percent=${isLarge ? 10 : 50}`);
}

/**
 * Under a small `--memory`, garbage would outweigh the buffers. V8 reads its heaps' limits only at
 * start-up, but their rates of growth each time, so those are what is set.
 */
async function fitHeaps(_program: Command, command: Command): Promise<void> {
  const { memory = Infinity } = command.opts<{ memory?: number }>();
  // Setting a flag slows the loading of Node's own modules, so a short run does without.
  setInterval(() => void slowHeapGrowth(), HEAP_CHECK_MS).unref();
  // To plan very many names leaves the timer no turn, and sets the limit that the heap then grows to.
  if (command.name() === 'merge') await slowHeapGrowth();
  if (memory >= YOUNG_HEAP_BYTES) return;
  const { setFlagsFromString } = await import('node:v8');
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--optimize-for-size');
}

function reportFailure(error: unknown): void {
  process.exitCode = FAILURE;
  const signal = interruptedBy();
  // A shell stops a loop or a script only when its child has died of the signal.
  if (signal) process.kill(process.pid, signal);
  else if (error instanceof CommanderError) process.exitCode = error.exitCode && BAD_USAGE;
  else {
    printError(error);
    if ((Object(error) as { code?: unknown }).code === 'INVALID_OPTION')
      process.exitCode = BAD_USAGE;
  }
}

/** Node exits with 0 once it has nothing to wait for, even if a promise has never settled. */
function reportUnfinished(): void {
  process.exitCode ||= FAILURE;
  printNote('tensorcat: the command stopped before it had finished. Run it again.');
}

export async function main(argv: readonly string[]): Promise<void> {
  // On Node 20 the AWS SDK would print a notice of its own support dates at every run.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  process.once('beforeExit', reportUnfinished);
  await createProgram().hook('preAction', fitHeaps).parseAsync(argv).catch(reportFailure);
  process.off('beforeExit', reportUnfinished);
}
