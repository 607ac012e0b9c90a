// Chooses how a sink encodes, from its target and from what the first chunk tells of the shape.
import { elementCount, invalidOption } from '@tensorcat/core/internal';
import { layoutFor, writerFor } from '../../formats/layout.js';
import { undoOnFailure } from '../../stores/write-errors.js';
import type { SinkOptions } from '../options.js';
import type { Destination } from '../target.js';
import { batchEncoder, recordingEncoder } from './batch-encoder.js';
import { layoutEncoder } from './layout-encoder.js';
import type { Outline, Output } from './types.js';

export async function openOutput(
  destination: Destination,
  { dtype, shape, growing }: Outline,
  options: SinkOptions,
): Promise<Output> {
  const driver = writerFor(options);
  const keep = options.onAbort === 'keep';
  const rowShape = shape.slice(1);
  const inner = typeof growing === 'number' && growing > 0;
  // This also refuses a shape that the format cannot hold, before anything is opened.
  const { size } = layoutFor({ dtype, shape }, options);

  if (keep && (inner || (destination.store && !destination.record))) {
    const problem = inner
      ? `grows on axis 0, not on axis ${growing}`
      : `needs a file or a stream, not ${destination.name}`;
    throw invalidOption('onAbort', 'keep', `A recording ${problem}. Leave the option out.`);
  }
  if (keep && destination.record) {
    const framing = driver.framing!({ dtype, shape: rowShape }, options);
    const { force, durable, signal } = options;
    const writer = await destination.record(framing.head, framing.tail([]), {
      force,
      durable,
      signal,
    });
    const encoder = recordingEncoder(writer, framing, rowShape);
    return { writer, encoder, waits: false, recording: true };
  }

  const final = growing === 'none';
  const writer = await destination.open({ ...options, keep, size: final ? size : undefined });
  const seekable = 'patch' in writer;
  const live = Boolean(driver.live) && !destination.store;
  // Chunks that tell nothing are taken for rows only where waiting would defeat the purpose.
  const byRows = growing === 0 || (live && growing === 'unknown') || keep;
  if (driver.framing && byRows && !seekable && elementCount(rowShape) > 0) {
    const encoder = await undoOnFailure(
      () =>
        batchEncoder(writer, driver.framing!({ dtype, shape: rowShape }, options), rowShape, live),
      writer.abort,
    );
    return { writer, encoder, waits: false };
  }
  const interleaved = inner && elementCount(shape, 0, growing) > 1;
  const waits = !final && (interleaved || !seekable);
  return { writer, encoder: layoutEncoder(writer, dtype, options), waits };
}
