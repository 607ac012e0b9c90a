// The steps of a job that need no file system. The command and the web page both take them.
import { TensorcatError, type Context } from '@tensorcat/core';
import { closeInputs, openInputs } from '../inputs/open-inputs.js';
import type { WriteSetOptions } from '../output/options.js';
import { parseLocation } from '../stores/location.js';
import { checkAlignment } from './alignment.js';
import { build, type Built } from './build.js';
import type { JobRequest } from './options.js';
import { isModelFolder, joinsOneTensor, type Plan } from './plan.js';
import { planJob } from './planner.js';
import type { Job } from './result.js';
import type { JobInput, JobRef } from './rules/inputs.js';

export interface OpenJob extends Job {
  opened: readonly JobInput[];
  close(): Promise<void>;
}

/** Opens the inputs, plans and builds the outputs, and checks that sides line up. */
export async function openJob(
  refs: readonly JobRef[],
  request: JobRequest,
  context: Context,
): Promise<OpenJob> {
  const { operation, output, slice, dryRun, backend } = request;
  const { as, raw, http, redirect, allowUnfinished } = request;
  const opened = await openInputs(refs, {
    ...{ as, raw, http, redirect, allowUnfinished, context },
    schemaOnly: operation !== 'merge',
    readsAll: slice === undefined && !dryRun,
  });
  let built: Built | undefined;
  async function close(): Promise<void> {
    await Promise.resolve(built?.close()).finally(() => closeInputs(opened));
  }
  try {
    const { plan, inputs, assumedRanks } = await planJob(request, opened, context);
    if (backend && request.fallback === false && !joinsOneTensor(plan)) {
      const message =
        'A device joins one tensor from each input. Pass `select`, or let the CPU join these.';
      const reasons = [{ rule: 'one-tensor', message }];
      throw new TensorcatError('BACKEND_REFUSED', message, { backend: 'device', reasons });
    }
    // S3 takes several parts at once, a backend reads in tiles, and named tensors are reordered.
    const isLocal = parseLocation(output, 'output').store !== 's3:';
    context.scratch.expectOrder(
      isLocal && !backend && (plan.form === 'table' || joinsOneTensor(plan)),
    );
    built = await build(plan, inputs, context, backend, { http, redirect });
    await checkAlignment(request, plan, opened, context);
    return { request, plan, inputs, built, opened, close, assumedRanks };
  } catch (error) {
    await close();
    throw error;
  }
}

/** All of the plan that decides the output's bytes, beside the inputs. A journal records it. */
function settingsOf(plan: Plan): Record<string, unknown> {
  const { inputs, entries, ...rest } = plan;
  const rules = entries.map(({ name, rule }) => [name, rule]);
  const sides = inputs.map(({ side, partition }) => [side, partition]);
  return { ...rest, rules, sides, output: undefined, modelFiles: undefined, limits: undefined };
}

export function writeOptionsOf({ request, plan }: Job, context: Context): WriteSetOptions {
  const { force, durable, resume, dropMetadata } = request;
  // A first pass through scratch space has half of the memory.
  const hasFirstPass = plan.cut !== undefined || context.scratch.avoidableBytes > 0;
  return {
    ...plan.encoding,
    ...{ force, durable, dropMetadata, union: plan.union },
    mode: plan.operation === 'append' ? 'append' : resume ? 'resume' : 'create',
    memory: Math.floor(context.memory.bytes / (hasFirstPass ? 2 : 1)),
    createFolders: isModelFolder(plan),
    // `refuseLosingEntries` has looked at what a replaced input would lose.
    entriesChosen: true,
    settings: resume ? settingsOf(plan) : undefined,
  };
}
