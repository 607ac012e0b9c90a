// A zip archive ends with a directory of its members, and a record that says where that is.
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import {
  describeValue,
  fileError,
  invalidFile,
  limitExceeded,
  readBytes,
} from '@tensorcat/core/internal';
import { checkHeaderLength } from '../limits.js';
import type { Run } from './crc.js';
import {
  DEFLATED,
  DIRECTORY_HEADER,
  ENCRYPTED_FLAG,
  END,
  END_64,
  LOCAL_HEADER,
  LOCATOR_64,
  nameDecoder,
  numberAt,
  SEE_ZIP64,
  STORED,
  ZIP64_FIELD,
} from './records.js';

/** The end records, and the longest comment that may follow them. */
const TAIL_BYTES = END_64.bytes + LOCATOR_64.bytes + END.bytes + 2 ** 16;
const MAX_MEMBERS = 300_000;
const MAX_DIRECTORY_BYTES = 2 ** 26;
/** Deflate can do no better than this. */
const MAX_EXPANSION = 1032;

export interface Member {
  name: string;
  deflated: boolean;
  crc: number;
  size: number;
  storedSize: number;
  /** Where its local header starts. */
  offset: number;
  /** Where the next member, or the directory, starts. */
  limit: number;
  /** Known once it has been opened. */
  dataOffset?: number;
  /** What any of its openings have read. */
  checked?: Run[];
}

export interface Archive {
  /** By name, in the directory's order. Folders are left out. */
  members: Map<string, Member>;
  length: number;
}

interface DirectoryPlace {
  count: number;
  offset: number;
  size: number;
  archiveLength: number;
}

export async function readArchive(bytes: ByteSource, options: ReadOptions): Promise<Archive> {
  const { count, offset, size, archiveLength } = await findDirectory(bytes, options);
  if (count > MAX_MEMBERS) throw limitExceeded(bytes, `${count} members`, MAX_MEMBERS);
  checkHeaderLength(bytes.name, size, MAX_DIRECTORY_BYTES);
  const directory = await readBytes(bytes, offset, size, options);
  const all: Member[] = [];
  for (let at = 0; at < size;) {
    const [member, length] = parseMember(bytes, directory.subarray(at));
    // The count is what was checked against the limit.
    if (all.push(member) > count) break;
    at += length;
  }
  if (all.length !== count) {
    throw invalidFile(bytes, `its zip directory does not list ${count} members`);
  }
  setLimits(bytes, all, offset);

  const members = new Map<string, Member>();
  for (const member of all) {
    if (members.has(member.name)) {
      throw invalidFile(bytes, `it has two members named ${describeValue(member.name)}`);
    }
    if (!member.name.endsWith('/') || member.size > 0) members.set(member.name, member);
  }
  return { members, length: archiveLength };
}

async function findDirectory(bytes: ByteSource, options: ReadOptions): Promise<DirectoryPlace> {
  const start = Math.max(0, bytes.size - TAIL_BYTES);
  const tail = await readBytes(bytes, start, bytes.size - start, options);
  let sawEnd = false;
  for (let at = tail.length - END.bytes; at >= 0; at--) {
    if (numberAt(tail, at, 4) !== END.signature) continue;
    const archiveLength = start + at + END.bytes + numberAt(tail, at + 20, 2);
    if (archiveLength > bytes.size) continue;
    sawEnd = true;
    const at64 = at - LOCATOR_64.bytes - END_64.bytes;
    const isZip64 =
      numberAt(tail, at - LOCATOR_64.bytes, 4) === LOCATOR_64.signature &&
      numberAt(tail, at64, 4) === END_64.signature;
    const count = isZip64 ? numberAt(tail, at64 + 32, 8) : numberAt(tail, at + 10, 2);
    const size = isZip64 ? numberAt(tail, at64 + 40, 8) : numberAt(tail, at + 12, 4);
    const offset = isZip64 ? numberAt(tail, at64 + 48, 8) : numberAt(tail, at + 16, 4);
    // Otherwise these bytes are data, or the end of a second archive.
    if (offset + size === start + (isZip64 ? at64 : at)) {
      return { count, offset, size, archiveLength };
    }
  }
  if (sawEnd) {
    const problem = 'is damaged, or is several zip archives end to end.';
    const remedy = 'Copy it again, or give each archive as an input of its own.';
    throw fileError('INVALID_FILE', bytes, `${problem} ${remedy}`);
  }
  const problem = 'is truncated: it does not end with a zip directory. Copy or write it again.';
  throw fileError('TRUNCATED_FILE', bytes, problem);
}

function parseMember(file: ByteSource, header: Uint8Array): [member: Member, length: number] {
  const extraAt = DIRECTORY_HEADER.bytes + numberAt(header, 28, 2);
  const commentAt = extraAt + numberAt(header, 30, 2);
  const length = commentAt + numberAt(header, 32, 2);
  if (numberAt(header, 0, 4) !== DIRECTORY_HEADER.signature || length > header.length) {
    throw invalidFile(file, 'its zip directory cannot be read');
  }
  const name = nameDecoder.decode(header.subarray(DIRECTORY_HEADER.bytes, extraAt));
  const method = numberAt(header, 10, 2);
  const isEncrypted = numberAt(header, 8, 2) & ENCRYPTED_FLAG;
  if (isEncrypted || (method !== STORED && method !== DEFLATED)) {
    const how = isEncrypted ? 'encrypted' : `compressed by zip method ${method}`;
    const problem = `has ${describeValue(name)} ${how}. Zip it again, stored or deflated, with no password.`;
    throw fileError('UNSUPPORTED_FORMAT', file, problem);
  }
  const wide = zip64Values(header.subarray(extraAt, commentAt));
  const [size, storedSize, offset] = [24, 20, 42]
    .map((at) => numberAt(header, at, 4))
    .map((value) => (value === SEE_ZIP64 ? (wide.shift() ?? value) : value)) as [
    number,
    number,
    number,
  ];
  const deflated = method === DEFLATED;
  if (deflated ? size > storedSize * MAX_EXPANSION : size !== storedSize) {
    throw invalidFile(
      file,
      `${describeValue(name)} claims ${size} bytes from ${storedSize} stored`,
    );
  }
  const crc = numberAt(header, 16, 4);
  return [{ name, deflated, crc, size, storedSize, offset, limit: 0 }, length];
}

function zip64Values(extra: Uint8Array): number[] {
  for (let at = 0; at < extra.length; at += 4 + numberAt(extra, at + 2, 2)) {
    if (numberAt(extra, at, 2) !== ZIP64_FIELD) continue;
    const length = Math.min(3, Math.floor(numberAt(extra, at + 2, 2) / 8));
    return Array.from({ length }, (_, index) => numberAt(extra, at + 4 + 8 * index, 8));
  }
  return [];
}

/** Members that share their bytes could inflate to any size. */
function setLimits(file: ByteSource, members: Member[], directoryOffset: number): void {
  let limit = directoryOffset;
  for (const member of members.toSorted((a, b) => b.offset - a.offset)) {
    if (member.offset + LOCAL_HEADER.bytes + member.storedSize > limit) {
      throw invalidFile(file, `${describeValue(member.name)} overlaps what follows it`);
    }
    member.limit = limit;
    limit = member.offset;
  }
}
