// xxHash32 with seed 0, which LZ4 frames use for their checksums.
import { viewOf } from '../ipc/checked-buffer.js';

const P1 = 0x9e3779b1 | 0;
const P2 = 0x85ebca77 | 0;
const P3 = 0xc2b2ae3d | 0;
const P4 = 0x27d4eb2f;
const P5 = 0x165667b1;
const STRIPE_BYTES = 16;

interface Hash {
  lanes: Int32Array;
  /** The bytes after the last whole stripe. */
  rest: Uint8Array;
  length: number;
}

function rotate(value: number, bits: number): number {
  return (value << bits) | (value >>> (32 - bits));
}

function mix(lane: number, word: number): number {
  return Math.imul(rotate((lane + Math.imul(word, P2)) | 0, 13), P1);
}

function addStripes(lanes: Int32Array, view: DataView, from: number, to: number): void {
  let [a, b, c, d] = [lanes[0]!, lanes[1]!, lanes[2]!, lanes[3]!];
  for (let at = from; at < to; at += STRIPE_BYTES) {
    a = mix(a, view.getInt32(at, true));
    b = mix(b, view.getInt32(at + 4, true));
    c = mix(c, view.getInt32(at + 8, true));
    d = mix(d, view.getInt32(at + 12, true));
  }
  lanes.set([a, b, c, d]);
}

export function createHash(): Hash {
  return {
    lanes: Int32Array.of(P1 + P2, P2, 0, -P1),
    rest: new Uint8Array(STRIPE_BYTES),
    length: 0,
  };
}

export function updateHash(hash: Hash, bytes: Uint8Array): Hash {
  const held = hash.length % STRIPE_BYTES;
  const from = Math.min(bytes.length, (STRIPE_BYTES - held) % STRIPE_BYTES);
  const to = bytes.length - ((bytes.length - from) % STRIPE_BYTES);
  hash.rest.set(bytes.subarray(0, from), held);
  if (held + from === STRIPE_BYTES) addStripes(hash.lanes, viewOf(hash.rest), 0, STRIPE_BYTES);
  if (to > from) addStripes(hash.lanes, viewOf(bytes), from, to);
  hash.rest.set(bytes.subarray(to));
  hash.length += bytes.length;
  return hash;
}

export function digestOf({ lanes, rest, length }: Hash): number {
  const merged = [1, 7, 12, 18].reduce((sum, bits, lane) => sum + rotate(lanes[lane]!, bits), 0);
  let sum = ((length < STRIPE_BYTES ? P5 : merged) + (length % 2 ** 32)) | 0;
  const held = length % STRIPE_BYTES;
  let at = 0;
  for (; at + 4 <= held; at += 4) {
    const word = rest[at]! | (rest[at + 1]! << 8) | (rest[at + 2]! << 16) | (rest[at + 3]! << 24);
    sum = Math.imul(rotate((sum + Math.imul(word, P3)) | 0, 17), P4);
  }
  for (; at < held; at++) sum = Math.imul(rotate((sum + Math.imul(rest[at]!, P5)) | 0, 11), P1);
  sum = Math.imul(sum ^ (sum >>> 15), P2);
  sum = Math.imul(sum ^ (sum >>> 13), P3);
  return (sum ^ (sum >>> 16)) >>> 0;
}

export function hashOf(bytes: Uint8Array): number {
  return digestOf(updateHash(createHash(), bytes));
}
