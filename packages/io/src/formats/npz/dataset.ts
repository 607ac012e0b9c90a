// An .npz file is a zip archive of .npy files.
import { TensorcatError, type ByteSource, type Entry, type TensorSource } from '@tensorcat/core';
import {
  describeValue,
  fileError,
  forEachConcurrently,
  invalidFile,
  limitExceeded,
  loadOnce,
  readBytes,
} from '@tensorcat/core/internal';
import type { DecodedDataset, DecodeOptions, FormatFile } from '../driver.js';
import type { CompoundEntry } from '../raw-entry.js';
import { readHead } from '../head.js';
import { closeAll } from '../held.js';
import { NPY_MAGIC, parseCompoundDescr, readNpyHeader } from '../npy/npy-header.js';
import {
  describeStored,
  endOfData,
  storedDataset,
  storedSource,
  type StoredTensor,
} from '../stored.js';
import { readArchive, type Member } from '../zip/directory.js';
import { openMember, type OpenedMember } from '../zip/member.js';

const HEADERS_AT_ONCE = 16;
const MOST_HEADERS = 100_000;

export async function openNpz(
  { bytes }: FormatFile,
  options: DecodeOptions,
): Promise<DecodedDataset> {
  const { members, length } = await readArchive(bytes, options);
  const { selected } = options;
  // Each header is a read, so only those of the selected members are read, where there are such.
  const isSelected = selected?.every((key) => members.has(key) || members.has(`${key}.npy`));
  const wanted = isSelected ? new Set(selected) : undefined;
  if (!wanted && members.size > MOST_HEADERS) {
    const remedy = 'Select the arrays that you want, or save them in several files.';
    throw limitExceeded(bytes, `${members.size} arrays`, MOST_HEADERS, remedy);
  }
  const all = [...members.values()];
  const entries = new Array<Entry>(all.length);
  await forEachConcurrently(all.entries(), HEADERS_AT_ONCE, async ([at, member]) => {
    // As in NumPy, a member keeps its suffix if another has its name without one.
    const bare = member.name.replace(/\.npy$/, '');
    const key = members.has(bare) ? member.name : bare;
    entries[at] = await entryOf(bytes, member, key, wanted?.has(key) ?? true, options);
  });
  return storedDataset('npz', bytes, length, entries);
}

async function entryOf(
  file: ByteSource,
  member: Member,
  key: string,
  readsHeader: boolean,
  { as, signal }: DecodeOptions,
): Promise<CompoundEntry> {
  const load = loadOnce(() => readArray(file, member, key, signal));
  async function open(loading = load()): Promise<TensorSource> {
    const [opened, header] = await loading;
    const data = opened.from(header.dataOffset);
    const source = storedSource(data, { ...header, dataOffset: 0 }, as);
    const origin = data.origin && { ...data.origin, part: key };
    return { ...source, tensorName: key, origin, close: () => closeAll([data, source]) };
  }
  const entry = { name: key, storedType: 'npy', open: () => open() };
  if (!readsHeader) return entry;
  try {
    const [, header] = await load();
    return { ...entry, ...describeStored(header, as) };
  } catch (error) {
    // Strings, say, which must not keep the other arrays from being read.
    if (!(error instanceof TensorcatError) || error.code !== 'UNSUPPORTED_TYPE') throw error;
    const openParts = (): Promise<TensorSource> =>
      open(readArray(file, member, key, signal, parseCompoundDescr));
    return { ...entry, storedType: (error as { descr?: string }).descr ?? 'other', openParts };
  }
}

async function readArray(
  file: ByteSource,
  member: Member,
  key: string,
  signal?: AbortSignal,
  parseType?: typeof parseCompoundDescr,
): Promise<[OpenedMember, StoredTensor]> {
  const opened = await openMember(file, member, { signal });
  const start = { ...opened.start, name: `${file.name ?? 'The file'}#${key}` };
  const head = await readHead(start, { signal });
  const shown = describeValue(member.name);
  if (String.fromCharCode(...head.subarray(0, NPY_MAGIC.length)) !== NPY_MAGIC) {
    if (member.name.endsWith('.npy')) throw invalidFile(file, `${shown} is no .npy file`);
    throw fileError('UNSUPPORTED_TYPE', file, `holds ${shown}, which is no array. Select another.`);
  }
  const header = await readNpyHeader(start, head, parseType);
  if (endOfData(header) !== member.size) {
    const found = `${shown} has ${member.size} bytes, but its header needs ${endOfData(header)}`;
    throw invalidFile(file, found);
  }
  if (header.dataOffset === member.size) {
    // An empty array has no data whose reading would check the CRC of its header.
    const whole = opened.from(0);
    await readBytes(whole, 0, whole.size, { signal }).finally(() => whole.close?.());
  }
  return [opened, header];
}
