// A file may hold several objects end to end: two np.save calls on one handle, or `cat a b`.
import { TensorcatError, type ByteSource } from '@tensorcat/core';
import {
  checkCount,
  fileError,
  loadOnce,
  readBytes,
  sliceBytes,
  withFields,
} from '@tensorcat/core/internal';
import type { StoredObject } from './decoded.js';
import type { DecodedDataset, DecodeOptions, FormatDriver, FormatFile } from './driver.js';
import { HEAD_BYTES } from '../stores/store.js';
import type { Held } from './held.js';
import { MAX_TENSORS } from './limits.js';
import { listFormats } from './registry.js';
import { detectFormat, sniffFormat } from './sniff.js';

/** Small objects are found many to a read, which may be an HTTP request. */
const READ_AHEAD_BYTES = 2 ** 16;
/** How far to each side of an object's end another is looked for, when stray bytes follow. */
const SEARCH_BYTES = 2 ** 18;
const WRAPPING_BYTES = 64;
const MOST_CANDIDATES = 1000;

export interface FoundObject {
  index: number;
  offset: number;
  driver: FormatDriver;
  /** Parsed once, when first wanted. */
  dataset(): Promise<DecodedDataset>;
  length(): Promise<number>;
  stored(): Promise<StoredObject>;
}

export interface ObjectFinder {
  file: ByteSource;
  /** Undefined past the last object. Calls must not overlap. */
  find(index: number): Promise<FoundObject | undefined>;
  /** The object that must be at `offset`. */
  startingAt(offset: number): Promise<FoundObject>;
  /** Refuses bytes after `end`, where the last object ends. They may be rows that no header counts. */
  checkEnd(end: number): Promise<void>;
  /** Frees what was read ahead. The objects stay readable. */
  release(): void;
}

