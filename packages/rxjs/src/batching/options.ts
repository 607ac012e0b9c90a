import { DTYPES, type DType, type Tensor } from '@tensorcat/core';
import {
  checkChoice,
  checkCount,
  checkKnownOptions,
  invalidOption,
} from '@tensorcat/core/internal';
import type { BufferOptions } from '../pacing/cap.js';
import { checkDelay, LONGEST_TIMER_MS, type DelayOptions } from '../pacing/deadline.js';
import type { DeclaredAxes } from './axes.js';

export const DEFAULT_DELAY_MS = 5;

type Filler = number | bigint | boolean;

/** How the named axes of the inputs are padded. */
export interface PadOptions<M extends string = string> {
  /** What fills a short request. With several padded inputs, give a record by name. Default 0. */
  value?: Filler | Readonly<Record<string, Filler>>;
  /** Where the padding goes. `'start'` is left padding. Default `'end'`. */
  side?: 'start' | 'end';
  /** Rounds the padded lengths up, so that the model sees fewer shapes. */
  multipleOf?: number;
  /**
   * Adds a tensor of this name to the batch, with 1 for data and 0 for padding. Its dimensions are
   * the batch axis and the padded ones, which all padded inputs must share.
   */
  mask?: M;
  /** Default `'int64'`, as models from Hugging Face take it. */
  maskDType?: DType;
}

/** What `run` is told about a batch `B`. */
export interface BatchInfo<B = Tensor | Record<string, Tensor>> {
  /** Each request's extent on the batch axis. */
  sizes: number[];
  /** Each request's extent before padding, on the first padded dimension; by name for records. */
  lengths: B extends Tensor ? number[] : { [Name in keyof B]: number[] };
  /** From 0 to `concurrency - 1`. No other batch has it, unless that one's signal has aborted. */
  replica: number;
  /** Aborts at `runTimeoutMs`, or when nobody waits for the answer any more. */
  signal: AbortSignal;
}

/** What `onBatch` hears after each call of `run`. */
export interface BatchReport extends Omit<BatchInfo, 'signal'> {
  /** The batch's extent on the batch axis. */
  size: number;
  /** In the batch, as `maxElements` counts them, and how many of those are padding. */
  elements: number;
  padding: number;
  runMs: number;
  ok: boolean;
  error?: unknown;
}

/** The options of `createBatcher` and `batchRequests`, whose requests are of type `T`. */
export interface BatchOptions<
  I extends DeclaredAxes = DeclaredAxes,
  O extends DeclaredAxes = DeclaredAxes,
  M extends string = string,
  T = unknown,
>
  extends DelayOptions, BufferOptions<T> {
  /** The axes of a request's tensors, such as `{ ids: ['batch', 'length'] }`. */
  inputs: I;
  /** The axes of the answer's tensors. Only these are handed out. */
  outputs: O;
  /** The most items in a batch. Default 32. */
  maxSize?: number;
  /** The most elements in all the tensors of a batch, with the padding but without `pad.mask`. */
  maxElements?: number;
  pad?: PadOptions<M>;
  /**
   * When `run` fails, each half of the batch runs again, until the cause fails alone. With `false`
   * all requests of the batch fail with `BATCH_FAILED`, and only `onBatch` hears the cause.
   */
  isolateFailures?: boolean;
  /** How many batches may run at once. Default 1. */
  concurrency?: number;
  /** A `run` that takes longer is aborted, and its requests fail with `RUN_TIMEOUT`. */
  runTimeoutMs?: number;
  /** For metrics. What it throws fails the batch. */
  onBatch?: (report: BatchReport) => void;
}

const PAD_OPTIONS = ['value', 'side', 'multipleOf', 'mask', 'maskDType'];
const BATCH_OPTIONS = [
  ...['inputs', 'outputs', 'maxSize', 'maxElements', 'pad', 'isolateFailures', 'concurrency'],
  ...['onBatch', 'maxDelayMs', 'scheduler', 'maxBufferBytes', 'overflow', 'onDrop', 'copy'],
  'runTimeoutMs',
];

function checkPad(pad: PadOptions = {}): void {
  if (typeof pad !== 'object' || pad === null) {
    throw invalidOption('pad', pad, "Give options such as { side: 'start' }, or leave it out.");
  }
  checkKnownOptions(pad, PAD_OPTIONS, 'pad.');
  const { value = 0, side = 'end', multipleOf = 1, mask = '', maskDType = 'int64' } = pad;
  checkChoice('pad.side', side, ['start', 'end']);
  checkCount('pad.multipleOf', multipleOf);
  checkChoice('pad.maskDType', maskDType, DTYPES);
  if (typeof mask !== 'string') throw invalidOption('pad.mask', mask, 'Give its name.');
  const fillers = typeof value === 'object' && value ? Object.values(value) : [value];
  if (!fillers.every((filler) => ['number', 'bigint', 'boolean'].includes(typeof filler))) {
    throw invalidOption('pad.value', value, 'Give a number, or a record of one for each name.');
  }
}

export function checkBatchOptions(run: unknown, options: BatchOptions, more: string[] = []): void {
  checkKnownOptions(options, [...BATCH_OPTIONS, ...more]);
  checkDelay('maxDelayMs', options.maxDelayMs);
  const { maxSize = 1, concurrency = 1, onBatch } = options;
  const { maxElements = Infinity, runTimeoutMs: ms = Infinity } = options;
  if (typeof run !== 'function') throw invalidOption('run', run, 'Pass a function.');
  if (onBatch !== undefined && typeof onBatch !== 'function') {
    throw invalidOption('onBatch', onBatch, 'Pass a function.');
  }
  checkCount('maxSize', maxSize);
  checkCount('concurrency', concurrency);
  if (maxElements !== Infinity) checkCount('maxElements', maxElements);
  if (ms !== Infinity && !(typeof ms === 'number' && ms > 0 && ms <= LONGEST_TIMER_MS)) {
    throw invalidOption('runTimeoutMs', ms, `Give 1 to ${LONGEST_TIMER_MS}, or Infinity.`);
  }
  checkPad(options.pad);
}
