// `concatSources`, with the joining of each range done by a backend.
import {
  byteSize,
  concatSources,
  readTensor,
  toSource,
  type Backend,
  type BackendOptions,
  type ConcatSource,
  type DType,
  type RanOn,
  type ReadOptions,
  type Tensor,
  type TensorSource,
} from '@tensorcat/core';
import {
  bytesOf,
  checkCount,
  checkRead,
  createRangeMap,
  forEachConcurrently,
  inputRanges,
  loadOnce,
  readPortions,
  tilesOf,
  withStaging,
  type RangeMap,
  type Tile,
} from '@tensorcat/core/internal';
import { ranOnCpu } from './cpu.js';
import { refusal } from './reasons.js';
import type { Route, SelectedBackend } from './select.js';

const DEFAULT_TILE_BYTES = 2 ** 23;
const READS_AT_ONCE = 8;

export interface LazyOptions extends BackendOptions {
  /** The most that goes to the backend in one call. Default 8 MiB. */
  tileBytes?: number;
}

export interface BackendSource<D extends DType = DType> extends ConcatSource<D> {
  /** Each place where the ranges read so far were joined. A fallback in mid-run adds a second. */
  ranOn: RanOn[];
}

function routeFor(
  backend: Backend | SelectedBackend,
  inputs: readonly TensorSource[],
  options: BackendOptions,
): Route {
  if ('route' in backend) return backend.route(inputs, options);
  const reasons = backend.check(inputs, options);
  if (reasons.length > 0) throw refusal(backend.name, reasons);
  return (work) => work(backend);
}

/** A tile is a concatenation of byte matrices, whatever the dtype and rank of the inputs. */
function joinTile(
  backend: Backend,
  { sources, map }: { sources: readonly TensorSource[]; map: RangeMap },
  { offset, length, rows }: Tile,
  options?: ReadOptions,
): Promise<Tensor & { ranOn: RanOn }> {
  return withStaging(length, async (staging) => {
    const ranges = inputRanges(map, offset, length);
    const portions = await readPortions(sources, ranges, staging, options);
    const matrices = portions.map((data): Tensor => ({
      dtype: 'uint8',
      shape: [rows, data.length / rows],
      data,
    }));
    return backend.concat(matrices, { axis: 1, limits: false, signal: options?.signal });
  });
}

async function joinWhole(
  backend: Backend,
  sources: readonly TensorSource[],
  options: BackendOptions,
): Promise<Tensor & { ranOn: RanOn }> {
  const tensors: Tensor[] = [];
  await forEachConcurrently(sources.keys(), READS_AT_ONCE, async (index) => {
    tensors[index] = await readTensor(sources[index]!, options);
  });
  return backend.concat(tensors, options);
}

/**
 * Joins lazily on a backend, a tile at a time. A backend that takes only whole plans is given all
 * inputs at the first read, and its result is then held in memory.
 */
export function concatSourcesOn<D extends DType>(
  backend: Backend,
  inputs: readonly (Tensor<D> | TensorSource<D>)[],
  { tileBytes = DEFAULT_TILE_BYTES, ...options }: LazyOptions = {},
): BackendSource<D> {
  checkCount('tileBytes', tileBytes);
  const onCpu = concatSources(inputs, options);
  const sources = inputs.map((input, index) => toSource(input, index));
  const map = createRangeMap(onCpu.plan);
  const route = routeFor(backend, sources, options);
  const ranOn: RanOn[] = [];
  const note = (place: RanOn): void => {
    const same = (known: RanOn): boolean =>
      known.backend === place.backend && known.device === place.device;
    if (!ranOn.some(same)) ranOn.push(place);
  };
  let whole: ((read: ReadOptions) => ReturnType<typeof joinWhole>) | undefined;

  async function readOn(
    chosen: Backend,
    byteOffset: number,
    into: Uint8Array,
    readOptions?: ReadOptions,
  ): Promise<void> {
    if (chosen.name === 'cpu') {
      await onCpu.read(byteOffset, into, readOptions);
      return note(ranOnCpu());
    }
    if (chosen.wholePlansOnly) {
      whole ??= loadOnce((read) => joinWhole(chosen, sources, { ...options, ...read }));
      const result = await whole({ signal: options.signal ?? readOptions?.signal });
      into.set(bytesOf(result.data, byteOffset, into.length));
      return note(result.ranOn);
    }
    for (const tile of tilesOf(map, byteOffset, into.length, tileBytes)) {
      const result = await joinTile(chosen, { sources, map }, tile, readOptions);
      into.set(bytesOf(result.data), tile.offset - byteOffset);
      note(result.ranOn);
    }
  }

  return {
    ...onCpu,
    ranOn,
    // A store that copied ranges by itself would pass the backend by.
    locate: undefined,
    async read(byteOffset, into, readOptions) {
      options.signal?.throwIfAborted();
      readOptions?.signal?.throwIfAborted();
      checkRead({ name: 'the concatenation' }, byteSize(onCpu), byteOffset, into);
      if (into.length > 0) await route((chosen) => readOn(chosen, byteOffset, into, readOptions));
    },
  };
}