/** Each dataset that it opens is added to `held`. */
export function createObjectFinder(
  first: FormatFile,
  driver: FormatDriver,
  options: DecodeOptions,
  held: Held,
): ObjectFinder {
  const { bytes: file } = first;
  const objects = [objectOf(first, driver, 0, 0)];
  let ended = false;
  let ahead: Uint8Array = new Uint8Array(0);
  let aheadAt = 0;
  const isAhead = (offset: number, length: number): boolean =>
    offset >= aheadAt && offset + length <= aheadAt + ahead.length;
  const buffered: ByteSource = {
    ...file,
    async read(offset, into, readOptions) {
      if (!isAhead(offset, into.length)) return file.read(offset, into, readOptions);
      into.set(ahead.subarray(offset - aheadAt, offset - aheadAt + into.length));
    },
  };

  function objectOf(
    start: FormatFile,
    driver: FormatDriver,
    index: number,
    offset: number,
    opening: DecodeOptions = options,
  ): FoundObject {
    const dataset = loadOnce(async () => {
      const opened = await driver.open(start, opening);
      held.push(opened);
      return opened;
    });
    const length = async (): Promise<number> => (await dataset()).measure?.() ?? start.bytes.size;
    async function stored(): Promise<StoredObject> {
      const size = await length();
      const own = size === file.size ? file : sliceBytes(file, offset, size);
      const bytes = withFields(own, { name: start.bytes.name, close: undefined });
      return { index, offset, bytes, fileBytes: file.size };
    }
    return { index, offset, driver, dataset, length, stored };
  }

  async function readAhead(offset: number, most: number): Promise<void> {
    const { signal } = options;
    ahead = await readBytes(file, offset, Math.min(file.size - offset, most), { signal });
    aheadAt = offset;
  }

  async function startAt(offset: number, name = file.name): Promise<FormatFile> {
    const rest = file.size - offset;
    const length = Math.min(rest, HEAD_BYTES);
    if (!isAhead(offset, length)) await readAhead(offset, READ_AHEAD_BYTES);
    const bytes = { ...sliceBytes(buffered, offset, rest), name };
    return { ...first, bytes, head: await readBytes(buffered, offset, length) };
  }

  /** Undefined at the end of the file, and before bytes that are no object. */
  async function after(last: FoundObject): Promise<FoundObject | undefined> {
    const [index, offset] = [last.index + 1, last.offset + (await last.length())];
    if (offset >= file.size) return undefined;
    if (index >= MAX_TENSORS) throw tooManyTensors(file.name);
    const start = await startAt(offset, `${file.name}#${index}`);
    const found = detectFormat(start.head, last.driver.name);
    const next = found && objectOf(start, found.driver, index, offset);
    if (!next || (found.doubtful && !(await lengthIfWhole(next)))) {
      await checkNoneHidden(last, offset, offset - SEARCH_BYTES, offset + SEARCH_BYTES);
      return undefined;
    }
    // One format may wrap another, so this may be the inside of an object that starts sooner.
    if (next.driver !== last.driver)
      await checkNoneHidden(last, offset, offset - WRAPPING_BYTES, offset);
    return next;
  }

  /** A header between `from` and `to` shows that `last` is cut short, or that bytes stand between the two. */
  async function checkNoneHidden(
    last: FoundObject,
    end: number,
    from: number,
    to: number,
  ): Promise<void> {
    const base = Math.max(last.offset + 1, from);
    await readAhead(base, to + HEAD_BYTES - base);
    const text = Array.from(ahead, (byte) => String.fromCharCode(byte)).join('');
    const landmarks = listFormats().flatMap(({ landmark }) => landmark?.source ?? []);
    const offsets = Array.from(
      text.matchAll(new RegExp(`(?=${landmarks.join('|')})`, 'g')),
      ({ index }) => base + index,
    );
    const nearest = offsets
      .filter((at) => at < to)
      .sort((a, b) => Math.abs(a - end) - Math.abs(b - end));
    for (const offset of nearest.slice(0, MOST_CANDIDATES).sort((a, b) => a - b)) {
      const start = await startAt(offset);
      const found = detectFormat(start.head, last.driver.name);
      const length =
        found &&
        (await lengthIfWhole(objectOf(start, found.driver, 0, offset, { schemaOnly: true })));
      // One that ends sooner is part of `last`, as the stream inside an Arrow file is.
      if (!length || offset + length <= end) continue;
      const problem = `has an object that ends at byte ${end}, but the next starts at byte ${offset}.`;
      const remedy = 'Write it again, or give each object as an input of its own.';
      const code = offset < end ? 'TRUNCATED_FILE' : 'INVALID_FILE';
      throw fileError(code, file, `${problem} ${remedy}`);
    }
  }

  async function checkEnd(end: number): Promise<void> {
    const stray = file.size - end;
    if (stray === 0 || options.allowUnfinished) return;
    const count = stray === 1 ? '1 byte' : `${stray} bytes`;
    if (await first.store.isUnfinishedAppend?.(first.location, file, end))
      return options.onWarning?.(`An unfinished append has left ${count} in ${file.name}.`);
    const problem =
      `has ${count} after its data, which may be rows that its writer did not finish. ` +
      'Write it again, or pass `allowUnfinished: true` to read only the data before them.';
    throw fileError('INVALID_FILE', file, problem);
  }

  return {
    file,
    checkEnd,
    async find(index) {
      while (index >= objects.length && !ended) {
        const next = await after(objects.at(-1)!);
        if (next) objects.push(next);
        else ended = true;
      }
      return objects[index];
    },
    async startingAt(offset) {
      checkCount('offset', offset, 0);
      const start = await startAt(offset);
      return objectOf(start, sniffFormat(start.head, file.name), 0, offset);
    },
    release: () => void (ahead = new Uint8Array(0)),
  };
}

async function lengthIfWhole(object: FoundObject): Promise<number | undefined> {
  try {
    return await object.length();
  } catch (error) {
    if (!(error instanceof TensorcatError)) throw error;
    if (error.code === 'IO_ERROR' || error.code === 'SOURCE_CHANGED') throw error;
    return undefined;
  }
}

export function tooManyTensors(name: string | undefined): Error {
  const problem = `holds over ${MAX_TENSORS} tensors or rows, which is the limit. Open it whole, or cut it into several files.`;
  return fileError('LIMIT_EXCEEDED', name, problem, { limit: MAX_TENSORS });
}
