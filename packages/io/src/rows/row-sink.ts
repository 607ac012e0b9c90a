import type { BatchEncoder, EncodeRowsOptions, RowWriter, Schema } from '@tensorcat/arrow/internal';
import type { Rows, RowSink } from '@tensorcat/core';
import { coalesceWrites, invalidOption } from '@tensorcat/core/internal';
import type { EncodeParquetOptions } from '@tensorcat/parquet';
import type { EncodeOptions, FormatDriver } from '../formats/driver.js';
import { writerFor } from '../formats/layout.js';
import type { SinkOptions } from '../output/options.js';
import { formatFor, inTurns } from '../output/sink/turns.js';
import { destinationOf, locationOf, type OutputTarget, type Recording } from '../output/target.js';
import type { ByteWriter } from '../stores/output.js';

const END_MARKER = Uint8Array.of(255, 255, 255, 255, 0, 0, 0, 0);

export interface RowSinkOptions
  extends Omit<SinkOptions & EncodeOptions, 'column' | 'metadata'>, EncodeRowsOptions {}

function tableWriterFor(location: string | undefined, options: RowSinkOptions): FormatDriver {
  const driver = writerFor({ ...options, format: formatFor(location, options) });
  if (!['arrow-file', 'arrow-stream', 'parquet'].includes(driver.name)) {
    throw invalidOption(
      'format',
      driver.name,
      'Rows need a table. Write .arrow, .arrows or .parquet.',
    );
  }
  const sizing = (['batchRows', 'batchBytes'] as const).find((name) => options[name] !== undefined);
  if (options.onAbort !== 'keep' || !sizing) return driver;
  const remedy = `A recording stores each piece as it comes, so leave out \`${sizing}\`. windowRows sizes the pieces.`;
  throw invalidOption('onAbort', 'keep', remedy);
}

async function createWriter(
  driver: FormatDriver,
  isFile: boolean,
  options: RowSinkOptions,
): Promise<RowWriter> {
  const { createIpcEncoder, createRowWriter } = await import('@tensorcat/arrow/internal');
  // Nobody reads a file before it is complete, so its first rows can wait for a wider type.
  const waitsFor = options.onAbort === 'keep' ? 'never' : isFile ? 'end' : 'types';
  if (driver.name !== 'parquet') {
    const format = driver.name === 'arrow-file' ? 'file' : 'stream';
    return createRowWriter({
      ...options,
      waitsFor,
      sharesDictionaries: format === 'file',
      createEncoder: (schema) => createIpcEncoder(schema, format, options),
    });
  }
  const { createParquetEncoder } = await import('@tensorcat/parquet/internal');
  const createEncoder = (schema: Schema): Promise<BatchEncoder> =>
    createParquetEncoder(schema, options as EncodeParquetOptions);
  // Parquet gathers its row groups itself.
  return createRowWriter({
    ...options,
    batchRows: undefined,
    batchBytes: undefined,
    waitsFor,
    createEncoder,
  });
}

/**
 * A sink of rows, to any format that holds a table. A file or an object appears whole or not at
 * all; but with `onAbort: 'keep'`, an Arrow stream has each piece once its `write` has resolved,
 * whatever happens to the process then.
 *
 * @example
 * rows.pipe(windowRows({ size: 30, maxDelayMs: 250 }), writeTo(createRowSink('take.arrows', { onAbort: 'keep' })));
 */
export function createRowSink(target: OutputTarget, options: RowSinkOptions = {}): RowSink {
  const location = locationOf(target);
  const driver = tableWriterFor(location, options);
  const keep = options.onAbort === 'keep';
  let writer: RowWriter | undefined;
  let output: ByteWriter | undefined;
  /** Set if the output is a file that grows in place. It writes the head and the end marker itself. */
  let recording: Recording | undefined;
  let startRecording: ((head: Uint8Array) => Promise<Recording>) | undefined;
  const coalesced = coalesceWrites((bytes) => output!.write(bytes));

  async function open(signal: AbortSignal): Promise<RowWriter> {
    const destination = await destinationOf(target);
    const opening = { ...options, keep, signal };
    if (keep && destination.record)
      startRecording = (head) => destination.record!(head, END_MARKER, opening);
    else if (keep && destination.store) {
      throw invalidOption(
        'onAbort',
        'keep',
        `A recording needs a file or a stream, not ${destination.name}. Leave the option out.`,
      );
    } else output = await destination.open(opening);
    return createWriter(driver, destination.store !== undefined, options);
  }

  async function send(
    chunks: AsyncIterable<Uint8Array>,
    signal: AbortSignal,
    isEnd = false,
  ): Promise<void> {
    for await (const bytes of chunks) {
      signal.throwIfAborted();
      if (!output) output = recording = await startRecording!(bytes);
      else if (!(recording && isEnd)) await coalesced.write(bytes);
    }
    await coalesced.flush();
  }

  const sink = inTurns<Rows>(target, options, {
    async write(rows, signal) {
      await send((writer ??= await open(signal)).write(rows), signal);
      await recording?.publish();
    },
    async close(signal) {
      await send((writer ??= await open(signal)).end(), signal, true);
      signal.throwIfAborted();
      await output!.commit();
    },
    writer: () => output,
    release: async () => writer?.close(),
  });
  return { ...sink, takes: 'rows' };
}
