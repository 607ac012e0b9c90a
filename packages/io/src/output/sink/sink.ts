import type { TensorChunk, TensorSink } from '@tensorcat/core';
import { createCoverage, elementCount, invalidOption } from '@tensorcat/core/internal';
import { layoutFor, writerFor } from '../../formats/layout.js';
import { checkCopyOptions } from '../../stores/blocks.js';
import type { SinkOptions } from '../options.js';
import { destinationOf, locationOf, type Destination, type OutputTarget } from '../target.js';
import { endOf } from './boxes.js';
import { batchEncoder, recordingEncoder, type Encoder, type Outline } from './encoder.js';
import { layoutEncoder } from './layout-encoder.js';
import { createRouter, type Router } from './router.js';
import { formatFor, inTurns } from './turns.js';

function outlineOf(chunk: TensorChunk, whole: readonly number[] | undefined): Outline {
  const { dtype, knownShape } = chunk;
  if (whole) return { dtype, shape: whole, growing: 'none' };
  const shape = chunk.shape.map((_, dim) => Math.max(knownShape?.[dim] ?? 0, endOf(chunk, dim)));
  const axis = knownShape?.indexOf(null) ?? -1;
  return { dtype, shape, growing: axis < 0 ? 'unknown' : axis };
}

/** Chooses by the target, and by what the first chunk tells of the shape. */
async function openEncoder(
  destination: Destination,
  { dtype, shape, growing }: Outline,
  options: SinkOptions,
): Promise<Encoder> {
  const driver = writerFor(options);
  const keep = options.onAbort === 'keep';
  const row = { dtype, shape: shape.slice(1) };
  const inner = typeof growing === 'number' && growing > 0;
  // This also refuses a shape that the format cannot hold, before anything is opened.
  const { size } = layoutFor({ dtype, shape }, options);

  if (keep && (inner || (destination.store && !destination.record))) {
    const problem = inner
      ? `grows on axis 0, not on axis ${growing}`
      : `needs a file or a stream, not ${destination.name}`;
    throw invalidOption('onAbort', 'keep', `A recording ${problem}. Leave the option out.`);
  }
  const live = Boolean(driver.live) && !destination.store;
  // Chunks that tell nothing are taken for rows only where waiting would defeat the purpose.
  const byRows = growing === 0 || (live && growing === 'unknown') || keep;
  const framing = byRows ? driver.framing?.(row, options) : undefined;
  if (keep && destination.record) {
    const writer = await destination.record(framing!.head, framing!.tail([]), options);
    return recordingEncoder(writer, framing!, row.shape);
  }

  const final = growing === 'none';
  const writer = await destination.open({ ...options, keep, size: final ? size : undefined });
  const seekable = 'patch' in writer;
  if (framing && !seekable && framing.rowBytes > 0)
    return batchEncoder(writer, framing, row.shape, live);
  const interleaved = inner && elementCount(shape, 0, growing) > 1;
  return { ...layoutEncoder(writer, dtype, options), waits: !final && (interleaved || !seekable) };
}

/**
 * A sink that takes chunks in any order, and commits only a complete tensor. Nothing is opened
 * before the first data. After any failure it has cleaned up, and every call rejects.
 * @example
 * const sink = createTensorSink('columns.npy');
 * await sink.write({ ...tensor([[1], [2]]), offset: [0, 0] });
 * await sink.write({ ...tensor([[3], [4]]), offset: [0, 1], outputShape: [2, 2] });
 * await sink.close();
 */
export function createTensorSink(target: OutputTarget, given: SinkOptions = {}): TensorSink {
  checkCopyOptions(given);
  const format = formatFor(locationOf(target), given);
  const coverage = createCoverage();
  let encoder: Encoder | undefined;
  let router: Router | undefined;

  async function open(outline: Outline, signal: AbortSignal): Promise<Router> {
    const options = { ...given, format, signal };
    encoder = await openEncoder(await destinationOf(target), outline, options);
    return (router = createRouter(encoder, outline, options));
  }

  const sink = inTurns<TensorChunk>(target, given, {
    async write(chunk, signal) {
      for (const part of coverage.add(chunk)) {
        if (part.data.length === 0) continue;
        const whole = coverage.outputShape();
        await (router ?? (await open(outlineOf(part, whole), signal))).add(part, whole);
      }
    },
    async close(signal) {
      const spec = coverage.finish();
      await (router ?? (await open({ ...spec, growing: 'none' }, signal))).finish(spec);
      signal.throwIfAborted();
      await encoder!.writer.commit();
    },
    writer: () => encoder?.writer,
    release: async () => router?.close(),
  });
  return Object.assign(sink, { copies: true });
}
