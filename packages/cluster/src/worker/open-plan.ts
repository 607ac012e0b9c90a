// A worker's view of one job: its encoded files, built from the plan as a local run builds them.
import { stat } from 'node:fs/promises';
import { concatSources, type Context, type Dataset, type TensorSource } from '@tensorcat/core';
import {
  elementCount,
  extentAt,
  fileError,
  forEachConcurrently,
  loadOnce,
  opaque,
  sameShape,
  withExtents,
  type Extent,
} from '@tensorcat/core/internal';
import { describeLocation, openTensor, type OpenOptions } from '@tensorcat/io';
import {
  build,
  datasetOfTensor,
  encodeFile,
  joinsOneTensor,
  openInputs,
  rankOf,
  type Encoded,
  type PlannedInput,
} from '@tensorcat/io/internal';
import { isIndex, isRemote, OPENS_AT_ONCE, versionOf } from '../locations.js';
import { storedObjectsOf, type JobPlan } from '../plan.js';
import { invalidJob } from '../validate.js';
import { confine, type Roots } from './roots.js';

const FEW_INPUTS = 32;
const LEAST_READ_BYTES = 2 ** 17;

export interface OpenPlan {
  /** Encodes one of the job's outputs. */
  encode(output: number): Promise<Encoded>;
  /** Frees what reading that output has cached. */
  release(output: number): Promise<void> | undefined;
  /** The size of read that this job would like, where the default is too small. */
  blockBytes?: number;
  close(): Promise<void>;
}

/** What a job has open. It is closed from last to first. */
type Held = { close(): Promise<void> }[];

interface Opening {
  roots: Roots;
  options: OpenOptions;
  /** Refuses sources that read anything but the plan's objects, as an index may lead them to. */
  check(sources: Encoded['sources']): Promise<void>;
}

function inputChanged({ location }: { location: string }): Error {
  const problem = 'has changed since the job was submitted. Submit it again.';
  return fileError('SOURCE_CHANGED', describeLocation(location), problem);
}

/** Opening a FIFO or a device might never end, so only a plain file or a folder will do. */
async function locate(input: { location: string }, roots: Roots): Promise<string> {
  const location = await confine(roots, input.location);
  const found = isRemote(location) ? undefined : await stat(location).catch(() => undefined);
  if (found && !found.isFile() && !found.isDirectory()) throw inputChanged(input);
  return isIndex(input.location) ? input.location : location;
}

function openingOf({ as, raw, objects }: JobPlan, roots: Roots, context: Context): Opening {
  const checkLocation = (location: string): Promise<string> => confine(roots, location);
  const planned = new Map(objects.map(({ location, version }) => [location, version]));
  // The parts of a table all have the same sources.
  const checked = new WeakSet<TensorSource>();
  async function check(sources: Encoded['sources']): Promise<void> {
    for (const object of await storedObjectsOf(sources.filter((one) => !checked.has(one))))
      if (planned.get(object.location) !== object.version) throw inputChanged(object);
    for (const source of sources) checked.add(source);
  }
  // Neither a redirect nor an index may lead a worker out of its roots. Nor should it read on past
  // its range: the next is likely to go to another worker, which would fetch the same bytes.
  const options = { as, raw, redirect: 'error', checkLocation, readsParts: true, context } as const;
  // The submitter has checked how each file ends.
  return { roots, options: { ...options, allowUnfinished: true }, check };
}

/** The tensor that the plan describes. Its file is opened when a range first needs it. */
function openLazily(input: PlannedInput, { roots, options, check }: Opening, held: Held): Dataset {
  const { location, select, offset, tensor } = input;
  let opened: TensorSource | undefined;
  const open = loadOnce(async () => {
    const source = await openTensor(await locate(input, roots), { select, offset, ...options });
    held.unshift(source);
    await check([source]);
    if (source.dtype !== tensor!.dtype || !sameShape(source.shape, tensor!.shape))
      throw inputChanged(input);
    return (opened = source);
  });
  async function findExtent(byteOffset: number, most: number): Promise<Extent> {
    return isRemote(location) ? opaque(most) : extentAt(await open(), byteOffset, most);
  }
  return datasetOfTensor({
    ...tensor!,
    name: describeLocation(location),
    read: withExtents(findExtent, async (...args) => (await open()).read(...args)),
    locate: (byteOffset, length) => opened?.locate?.(byteOffset, length),
  });
}

/** A table's footer, or a header of named tensors, draws on every input, so all are opened. */
async function openAll(plan: JobPlan, { roots, options }: Opening, held: Held): Promise<Dataset[]> {
  await checkUnchanged(plan, roots, options.context!.signal);
  const refs = await Promise.all(
    plan.inputs.map(async (input) => ({ ...input, location: await locate(input, roots) })),
  );
  const isMerge = plan.operation === 'merge';
  const opened = await openInputs(refs, { ...options, schemaOnly: !isMerge });
  return opened.map(({ dataset, select }) => {
    held.push(dataset);
    return isMerge ? rankOf(dataset, select, plan.prefix) : dataset;
  });
}

/** Refuses a job with any input outside the roots, whether or not this worker would read it. */
export async function openPlan(plan: JobPlan, roots: Roots, context: Context): Promise<OpenPlan> {
  await forEachConcurrently(plan.inputs, OPENS_AT_ONCE, async ({ location }) => {
    await confine(roots, location);
  });
  const opening = openingOf(plan, roots, context);
  const isLazy = joinsOneTensor(plan);
  const held: Held = [];
  async function close(): Promise<void> {
    for (const one of held.toReversed()) await one.close().catch(() => undefined);
  }
  try {
    const inputs = isLazy
      ? plan.inputs.map((input) => openLazily(input, opening, held))
      : await openAll(plan, opening, held);
    for (const file of plan.modelFiles ?? []) if ('location' in file) await locate(file, roots);
    // A worker reads ranges from all over the output, so a first pass through scratch would not pay.
    const built = await build(plan, inputs, context, concatSources, { redirect: 'error' });
    held.push(built);
    if (built.files.length !== plan.files.length) throw invalidJob('its parts and files differ');
    let last: { output: number; file: Encoded } | undefined;
    async function encode(output: number): Promise<Encoded> {
      if (last?.output === output) return last.file;
      const file = await encodeFile(built.files[output]!, plan.encoding, context);
      if (!isLazy) await opening.check(file.sources);
      const { size, whole } = plan.files[output]!;
      if (whole) return file;
      if (file.kind !== 'ranged' || file.size !== size)
        throw invalidJob('this worker would write a file of another size than it plans');
      // Ranges come in order, so the next is likely to be of the same file.
      return (last = { output, file }).file;
    }
    const release: OpenPlan['release'] = (output) => built.files[output]!.release?.();
    return { encode, release, blockBytes: isLazy ? blockBytesOf(plan) : undefined, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** On an inner axis every block takes a piece of every input, so many inputs need large blocks. */
function blockBytesOf({ entries, inputs, axis }: JobPlan): number | undefined {
  const isInterleaved = elementCount(entries[0]!.shape!, 0, axis) > 1;
  return isInterleaved && inputs.length > FEW_INPUTS ? inputs.length * LEAST_READ_BYTES : undefined;
}

/** An open descriptor does not notice a write in place, so all are looked at again at the end. */
export function checkUnchanged(plan: JobPlan, roots: Roots, signal?: AbortSignal): Promise<void> {
  return forEachConcurrently(plan.objects, OPENS_AT_ONCE, async (object) => {
    if ((await versionOf(await locate(object, roots), signal)) !== object.version)
      throw inputChanged(object);
  });
}
