import {
  TensorcatError,
  type ByteSource,
  type ReadOptions,
  type TensorSpec,
} from '@tensorcat/core';
import { fileError, invalidFile } from '@tensorcat/core/internal';
import { selectColumn } from '../tensor/select.js';
import { logicalShape } from '../tensor/source.js';
import { createWalk } from '../tensor/walk.js';
import { arraysOf } from './arrays.js';
import { openContainer, type TableMessages } from './container.js';
import { rowOf } from '../tensor/write/column.js';
import { framingFor, type ArrowFraming } from '../tensor/write/framing.js';
import {
  isCutBatch,
  isCutBatchBehindMarker,
  isMarkerAt,
  isTight,
  messageAt,
  PREFIX_BYTES,
} from './tail.js';

/** Where the whole batches of a stream end, and what follows them. */
export interface StreamEnd {
  /** Where the last whole batch ends. */
  end: number;
  /** What follows `end`: the end marker, nothing, or part of a message. */
  ending: 'marker' | 'none' | 'cut';
  /**
   * Whether all that follows `end`, but for a marker, is part of one batch that was never finished.
   * Any other bytes there may hold rows that damage has hidden.
   */
  unfinished: boolean;
}

/** `shape` counts the rows of the whole batches. */
export interface ArrowStreamScan extends TensorSpec, StreamEnd {
  column: string;
  /** For further batches under the stream's own schema. */
  framing: Omit<ArrowFraming, 'head'>;
}

const CONVERT =
  'Convert it to a stream first, with tensorcat concat and an output that ends in .arrows.';

function refuse(bytes: ByteSource, why: string, remedy = CONVERT): Error {
  return fileError('UNSUPPORTED_FORMAT', bytes, `cannot be appended to: ${why}. ${remedy}`);
}

async function openStream(bytes: ByteSource, options: ReadOptions): Promise<TableMessages> {
  const table = await openContainer(bytes, options);
  if (table.format !== 'arrow-stream') throw refuse(bytes, 'it is not in the stream format');
  if (table.first!.legacy) throw refuse(bytes, 'it has the framing from before Arrow 0.15');
  return table;
}

/** `tight` says that no batch is longer than its buffers need. */
async function findEnd(
  bytes: ByteSource,
  table: TableMessages,
  options: ReadOptions,
  walk?: ReturnType<typeof createWalk>,
): Promise<StreamEnd & { tight: boolean; rows: number }> {
  let end = table.first!.end;
  let ending: StreamEnd['ending'] = 'marker';
  let tight = true;
  let rows = 0;
  try {
    const walking = { signal: options.signal, firstOnly: true, allowUnfinished: true };
    for await (const message of table.messages(walking)) {
      if (message.kind === 'batch') {
        rows += message.batch.rows;
        await walk?.add(message.cached, arraysOf(bytes, table.schema.fields, message.batch)[0]!);
      }
      tight &&= isTight(message);
      end = message.end;
    }
    if (end === bytes.size) ending = 'none';
    else if (end + PREFIX_BYTES > bytes.size) ending = 'cut';
  } catch (error) {
    if (!(error instanceof TensorcatError && error.code === 'TRUNCATED_FILE')) throw error;
    ending = 'cut';
  }
  if (ending === 'marker') {
    if (!(await isMarkerAt(bytes, end, options))) {
      throw invalidFile(bytes, `it has zeros at byte ${end}, where a message should start`);
    }
    const next = await messageAt(bytes, end + PREFIX_BYTES, options);
    if (next?.kind === 'schema') throw refuse(bytes, 'a second stream follows it');
  }
  const unfinished = tight && ending === 'cut' && (await isCutBatch(bytes, end, options));
  return { end, ending, unfinished, tight, rows };
}

/** Finds where batches can be appended to a stream with any columns. */
export async function scanTableStream(
  bytes: ByteSource,
  options: ReadOptions,
): Promise<StreamEnd & { rows: number }> {
  return findEnd(bytes, await openStream(bytes, options), options);
}

/** Finds where and how rows can be appended to a stream. */
export async function scanArrowStream(
  bytes: ByteSource,
  options: ReadOptions = {},
): Promise<ArrowStreamScan> {
  const table = await openStream(bytes, options);
  if (table.schema.fields.length > 1) {
    const remedy =
      'Append a table that has the same ones, fill the others with nulls by appending a file with `union: true`, or join without them with concat.';
    throw refuse(bytes, 'it has several columns', remedy);
  }
  const column = selectColumn(bytes, table.schema, undefined);
  if (
    column.bigEndian ||
    column.packing === 'bits' ||
    column.levels.some((level) => level.offsetBytes > 0 || level.permutation)
  ) {
    throw refuse(bytes, 'its column is not fixed-size lists of row-major, little-endian bytes');
  }
  const walk = createWalk(bytes, table.schema, column, options);
  const { tight, ...found } = await findEnd(bytes, table, options, walk);
  const spec = { dtype: column.dtype, shape: logicalShape(walk.whole()) };
  const framing = framingFor(table.schema.fields[0]!, rowOf(spec), { format: 'stream' });
  if (tight && found.ending === 'marker') {
    const headerBytes = framing.before(1).length;
    found.unfinished = await isCutBatchBehindMarker(bytes, found.end, headerBytes, options);
  }
  return { ...spec, ...found, column: column.name, framing };
}
