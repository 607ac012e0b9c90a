// Where a job's output lies, and what follows from that.
import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { TensorcatError } from '@tensorcat/core';
import { listSome } from '@tensorcat/core/internal';
import { filesOf } from '../output/encode.js';
import { checkReplaceable } from '../output/node/replaced-inputs.js';
import { parseLocation } from '../stores/location.js';
import { identityOf, statusOf } from '../stores/file-status.js';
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
  const byIdentity = new Map(outputs.map((output) => [identityOf(output, 'output'), output]));
  byIdentity.delete(undefined);
  if (byIdentity.size === 0) return;
  const named = new Set(given.map((input) => (typeof input === 'string' ? input : input.location)));
  for (const { location, select } of inputs) {
    const output = byIdentity.get(identityOf(location, 'input'));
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
  if (!request.force) return;
  const outputs = built.files.map(({ location }) => location);
  checkReplaceable(
    inputs.flatMap(({ dataset }) => filesOf(dataset)),
    outputs,
    true,
  );
  if (request.keep !== undefined) return;
  const replaced = new Set(outputs.map((location) => identityOf(location, 'output')));
  replaced.delete(undefined);
  if (replaced.size === 0) return;
  const kept = new Set(
    joinsOneTensor(plan) ? [] : keptEntries(plan).map(({ name }) => (plan.prefix ?? '') + name),
  );
  const unread = new Map<string, { location: string; names: Set<string> }>();
  for (const { ref, dataset, select, offset = 0 } of inputs) {
    const location = ref.location as string;
    const identity = dataset.entries.length > 1 ? identityOf(location, 'input') : undefined;
    if (!replaced.has(identity)) continue;
    const key = `${identity} ${offset}`;
    const all = dataset.entries.map(({ name }) => name);
    if (!unread.has(key)) unread.set(key, { location, names: new Set(all) });
    const isOnlySelected =
      select !== undefined && (joinsOneTensor(plan) || plan.operation === 'merge');
    const taken = isOnlySelected
      ? [select]
      : all.filter((name) => kept.has(name) || name === select);
    for (const name of taken) unread.get(key)!.names.delete(name);
  }
  for (const { location, names } of unread.values()) {
    if (names.size === 0) continue;
    throw new TensorcatError(
      'INVALID_OUTPUT',
      `${location} is both an input and the output, and these entries are not read: ` +
        `${listSome([...names])}. Replacing it would destroy them. Write to another file.`,
      { location },
    );
  }
}
