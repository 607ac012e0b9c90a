import type { DType, NewChunk, Rows, Tensor } from '@tensorcat/core';
import { checkChoice, checkCount, checkInputCount, invalidOption } from '@tensorcat/core/internal';
import { isObservable, type Observable, type ObservedValueOf } from 'rxjs';
import { machineOperator } from '../pacing/runner.js';
import { checkChunkOptions } from './chunks.js';
import { checkDistinct, createZipper, type ZipConcatOptions } from './zipper.js';

type Streams<T> = readonly Observable<T>[] | Readonly<Record<string, Observable<T>>>;

/** The fields of all the members of a union. */
type Merged<R> = (R extends unknown ? (rows: R) => void : never) extends (rows: infer All) => void
  ? All
  : never;

/**
 * Joins streams side by side on `axis`, pairing them by position on `along` whatever the lengths
 * of their pieces. Give a record of streams to have their names in the messages.
 * @example
 * // Colour is [frames, 3, H, W], and depth [frames, 1, H, W].
 * const rgbd = zipConcat({ colour: colourFrames, depth: depthFrames }, { axis: 1, size: 8 });
 */
export function zipConcat<D extends DType = DType>(
  streams: Streams<Tensor<D>>,
  options: ZipConcatOptions,
): Observable<NewChunk<D>>;
/**
 * Joins streams of rows side by side. Tensors of one name are joined on `axis`. Other fields that
 * several streams have, such as ids, must be equal, and the first row that differs is an error.
 * @example
 * const wide = zipConcat({ text: fromPull(() => readRows('text.arrow')), image: rows }, { axis: 1 });
 */
export function zipConcat<S extends Streams<object>>(
  streams: S,
  options: ZipConcatOptions,
): Observable<Merged<ObservedValueOf<S extends readonly unknown[] ? S[number] : S[keyof S]>>>;
export function zipConcat(
  streams: Streams<Tensor | Rows>,
  options: ZipConcatOptions,
): Observable<unknown> {
  const { axis, along = 0, size = 1, onUneven = 'error', overflow = 'error' } = { ...options };
  if (axis === undefined) throw invalidOption('axis', axis, 'Give the axis to join on.');
  checkDistinct(axis, along);
  checkCount('size', size);
  checkChoice('onUneven', onUneven, ['error', 'truncate']);
  checkChoice('overflow', overflow, ['error', 'drop-oldest']);
  checkChunkOptions(options);
  const sources = Object.fromEntries(Object.entries(streams ?? {}));
  if (!Object.values(sources).every(isObservable))
    throw invalidOption('streams', streams, 'Give observables.');
  const names = Object.keys(sources).map((key) => `stream ${key}`);
  checkInputCount(names.length, options);
  const settings = { ...options, makesValues: true };
  const zip = machineOperator('zipConcat', settings, (run) => createZipper(names, options, run));
  return zip(sources);
}
