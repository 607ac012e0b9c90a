import type { ByteSource } from '@tensorcat/core';

/** What is open, the latest last. */
export type Held = Pick<ByteSource, 'close'>[];

export async function closeAll(held: Held): Promise<void> {
  for (const one of held.toReversed()) await one.close?.();
}
