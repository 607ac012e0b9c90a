import {
  TensorcatError,
  type ByteSource,
  type ReadOptions,
  type TensorSpec,
} from '@tensorcat/core';
import { selectColumn } from '../column/select.js';
import { logicalShape } from '../column/source.js';
import { createWalk } from '../column/walk.js';
import { fileError } from '../errors.js';
import { openContainer } from '../ipc/container.js';
import { readMessage } from '../ipc/message.js';
import { openWindow } from '../ipc/window.js';
import { rowOf } from './column.js';
import { framingFor, type ArrowFraming } from './framing.js';

/** `shape` counts the rows of the whole batches. */
export interface ArrowStreamScan extends TensorSpec {
  column: string;
  /** Where the last whole batch ends. */
  end: number;
  /** What follows `end`: the end marker, nothing, or part of a message. */
  ending: 'marker' | 'none' | 'cut';
  /** For further batches under the stream's own schema. */
  framing: Omit<ArrowFraming, 'head'>;
}

/** An append that was cut short leaves bytes after the end marker. Another stream there is data. */
async function streamFollows(
  bytes: ByteSource,
  end: number,
  options: ReadOptions,
): Promise<boolean> {
  const window = openWindow(bytes, options);
  window.position = end;
  await readMessage(window);
  const next = await readMessage(window).catch((error: unknown) => {
    if (error instanceof TensorcatError && error.code !== 'IO_ERROR') return 'none' as const;
    throw error;
  });
  return typeof next !== 'string' && next.kind === 'schema';
}

/** Finds where and how rows can be appended to a stream. */
export async function scanArrowStream(
  bytes: ByteSource,
  options: ReadOptions = {},
): Promise<ArrowStreamScan> {
  const refuse = (why: string): Error =>
    fileError(
      'UNSUPPORTED_FORMAT',
      bytes,
      `cannot be appended to: ${why}. Convert it to a stream first, with tensorcat concat and an output that ends in .arrows.`,
    );
  const table = await openContainer(bytes, options);
  if (table.format !== 'arrow-stream') throw refuse('it is not in the stream format');
  if (table.schema.fields.length > 1) throw refuse('it has several columns');
  if (table.first!.legacy) throw refuse('it has the framing from before Arrow 0.15');
  const column = selectColumn(bytes, table.schema, undefined);
  if (
    column.bigEndian ||
    column.packing === 'bits' ||
    column.levels.some((level) => level.offsetBytes > 0 || level.permutation)
  ) {
    throw refuse('its column is not fixed-size lists of row-major, little-endian bytes');
  }
  const walk = createWalk(bytes, table.schema, column, options);
  let end = table.first!.end;
  let ending: ArrowStreamScan['ending'] = 'marker';
  try {
    for await (const message of table.messages({ signal: options.signal })) {
      if (message.kind === 'batch') await walk.add(message.near, message.batch);
      end = message.end;
    }
    if (end === bytes.size) ending = 'none';
    else if (await streamFollows(bytes, end, options)) throw refuse('a second stream follows it');
  } catch (error) {
    if (!(error instanceof TensorcatError && error.code === 'TRUNCATED_FILE')) throw error;
    ending = 'cut';
  }
  const spec = { dtype: column.dtype, shape: logicalShape(walk.whole()) };
  const framing = framingFor(table.schema.fields[0]!, rowOf(spec), { format: 'stream' });
  return { ...spec, column: column.name, end, ending, framing };
}
