// A stored member is read by range, in any order. The CRCs of adjacent ranges combine, so the
// member's own is checked, with no second pass, by the read that completes it.
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import { loadOnce, readBlocks } from '@tensorcat/core/internal';
import crc32 from 'crc-32';

const POLYNOMIAL = 0xedb88320;
/** Reads that leave more gaps than this are not tracked, and the member gets a pass of its own. */
const MOST_RUNS = 4096;

export interface Run {
  from: number;
  to: number;
  crc: number;
}

/** Several times faster than JavaScript. A browser has none. */
const zlibCrc = globalThis.process?.getBuiltinModule?.('node:zlib').crc32;

export function crcOf(bytes: Uint8Array, before = 0): number {
  if (bytes.length === 0) return before;
  return (zlibCrc ?? crc32.buf)(bytes, before) >>> 0;
}

/** Of two polynomials, modulo the CRC's. The top bit is the constant term. */
function product(a: number, b: number): number {
  let result = 0;
  for (; a !== 0; a <<= 1) {
    if (a < 0 || a >= 2 ** 31) result ^= b;
    b = b & 1 ? (b >>> 1) ^ POLYNOMIAL : b >>> 1;
  }
  return result;
}

function joined(first: Run, second: Run): Run {
  let { crc } = first;
  // Each byte that follows multiplies it by x^8.
  let power = 0x00800000;
  for (let bytes = second.to - second.from; bytes > 0; bytes = Math.floor(bytes / 2)) {
    if (bytes % 2 === 1) crc = product(power, crc);
    power = product(power, power);
  }
  return { from: first.from, to: second.to, crc: (crc ^ second.crc) >>> 0 };
}

/** `runs` are in order, and none touches another. */
function withRead(runs: Run[], offset: number, bytes: Uint8Array): Run[] {
  const end = offset + bytes.length;
  const first = runs.findLastIndex(({ to }) => to < offset) + 1;
  const touched = runs.slice(first).filter(({ from }) => from <= end);
  const start = Math.min(offset, touched[0]?.from ?? offset);
  let whole: Run = { from: start, to: start, crc: 0 };
  function extend(to: number): void {
    if (to <= whole.to) return;
    whole = { ...whole, to, crc: crcOf(bytes.subarray(whole.to - offset, to - offset), whole.crc) };
  }
  for (const run of touched) {
    extend(run.from);
    whole = joined(whole, run);
  }
  extend(end);
  return runs.toSpliced(first, touched.length, whole);
}

export function withCrcCheck(
  bytes: ByteSource,
  member: { crc: number; checked?: Run[] },
  damaged: () => Error,
): ByteSource {
  const readAll = loadOnce(async (options?: ReadOptions) => {
    let crc = 0;
    for await (const block of readBlocks(bytes, 0, bytes.size, { ...options, reuse: true })) {
      crc = crcOf(block, crc);
    }
    member.checked = [{ from: 0, to: bytes.size, crc }];
  });
  return {
    ...bytes,
    locate: undefined,
    async read(offset, into, options) {
      await bytes.read(offset, into, options);
      if ((member.checked?.length ?? 0) > MOST_RUNS) await readAll(options);
      member.checked = withRead(member.checked ?? [], offset, into);
      const { from, to, crc } = member.checked[0]!;
      if (to - from === bytes.size && crc !== member.crc) throw damaged();
    },
  };
}
