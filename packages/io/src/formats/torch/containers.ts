// The two ways in which torch.save stores a pickle and the storages that it refers to.
import { elementSize, type ByteSource, type ReadOptions } from '@tensorcat/core';
import {
  describeValue,
  invalidFile,
  isCount,
  readBytes,
  sliceBytes,
} from '@tensorcat/core/internal';
import { checkHeaderLength, MAX_HEADER_BYTES } from '../limits.js';
import { readArchive, type Member } from '../zip/directory.js';
import { openMember } from '../zip/member.js';
import { nameOf, parsePickle, type Pickle, type Value } from './pickle.js';
import { elementTypeOf } from './tensor.js';

export interface Storage {
  size: number;
  /** Its bytes must then be closed. */
  deflated?: boolean;
  open(): Promise<ByteSource>;
}

export interface Container {
  root: Value;
  bigEndian: boolean;
  storages: Map<string, Storage>;
  /** In bytes. Another object may follow it. */
  length: number;
}

/** From PyTorch 1.6 on: a zip archive with FOLDER/data.pkl, and FOLDER/data/KEY for each storage. */
export async function readZipContainer(file: ByteSource, options: ReadOptions): Promise<Container> {
  const { members, length } = await readArchive(file, options);
  const folder = members.keys().next().value?.split('/')[0];

  const open = async (member: Member): Promise<ByteSource> =>
    (await openMember(file, member, options)).from(0);

  async function readRecord(name: string): Promise<Uint8Array | undefined> {
    const member = members.get(`${folder}/${name}`);
    if (!member) return undefined;
    checkHeaderLength(file.name, member.size, MAX_HEADER_BYTES);
    return readBytes(await open(member), 0, member.size, options);
  }

  const pickle = await readRecord('data.pkl');
  if (!pickle) throw invalidFile(file, 'it has no data.pkl');
  const order = new TextDecoder().decode(await readRecord('byteorder'));
  if (!['', 'little', 'big'].includes(order)) throw invalidFile(file, 'its byte order is unknown');
  const storages = new Map<string, Storage>();
  const prefix = `${folder}/data/`;
  for (const [name, member] of members) {
    if (!name.startsWith(prefix)) continue;
    const { size, deflated } = member;
    storages.set(name.slice(prefix.length), { size, deflated, open: open.bind(null, member) });
  }
  const { root } = parsePickle(file, pickle, { tensors: storages.size });
  return { root, bigEndian: order === 'big', storages, length };
}

const FIRST_READ_BYTES = 2 ** 18;
const COUNT_BYTES = 8;
/** Of the storages that no dtype matches. Each must be measured to find the next. */
const OTHER_ELEMENT_BYTES = new Map([
  ['torch.storage.UntypedStorage', 1],
  ['torch.QInt8Storage', 1],
  ['torch.QUInt8Storage', 1],
  ['torch.QInt32Storage', 4],
  ['torch.ComplexDoubleStorage', 16],
]);

/**
 * Before 1.6: pickles of a magic number, a version, the system, the value and the storages' keys.
 * Each storage follows as its count of elements and then its data, always little-endian.
 */
export async function readLegacyContainer(
  file: ByteSource,
  options: ReadOptions,
): Promise<Container> {
  let at = 0;
  // Nothing says how long a pickle is, so more is read until it is whole.
  async function nextPickle(most = FIRST_READ_BYTES): Promise<Pickle> {
    const bytes = await readBytes(file, at, Math.min(most, file.size - at), options);
    try {
      const pickle = parsePickle(file, bytes);
      at += pickle.length;
      return pickle;
    } catch (error) {
      const isCut = (error as { code?: string }).code === 'TRUNCATED_FILE';
      if (!isCut || at + most >= file.size) throw error;
      checkHeaderLength(file.name, most + 1, MAX_HEADER_BYTES);
    }
    return nextPickle(Math.min(8 * most, MAX_HEADER_BYTES));
  }
  for (let skipped = 0; skipped < 3; skipped++) await nextPickle(1024);
  const { root, persistentIds } = await nextPickle();
  const keys = (await nextPickle()).root;
  if (!Array.isArray(keys)) throw invalidFile(file, 'it has no list of storages');

  const ids = new Map(persistentIds.filter(Array.isArray).map((id: Value[]) => [id[2], id]));
  const storages = new Map<string, Storage>();
  for (const key of keys) {
    const [, type, , , count] = ids.get(key) ?? [];
    const dtype = elementTypeOf(nameOf(type))?.dtype;
    const itemBytes = dtype ? elementSize(dtype) : OTHER_ELEMENT_BYTES.get(nameOf(type));
    const damaged = (): Error =>
      invalidFile(file, `its storage ${describeValue(key)} has no valid type or size`);
    if (typeof key !== 'string' || !itemBytes || !isCount(count)) throw damaged();
    const [start, size] = [at, count * itemBytes];
    async function open(): Promise<ByteSource> {
      const { buffer } = await readBytes(file, start, COUNT_BYTES, options);
      if (Number(new DataView(buffer).getBigUint64(0, true)) !== count) throw damaged();
      return sliceBytes(file, start + COUNT_BYTES, size);
    }
    storages.set(key, { size, open });
    at += COUNT_BYTES + size;
  }
  return { root, bigEndian: false, storages, length: at };
}
