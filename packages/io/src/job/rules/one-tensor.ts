// The operator itself: one tensor from each input, joined on an axis.
import {
  byteSize,
  fitEmpty,
  planConcat,
  selectEntry,
  TensorcatError,
  type ConcatPlan,
  type Entry,
  type TensorSource,
  type TensorSpec,
} from '@tensorcat/core';
import {
  checkInputCount,
  forEachConcurrently,
  optionText,
  sameShape,
  withFields,
} from '@tensorcat/core/internal';
import { joinEntriesMetadata } from '../../formats/metadata/join-metadata.js';
import { openRowsOf, openTensor } from '../../inputs/open-tensor.js';
import { datasetOfTensor } from '../../output/encode.js';
import { inspectOutput } from '../../output/target.js';
import { operandsOf } from '../builders/operands.js';
import type { JobRequest } from '../options.js';
import type { PlannedEntry } from '../plan.js';
import { checkCoordinates } from './coordinates.js';
import { findDimensions } from './choose.js';
import { namesOf, plannedInput, sidesOf, type JobInput, type Planned } from './inputs.js';

const OPENS_AT_ONCE = 16;

function hasSeveral(input: JobInput): boolean {
  const { dataset, ref, index } = input;
  return (
    dataset.entries.length > 1 || (Boolean(index ?? ref.partition) && namesOf(input).length > 1)
  );
}

/** Whether each input has one entry, or the caller has selected one and kept no others. */
export function takesOneEntry({ keep, keepFrom }: JobRequest, inputs: JobInput[]): boolean {
  const givesOne = (input: JobInput): boolean =>
    !hasSeveral(input) || (input.select !== undefined && (keep === undefined || keep.length === 0));
  return !keepFrom && inputs.every(givesOne);
}

/** Each input's one entry. */
type Part = JobInput & { entry: Entry };

/** The tensors of each input: one, or with `rows` one for each row. */
async function openSources({ rows, limits }: JobRequest, parts: Part[]): Promise<TensorSource[][]> {
  const sources: TensorSource[][] = [];
  let rowCount = 0;
  // Rows beyond the limit on a join's inputs are refused before they are made.
  const onRows = (count: number): void =>
    checkInputCount(Math.max(1, (rowCount += count)), { limits });
  await forEachConcurrently(parts.entries(), OPENS_AT_ONCE, async ([at, { dataset, entry }]) => {
    sources[at] = rows ? await openRowsOf(dataset, entry, onRows) : [await entry.open()];
  });
  return sources;
}

/** An empty list column does not say its row shape. The other inputs do, or the file that grows. */
async function fitShapes(
  { operation, output }: JobRequest,
  given: TensorSource[],
): Promise<TensorSource[]> {
  const sources = fitEmpty(given);
  if (operation !== 'append' || !sources.some(({ unknownAxes }) => unknownAxes)) return sources;
  if (!(await inspectOutput(output)).exists) {
    throw new TensorcatError(
      'NO_INPUTS',
      `${sources[0]!.name} has no rows, so it gives no row shape to start ${output} with. ` +
        'Append an input that has rows first.',
    );
  }
  const held = await openTensor(output);
  await held.close();
  return fitEmpty([held, ...sources]).slice(1);
}

