// From a plan to its files: one join, then one region of it for each output. A run, a dry run, a
// resumed run and a worker all come through here, so they agree on every byte. No data is read.
import { TensorcatError, type Context, type Dataset } from '@tensorcat/core';
import { listSome, optionText } from '@tensorcat/core/internal';
import { driverFor } from '../formats/registry.js';
import { closeAll, type Held } from '../formats/held.js';
import type { OutputFile } from '../output/write.js';
import { partName } from './cut.js';
import type { JobBackend } from './options.js';
import { isModelFolder, type Plan } from './plan.js';
import type { OpenBytesOptions } from '../stores/open-bytes.js';
import { modelFolder, openModelFiles } from './builders/shards.js';
import { withSpecs } from './builders/specs.js';
import { buildTensors } from './builders/tensors.js';
import type { Joined, Owner } from './builders/types.js';

export type JobFile = OutputFile & { location: string };

export interface Built extends Joined {
  /** In the order in which they are committed. */
  files: JobFile[];
  /** Frees scratch space and decoders. The inputs stay open. */
  close(): Promise<void>;
}

/** `inputs` has a dataset for each of the plan's inputs. `reading` is for its model files. */
export async function build(
  plan: Plan,
  inputs: readonly Dataset[],
  context: Context,
  backend?: JobBackend,
  reading?: OpenBytesOptions,
): Promise<Built> {
  const held: Held = [];
  const owner: Owner = { context, own: (one) => (held.push(one), one) };
  const close = (): Promise<void> => closeAll(held.splice(0));
  try {
    const joined =
      plan.form === 'table'
        ? await (await import('./builders/table.js')).buildTable(plan, inputs, owner)
        : await buildTensors(plan, inputs, owner, backend);
    return { ...joined, files: await filesOf(plan, joined.parts, owner, reading), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function filesOf(
  plan: Plan,
  parts: readonly Dataset[],
  owner: Owner,
  reading?: OpenBytesOptions,
): Promise<JobFile[]> {
  const companions = await openModelFiles(plan, owner, reading);
  const { output, cut, ranks, maxShardBytes, form, encoding } = plan;
  const needsTensors = form === 'table' && encoding.format && !driverFor(encoding.format).table;
  const files: JobFile[] = [];
  for (const [at, part] of parts.entries()) {
    const location = cut || ranks !== undefined ? partName(output, at, parts.length) : output;
    const dataset = needsTensors ? await asTensors(part, location) : part;
    const release = cut && form === 'table' && plan.axis === 0 ? part.close : undefined;
    if (!isModelFolder(plan)) files.push({ location, dataset, release });
    else
      for (const file of modelFolder(location, dataset, companions, maxShardBytes))
        files.push(file);
  }
  return files;
}

/** A table's columns, for a format that holds only tensors. */
async function asTensors(table: Dataset, location: string): Promise<Dataset> {
  const dataset = await withSpecs(table);
  const namesOf = (areTensors: boolean): string[] =>
    dataset.entries.filter(({ spec }) => Boolean(spec) === areTensors).map(({ name }) => name);
  const [others, tensors] = [namesOf(false), namesOf(true)];
  if (others.length === 0) return dataset;
  const otherwise = tensors.length > 0 ? `, or pass ${optionText('keep', tensors)}` : '';
  throw new TensorcatError(
    'UNSUPPORTED_TYPE',
    `${location} has room for tensors only, and these columns are none: ${listSome(others)}. ` +
      `Write .parquet or .arrow${otherwise}.`,
    { location },
  );
}
