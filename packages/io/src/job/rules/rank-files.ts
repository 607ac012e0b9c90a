// PyTorch's sharded safetensors record neither the whole shapes nor the number of ranks. The files
// of the first ranks are, byte for byte, what fewer ranks would save of smaller tensors. So this
// looks for other signs of a missing file.
import { storeFor } from '#stores';
import { byteSize, TensorcatError, type Context, type TensorSpec } from '@tensorcat/core';
import { listSome, sumOf } from '@tensorcat/core/internal';
import { folderOf, readJsonAt } from '../../inputs/marked-folder.js';
import { parseLocation } from '../../stores/location.js';
import type { JobInput } from './inputs.js';
import type { ModelShape } from './model-checks.js';

const RANK_FILE = /shard-(\d{5})-model-(\d{5})-of-(\d{5})\.safetensors$/;
const LAYER = /(?:^|\.)(?:layers?|h|blocks?)\.(\d+)\./;
const EMBEDDING = /(^|\.)(embed(_tokens|_in)?|(word_|tok_)?embeddings?|wte)\.weight$/;
const NORM = /(norm|(^|[._])ln)[^.]*\.weight$/i;

/** A tensor, as far as the given pieces reach. */
interface Pieced {
  name: string;
  shape: number[];
  pieces: TensorSpec[];
}

/**
 * Refuses such files if they are seen to lack a rank. Where no configuration vouches for them, it
 * returns how many ranks they are taken for.
 */
export async function checkRankFiles(
  inputs: readonly JobInput[],
  model: ModelShape | undefined,
  context: Context,
): Promise<number | undefined> {
  const locations = inputs.map(({ ref }) => parseLocation(ref.location));
  const files = locations.map(({ name }) => RANK_FILE.exec(name)).filter((found) => found !== null);
  if (files.length < inputs.length) return undefined;
  const folder = folderOf(locations[0]!);
  const list = (await storeFor(locations[0]!)).createLister?.(context.signal);
  const beside = ((await list?.(folder)) ?? []).map(({ name }) => name);
  const ranks = Math.max(...files.map(([, rank]) => Number(rank)));
  const tensors = piecedTensors(inputs);
  const sign =
    findMissingFiles(files, beside) ??
    (model && smallerThan(model, tensors)) ??
    findShortTensor(tensors, ranks) ??
    (model?.width ? undefined : findShortNorms(tensors, ranks)) ??
    (await smallerThanConsolidated(folder, tensors, context));
  if (!sign) return model?.width ? undefined : ranks;
  const message = `${sign}. Give the files of every rank, or pass \`asGiven: true\`.`;
  throw new TensorcatError('SUSPECT_INPUTS', message, { problems: [sign] });
}

function piecedTensors(inputs: readonly JobInput[]): Pieced[] {
  const tensors = new Map<string, Pieced>();
  for (const entry of inputs.flatMap(({ dataset }) => dataset.entries)) {
    const { name, shard, spec = entry.raw?.spec } = entry;
    if (!spec) continue;
    const { shape, pieces } = tensors.get(name) ?? { shape: [], pieces: [] as TensorSpec[] };
    const ends = spec.shape.map((extent, axis) =>
      Math.max(shape[axis] ?? 0, (shard?.offset[axis] ?? 0) + extent),
    );
    pieces.push(spec);
    tensors.set(name, { name, shape: ends, pieces });
  }
  return [...tensors.values()];
}

/** Those that lie `beside` the inputs and were not given, or else the gaps in their numbers. */
function findMissingFiles(files: RegExpExecArray[], beside: string[]): string | undefined {
  const given = new Set(files.map(([name]) => name));
  const leftOut = beside.filter((name) => RANK_FILE.exec(name)?.index === 0 && !given.has(name));
  /** The numbers from 1 to the greatest at `last` that no name has at `at`. */
  function lacking(at: number, last: number): string[] {
    const found = new Set(files.map((parts) => Number(parts[at])));
    const length = Math.max(...files.map((parts) => Number(parts[last])));
    return Array.from({ length }, (_, from) => from + 1).flatMap((number) =>
      found.has(number) ? [] : String(number).padStart(5, '0'),
    );
  }
  const unnamed = [
    ...lacking(1, 1).map((rank) => `shard-${rank}-*`),
    ...lacking(2, 3).map((part) => `*-model-${part}-of-*`),
  ];
  const missing = listSome(leftOut.length > 0 ? leftOut.sort() : unnamed);
  return missing ? `The inputs lack ${missing}` : undefined;
}

