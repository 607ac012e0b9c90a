// The configuration and tokenizer files that lie beside a checkpoint.
import { storeFor } from '#stores';
import { isTensorcatError, type Context, type DType } from '@tensorcat/core';
import { readText } from '../../inputs/text.js';
import { identityOf } from '../../stores/file-status.js';
import {
  checkPlainFile,
  folderOf,
  locationBeside,
  openIfThere,
  readJsonAt,
} from '../../inputs/marked-folder.js';
import { parseLocation, type Location, type ParsedLocation } from '../../stores/location.js';
import type { JobRequest } from '../options.js';
import { isModelFolder, type ModelFile } from '../plan.js';
import { modelShapeOf, type ModelShape } from './model-checks.js';

const CONFIG = 'config.json';
/** A web server lists nothing, so there only these are tried. */
const USUAL_NAMES = [
  CONFIG,
  'generation_config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'tokenizer.model',
  'special_tokens_map.json',
  'added_tokens.json',
  'vocab.json',
  'vocab.txt',
  'merges.txt',
  'chat_template.jinja',
];
const OTHER_NAMES =
  /^((adapter|(\w+_)?(pre)?processor|quantiz\w+)_config\.json|(params|tekken|chat_template)\.json|tokenizer\..+|(spiece|sentencepiece.*|spm)\.model|[^.].*\.(tiktoken|spm)|(configuration|modeling|tokenization|(image_)?processing)_\w+\.py)$/;

export interface ModelFiles {
  /** Those that a model folder gets. */
  files: ModelFile[];
  shape?: ModelShape;
}

/**
 * They lie in the first input's folder or, for a checkpoint that is a folder or a folder for each
 * rank, in the folder above. `given` are the inputs' files.
 */
export async function findModelFiles(
  given: readonly Location[],
  request: JobRequest,
  context: Context,
): Promise<ModelFiles> {
  const reading = { context, http: request.http, redirect: request.redirect };
  const locations = given.map((location) => parseLocation(location));
  const first = locations[0]!;
  const list = (await storeFor(first)).createLister?.(context.signal);
  const copies = isModelFolder(request);
  if (!list && !(copies && first.store.startsWith('http'))) return { files: [] };

  // A job that needs no such file must not need the right to read it. One that copies it opens it below.
  const readConfig = (beside: ParsedLocation): Promise<unknown> =>
    readJsonAt(locationBeside(beside, CONFIG), reading).catch((error: unknown) => {
      if (isTensorcatError(error, 'INVALID_FILE') || isTensorcatError(error, 'IO_ERROR'))
        return null;
      throw error;
    });

  let [beside, config] = [first, await readConfig(first)];
  const above = config === undefined && list && isInOwnFolder(locations) && fileAbove(first);
  const outer = above && (await readConfig(above));
  if (above && Object(outer).model_type) [beside, config] = [above, outer];
  const shape = modelShapeOf(parseLocation(locationBeside(beside, CONFIG)).name, config);
  if (!copies) return { files: [], shape };

  const listed = (await list?.(folderOf(beside)))
    ?.filter(({ kind }) => kind !== 'folder')
    .map(({ name }) => name);
  const files: ModelFile[] = [];
  for (const name of listed?.sort() ?? USUAL_NAMES) {
    if (!USUAL_NAMES.includes(name) && !OTHER_NAMES.test(name)) continue;
    const location = locationBeside(beside, name);
    if (isIn(request.output, name, location)) continue;
    checkPlainFile(location);
    await request.checkInput?.(location);
    const bytes = await openIfThere(location, reading);
    await bytes?.close?.();
    if (!bytes) continue;
    const cast = name === CONFIG && request.cast;
    const text = cast && (await readText(location, reading, 'Correct it, or leave out `cast`.'));
    files.push(text ? { name, text: withDType(text, cast) } : { name, location });
  }
  return { files, shape };
}

/** Whether the output folder has that very file already. */
function isIn(folder: string, name: string, location: string): boolean {
  const identity = identityOf(location, 'input');
  return (
    identity !== undefined && identity === identityOf(folder.replace(/\/*$/, '/') + name, 'output')
  );
}

/** transformers converts the weights to the dtype that the configuration records, as it loads them. */
function withDType(config: string, dtype: DType): string {
  if (dtype.startsWith('float8')) return config;
  return config.replace(/("(?:torch_)?dtype"\s*:\s*")b?float(?:16|32|64)"/g, `$1${dtype}"`);
}

/** PyTorch saves a distributed checkpoint as a folder, and Megatron saves each rank as one. */
function isInOwnFolder(locations: readonly ParsedLocation[]): boolean {
  const folders = new Set(locations.map(folderOf));
  return (
    folders.size > 1 || /(^|[/\\])(\.metadata|shard-\d+-model-[^/\\]*)$/.test(locations[0]!.key)
  );
}

function fileAbove(file: ParsedLocation): ParsedLocation | undefined {
  const folder = folderOf(file);
  if (file.store === 'file') return parseLocation(`${folder}../${CONFIG}`);
  return /^\w+:\/\/[^/]+\/./.test(folder)
    ? parseLocation(folder.replace(/[^/]*\/$/, CONFIG))
    : undefined;
}
