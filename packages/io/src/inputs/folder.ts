// What a folder, a glob or an S3 prefix holds, and which of that is input.
import { readdir, readFile } from 'node:fs/promises';
import { basename, isAbsolute, join } from 'node:path';
import { hasTensorSuffix, SUFFIX_LIST } from '../formats/format.js';
import { cannotRead, fileError, listSome } from '../read-errors.js';
import { inNumericOrder } from './order.js';

export interface FolderOptions {
  /** Told of files that are skipped, and of an order that looks wrong. */
  onWarning?: (message: string) => void;
  signal?: AbortSignal;
}

export async function listFolder(folder: string, options: FolderOptions): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((cause: unknown) => {
    throw cannotRead(folder, cause);
  });
  const paths = entries.map((entry) => join(folder, entry.name) + (entry.isDirectory() ? '/' : ''));
  const has = (name: string): boolean => entries.some((entry) => entry.name === name);
  if (has('dataset_dict.json')) {
    const splits = listSome(paths.filter((path) => path.endsWith('/')));
    throw fileError(
      'NO_INPUTS',
      folder,
      `is a Hugging Face dataset with splits. Name one: ${splits}.`,
    );
  }
  const listed = has('state.json') && (await readDatasetState(folder));
  if (!listed) return choose(folder, paths, hasTensorSuffix, options);
  const used = new Set([
    ...listed,
    ...['state.json', 'dataset_info.json'].map((name) => join(folder, name)),
  ]);
  const skipped = paths.filter((path) => !used.has(path) && !isHidden(path));
  reportSkipped(folder, inNumericOrder(skipped), options);
  if (listed.length > 0) return listed;
  throw fileError(
    'NO_INPUTS',
    folder,
    'is a Hugging Face dataset with no data files. Save it again.',
  );
}

/** The data files of a Hugging Face dataset, in its order. Undefined for another state.json. */
async function readDatasetState(folder: string): Promise<string[] | undefined> {
  const path = join(folder, 'state.json');
  const text = await readFile(path, 'utf8').catch((cause: unknown) => {
    throw cannotRead(path, cause);
  });
  if (!text.includes('"_data_files"')) return undefined;
  try {
    const state = JSON.parse(text.trim()) as { _data_files: { filename: string }[] };
    const names = state._data_files.map(({ filename }) => filename);
    if (!names.some((name) => isAbsolute(name) || name.split(/[/\\]/).includes('..'))) {
      return names.map((name) => join(folder, name));
    }
  } catch {
    // Reported below.
  }
  const problem =
    'does not list the data files of its folder. Save the dataset again, or name the files.';
  throw fileError('INVALID_FILE', path, problem);
}

export async function listGlob(pattern: string, options: FolderOptions): Promise<string[]> {
  const { matchGlob } = await import('./glob.js');
  return chooseMatches(pattern, await matchGlob(pattern, options.signal), options);
}

/** `prefix` ends in a slash, or has the wildcards `*`, `**` and `?`. */
export async function listPrefix(prefix: string, options: FolderOptions): Promise<string[]> {
  const { listS3 } = await import('../s3/index.js');
  const { signal } = options;
  const wildcard = prefix.search(/[*?]/);
  if (wildcard < 0)
    return choose(prefix, await listS3(prefix, { signal }), hasTensorSuffix, options);
  const wildcards: Record<string, string> = {
    '**/': '(?:.*/)?',
    '**': '.*',
    '*': '[^/]*',
    '?': '[^/]',
  };
  const source = prefix.replace(/\*\*\/?|[^\w/]/g, (token) => wildcards[token] ?? `\\${token}`);
  const pattern = new RegExp(`^${source}$`);
  const recursive = /\/|\*\*/.test(prefix.slice(wildcard));
  const urls = await listS3(prefix.slice(0, wildcard), { signal, recursive });
  return chooseMatches(
    prefix,
    urls.filter((url) => pattern.test(url)),
    options,
  );
}

/** A pattern that leaves the suffix open is held to tensor files, if it matches any. */
function chooseMatches(pattern: string, matches: string[], options: FolderOptions): string[] {
  const bySuffix = pattern.endsWith('*') && matches.some(hasTensorSuffix);
  const isFinished = (path: string): boolean => !/\.(partial|part|crdownload|tmp)$/.test(path);
  return choose(pattern, matches, bySuffix ? hasTensorSuffix : isFinished, options);
}

/** Our own unfinished outputs are hidden, as are the "._" files that macOS leaves on other disks. */
function isHidden(path: string): boolean {
  return basename(path).startsWith('.');
}

function choose(
  source: string,
  candidates: string[],
  isInput: (location: string) => boolean,
  options: FolderOptions,
): string[] {
  const chosen: string[] = [];
  const skipped: string[] = [];
  for (const location of inNumericOrder(candidates.filter((path) => !isHidden(path)))) {
    (isInput(location) ? chosen : skipped).push(location);
  }
  if (chosen.length > 0) {
    reportSkipped(source, skipped, options);
    return chosen;
  }
  const problem =
    skipped.length === 0
      ? 'gives no files. Check the name.'
      : `gives no input (${SUFFIX_LIST}), only ${listSome(skipped)}. Name the files, or give a glob for them.`;
  throw fileError('NO_INPUTS', source, problem, { skipped });
}

function reportSkipped(source: string, skipped: string[], { onWarning }: FolderOptions): void {
  if (skipped.length > 0) onWarning?.(`Skipped in ${source}: ${listSome(skipped)}.`);
}
