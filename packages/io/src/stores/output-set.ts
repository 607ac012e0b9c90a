// The steps of writing several outputs together, which a local run and the cluster share.
import { mkdir, rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { TensorcatError, type ByteSource } from '@tensorcat/core';
import { blocksOf, contextOf, forEachConcurrently, mapAhead } from '@tensorcat/core/internal';
import { ignoring, syncFolder } from './file/files.js';
import { parseLocation } from './location.js';
import {
  rangeCount,
  type BeginOptions,
  type FilledOutput,
  type OutputStore,
  type RangeOptions,
  type Receipt,
  type StagedOutput,
  type StoredOutput,
} from './output.js';
import { asWriteFailure, checkRoom, undoOnFailure } from './write-errors.js';

const STAGINGS_AT_ONCE = 16;
/** Ranges under way are lost in a crash, so together they stay within this. */
const MOST_BYTES_UNDER_WAY = 2 ** 27;

interface FillOptions extends RangeOptions {
  /** The receipts of the first ranges, which an earlier run wrote. */
  done?: readonly Receipt[];
  /** Called in the order of the ranges. */
  onReceipt?: (index: number, receipt: Receipt) => Promise<void>;
}

/** The `location` that the output has once it is staged. */
export function keyOf({ path, name }: StoredOutput): string {
  return path ?? name;
}

export function checkDistinct(outputs: readonly StoredOutput[]): void {
  const location = outputs
    .map(keyOf)
    .sort()
    .find((key, at, keys) => key === keys[at - 1]);
  if (location === undefined) return;
  const message = `Two outputs are both ${location}. Give each a name of its own.`;
  throw new TensorcatError('INVALID_OUTPUT', message, { location });
}

/** Makes the local folders that are missing, and removes them if `work` fails and leaves them empty. */
export function withFoldersOf<T>(locations: readonly string[], work: () => Promise<T>): Promise<T> {
  const files = locations.map((location) => parseLocation(location, 'output'));
  const folders = new Set(
    files.flatMap(({ store, key }) => (store === 'file' ? dirname(key) : [])),
  );
  const made: string[] = [];
  return undoOnFailure(
    async () => {
      for (const folder of folders) {
        const making = mkdir(folder).then(() => made.push(folder), ignoring('EEXIST'));
        await making.catch(asWriteFailure(folder));
      }
      for (const parent of new Set(made.map(dirname))) await syncFolder(parent);
      return work();
    },
    async () => {
      for (const folder of made.reverse()) await rmdir(folder).catch(() => undefined);
    },
  );
}

/** Claims every target, or none. The files of one folder must fit there together. */
export function stageSet(
  outputs: readonly (StoredOutput & { size?: number })[],
  options: BeginOptions,
): Promise<StagedOutput[]> {
  // The room for a set is known only once every target is cleared of what a killed run left.
  const skipRoomCheck = outputs.length > 1;
  const staged: StagedOutput[] = [];
  const folders = new Map<string, StoredOutput & { size: number }>();
  async function begin([at, output]: [number, (typeof outputs)[number]]): Promise<void> {
    const { name, store, size = 0 } = output;
    staged[at] = await store.begin(name, size, { ...options, skipRoomCheck });
    const folder = keyOf(output).replace(/[^/\\]*$/, '');
    folders.set(folder, { ...output, size: size + (folders.get(folder)?.size ?? 0) });
  }
  return undoOnFailure(
    async () => {
      await forEachConcurrently(outputs.entries(), STAGINGS_AT_ONCE, begin);
      for (const [folder, { name, store, size }] of skipRoomCheck ? folders : [])
        checkRoom(folder, size, (await store.inspect(name)).freeBytes);
      return staged;
    },
    async () => {
      for (const [at, { store }] of outputs.entries())
        if (staged[at]) await store.abort(staged[at]).catch(() => undefined);
    },
  );
}

/** Writes the ranges of a staged output in ascending order. */
export async function fillRanges(
  store: OutputStore,
  staged: StagedOutput,
  bytes: ByteSource,
  { done = [], onReceipt, memory = contextOf(bytes).memory.bytes, ...options }: FillOptions,
): Promise<FilledOutput> {
  const receipts = [...done];
  const fitting = Math.floor(Math.min(MOST_BYTES_UNDER_WAY, memory) / staged.rangeBytes);
  const atOnce = Math.max(1, Math.min(store.rangesAtOnce ?? 1, fitting));
  const share = Math.ceil(memory / atOnce);
  const written = mapAhead(
    blocksOf(done.length, rangeCount(staged), 1),
    atOnce,
    ({ offset: index }, signal) =>
      store.writeRange(staged, index, bytes, { ...options, memory: share, signal }),
    options.signal,
  );
  for await (const receipt of written) {
    await onReceipt?.(receipts.length, receipt);
    receipts.push(receipt);
  }
  options.signal?.throwIfAborted();
  return { staged, receipts };
}

/** Commits in the order given: all or none, in a store that can take a commit back. */
export async function commitSet(
  outputs: readonly (FilledOutput & { store: OutputStore })[],
): Promise<void> {
  for (const store of new Set(outputs.map((output) => output.store))) {
    const group = outputs.filter((output) => output.store === store);
    if (store.commitAll && outputs.length > 1) await store.commitAll(group);
    else for (const { staged, receipts } of group) await store.commit(staged, receipts);
  }
}
