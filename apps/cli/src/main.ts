import { CommanderError } from 'commander';
import { createProgram } from './program.js';
import { interruptedBy } from './terminal/interrupt.js';
import { printError } from './terminal/print.js';

const FAILURE = 1;
const BAD_USAGE = 2;

/** Whether the reader of our output has gone, as `head` does once it has seen enough. */
function isBrokenPipe(error: unknown): boolean {
  const { code, cause } = Object(error) as NodeJS.ErrnoException;
  return code === 'EPIPE' || (cause !== undefined && isBrokenPipe(cause));
}

function reportFailure(error: unknown): void {
  const signal = interruptedBy();
  // A shell stops a loop or a script only when its child has died of the signal.
  if (signal) process.kill(process.pid, signal);
  else if (error instanceof CommanderError) process.exitCode = error.exitCode && BAD_USAGE;
  else if (!isBrokenPipe(error)) {
    printError(error);
    process.exitCode =
      (error as { code?: unknown }).code === 'INVALID_OPTION' ? BAD_USAGE : FAILURE;
  }
}

export async function main(argv: readonly string[]): Promise<void> {
  // On Node 20 the AWS SDK would print a notice of its own support dates at every run.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  await createProgram().parseAsync(argv).catch(reportFailure);
}
