// Snappy, where the addon is missing. The format leaves the choice of matches open. This makes the
// addon's choices, so that a browser and Node write the same file.
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';

/** No match reaches from one block into another. */
const BLOCK_BYTES = 2 ** 16;
/** No match starts this near the end of a block. */
const MARGIN_BYTES = 15;

function writeLiteral(writer: ByteWriter, bytes: Uint8Array): void {
  const last = bytes.length - 1;
  if (last < 0) return;
  const tag = last < 60 ? [last << 2] : last < 256 ? [60 << 2, last] : [61 << 2, last, last >> 8];
  for (const byte of tag) writer.appendUint8(byte & 0xff);
  writer.appendBytes(bytes);
}

function writeCopy(writer: ByteWriter, distance: number, length: number): void {
  for (let rest = length, step; rest > 0; rest -= step) {
    // A copy has 4 to 64 bytes.
    step = rest >= 68 ? 64 : rest > 64 ? 60 : rest;
    const isShort = step < 12 && distance < 2048;
    writer.appendUint8(isShort ? (distance >> 8) * 32 + (step - 4) * 4 + 1 : (step - 1) * 4 + 2);
    writer.appendUint8(distance & 0xff);
    if (!isShort) writer.appendUint8(distance >> 8);
  }
}

function writeBlock(writer: ByteWriter, block: Uint8Array): void {
  const view = new DataView(block.buffer, block.byteOffset, block.length);
  const hashBits = Math.min(14, Math.max(8, Math.ceil(Math.log2(block.length))));
  const positions = new Uint16Array(2 ** hashBits);
  /** Records a position, and gives the earlier one at which the same four bytes were seen, or -1. */
  function visit(at: number): number {
    const word = view.getUint32(at, true);
    const hash = Math.imul(word, 0x1e35a7bd) >>> (32 - hashBits);
    const earlier = positions[hash]!;
    positions[hash] = at;
    return view.getUint32(earlier, true) === word ? earlier : -1;
  }

  const limit = block.length - MARGIN_BYTES;
  let written = 0;
  // The longer a search has found nothing, the larger its steps.
  for (let at = 1, searched = 32; at + (searched >> 5) <= limit;) {
    let earlier = visit(at);
    if (earlier < 0) {
      at += searched >> 5;
      searched += searched >> 5;
      continue;
    }
    writeLiteral(writer, block.subarray(written, at));
    while (earlier >= 0) {
      let length = 4;
      while (at + length < block.length && block[at + length] === block[earlier + length]) length++;
      writeCopy(writer, at - earlier, length);
      written = at += length;
      if (at >= limit) break;
      visit(at - 1);
      earlier = visit(at);
    }
    [at, searched] = [at + 1, 32];
  }
  writeLiteral(writer, block.subarray(written));
}

export function snappyCompress(bytes: Uint8Array): Uint8Array {
  const writer = new ByteWriter();
  writer.appendVarInt(bytes.length);
  for (let at = 0; at < bytes.length; at += BLOCK_BYTES)
    writeBlock(writer, bytes.subarray(at, at + BLOCK_BYTES));
  return writer.getBytes();
}
