// An append creates the file, grows it in place or, if its header has no room, writes it again.
import {
  byteSize,
  concatSources,
  planConcat,
  type Dataset,
  type TensorSource,
} from '@tensorcat/core';
import { open, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { DecodedDataset, FormatDriver } from '../../formats/driver.js';
import { cannotAppend, type GrowingFile, type Growth } from '../../formats/growth.js';
import { readHead } from '../../formats/head.js';
import { loadArrow } from '../../formats/metadata/entry.js';
import { fitMetadata } from '../../formats/metadata/fit-metadata.js';
import { driverFor, listFormats, listSuffixes } from '../../formats/registry.js';
import { sniffFormat } from '../../formats/sniff.js';
import { withFileLock } from '../../stores/file/file-lock.js';
import { readAll, statIfAny, syncFolder, withFile, writeAll } from '../../stores/file/files.js';
import { replaceWithCopy } from '../../stores/file/commit.js';
import { sideFolderOf } from '../../stores/file/side-folder.js';
import {
  checkLeftovers,
  declareIntent,
  dropLeftovers,
  type OpenFile,
} from '../../stores/file/intent.js';
import type { Lock } from '../../stores/file/lock.js';
import { fileStoreHolding } from '../../stores/file/output.js';
import type { LocalFile } from '../../stores/file/paths.js';
import type { OutputStore } from '../../stores/output.js';
import {
  chunksOf,
  datasetOfTensor,
  dataBytesOf,
  encodeFile,
  filesOf,
  type OutputFile,
} from '../encode.js';
import { asWriteFailure } from '../../stores/write-errors.js';
import type { Appended, WriteTask, WrittenFile } from '../options.js';
import { destinationOf } from '../target.js';
import { compareTensors, withFileMetadata } from './append-metadata.js';
import { growFile, type NewBytes } from './grow-file.js';
import { readsFrom } from './replaced-inputs.js';
import { writeMembers } from './write-set.js';

type LockedFile = OpenFile & GrowingFile & { lock: Lock };

const FOR_PARQUET =
  'Add the new rows to its folder as one more file, or name it as the first input and the output of concat, with `force: true`.';

/** Rows are appended from one dataset to one file. */
export async function appendToFile(
  [file]: readonly OutputFile[],
  task: WriteTask,
): Promise<WrittenFile> {
  const rows = (file as { dataset: DecodedDataset }).dataset;
  const { name, path } = await destinationOf(file!.location);
  if (!path) throw cannotAppend(name, 'only a regular file grows in place');
  const target = { name, path };
  const fail = asWriteFailure(name);
  return withFileLock(target, task.signal, async (lock) => {
    if (lock.wasTakenOver && !task.dryRun) await detachLastWriter(target, task).catch(fail);
    const stats = await statIfAny(path).catch(fail);
    if (!stats?.size) return create(target, lock, rows, { ...task, force: stats !== undefined });
    const grown = await withFile(open(path, 'r+').catch(fail), async (handle) => {
      const read: OpenFile['read'] = (offset, into) => readAll(handle, into, offset).catch(fail);
      const opened = { name, path, handle, size: Number(stats.size), read };
      const file = { ...opened, ...growingFileOf(opened, task), lock };
      const driver = sniffFormat(await readHead(file), name);
      const isTable = growsAsTable(name, driver, rows) || (task.union && driver.appendTable);
      const append = isTable ? appendTable : appendTensor;
      const settled = { ...task, format: driver.name };
      const { dataset, notStored } = await fitMetadata(rows, settled);
      const appended = await append(file, driver, dataset, settled);
      return { format: driver.name, unstoredMetadata: notStored, appended };
    });
    const size = (await stat(path).catch(fail)).size + (task.dryRun ? await dataBytesOf(rows) : 0);
    return { ...grown, size, resumedBytes: 0 };
  });
}

/** The lock's last owner may only be frozen, and would write over the new rows on waking. */
async function detachLastWriter({ name, path }: LocalFile, { context }: WriteTask): Promise<void> {
  if (!(await statIfAny(path))) return;
  context.warn(`A writer on another host left ${name} locked, so the file is copied first, once.`);
  await replaceWithCopy(path, sideFolderOf(path));
  await syncFolder(dirname(path));
}

/** Whether the rows go in as a table, or as one tensor. It refuses a format that takes neither. */
function growsAsTable(name: string, driver: FormatDriver, rows: DecodedDataset): boolean {
  if (driver.appendTable && (rows.table || rows.entries.length > 1)) return true;
  if (driver.append && rows.entries.length === 1) return false;
  if (driver.append) {
    const remedy = 'Append to an .arrows stream, or name one tensor with `select`.';
    throw cannotAppend(name, `${driver.name} holds no other columns`, remedy);
  }
  const growing = listSuffixes(
    listFormats().filter(({ append }) => append),
    ' and ',
  );
  const reason = `its format is ${driver.name}, and only ${growing} files grow in place`;
  throw cannotAppend(name, reason, driver.name === 'parquet' ? FOR_PARQUET : undefined);
}

async function create(
  target: LocalFile,
  lock: Lock,
  rows: DecodedDataset,
  task: WriteTask,
): Promise<WrittenFile> {
  const driver = driverFor(task.format, target.name);
  const isTable = growsAsTable(target.name, driver, rows);
  const spec = isTable ? undefined : await rows.entries[0]!.open();
  const count = spec?.shape[0] ?? rows.rows ?? rows.entries[0]!.spec!.shape[0]!;
  const appended = { rows: count, totalRows: count, dtype: spec?.dtype, shape: spec?.shape };
  const format = driver.name;
  const writing = { ...task, format };
  const dataset = rows.table ? (await loadArrow()).asGrowingTable(rows) : rows;
  const file = { location: target.name, dataset };
  if (task.dryRun) {
    const encoded = await encodeFile(file, writing, task.context);
    const { size = await dataBytesOf(rows), unstoredMetadata } = encoded;
    return { format, size, resumedBytes: 0, unstoredMetadata, appended };
  }
  const member = { ...target, store: fileStoreHolding(lock), file };
  return { ...(await writeMembers([member], writing))[0]!, appended };
}

function growingFileOf(file: OpenFile, task: WriteTask): GrowingFile {
  const { handle, path } = file;
  return {
    ...file,
    write: (offset, bytes) => writeAll(handle, bytes, offset),
    sync: () => handle.datasync(),
    truncate: (length) => handle.truncate(length),
    declare: (intent) => declareIntent(path, intent),
    checkLeftovers: (end, doubt) => checkLeftovers(file, end, doubt),
    dropLeftovers: (end) => dropLeftovers(file, end, task),
  };
}

async function appendTable(
  file: LockedFile,
  driver: FormatDriver,
  rows: Dataset,
  task: WriteTask,
): Promise<Appended> {
  const old = await withFileMetadata(file, driver, rows, task, (_, dropping) =>
    driver.appendTable!(file, rows, { ...task, ...dropping }),
  );
  try {
    const bytes = { chunks: old.chunks, size: await dataBytesOf(rows) };
    await addBytes(file, old.grow, bytes, filesOf(rows), task);
    const columns = old.columns.length > rows.entries.length ? old.columns : undefined;
    return { rows: old.newRows, totalRows: old.rows + old.newRows, columns };
  } finally {
    await old.close();
  }
}

async function appendTensor(
  file: LockedFile,
  driver: FormatDriver,
  rows: Dataset,
  task: WriteTask,
): Promise<Appended> {
  const entry = rows.entries[0]!;
  const source = await entry.open();
  const old = await driver.append!(file, source, task);
  const join = { axis: 0, limits: false };
  const { dtype, shape } = planConcat([{ ...old, name: file.name } as typeof old, source], join);
  await withFileMetadata({ ...file, size: old.end }, driver, rows, task, (held, dropping) =>
    compareTensors(held, rows, dropping),
  );
  const appended = { rows: source.shape[0]!, totalRows: shape[0]!, dtype, shape };
  const oldData = old.dataToRewrite?.(shape);
  if (!oldData) {
    const bytes = { ...source, size: byteSize(source) };
    await addBytes(file, () => old.grow(shape), bytes, [source], task);
    return appended;
  }
  task.context.warn(`The header of ${file.name} has no room, so the file is written again, once.`);
  const whole = datasetOfTensor(concatSources([oldData, source], join), {
    metadata: entry.metadata,
  });
  if (!task.dryRun) await rewrite(file, whole, task);
  return { ...appended, rewrites: true };
}

async function rewrite(
  { name, path, handle, lock }: LockedFile,
  dataset: Dataset,
  task: WriteTask,
): Promise<void> {
  const held = fileStoreHolding(lock);
  // Windows refuses to rename over an open file.
  const commit: OutputStore['commit'] = (...args) =>
    handle.close().then(() => held.commit(...args));
  const member = { name, path, store: { ...held, commit }, file: { location: name, dataset } };
  await writeMembers([member], { ...task, force: true });
}

/** A file that is appended to itself is read in full, into scratch, before it changes. */
async function addBytes(
  file: LockedFile,
  grow: () => Promise<Growth>,
  bytes: NewBytes,
  sources: readonly TensorSource[],
  task: WriteTask,
): Promise<void> {
  const { scratch } = task.context;
  const isOwnInput = readsFrom(sources, file.path);
  if (isOwnInput) scratch.expect(bytes.size);
  if (task.dryRun) return;
  if (!isOwnInput) return growFile(file, grow, bytes, task);
  const copy = scratch.create(dirname(file.path));
  try {
    for await (const chunk of chunksOf(bytes, task)) await copy.write(copy.size, chunk);
    await growFile(file, grow, copy, task);
  } finally {
    await copy.close();
  }
}
