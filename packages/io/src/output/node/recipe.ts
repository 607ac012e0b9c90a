// What an output is made of, by which a resumed run tells that it is still the same output.
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { TensorcatError, type Origin, type Tensor, type TensorSource } from '@tensorcat/core';
import { blocksOf, bytesOf, describeInput, formatShape, isSource } from '@tensorcat/core/internal';
import { readHead } from '../../formats/head.js';
import { describeLocation } from '../../stores/location.js';
import type { Encoded, OutputFile } from '../encode.js';
import type { WriteTask } from '../options.js';

const HASH_BYTES = 2 ** 24;
const IN_MEMORY = 'a tensor in memory';
const CONTENTS = 'the hash of names and metadata';
const FORMAT_OPTIONS = ['format', 'column', 'batchRows', 'batchBytes', 'plainList'];

type Settings = Record<string, string | number | boolean>;

/** Plain JSON, with no credentials in it. */
export interface Recipe {
  inputs: Origin[];
  /** Those that the caller gave, and those of each operation on the inputs. */
  options: Settings;
  /** SHA-256 of the inputs' locations and versions, how they are combined, and the options. */
  digest: string;
}

export interface Identity {
  recipe: Recipe;
  /** SHA-256 of the output's header. It is empty for a sequential file. */
  header: string;
}

function sha256(data: Uint8Array | string): string {
  return createHash('sha256').update(data).digest('hex');
}

async function hashOfData({ data }: Tensor): Promise<string> {
  const hashes: string[] = [];
  for (const { offset, length } of blocksOf(0, data.byteLength, HASH_BYTES))
    hashes.push(await setImmediate(sha256(bytesOf(data, offset, length))));
  return sha256(JSON.stringify(hashes));
}

function unidentifiable(source: TensorSource, index: number): TensorcatError {
  return new TensorcatError(
    'INVALID_OPTION',
    `${describeInput(source, index)} has no version by which a later run could tell that it is ` +
      'unchanged, as with a pipe, Zarr or a server that sends no ETag. Save it to a file first, ' +
      'or leave out `resume`.',
    { input: index },
  );
}

/** Follows `derivedFrom` down to each input's `origin`. A tensor in memory counts by its data. */
export async function recipeOf(
  input: Tensor | TensorSource,
  given: Partial<Settings> = {},
): Promise<Recipe> {
  const inputs: Recipe['inputs'] = [];
  const values = new Map<string, Set<string | number>>();

  /** Gives JSON, built as text: joins may nest too deep for JSON.stringify. */
  async function describe(node: Tensor | TensorSource): Promise<string> {
    const spec = `${node.dtype} ${formatShape(node.shape)}`;
    if (!isSource(node)) {
      const version = await hashOfData(node);
      inputs.push({ location: IN_MEMORY, version });
      return JSON.stringify([spec, version]);
    }
    if (node.origin?.version) {
      const { location, version, part, changedMs, inode } = node.origin;
      inputs.push({ location: describeLocation(location), version, part, changedMs, inode });
      return JSON.stringify([spec, location, version, part]);
    }
    if (!node.derivedFrom) throw unidentifiable(node, inputs.length);
    const { operation, options, inputs: parts } = node.derivedFrom;
    for (const [name, value] of Object.entries(options)) {
      values.set(name, (values.get(name) ?? new Set<string | number>()).add(value));
    }
    // Waiting unwinds the stack.
    await Promise.resolve();
    let text = JSON.stringify([spec, operation, options]).slice(0, -1);
    for (const part of parts) text += `,${await describe(part)}`;
    return `${text}]`;
  }

  const tree = await describe(input);
  const settings = Object.entries(given)
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const derived = [...values].map(([name, set]) => [name, [...set].join(' ')]);
  const options = Object.fromEntries([...derived, ...settings]) as Settings;
  return { inputs, options, digest: sha256(`[${tree},${JSON.stringify(settings)}]`) };
}