/** FSDP cuts the rows of every weight, and a pipeline gives its last rank the last layers. */
function smallerThan(
  { file, width, layers = 0 }: ModelShape,
  tensors: Pieced[],
): string | undefined {
  if (width && !tensors.some(({ shape }) => shape[0] === width))
    return `No tensor has as many rows as the hidden size in ${file}, which is ${width}`;
  const found = tensors.reduce(
    (most, { name }) => Math.max(most, Number(LAYER.exec(name)?.[1] ?? -1) + 1),
    0,
  );
  if (found > 0 && found < layers)
    return `The inputs have ${found} of the ${layers} layers that ${file} gives`;
  return undefined;
}

/**
 * Where all ranks share one mesh, a tensor is cut into a number of pieces that divides theirs. It
 * has fewer only if it ends early, as torch.chunk cuts it. A rank may have lost one of its files.
 */
function findShortTensor(tensors: Pieced[], ranks: number): string | undefined {
  if (!tensors.some(({ pieces }) => pieces.length === ranks)) return undefined;
  const short = tensors.find(({ shape, pieces }) => {
    const sizes = new Set(pieces.map(byteSize));
    const axis = shape.findIndex((extent, at) => extent !== pieces[0]!.shape[at]);
    if (pieces.length >= ranks || ranks % pieces.length === 0 || axis < 0) return false;
    return sizes.size === 1 && !endsEarly(shape[axis]!, pieces[0]!.shape[axis]!, ranks);
  });
  return (
    short &&
    `${JSON.stringify(short.name)} has pieces from only ${short.pieces.length} of the ${ranks} ranks`
  );
}

/** Whether some dimension of a mesh of `ranks` cuts `extent` into such pieces, and has ranks left over. */
function endsEarly(extent: number, piece: number, ranks: number): boolean {
  for (let count = Math.floor(extent / piece) + 1; count <= ranks; count++)
    if (ranks % count === 0 && Math.ceil(extent / count) === piece) return true;
  return false;
}

/** FSDP cuts a language model's norms, but not the width of its embedding, which is their length. */
function findShortNorms(tensors: Pieced[], ranks: number): string | undefined {
  const width = tensors.find(({ name }) => EMBEDDING.test(name))?.shape[1] ?? 0;
  const inputs = new Set(tensors.map(({ shape }) => shape[1]));
  const norms = tensors.filter(({ name, shape }) => shape.length === 1 && NORM.test(name));
  if (norms.some(({ shape: [length] }) => length! >= width || inputs.has(length))) return undefined;
  // Another kind of model may well end in a narrow norm, so only those of numbered layers count.
  const norm = norms.find(
    ({ name, pieces }) => LAYER.test(name) && pieces.length === ranks && isCutFrom(width, pieces),
  );
  return (
    norm &&
    `${JSON.stringify(norm.name)} has ${norm.shape[0]} values, but the embedding is ${width} wide`
  );
}

/** Whether they could be the first pieces of a vector of this length, as torch.chunk cuts it. */
function isCutFrom(length: number, pieces: TensorSpec[]): boolean {
  const piece = Math.ceil(length / Math.ceil(length / pieces[0]!.shape[0]!));
  return pieces.every(({ shape }) => shape[0] === piece);
}

/** A save that consolidates puts the ranks' files in "sharded", and the whole model's index above that. */
async function smallerThanConsolidated(
  folder: string,
  tensors: Pieced[],
  context: Context,
): Promise<string | undefined> {
  const index = folder.replace(/(?<=^|[/\\])sharded[/\\]$/, 'model.safetensors.index.json');
  if (index === folder) return undefined;
  const read = await readJsonAt(index, { context }).catch(() => undefined);
  const total = Number(Object(Object(read).metadata).total_size);
  const found = sumOf(tensors.flatMap(({ pieces }) => pieces.map(byteSize)));
  return found < total
    ? `The inputs have ${found} of the ${total} bytes that ${index} gives`
    : undefined;
}
