// The result on show, which stays open so that the page can look inside it.
import {
  createContext,
  readRegion,
  type Context,
  type Tensor,
  type TensorSource,
} from '@tensorcat/core';
import { confirmShape, findEntry, sumOf } from '@tensorcat/core/internal';
import { openTensorRows, openTensors } from '@tensorcat/io';
import { encodeFile, joinsOneTensor, writeOptionsOf } from '@tensorcat/io/internal';
import { messageOf } from '../dom.js';
import {
  labelOf,
  type Input,
  type Job,
  type Outcome,
  type Part,
  type Places,
  type Result,
} from '../job.js';
import { fileOf, join, type Joined } from './join.js';

/** Up to these sizes the job is run in full, so that what only the data shows is refused early. */
const TRIAL_BYTES = 2 ** 24;
const TRIAL_PARTS = 1000;
/** In a larger Parquet file, ragged rows seldom pass for a tensor, and a page takes long to decode. */
const CONFIRMED_BYTES = 2 ** 18;

let sources: TensorSource[] = [];
let joined: Joined | undefined;
let output: TensorSource | undefined;

/** Only for looking at. An input that has no such tensor has no parts, and the job says if it must. */
async function openParts(input: Input, { options: { as, rows } }: Job): Promise<Part[]> {
  const open = rows ? openTensorRows : openTensors;
  const opened = await open(await fileOf(input), { select: input.select, as }).catch(() => []);
  const isSmall = input.data instanceof File && input.data.size <= CONFIRMED_BYTES;
  if (input.format === 'parquet' && isSmall && opened[0] && !rows) {
    const isTensor = await confirmShape(opened[0]).then(
      () => true,
      () => false,
    );
    if (!isTensor) return opened[0].close().then(() => []);
  }
  sources = sources.concat(opened);
  const label = labelOf(input);
  return opened.map(({ dtype, shape }, index) => {
    return { id: input.id, name: opened.length > 1 ? `${label}[${index}]` : label, dtype, shape };
  });
}

async function tryJob(job: Job, hasAllParts: boolean, context: Context): Promise<Result> {
  const { plan, built, write } = (joined = await join(job, context));
  const bytes = sumOf(job.inputs.map(({ data }) => (data instanceof File ? data.size : 0)));
  if (bytes <= TRIAL_BYTES && plan.inputs.length <= TRIAL_PARTS) await write(new WritableStream());
  else await encodeFile(built.files[0]!, writeOptionsOf(joined, context), context);

  const { whole } = built;
  const name = joinsOneTensor(plan)
    ? whole.entries[0]!.name
    : (plan.target ?? job.inputs[0]!.mainEntry);
  if (hasAllParts && name !== undefined)
    output = await findEntry(whole, name)
      ?.open()
      .catch(() => undefined);
  return {
    axis: plan.axis,
    rows: plan.form === 'table' ? whole.rows : undefined,
    kept: whole.entries.map((entry) => entry.name),
    leftOut: plan.entries.flatMap((entry) => (entry.rule === 'skip' ? entry.name : [])),
    tensor: output && { name: name!, dtype: output.dtype, shape: output.shape },
  };
}

export async function show(job: Job): Promise<Outcome> {
  await joined?.close();
  // A compressed file holds its decoded data in memory until it is closed.
  for (const source of sources) await source.close?.();
  [sources, joined, output] = [[], undefined, undefined];

  const ofInputs: Part[][] = [];
  for (const input of job.inputs) ofInputs.push(await openParts(input, job));
  const outcome: Outcome = { parts: ofInputs.flat(), warnings: [] };
  if (job.inputs.length === 0) return outcome;
  const context = createContext({ onWarning: (warning) => outcome.warnings.push(warning) });
  const hasAllParts = ofInputs.every(({ length }) => length > 0);
  return tryJob(job, hasAllParts, context).then(
    (result) => ({ ...outcome, result }),
    (error: unknown) => ({ ...outcome, problem: messageOf(error) }),
  );
}

/** A region of the part with that index, or else of the output. */
export function read(offset: number[], shape: number[], part?: number): Promise<Tensor> {
  return readRegion(part === undefined ? output! : sources[part]!, offset, shape);
}

export function places(): Places | undefined {
  return joined?.places;
}
