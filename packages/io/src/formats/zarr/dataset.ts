// A Zarr array is a dataset of one entry. A group has one for each array below it, named by its path.
import type { Entry, TensorSource } from '@tensorcat/core';
import {
  fileError,
  forEachConcurrently,
  invalidFile,
  limitExceeded,
} from '@tensorcat/core/internal';
import type { DecodedDataset, Folder, FormatFile } from '../driver.js';
import { isRecord, jsonAllowance, readJson, textsOf, type JsonAllowance } from '../json.js';
import { describeArray, meaningOf, type Document } from './metadata.js';

const MOST_NODES = 100_000;
const MOST_DEPTH = 32;
const OPENS_AT_ONCE = 8;

/** An array or a group. `path` is empty for the top one, and else ends in a slash. */
interface ZarrNode {
  path: string;
  marker: string;
  document: Document;
  attributes: unknown;
}

/** A folder, and how much more metadata may be read from it. */
type Group = Folder & { allowance: JsonAllowance };

export async function openZarr({ bytes, folder: given }: FormatFile): Promise<DecodedDataset> {
  const [, base, marker] = /^(.*?)(zarr\.json|\.zarray|\.zgroup)$/s.exec(bytes.name!)!;
  const name = base!.replace(/[/\\]$/, '') || '.';
  const folder = { ...given!, allowance: jsonAllowance() };
  const top = await nodeOf(folder, '', marker!, await readJson(bytes));
  const { nodes, undescribed } = isArray(top)
    ? { nodes: [top], undescribed: [] }
    : await nodesBelow(folder, top);
  const attributesAt = new Map(nodes.map(({ path, attributes }) => [path, attributes]));

  function entryOf({ path, marker, document, attributes }: ZarrNode): Entry {
    const array = describeArray(document, base + path + marker);
    const key = path.slice(0, -1);
    async function open(): Promise<TensorSource> {
      const { openArray } = await import('./array.js');
      const shown = key ? `${name}/${key}` : name;
      const source = openArray(array, { folder, path, marker, name: shown }, bytes);
      return { ...source, tensorName: key || undefined };
    }
    const { dtype, shape, storedType } = array;
    const { metadata = [], dimNames } = meaningOf(array, document, attributes);
    // A subgroup is no entry, so its attributes go with its arrays, as "../KEY".
    const above = key.split('/').slice(0, -1);
    const inherited = above.flatMap((_, at) => {
      const group = `${above.slice(0, at + 1).join('/')}/`;
      return textsOf(attributesAt.get(group), '../'.repeat(above.length - at));
    });
    return {
      name: key || 'tensor',
      storedType,
      spec: dtype && { dtype, shape },
      metadata: new Map([...metadata, ...inherited]),
      dimNames,
      open,
    };
  }

  return {
    format: 'zarr',
    name,
    entries: [
      ...nodes.filter(isArray).map(entryOf),
      ...undescribed.map((path) => undescribedEntry(name, path.slice(0, -1))),
    ],
    metadata: new Map(isArray(top) ? [] : textsOf(top.attributes)),
    close: async () => {},
  };
}

/** A folder with no metadata may be an array that was copied in part, so it is not skipped. */
function undescribedEntry(group: string, name: string): Entry {
  const problem = 'is in a Zarr group, but has no Zarr metadata. Copy it again, or remove it.';
  const open = (): Promise<never> =>
    Promise.reject(fileError('UNSUPPORTED_TYPE', `${group}/${name}`, problem));
  return { name, storedType: 'folder', open };
}

function isArray({ marker, document }: ZarrNode): boolean {
  return marker === '.zarray' || document.node_type === 'array';
}

async function readIfThere(folder: Group, path: string): Promise<unknown> {
  const bytes = await folder.openBytes(path);
  return bytes && readJson(bytes, folder.allowance).finally(() => bytes.close?.());
}

async function nodeOf(
  folder: Group,
  path: string,
  marker: string,
  document: unknown,
): Promise<ZarrNode> {
  const name = folder.name + path + marker;
  const version = marker === 'zarr.json' ? 3 : 2;
  if (!isRecord(document) || document.zarr_format !== version)
    throw invalidFile(name, `it does not have a zarr_format of ${version}`);
  if (version === 3 && document.node_type !== 'array' && document.node_type !== 'group')
    throw invalidFile(name, 'it is neither an array nor a group');
  const attributes =
    version === 3 ? document.attributes : await readIfThere(folder, `${path}.zattrs`);
  return { path, marker, document, attributes };
}

async function nodesBelow(
  folder: Group,
  top: ZarrNode,
): Promise<{ nodes: ZarrNode[]; undescribed: string[] }> {
  const markers = top.marker === 'zarr.json' ? ['zarr.json'] : ['.zarray', '.zgroup'];
  const consolidated = folder.subfolders ? undefined : await consolidatedPaths(folder, top);
  const nodes: ZarrNode[] = [];
  const undescribed: string[] = [];

  async function read(path: string): Promise<ZarrNode | undefined> {
    for (const marker of markers) {
      const document = await readIfThere(folder, path + marker);
      if (document !== undefined) return nodeOf(folder, path, marker, document);
    }
    undescribed.push(path);
  }

  let level = consolidated ?? (await folder.subfolders!(''));
  for (let depth = 1; level.length > 0; depth++) {
    const count = nodes.length + undescribed.length + level.length;
    if (count > MOST_NODES) throw limitExceeded(folder, `${count} arrays and groups`, MOST_NODES);
    if (depth > MOST_DEPTH) throw limitExceeded(folder, `groups ${depth} deep`, MOST_DEPTH);
    const below: string[][] = [];
    await forEachConcurrently(level, OPENS_AT_ONCE, async (path) => {
      const node = await read(path);
      if (node) nodes.push(node);
      if (node && !isArray(node) && !consolidated) below.push(await folder.subfolders!(path));
    });
    level = below.flat();
  }
  nodes.sort((a, b) => (a.path < b.path ? -1 : 1));
  return { nodes, undescribed: undescribed.filter((path) => !/(^|\/)(\.|__)/.test(path)).sort() };
}

/** Only the names are taken from it, since its copies of the metadata go stale. */
async function consolidatedPaths(folder: Group, top: ZarrNode): Promise<string[]> {
  const isV3 = top.marker === 'zarr.json';
  const summary = isV3
    ? top.document.consolidated_metadata
    : await readIfThere(folder, '.zmetadata');
  if (!isRecord(summary) || !isRecord(summary.metadata)) {
    const problem =
      "is a Zarr group whose arrays cannot be listed. Give an array's URL, or run zarr.consolidate_metadata on the group.";
    throw fileError('UNSUPPORTED_FORMAT', folder, problem);
  }
  const keys = Object.keys(summary.metadata);
  if (isV3) return keys.map((key) => `${key}/`);
  return keys.flatMap((key) => /^(.+\/)\.z(?:array|group)$/s.exec(key)?.[1] ?? []);
}
