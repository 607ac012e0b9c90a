// Every byte of an expected output is a function of its position, so nothing has to be kept to
// check it. The bytes come from a random table, entered at a new place on each lap.
import { randomBytes } from '@tensorcat/fixtures';

/** A prime, so that no slip by a row or by a power of two lands on the same bytes. */
const LAP = 1_048_583;
const table = Buffer.concat(Array(2).fill(randomBytes(LAP, 1)));

export function fillPattern(position: number, into: Uint8Array): void {
  for (let done = 0; done < into.length;) {
    const lap = Math.floor((position + done) / LAP);
    const along = (position + done) % LAP;
    const from = (along + lap * 7919) % LAP;
    done += table.copy(into, done, from, from + LAP - along);
  }
}

/** The position of the first byte that is wrong, if any is. */
export async function firstWrongByte(
  size: number,
  read: (position: number, into: Buffer) => unknown,
): Promise<number | undefined> {
  const [found, expected] = [Buffer.alloc(2 ** 22), Buffer.alloc(2 ** 22)];
  for (let position = 0; position < size; position += found.length) {
    const block = found.subarray(0, size - position);
    await read(position, block);
    fillPattern(position, expected);
    if (block.equals(expected.subarray(0, block.length))) continue;
    return position + block.findIndex((byte, at) => byte !== expected[at]);
  }
  return undefined;
}
