/** The same `count` items of two pieces. */
export interface Overlap<T> {
  a: T;
  b: T;
  fromA: number;
  fromB: number;
  count: number;
  /** How many items came before these. */
  done: number;
}

/** Walks two sequences that are cut into different pieces, until either ends. */
export async function* overlaps<T>(
  left: AsyncIterable<T>,
  right: AsyncGenerator<T>,
  lengthOf: (piece: T) => number,
): AsyncGenerator<Overlap<T>> {
  let done = 0;
  let other: { piece: T; used: number } | undefined;
  try {
    for await (const a of left) {
      for (let fromA = 0; fromA < lengthOf(a);) {
        while (!other || other.used === lengthOf(other.piece)) {
          const next = await right.next();
          if (next.done) return;
          other = { piece: next.value, used: 0 };
        }
        const count = Math.min(lengthOf(a) - fromA, lengthOf(other.piece) - other.used);
        yield { a, b: other.piece, fromA, fromB: other.used, count, done };
        done += count;
        fromA += count;
        other.used += count;
      }
    }
  } finally {
    await right.return(undefined);
  }
}
