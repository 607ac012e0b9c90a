import { concatSources } from '@tensorcat/core';
import { appendTensor } from '@tensorcat/io';
import { resolveInputs, warnUnless, withInputs } from '../inputs.js';
import { usageError } from '../options.js';
import { interruptible } from '../terminal/interrupt.js';
import { withProgress } from '../terminal/progress.js';
import { countOf, formatSpec } from '../terminal/text.js';
import {
  castAll,
  checkOutputAmongInputs,
  isStdout,
  noteLeftOut,
  otherColumnsOf,
  printOutcome,
} from './output.js';
import type { AppendOptions } from './types.js';

export async function append(
  output: string,
  args: readonly string[],
  options: AppendOptions,
): Promise<void> {
  const { axis, limits, memory } = options;
  if (isStdout(output)) throw usageError('append grows a file. For stdout, use concat with -o -.');
  const refs = await resolveInputs(args, options);
  checkOutputAmongInputs(output, args, refs);
  await withInputs(refs, options, async (sources) => {
    const rows = concatSources(castAll(sources, options), { axis: axis ?? 0, limits });
    noteLeftOut(otherColumnsOf(sources), options);
    const grown = await interruptible((signal) =>
      withProgress(options, (report) =>
        appendTensor(output, rows, {
          axis,
          memory,
          signal,
          onWarning: warnUnless(options.quiet),
          onProgress: ({ bytesWritten, totalBytes }) => report(bytesWritten, totalBytes),
        }),
      ),
    );
    const { dtype, shape, appendedRows, size: bytes } = grown;
    printOutcome(
      `Appended ${countOf(appendedRows, 'row')} to ${output} on axis 0: it is now ${formatSpec(grown)}`,
      {
        output,
        format: grown.format,
        dtype,
        shape,
        axis: 0,
        bytes,
        appendedRows,
        inputs: sources.length,
      },
      options,
    );
  });
}
