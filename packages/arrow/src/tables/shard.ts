import type { ByteSource } from '@tensorcat/core';
import { fileError } from '../errors.js';
import { openContainer, toByteSource, type Table } from '../ipc/container.js';
import type { WarningOptions } from '../options.js';
import { openColumn, type ArrowSource } from '../read/open.js';

export interface ArrowTableInput {
  bytes: ByteSource | Uint8Array;
  /** The tensor's column. */
  select?: string | number;
}

/** One input, with all its headers checked. */
export interface Shard extends Table {
  bytes: ByteSource;
  tensor: ArrowSource;
  otherColumns: string[];
}

export async function openShard(input: ArrowTableInput, options: WarningOptions): Promise<Shard> {
  const bytes = toByteSource(input?.bytes);
  const table = await openContainer(bytes, options);
  if (table.format === 'arrow-tensor-message') {
    const problem = 'is a Tensor message, which has no columns. Join it without keep (--keep).';
    throw fileError('UNSUPPORTED_FORMAT', bytes, problem);
  }
  const { signal, onWarning } = options;
  const [tensor] = await openColumn(
    bytes,
    table,
    { signal, onWarning, select: input.select },
    'whole',
  );
  return { ...table, bytes, tensor: tensor!, otherColumns: tensor!.otherColumns };
}