export async function identify(
  file: OutputFile,
  encoded: Encoded,
  task: WriteTask,
): Promise<Identity> {
  const { column, batchRows, batchBytes, plainList, compression, settings = {} } = task;
  const { format, sources: inputs, size = 0 } = encoded;
  const given = { format, column, batchRows, batchBytes, plainList: plainList || undefined };
  const header = await hashOfHeader(encoded);
  if (encoded.kind === 'ranged' && encoded.layout) {
    return { header, recipe: await recipeOf(inputs[0]!, { ...given, dtype: inputs[0]!.dtype }) };
  }
  // The sources of a table are whole files, so only the settings tell which rows it has.
  const chosen = Object.entries(settings).map(([name, value]) => [name, JSON.stringify(value)]);
  const { entries, metadata = [], rows } = 'dataset' in file ? file.dataset : {};
  const contents = sha256(JSON.stringify([entries?.map(({ name }) => name), [...metadata]]));
  const derivedFrom = { operation: 'dataset', options: { [CONTENTS]: contents }, inputs };
  const whole: TensorSource = {
    dtype: 'uint8',
    shape: [size],
    read: async () => undefined,
    derivedFrom,
  };
  const all = { ...Object.fromEntries(chosen), ...given, compression, rows };
  return { header, recipe: await recipeOf(whole, all) };
}

async function hashOfHeader(encoded: Encoded): Promise<string> {
  if (encoded.kind === 'sequential') return '';
  const [first] = encoded.layout?.pieces(0, 1) ?? [{ bytes: await readHead(encoded) }];
  return first && 'bytes' in first ? sha256(first.bytes) : '';
}

function nameOf({ location, part }: Recipe['inputs'][number]): string {
  return part === undefined ? location : `${location}#${part}`;
}

interface Difference {
  code: 'SOURCE_CHANGED' | 'RESUME_MISMATCH';
  problem: string;
  facts: Record<string, unknown>;
}

/** For recipes that do not differ: whether `before` also shows that each file is the same one. */
export function provesSameFiles(before: Recipe, now: Recipe): boolean {
  return now.inputs.every(({ inode, changedMs }, input) => {
    const old = before.inputs[input]!;
    return inode === old.inode && changedMs === old.changedMs;
  });
}

/**
 * The first way in which `now` departs from `before`. A new link or a chmod moves a file's ctime
 * too, so that is no difference if what is stored `canBeCompared` with the inputs.
 */
export function differenceBetween(
  before: Recipe,
  now: Recipe,
  canBeCompared: boolean,
): Difference | undefined {
  const code = 'RESUME_MISMATCH';
  for (let input = 0; input < Math.max(before.inputs.length, now.inputs.length); input++) {
    const [old, current] = [before.inputs[input], now.inputs[input]];
    const [was, is] = [old, current].map((entry) => (entry ? nameOf(entry) : 'absent'));
    const facts = { input, location: (current ?? old)!.location };
    if (was !== is) return { code, problem: `input ${input} was ${was} and is now ${is}`, facts };
    const touched = old!.changedMs !== undefined && old!.changedMs !== current!.changedMs;
    if ((touched && !canBeCompared) || old!.version !== current!.version) {
      return { code: 'SOURCE_CHANGED', problem: `${is} (input ${input}) has changed`, facts };
    }
  }
  if (before.digest === now.digest) return undefined;
  for (const option of Object.keys({ ...now.options, ...before.options })) {
    const [was, is] = [before, now].map(({ options }) => options[option] ?? 'not given');
    if (was === is) continue;
    return { code, problem: `${option} was ${was} and is now ${is}`, facts: { option } };
  }
  return { code, problem: 'the inputs are addressed or combined in another way', facts: {} };
}

/**
 * As `differenceBetween`, for a recipe of an earlier release, which may have derived the same output
 * by other steps. Only the inputs count, and the options that both releases record.
 */
export function differenceSinceRelease(before: Recipe, now: Recipe): Difference | undefined {
  const areTensors = !(CONTENTS in before.options || CONTENTS in now.options);
  const names = areTensors
    ? [...FORMAT_OPTIONS, ...Object.keys(before.options).filter((name) => name in now.options)]
    : ['format'];
  function comparable({ inputs, options }: Recipe): Recipe {
    const stored = inputs.filter(({ location }) => location !== IN_MEMORY);
    const named = stored.map((input) => (areTensors ? input : { ...input, part: undefined }));
    const shared = Object.fromEntries(names.map((name) => [name, options[name]!]));
    const distinct = new Map(named.map((input) => [nameOf(input), input]));
    return { inputs: [...distinct.values()], options: shared, digest: JSON.stringify(shared) };
  }
  return differenceBetween(comparable(before), comparable(now), true);
}
