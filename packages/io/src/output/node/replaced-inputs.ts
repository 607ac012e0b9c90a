// An output may replace an input only if nothing that the input holds is lost by that.
import { statSync } from 'node:fs';
import { TensorcatError, type Tensor, type TensorSource } from '@tensorcat/core';
import { listSome, sumOf } from '@tensorcat/core/internal';
import type { DecodedTensor } from '../../formats/decoded.js';
import { identityOf } from '../../stores/file-status.js';
import { originOfFile } from '../../stores/file/read.js';
import { describeLocation } from '../../stores/location.js';
import { originOfRedirect } from '../../stores/pipe/index.js';
import { sourceChanged } from '../../stores/read-errors.js';
import { lineageOf } from '../lineage.js';

/** An opened tensor. A whole table has an `object` and no `dataset`. */
type Input = Partial<DecodedTensor>;

/** Gives the output that a file is, by whatever name. It looks at each name once. */
export function outputFinder(
  outputs: readonly string[],
): ((location: string) => string | undefined) | undefined {
  const existing = new Map(outputs.map((name) => [identityOf(name, 'output'), name]));
  existing.delete(undefined);
  if (existing.size === 0) return undefined;
  const found = new Map<string, string | undefined>();
  return (location) => {
    if (!found.has(location)) found.set(location, existing.get(identityOf(location, 'input')));
    return found.get(location);
  };
}

/**
 * Refuses to replace an input that has bytes or entries which `sources` do not read. With
 * `entriesChosen` the caller has named the entries to keep, so the others may go.
 */
export function checkReplaceable(
  sources: readonly (Tensor | TensorSource)[],
  outputs: readonly string[],
  entriesChosen = false,
): void {
  const outputAt = outputFinder(outputs);
  const read = new Map<string, Input[]>();
  for (const input of (outputAt ? lineageOf(sources) : []) as Input[]) {
    const { object, dataset, origin } = input;
    if (!object) continue;
    if (object.bytes.size === object.fileBytes && (dataset?.entries.length ?? 1) === 1) continue;
    const location = origin?.location ?? (originOfRedirect(object.bytes.name) && '-');
    const output = location && outputAt!(location);
    if (output && !read.get(output)?.push(input)) read.set(output, [input]);
  }
  for (const [name, inputs] of read) checkAllIsRead(describeLocation(name), inputs, entriesChosen);
}

function checkAllIsRead(name: string, read: Input[], entriesChosen: boolean): void {
  const objects = [...new Map(read.map((input) => [input.object!.offset, input])).values()];
  const readBytes = sumOf(objects.map(({ object }) => object!.bytes.size));
  const unreadBytes = read[0]!.object!.fileBytes - readBytes;
  const taken = new Set(read.map(({ object, tensorName }) => `${object!.offset}/${tensorName}`));
  const lost = objects.flatMap(({ object, dataset }) => {
    if (entriesChosen || !dataset || dataset.entries.length === 1) return [];
    const names = dataset.entries.map((entry) => entry.name);
    return names.filter((entry) => !taken.has(`${object!.offset}/${entry}`));
  });
  if (unreadBytes === 0 && lost.length === 0) return;
  const unread =
    unreadBytes > 0
      ? `${unreadBytes} of its bytes are not read`
      : `these entries are not read: ${listSome(lost)}`;
  throw new TensorcatError(
    'INVALID_OUTPUT',
    `${name} is both an input and the output, and ${unread}. Replacing it would destroy them. ` +
      'Write to another file.',
    { location: name, unreadBytes },
  );
}

/**
 * An input that is about to be replaced must be what it was when it was opened. Its reads may
 * not notice, being done already or served by a file that has lost its name. Once an output is
 * staged, its commit watches the target. The check gives the paths that are among its sources.
 */
export function createInputCheck(
  paths: readonly string[],
): (sources: readonly TensorSource[]) => string[] {
  const outputAt = outputFinder(paths);
  return (sources) =>
    lineageOf(outputAt ? sources : []).flatMap(({ name, origin = originOfRedirect(name) }) => {
      const output = origin?.inode !== undefined && outputAt!(origin.location);
      const stats = output && statSync(output, { throwIfNoEntry: false });
      if (!stats) return [];
      if (stats.ino === origin.inode && originOfFile(output, stats).version === origin.version)
        return output;
      throw sourceChanged(name ?? output, 'replacing it now would undo that change');
    });
}

export function readsFrom(sources: readonly TensorSource[], path: string): boolean {
  const outputAt = outputFinder([path]);
  return lineageOf(sources).some(
    ({ origin }) => origin?.inode !== undefined && outputAt?.(origin.location),
  );
}
