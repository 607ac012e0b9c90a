import type { ByteSource, TensorSource } from '@tensorcat/core';
import { selectColumn } from '../column/select.js';
import { placedSource } from '../column/source.js';
import { openValues } from '../column/values.js';
import { createWalk, type Placement } from '../column/walk.js';
import { openContainer, toByteSource, type Table, type TensorMessages } from '../ipc/container.js';
import type { TensorHeader } from '../ipc/message.js';
import type { OpenArrowOptions } from '../options.js';
import { messageIndex, messageSource, noSuchMessage } from './tensor-message.js';

export type ArrowFormat = 'arrow-file' | 'arrow-stream' | 'arrow-tensor-message';

export interface ArrowSource extends TensorSource {
  format: ArrowFormat;
  /** The table's columns but for the one that was read. */
  otherColumns: string[];
  /** Frees decoders and scratch space. The bytes are left to whoever opened them. */
  close(): Promise<void>;
}

/** A table's column as `[rows, ...row shape]`, or a Tensor message. Values are read on demand. */
export async function openArrow(
  input: ByteSource | Uint8Array,
  options: OpenArrowOptions = {},
): Promise<ArrowSource> {
  const bytes = toByteSource(input);
  const container = await openContainer(bytes, options);
  const [source] =
    container.format === 'arrow-tensor-message'
      ? await openMessages(bytes, container, options, 'whole')
      : await openColumn(bytes, container, options, 'whole');
  return source!;
}

/** Each row of a column, which may be ragged, as a tensor of its own. Or each Tensor message. */
export async function openArrowRows(
  input: ByteSource | Uint8Array,
  options: OpenArrowOptions = {},
): Promise<ArrowSource[]> {
  const bytes = toByteSource(input);
  const container = await openContainer(bytes, options);
  return container.format === 'arrow-tensor-message'
    ? openMessages(bytes, container, options, 'rows')
    : openColumn(bytes, container, options, 'rows');
}

type Unit = 'whole' | 'rows';

function identify(
  source: TensorSource,
  { name, origin }: ByteSource,
  part: string,
  facts: Pick<ArrowSource, 'format' | 'otherColumns' | 'tensorName'>,
  release?: () => Promise<void>,
): ArrowSource {
  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    await source.close?.();
    await release?.();
  };
  return {
    ...source,
    ...facts,
    name,
    origin: origin && { ...origin, part },
    close: () => (closing ??= close()),
  };
}

async function openMessages(
  bytes: ByteSource,
  { format, messages }: TensorMessages,
  options: OpenArrowOptions,
  unit: Unit,
): Promise<ArrowSource[]> {
  const { select } = options;
  const wanted = select === undefined ? undefined : messageIndex(select);
  const headers: TensorHeader[] = [];
  const open = (header: TensorHeader, index: number): ArrowSource =>
    identify(messageSource(bytes, header), bytes, String(index), { format, otherColumns: [] });
  for await (const { tensor } of messages(options)) {
    if (headers.length === wanted) return [open(tensor, wanted)];
    headers.push(tensor);
  }
  if (select === undefined && (unit === 'rows' || headers.length === 1)) return headers.map(open);
  throw noSuchMessage(bytes, select, headers.length);
}

export async function openColumn(
  bytes: ByteSource,
  { format, schema, messages }: Table,
  options: OpenArrowOptions,
  unit: Unit,
): Promise<ArrowSource[]> {
  const column = selectColumn(bytes, schema, options.select);
  const walk = createWalk(bytes, schema, column, options);
  const placements: Placement[] = [];
  for await (const { kind, near, batch } of messages(options)) {
    if (kind !== 'batch') continue;
    if (unit === 'whole') await walk.add(near, batch);
    else for (const row of await walk.addRows(near, batch)) placements.push(row);
  }
  if (unit === 'whole') placements.push(walk.whole());
  const values = openValues(bytes, column, walk.runs);
  const otherColumns = schema.fields.map(({ name }) => name).toSpliced(column.index, 1);
  const facts = { format, otherColumns, tensorName: column.name };
  let users = placements.length;
  const release = async (): Promise<void> => (--users === 0 ? values.close() : undefined);
  return placements.map((placement, row) => {
    const part = unit === 'whole' ? column.name : `${column.name}[${row}]`;
    const source = identify(
      placedSource(column.dtype, values, placement),
      bytes,
      part,
      facts,
      release,
    );
    if (placement.unknownAxes.length > 0) source.unknownAxes = placement.unknownAxes;
    if (unit === 'rows') source.name = `${bytes.name ?? 'The Arrow data'} row ${row}`;
    return source;
  });
}
