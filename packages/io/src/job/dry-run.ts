// What a job would write, and what it would meet on the disks.
import { tmpdir } from 'node:os';
import { TensorcatError, type Context, type Dataset } from '@tensorcat/core';
import type { LayoutOptions } from '../formats/driver.js';
import { loadArrow } from '../formats/metadata/entry.js';
import { dataBytesOf, type Encoded } from '../output/encode.js';
import { formatBytes } from '../output/format-bytes.js';
import type { WriteSetOptions, WrittenFile } from '../output/options.js';
import { inspectOutput } from '../output/target.js';
import { encodeFile, write } from '../output/write.js';
import { isFilledNatively } from '../stores/file/fill-range.js';
import { freeBytesIn } from '../stores/file/room.js';
import { parseLocation } from '../stores/location.js';
import type { JobFile } from './build.js';
import { statusOf } from '../stores/file-status.js';
import { folderOf } from './guard.js';
import type { Disk, Forecast, Written } from './result.js';

/** Of a Parquet row group, by default. A tensor's compressed Arrow batches are smaller. */
const GROUP_BYTES = 2 ** 25;

interface Need {
  location: string;
  bytes: number;
}

export async function forecastOf(
  files: readonly JobFile[],
  options: WriteSetOptions,
  context: Context,
): Promise<Omit<Written, 'warnings'>> {
  if (options.mode === 'append') return forecastAppend(files[0]!, options, context);
  const written: WrittenFile[] = [];
  let first: Encoded | undefined;
  let largest: (Need & { dataset: Dataset }) | undefined;
  for (const file of files) {
    // An encoder checks all headers, and declares its scratch space, before it gives a byte.
    const encoded = await encodeFile(file, options, context);
    const { format, unstoredMetadata } = encoded;
    const { dataset } = file as { dataset: Dataset };
    const size = encoded.kind === 'ranged' ? encoded.size : await dataBytesOf(dataset);
    if (encoded.kind === 'sequential' && size >= (largest?.bytes ?? 0)) {
      largest = { location: file.location, bytes: size, dataset };
    }
    first ??= encoded;
    written.push({ format, size, resumedBytes: 0, unstoredMetadata });
  }
  const { compression = options.format === 'parquet' ? 'snappy' : 'none' } = options;
  if (largest) await expectSpills(largest, { ...options, compression }, context);
  const needs = files.map(({ location }, at) => ({ location, bytes: written[at]!.size }));
  const found = await checkDisks(needs, options, context, first);
  const [atLeast, compressed] = [largest && true, (largest && compression !== 'none') || undefined];
  return { files: written, forecast: { ...found, atLeast, compressed } };
}

async function forecastAppend(
  file: JobFile,
  options: WriteSetOptions,
  context: Context,
): Promise<Omit<Written, 'warnings'>> {
  const files = await write([file], { ...options, dryRun: true }, context);
  const { size, appended } = files[0]!;
  const bytes = appended!.rewrites
    ? size
    : await dataBytesOf((file as { dataset: Dataset }).dataset);
  const found = await checkDisks([{ location: file.location, bytes }], { force: true }, context);
  return { files, forecast: { ...found, atLeast: true } };
}

/** Declares what waits on the disk while the largest file of unknown size is written. */
async function expectSpills(
  { location, bytes, dataset }: Need & { dataset: Dataset },
  {
    format,
    compression,
    batchRows,
    batchBytes = batchRows ? Infinity : GROUP_BYTES,
  }: LayoutOptions,
  context: Context,
): Promise<void> {
  if (parseLocation(location, 'output').store === 's3:') {
    context.scratch.expect(await (await import('../stores/s3/writer.js')).spoolBytesFor(bytes));
  }
  if (compression === 'none' && format !== 'parquet') return;
  // A row group or a compressed batch is held whole, and what memory does not take is spilled.
  const rows = dataset.rows ?? dataset.entries[0]?.spec?.shape[0] ?? 1;
  const byRows = typeof batchRows === 'number' ? (batchRows * bytes) / Math.max(1, rows) : Infinity;
  const held = Math.ceil(Math.min(bytes, byRows, batchBytes));
  context.scratch.expect((await loadArrow()).spilledBytes(context, held));
}

/** `force` lets an output be in the way. A job that resumes already holds some of its room. */
async function checkDisks(
  outputs: readonly Need[],
  { force, mode, createFolders }: WriteSetOptions,
  { scratch, memory }: Context,
  first?: Encoded,
): Promise<Forecast> {
  const byDevice = new Map<unknown, Disk>();
  function claim(folder: string, need: Disk, leftoverBytes = 0): void {
    const device = statusOf(folder, 'output')?.dev ?? folder;
    const disk = byDevice.get(device);
    if (!disk) return void byDevice.set(device, need);
    disk.neededBytes += need.neededBytes;
    // The real run clears what killed runs left of every output. The first's is counted already.
    disk.freeBytes += leftoverBytes;
  }

  let existing: string | undefined;
  for (const { location, bytes: neededBytes } of outputs) {
    // A folder that is yet to be made stands for its files.
    const parent = location.replace(/\/[^/]*$/, '');
    const isNew = createFolders && folderOf(location) !== undefined && !statusOf(parent, 'output');
    const { exists, freeBytes, leftoverBytes } = await inspectOutput(isNew ? parent : location);
    if (exists) existing ??= location;
    if (freeBytes === undefined) continue;
    claim(folderOf(location)!, { location, neededBytes, freeBytes }, leftoverBytes);
  }
  const { folder = tmpdir(), expectedBytes: scratchBytes } = scratch;
  // The outputs of a job are alike, and only a local one has a disk.
  const mayAvoid = scratch.avoidableBytes > 0 && byDevice.size > 0 && first?.kind === 'ranged';
  const filled = mayAvoid && (await isFilledNatively(first, memory.bytes));
  const neededBytes = scratchBytes - (filled ? scratch.avoidableBytes : 0);
  const freeBytes = neededBytes > 0 ? await freeBytesIn(folder) : undefined;
  if (freeBytes !== undefined) claim(folder, { location: folder, neededBytes, freeBytes });

  const disks = [...byDevice.values()];
  const facts = { scratchBytes, exists: existing !== undefined, disks };
  if (existing !== undefined && !force) {
    const message = `${existing} exists. Pass \`force: true\` to replace it.`;
    const obstacle = new TensorcatError('OUTPUT_EXISTS', message, { location: existing });
    return { ...facts, obstacle };
  }
  const full =
    mode === 'resume' ? undefined : disks.find((disk) => disk.neededBytes > disk.freeBytes);
  return { ...facts, obstacle: full && noRoom(full, full.location === folder) };
}

function noRoom(disk: Disk, forScratch: boolean): TensorcatError {
  const { location, neededBytes: needed, freeBytes } = disk;
  return new TensorcatError(
    'NO_SPACE',
    `${forScratch ? 'Temporary data in ' : ''}${location} needs ${formatBytes(needed)}, and ` +
      `${formatBytes(freeBytes)} is free. Make room, or ${forScratch ? 'set TMPDIR' : 'write elsewhere'}.`,
    { ...disk, needed },
  );
}