export async function planOneTensor(request: JobRequest, opened: JobInput[]): Promise<Planned> {
  const { operation, rows, cast, slice } = request;
  const ofTables = !rows && opened.some((input) => input.dataset.table && hasSeveral(input));
  // The limits belong to the operator. Those of a split are on its parts.
  const limits = ofTables || operation === 'split' ? false : request.limits;
  checkInputCount(opened.length, { limits });
  // The inputs have one entry each, so any other name to keep is a mistake.
  for (const name of Array.isArray(request.keep) ? request.keep : [])
    selectEntry(opened[0]!.dataset, name);
  const chosen = opened.map((input) =>
    withFields(input, { entry: selectEntry(input.dataset, input.select) }),
  );
  const { dataset, entry } = chosen[0]!;
  const given =
    typeof request.axis === 'string'
      ? (await findDimensions(dataset, request.axis, [entry])).get(entry.name)
      : request.axis;
  const axis = given ?? (ofTables || operation === 'append' ? 0 : undefined);

  const ofInputs = await openSources(request, chosen);
  const owners = ofInputs.flatMap((sources, at) => sources.map(() => chosen[at]!));
  const sources = await fitShapes(request, ofInputs.flat());
  const isInner = axis !== 0 && axis !== -(sources[0]?.shape.length ?? 0);
  const sides = ofTables && isInner && operation !== 'stack' ? sidesOf(request, owners) : undefined;
  const inputs = owners.map((owner, at) => {
    const { dtype, shape } = sources[at]!;
    return withFields(plannedInput(owner, sides?.[at]), { tensor: { dtype, shape } });
  });
  const operands = operandsOf({ operation, inputs, axis, cast, slice, limits }, sources);
  const joined = planConcat(operands.sources, { axis: operands.axis, limits });
  if (axis === undefined && operation !== 'stack') refuseUnclearAxis(request, joined, sources);

  // The metadata of empty inputs is ignored.
  const hasRows = joined.axis === 0 && joined.shape[0] !== 0;
  const parts = owners.filter((_, at) => !hasRows || sources[at]!.shape[0] !== 0);
  const { dtype, shape } = joined;
  const newAxis = operation === 'stack' ? joined.axis : undefined;
  const found = await joinEntriesMetadata([{ parts, spec: { dtype, shape }, newAxis }], request);
  const { metadata = [], dimNames } = found.entries[0]!;
  const joinedAxis = (): number | undefined => (operation === 'stack' ? undefined : joined.axis);
  await checkCoordinates(request, rows ? [] : chosen, (part) => [part.entry], joinedAxis);
  const names = new Set(sources.flatMap(({ tensorName }) => tensorName || []));
  const name = request.column ?? (names.size === 1 ? [...names][0]! : 'tensor');
  const taken = new Set(chosen.map((part) => part.entry.name));
  const others = new Set(opened.filter(hasSeveral).flatMap(namesOf));
  const rule = { axis: joined.axis };
  const entries: PlannedEntry[] = [{ name, rule, dtype, shape, metadata: [...metadata], dimNames }];
  for (const other of others) if (!taken.has(other)) entries.push({ name: other, rule: 'skip' });
  // The plan has the metadata, so thousands of inputs can share an empty map.
  const about = { datasetMetadata: new Map() };
  const datasets = sources.map((source) => datasetOfTensor(source, about));
  return {
    form: 'tensors',
    inputs,
    datasets,
    ...rule,
    target: name,
    entries,
    metadata: [...found.metadata],
  };
}

/** From rank 4 up the default axis is TensorRT's, where NumPy and PyTorch take 0. */
function refuseUnclearAxis(request: JobRequest, joined: ConcatPlan, inputs: TensorSpec[]): void {
  const { axis, shape } = joined;
  if (axis === 0 || !fitsAxisZero(request, joined, inputs)) return;
  throw new TensorcatError(
    'INVALID_OPTION',
    `Which axis is meant? These tensors have ${shape.length} dimensions, so the default is ${axis}, as in ` +
      `TensorRT, but 0 fits too. Pass ${optionText('axis', 0)} or ${optionText('axis', axis)}.`,
    { option: 'axis' },
  );
}

function fitsAxisZero(request: JobRequest, joined: ConcatPlan, inputs: TensorSpec[]): boolean {
  const { operation, parts, partSize } = request;
  // Two axes both fit a join only if all shapes are the same.
  if (!inputs.every(({ shape }) => sameShape(shape, inputs[0]!.shape))) return false;
  if (inputs.length > 1) return true;
  if (operation !== 'split') return false;
  const rows = joined.shape[0]!;
  if (parts) return parts > 1 && parts <= rows;
  if (partSize) return partSize < byteSize(joined) && byteSize(joined) / rows <= partSize;
  const sizes = request.sizes!;
  const isExact = sizes.every((size) => typeof size === 'number' && size >= 0);
  const taken = sizes.reduce<number>((sum, size) => sum + Math.max(0, Number(size) || 0), 0);
  return sizes.length > 1 && (isExact ? taken === rows : taken <= rows);
}
