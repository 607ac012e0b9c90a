import type { TensorChunk, TensorSink } from '@tensorcat/core';
import { createCoverage } from '@tensorcat/core/internal';
import { checkCopyOptions } from '../../stores/blocks.js';
import type { SinkOptions } from '../options.js';
import { destinationOf, locationOf, type OutputTarget } from '../target.js';
import { endOf } from './boxes.js';
import { openEncoder, type Encoder, type Outline } from './encoder.js';
import { createRouter, type Router } from './router.js';
import { formatFor, inTurns } from './turns.js';

function outlineOf(chunk: TensorChunk, whole: readonly number[] | undefined): Outline {
  const { dtype, knownShape } = chunk;
  if (whole) return { dtype, shape: whole, growing: 'none' };
  const shape = chunk.shape.map((_, dim) => Math.max(knownShape?.[dim] ?? 0, endOf(chunk, dim)));
  const axis = knownShape?.indexOf(null) ?? -1;
  return { dtype, shape, growing: axis < 0 ? 'unknown' : axis };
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
