// Where a job's output lies, and what follows from that.
import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { TensorcatError } from '@tensorcat/core';
import { filesOf } from '../output/encode.js';
import { checkReplaceable, outputFinder } from '../output/node/replaced-inputs.js';
import { parseLocation } from '../stores/location.js';
import { statusOf } from '../stores/file-status.js';
import type { JobInputs } from './options.js';
import { joinsOneTensor, keptEntries } from './plan.js';
import type { Job } from './result.js';
import type { JobInput } from './rules/inputs.js';

/** The nearest folder that exists, of those that a local output lies in. */
export function folderOf(output: string): string | undefined {
  const { store, key } = parseLocation(output, 'output');
  if (store !== 'file') return undefined;
  const status = statusOf(key, 'output');
  if (status?.isFile()) return dirname(realpathSync(key));
  if (status) return status.isDirectory() ? key : undefined;
  const parent = dirname(key);
  return parent === key || statusOf(parent, 'output') ? parent : folderOf(parent);
}

/**
 * An input that is named outright may be replaced, since it is read before that happens. One that
 * a folder or glob brought in may be an earlier result or a real shard. Taking it would double the
 * first, and skipping it would lose the second. `inputs` are what `given` expands to.
 */
export function refuseOwnOutputs(
  given: JobInputs,
  inputs: readonly { location: string; select?: string }[],
  outputs: readonly string[],
): void {
  const outputAt = outputFinder(outputs);
  if (!outputAt) return;
  const named = new Set(given.map((input) => (typeof input === 'string' ? input : input.location)));
  for (const { location, select } of inputs) {
    const output = outputAt(location);
    if (output === undefined) continue;
    if (parseLocation(output, 'output').store === 'stdio') {
      const message = `stdout is redirected to the input ${location}. Write to another file.`;
      throw new TensorcatError('INVALID_OUTPUT', message, { location });
    }
    if (named.has(location) || named.has(`${location}#${select}`)) continue;
    throw new TensorcatError(
      'INVALID_OUTPUT',
      `${location} is the output, and a folder, glob or list also makes it an input. Write ` +
        'elsewhere, remove it if it is an earlier result, or name it as an input yourself.',
      { location },
    );
  }
}

/** An input is replaced only if all of it is read, or `keep` names the entries that are to stay. */
export function refuseLosingEntries(
  { request, plan, built }: Job,
  inputs: readonly JobInput[],
): void {
  const outputs = built.files.map(({ location }) => location);
  const outputAt = request.force && outputFinder(outputs);
  if (!outputAt) return;
  const kept = new Set(keptEntries(plan).map(({ name }) => (plan.prefix ?? '') + name));
  const replaced = inputs.filter(({ ref }) => outputAt(ref.location as string));
  const read = replaced.flatMap(({ dataset, select }) => {
    const isOnlySelected =
      joinsOneTensor(plan) || (select !== undefined && plan.operation === 'merge');
    const names = isOnlySelected
      ? []
      : dataset.entries.map(({ name }) => name).filter((name) => kept.has(name));
    return [select, ...names].map((tensorName) => ({
      ...filesOf(dataset)[0]!,
      dataset,
      tensorName,
    }));
  });
  checkReplaceable(read, outputs, request.keep !== undefined);
}
