// From opened inputs to a plan. The kinds of job differ only in how they choose each entry's rule.
import { TensorcatError, type Context, type Dataset } from '@tensorcat/core';
import { checkCount, checkInputCount, isNoTensor } from '@tensorcat/core/internal';
import type { LayoutOptions } from '../formats/driver.js';
import { cannotAppend } from '../formats/growth.js';
import { writerFor } from '../formats/layout.js';
import { resolveFormat } from '../formats/registry.js';
import { checkCut } from './cut.js';
import type { JobRequest } from './options.js';
import { isModelFolder, type Plan } from './plan.js';
import { canStayColumn, isTableJob, planColumns } from './rules/columns.js';
import { withIndexNames, type JobInput, type Planned } from './rules/inputs.js';
import { planMerge } from './rules/merge.js';
import { withDecodedTimes } from './rules/coordinates.js';
import { planNamedTensors } from './rules/dimension.js';
import { planOneTensor, takesOneEntry } from './rules/one-tensor.js';
import { parseSlice } from './slice.js';

export interface PlannedJob {
  plan: Plan;
  /** One for each of the plan's inputs, to build it from. They close with the opened inputs. */
  inputs: Dataset[];
  assumedRanks?: number;
}

function refuse(message: string): TensorcatError {
  return new TensorcatError('INVALID_OPTION', message);
}

/** Refuses what is wrong whatever the inputs hold, and settles the options that shape the file. */
export function checkRequest(request: JobRequest): LayoutOptions {
  const { operation, output, slice, rows, keep, keepFrom, ranks } = request;
  if (slice !== undefined) parseSlice(slice);
  if (rows && (keep || keepFrom)) {
    throw refuse('`keep` carries whole rows along, and `rows` takes them apart. Drop one.');
  }
  if (operation === 'split') checkCut(request);
  if (ranks !== undefined) {
    checkCount('ranks', ranks);
    checkInputCount(ranks, { limits: request.limits });
  }
  if ((operation === 'split' || ranks !== undefined) && !output.includes('{}')) {
    const example = operation === 'split' ? 'part-{}.npy' : 'rank-{}.safetensors';
    throw refuse(`${output} has no {} for the number. Try an output such as '${example}'.`);
  }
  if (operation === 'merge' && ranks === undefined && output.includes('{}')) {
    throw refuse(`${output} has {} for a number. Add \`ranks\`.`);
  }
  const { column, batchRows, batchBytes, plainList, compression } = request;
  const format = formatOf(request);
  const encoding = { format, column, batchRows, batchBytes, plainList, compression };
  if (format) writerFor(encoding);
  return encoding;
}

function formatOf(request: JobRequest): LayoutOptions['format'] {
  const { operation, output, format, maxShardBytes } = request;
  // A file that grows is known by its bytes, whatever its name.
  if (operation === 'append') return undefined;
  if (!isModelFolder(request)) {
    return operation === 'merge' && output === '-' && !format
      ? 'safetensors'
      : resolveFormat(format, output);
  }
  if (maxShardBytes !== undefined) checkCount('maxShardBytes', maxShardBytes);
  if (output === '-' || /\.(safetensors|json)$/i.test(output)) {
    throw refuse(`\`maxShardBytes\` writes a folder, and ${output} names a file. Try 'model/'.`);
  }
  if (format !== undefined && resolveFormat(format) !== 'safetensors') {
    throw refuse('A model folder holds safetensors. Drop `format`, or write one file.');
  }
  return 'safetensors';
}

async function chooseRules(
  request: JobRequest,
  opened: JobInput[],
  context: Context,
): Promise<Planned> {
  if (request.operation === 'merge') return planMerge(request, opened, context);
  const inputs = await withIndexNames(opened);
  if (await isTableJob(request, inputs)) return planColumns(request, inputs);
  const decoded = withDecodedTimes(request, inputs);
  if (!takesOneEntry(request, inputs)) return planNamedTensors(request, decoded);
  try {
    return await planOneTensor(request, decoded);
  } catch (error) {
    // Only opening a column of lists shows that it has nulls, or lists of several lengths.
    if (isNoTensor(error) && canStayColumn(request, inputs)) return planColumns(request, inputs);
    throw error;
  }
}

/** Checks that the inputs can be joined as asked. */
export async function planJob(
  request: JobRequest,
  opened: JobInput[],
  context: Context,
): Promise<PlannedJob> {
  const encoding = checkRequest(request);
  // The upper limit depends on the kind of job, but none can do without an input.
  checkInputCount(opened.length, { limits: false });
  const { datasets, assumedRanks, ...rules } = await chooseRules(
    { ...request, ...encoding },
    opened,
    context,
  );
  if (request.operation === 'append' && rules.axis !== 0) {
    throw cannotAppend(request.output, `only axis 0 grows in place, not axis ${rules.axis}`);
  }
  const { operation, output, as, raw, union, cast, unsafe, slice, dropMetadata, limits } = request;
  const { sizes, parts, partSize, ranks, maxShardBytes } = request;
  const plan: Plan = {
    ...{ operation, as, raw, union, cast, unsafe, slice, dropMetadata },
    ...{ output, ranks, maxShardBytes, limits },
    cut: operation === 'split' ? { sizes, parts, partSize } : undefined,
    // Among several entries, the new name is given to one of them before the file is encoded.
    encoding: rules.column === undefined ? encoding : { ...encoding, column: undefined },
    ...rules,
  };
  return { plan, inputs: datasets, assumedRanks };
}
