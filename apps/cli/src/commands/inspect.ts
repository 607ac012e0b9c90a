import { byteSize, type TensorSource } from '@tensorcat/core';
import { readBlocks } from '@tensorcat/core/toolkit';
import { describeLocation, type OpenedTensor } from '@tensorcat/io/read';
import { resolveInputs, withInputs, type InputRef } from '../inputs.js';
import { isStdoutGone, printError, printJson, printResult } from '../terminal/print.js';
import { withProgress } from '../terminal/progress.js';
import { formatBytes, formatSpec } from '../terminal/text.js';
import type { InspectOptions } from './types.js';

export async function inspect(args: readonly string[], options: InspectOptions): Promise<void> {
  for (const arg of args) {
    for (const ref of (await resolveInputs([arg], options).catch(noteFailure)) ?? []) {
      if (isStdoutGone()) return;
      await withInputs([ref], { ...options, sequential: true }, async (sources) => {
        for (const [row, source] of sources.entries()) {
          await describe(ref, options.rows ? row : undefined, source, options);
        }
      }).catch(noteFailure);
    }
  }
}

/** One bad input does not hide the others. */
function noteFailure(error: unknown): undefined {
  printError(error);
  process.exitCode = 1;
}

async function describe(
  { location, select }: InputRef,
  row: number | undefined,
  source: OpenedTensor,
  options: InspectOptions,
): Promise<void> {
  const { format, dtype, shape, tensorName: name, otherColumns = [] } = source;
  const input = describeLocation(location);
  const bytes = byteSize(source);
  const sha256 = options.sha256 ? await hashOf(source, options) : undefined;
  if (options.json) {
    const others = otherColumns.length > 0 ? { otherColumns } : {};
    return printJson({ input, select, row, format, dtype, shape, bytes, name, ...others, sha256 });
  }
  const part = name ?? select;
  const title =
    input + (part === undefined ? '' : `#${part}`) + (row === undefined ? '' : ` row ${row}`);
  const facts = [`${title}: ${formatSpec(source)}, ${formatBytes(bytes)}, ${format}`];
  if (sha256) facts.push(`sha256 ${sha256}`);
  if (otherColumns.length > 0) facts.push(`other columns: ${otherColumns.join(', ')}`);
  printResult(facts.join('; '));
}

async function hashOf(source: TensorSource, options: InspectOptions): Promise<string> {
  const hash = (await import('node:crypto')).createHash('sha256');
  const size = byteSize(source);
  await withProgress(options, async (report) => {
    let done = 0;
    for await (const block of readBlocks(source, 0, size, { reuse: true })) {
      hash.update(block);
      report((done += block.length), size);
    }
  });
  return hash.digest('hex');
}
