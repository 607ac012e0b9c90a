import type { ByteSource, ReadOptions } from '@tensorcat/core';
import { describeValue, invalidFile, readBytes, sliceBytes } from '@tensorcat/core/internal';
import { withCrcCheck } from './crc.js';
import type { Member } from './directory.js';
import { inflatedBytes, inflateStart } from './inflate.js';
import { LOCAL_HEADER, nameDecoder, numberAt } from './records.js';

export interface OpenedMember {
  /** For its header: a read costs as much as all that comes before it. */
  start: ByteSource;
  /** Its bytes from `offset` on. Close them, if they can be closed. */
  from(offset: number): ByteSource;
}

/** A member that is read to the last byte has its CRC checked. To open it again reads nothing. */
export async function openMember(
  file: ByteSource,
  member: Member,
  options?: ReadOptions,
): Promise<OpenedMember> {
  const { name, size, crc } = member;
  member.dataOffset ??= await findData(file, member, options);
  const stored = sliceBytes(file, member.dataOffset, member.storedSize);
  const damaged = (): Error => invalidFile(file, `${describeValue(name)} fails its CRC check`);
  if (!member.deflated) {
    // PyTorch can be told to compute no CRCs, and then writes zeros.
    const bytes = crc === 0 ? stored : withCrcCheck(stored, member, damaged);
    return { start: bytes, from: (offset) => sliceBytes(bytes, offset, size - offset) };
  }
  const deflated = { stored, member, damaged };
  const read: ByteSource['read'] = (at, into) => inflateStart(deflated, at, into, options?.signal);
  return { start: { name: file.name, size, read }, from: (at) => inflatedBytes(deflated, at) };
}

async function findData(
  file: ByteSource,
  { name, offset, storedSize, limit }: Member,
  options?: ReadOptions,
): Promise<number> {
  const mostLength = LOCAL_HEADER.bytes + new TextEncoder().encode(name).length;
  const header = await readBytes(file, offset, Math.min(mostLength, limit - offset), options);
  const nameEnd = LOCAL_HEADER.bytes + numberAt(header, 26, 2);
  const dataOffset = offset + nameEnd + numberAt(header, 28, 2);
  if (
    numberAt(header, 0, 4) !== LOCAL_HEADER.signature ||
    nameDecoder.decode(header.subarray(LOCAL_HEADER.bytes, nameEnd)) !== name ||
    dataOffset + storedSize > limit
  ) {
    throw invalidFile(file, `${describeValue(name)} is not where its zip directory says`);
  }
  return dataOffset;
}
