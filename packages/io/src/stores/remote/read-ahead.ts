// A request costs as much time as megabytes do. So many small reads of a remote object are served
// from a few large ones, made ahead of time. Each of those is an ordinary read of the store's
// source, which retries it and checks that it is of the same object.
import type { ByteSource, ReadHints } from '@tensorcat/core';
import { checkRange, contextOf, forEachConcurrently, readBytes } from '@tensorcat/core/internal';
import type { OpenBytesOptions } from '../store.js';
import { anyOf, unlessAborted } from '../waiting.js';
import { LEAST_BLOCK_BYTES, poolFor, type Block } from './block-pool.js';
import { createRunTracker } from './runs.js';

const BLOCK_BYTES = 2 ** 22;
const BLOCKS_AHEAD = 6;
const HEADERS_AHEAD = 16;
const READS_AT_ONCE = 8;
/** What the pool cannot keep comes twice if it is read through, which only short hops repay. */
const SHORT_HOP_BYTES = 2 ** 19;

interface Span {
  from: number;
  to: number;
}

/** Part of a read: in a block, or still to be fetched. */
interface Piece extends Span {
  block?: Block;
}

export function withReadAhead(source: ByteSource, opening: OpenBytesOptions): ByteSource {
  const { size } = source;
  const pool = poolFor(contextOf(opening));
  const blockBytes = Math.min(BLOCK_BYTES, Math.ceil(pool.capacity / 8));
  const noteRead = createRunTracker();
  /** In order, and none overlaps another. */
  const blocks: Block[] = [];
  let mostAhead = BLOCKS_AHEAD * blockBytes;
  let stop: AbortController | undefined;
  let reads = 0;

  function piecesOf(from: number, to: number): Piece[] {
    const pieces: Piece[] = [];
    let at = from;
    for (const block of blocks) {
      if (block.from >= to) break;
      if (block.to <= at) continue;
      if (block.from > at) pieces.push({ from: at, to: block.from });
      pieces.push({ from: Math.max(at, block.from), to: (at = Math.min(to, block.to)), block });
    }
    return at < to ? [...pieces, { from: at, to }] : pieces;
  }

  function forget(block: Block): void {
    pool.remove(block);
    if (blocks.includes(block)) blocks.splice(blocks.indexOf(block), 1);
  }

  function fetchBlock(from: number, to: number, isPlanned = false): void {
    if (!pool.makeRoom(to - from)) return;
    const { signal } = (stop ??= new AbortController());
    const bytes = readBytes(source, from, to - from, { signal });
    const block: Block = { from, to, bytes, isLoaded: false, usedTo: from, isPlanned, evict };
    function evict(): void {
      // The guess was wrong, or too many objects are read by turns.
      const isWasted = to - block.usedTo > Math.max(LEAST_BLOCK_BYTES, to - from) / 3;
      if (isWasted) mostAhead = Math.min(mostAhead, to - from) / 2;
      forget(block);
    }
    // A failure is told only to reads that wait for the block. Later ones ask again.
    bytes.then(
      () => (block.isLoaded = true),
      () => forget(block),
    );
    blocks.splice(blocks.findLastIndex((other) => other.from < from) + 1, 0, block);
    pool.add(block);
  }

  /** The blocks between them count as used, or they would be evicted before those already read. */
  function gapsIn(from: number, to: number): Piece[] {
    const pieces = piecesOf(from, Math.min(size, to));
    for (const { block } of pieces) if (block) pool.touch(block);
    return pieces.filter(({ block }) => !block);
  }

  function roomAhead(): number {
    return Math.floor(Math.min(mostAhead, (0.75 * pool.capacity) / pool.readers));
  }

  function fetchPlanned(offset: number, upcoming: readonly Span[]): void {
    let room = roomAhead();
    const step = Math.max(LEAST_BLOCK_BYTES, Math.min(blockBytes, room));
    for (const { from, to } of upcoming) {
      const end = offset + Math.min(to, from + room);
      // A long span goes in whole blocks, as the reads come near them.
      for (const gap of gapsIn(offset + from, offset + to)) {
        for (let at = gap.from; at < gap.to; at += step) {
          const blockEnd = Math.min(gap.to, at + step);
          if (blockEnd > end) return;
          fetchBlock(at, blockEnd, true);
        }
      }
      if ((room -= to - from) <= 0) return;
    }
  }

  /** A short block at the far end is fetched only with a miss, or each read would add a sliver. */
  function fetchThrough(from: number, to: number, wanted: number, start = from): void {
    const ahead = Math.min(wanted, roomAhead());
    if (ahead < Math.max(LEAST_BLOCK_BYTES, to - from)) return;
    const end = to + ahead;
    // Headers that were fetched one by one would cut this into as many requests.
    for (const { block } of piecesOf(start, end)) {
      if (block?.isPlanned && block.to - block.from < LEAST_BLOCK_BYTES) forget(block);
    }
    for (const gap of gapsIn(start, end)) {
      for (let at = gap.from; at < gap.to; at += blockBytes) {
        if (at >= to && gap.to === end && at + blockBytes > end) return;
        fetchBlock(at, Math.min(gap.to, at + blockBytes));
      }
    }
  }

  function fetchAhead(from: number, to: number, { hop, upcoming }: ReadHints): void {
    if (upcoming?.length) return fetchPlanned(from, upcoming);
    const readsThrough = opening.readsAll && hop?.isDense && hop.bytes <= SHORT_HOP_BYTES;
    // The first batch was passed over, to see what it holds.
    if (readsThrough) return fetchThrough(from, to, Infinity, from < blockBytes ? 0 : from);
    // A walk over the headers goes on to the end, whoever reads the values.
    if (opening.readsParts && !hop) return;
    const wanted = noteRead(from, to);
    const isPlanned = piecesOf(from, to).every(({ block }) => block?.isPlanned);
    if (wanted > 0 && !isPlanned) return fetchThrough(from, to, wanted);
    if (!hop) return;
    const count = Math.min(hop.repeats, HEADERS_AHEAD / pool.readers);
    for (let nth = 1; nth <= count; nth++) {
      const shift = nth * hop.bytes;
      for (const gap of gapsIn(from + shift, to + shift)) fetchBlock(gap.from, gap.to, true);
    }
  }

  async function readPiece(
    { from, to, block }: Piece,
    into: Uint8Array,
    signal?: AbortSignal,
  ): Promise<void> {
    if (!block) return source.read(from, into, { signal });
    // Other reads may be waiting for the same block, so an abort leaves it to load.
    const bytes = await (block.isLoaded ? block.bytes : unlessAborted(block.bytes, anyOf(signal)));
    into.set(bytes.subarray(from - block.from, to - block.from));
  }

  return {
    ...source,
    async read(offset, into, hints: ReadHints = {}) {
      const { signal } = hints;
      signal?.throwIfAborted();
      checkRange(source, size, offset, into.length);
      const end = offset + into.length;
      if (reads++ === 0) pool.readers++;
      try {
        fetchAhead(offset, end, hints);
        const pieces = piecesOf(offset, end);
        for (const { block } of pieces) {
          if (!block) continue;
          // What a walk hops over was not fetched by mistake.
          block.usedTo = Math.max(block.usedTo, end + (hints.hop?.bytes ?? 0));
          pool.touch(block);
        }
        await forEachConcurrently(joinGaps(pieces), READS_AT_ONCE, (piece) =>
          readPiece(piece, into.subarray(piece.from - offset, piece.to - offset), signal),
        );
      } finally {
        if (--reads === 0) pool.readers--;
      }
    },
    async close() {
      // Reads that are under way still need their blocks.
      if (reads === 0) stop?.abort();
      stop = undefined;
      [...blocks].forEach(forget);
      await source.close?.();
    },
  };
}

/** To fetch the blocks between many gaps again costs less than a request for each gap. */
function joinGaps(pieces: Piece[]): Piece[] {
  const gaps = pieces.filter(({ block }) => !block);
  if (gaps.length <= 2) return pieces;
  const joined = { from: gaps[0]!.from, to: gaps.at(-1)!.to };
  return [joined, ...pieces.filter(({ from, to }) => to <= joined.from || from >= joined.to)];
}
