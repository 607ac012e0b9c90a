// An .npz file is a zip archive of .npy files.
import { isTensorcatError, type ByteSource, type Entry, type TensorSource } from '@tensorcat/core';
import {
  describeValue,
  fileError,
  forEachConcurrently,
  invalidFile,
  limitExceeded,
  readBytes,
  withFields,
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
import { openMember } from '../zip/member.js';

const HEADERS_AT_ONCE = 16;
const MOST_HEADERS = 100_000;

export async function openNpz(
  { bytes }: FormatFile,
  { as, selected, signal }: DecodeOptions,
): Promise<DecodedDataset> {
  const { members, length } = await readArchive(bytes, { signal });
  // Each header is a read, so only those of the selected members are read, where there are such.
  const isSelected = selected?.every((key) => members.has(key) || members.has(`${key}.npy`));
  const wanted = isSelected ? new Set(selected) : undefined;
  if (!wanted && members.size > MOST_HEADERS) {
    const remedy = 'Select the arrays that you want, or save them in several files.';
    throw limitExceeded(bytes, `${members.size} arrays`, MOST_HEADERS, remedy);
  }

  async function open(member: Member, key: string, known?: StoredTensor): Promise<TensorSource> {
    const header = known ?? (await readHeader(bytes, member, key, signal));
    const data = (await openMember(bytes, member, { signal })).from(header.dataOffset);
    const source = storedSource(data, { ...header, dataOffset: 0 }, as);
    const origin = data.origin && { ...data.origin, part: key };
    const close = (data.close ?? source.close) && (() => closeAll([data, source]));
    return withFields(source, { tensorName: key, origin, close });
  }

  async function entryOf(member: Member): Promise<CompoundEntry> {
    // As in NumPy, a member keeps its suffix if another has its name without one.
    const bare = member.name.replace(/\.npy$/, '');
    const name = members.has(bare) ? member.name : bare;
    const unread = { name, storedType: 'npy', open: () => open(member, name) };
    if (wanted?.has(name) === false) return unread;
    try {
      const header = await readHeader(bytes, member, name, signal);
      return { name, ...describeStored(header, as), open: () => open(member, name, header) };
    } catch (error) {
      // Strings, say, which must not keep the other arrays from being read.
      if (!isTensorcatError(error, 'UNSUPPORTED_TYPE')) throw error;
      const openParts = async (): Promise<TensorSource> =>
        open(member, name, await readHeader(bytes, member, name, signal, parseCompoundDescr));
      return { ...unread, storedType: (error as { descr?: string }).descr ?? 'other', openParts };
    }
  }

  const entries = new Array<Entry>(members.size);
  const all = [...members.values()].entries();
  await forEachConcurrently(all, HEADERS_AT_ONCE, async ([at, member]) => {
    entries[at] = await entryOf(member);
  });
  return storedDataset('npz', bytes, length, entries);
}

async function readHeader(
  file: ByteSource,
  member: Member,
  key: string,
  signal?: AbortSignal,
  parseType?: typeof parseCompoundDescr,
): Promise<StoredTensor> {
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
  return header;
}
