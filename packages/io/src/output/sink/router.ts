// Sends a sink's chunks to the encoder for as long as they come in storage order, and from then on
// to the spool. Each element arrives once: the coverage tracker has seen to that.
import {
  byteSize,
  elementSize,
  TensorcatError,
  type Context,
  type RangeReader,
  type TensorChunk,
  type TensorSpec,
} from '@tensorcat/core';
import { boxesInRange, contextOf, formatShape, sourceFromBytes } from '@tensorcat/core/internal';
import { copyBlocks } from '../../stores/blocks.js';
import type { CopyOptions } from '../../stores/output.js';
import { assemble, type Tile } from './assemble.js';
import { endOf, runStart, staysInPlace } from './boxes.js';
import type { Encoder, Outline } from './encoder.js';
import { createSpool, windowsOf, type Spool } from './spool.js';

/** Stands in for data that is already in the output, and so is never used. */
const ALREADY_WRITTEN: RangeReader = { read: async () => undefined };

export interface Router {
  /** `whole` is the output's shape, once that is known. */
  add(chunk: TensorChunk, whole: readonly number[] | undefined): Promise<void>;
  /** Writes all that is left. The output is then ready to be committed. */
  finish(spec: TensorSpec): Promise<void>;
  close(): Promise<void>;
}

export function createRouter(
  encoder: Encoder,
  outline: Outline,
  options: CopyOptions & { context?: Context },
): Router {
  const { writer, waits } = encoder;
  const { dtype } = outline;
  const context = contextOf(options);
  const directory = 'folder' in writer ? writer.folder : undefined;
  // The encoder has been given the first `sent` elements of a tensor of shape `assumed`.
  let assumed = outline.shape;
  let sent = 0;
  let spool: Spool | undefined;

  function tooLate({ offset, shape }: TensorChunk): TensorcatError {
    return new TensorcatError(
      'INVALID_CHUNK',
      `The chunk of shape ${formatShape(shape)} at ${formatShape(offset)} does not continue the ` +
        `rows of shape ${formatShape(assumed.slice(1))} that have gone out. Send whole rows in ` +
        'order, set outputShape from the first chunk on, or write to a file without onAbort.',
      { offset, shape },
    );
  }

  async function keepsWhatWasSent(shape: readonly number[], final: boolean): Promise<boolean> {
    return (sent === 0 || staysInPlace(assumed, shape)) && (await encoder.reshape(shape, final));
  }

  /** The elements that have been sent, as tiles over `reader`, which holds them in order. */
  function sentTiles(reader: RangeReader): Tile[] {
    return Array.from(boxesInRange(assumed, 0, sent), (box) => {
      const at = runStart(box, assumed)! * elementSize(dtype);
      return { ...box, source: sourceFromBytes({ dtype, shape: box.shape }, reader, at) };
    });
  }

  async function add(chunk: TensorChunk, whole: readonly number[] | undefined): Promise<void> {
    const shape = whole ?? assumed.map((extent, dim) => Math.max(extent, endOf(chunk, dim)));
    const next = !spool && !waits && runStart(chunk, shape) === sent;
    if (next && (await keepsWhatWasSent(shape, whole !== undefined))) {
      assumed = shape;
      for (const bytes of windowsOf(chunk.data)) await encoder.write(bytes);
      sent += chunk.data.length;
      return;
    }
    const settled = !waits && !encoder.takeBack;
    if ('publish' in writer || (settled && !(await keepsWhatWasSent(shape, whole !== undefined)))) {
      throw tooLate(chunk);
    }
    await (spool ??= createSpool(dtype, context, directory)).add(chunk);
  }

  async function finish(spec: TensorSpec): Promise<void> {
    const saved = context.scratch.create(directory);
    let assembled: ReturnType<typeof assemble> | undefined;
    try {
      const kept = await keepsWhatWasSent(spec.shape, true);
      if (!kept) {
        await encoder.takeBack!(saved);
        await encoder.reshape(spec.shape, true);
      }
      const from = kept ? sent * elementSize(dtype) : 0;
      if (from < byteSize(spec)) {
        const spooled = (await spool?.tiles()) ?? [];
        const tiles = [...sentTiles(kept ? ALREADY_WRITTEN : saved), ...spooled];
        const memory = Math.ceil((options.memory ?? context.memory.bytes) / 2);
        assembled = assemble(tiles, { context, directory, memory });
        const write = (block: Uint8Array): Promise<void> => encoder.write(block);
        await copyBlocks(assembled.source, from, byteSize(spec), write, { ...options, memory });
      }
      await encoder.finish(spec.shape);
    } finally {
      await assembled?.close();
      await saved.close();
    }
  }

  return { add, finish, close: async () => spool?.close() };
}
