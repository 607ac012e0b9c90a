// A journal is lines of JSON: a head, then one line for each range that is safely stored.
// docs/outputs.md describes the format. Files of every earlier version must keep opening.
import { TensorcatError } from '@tensorcat/core';
import { isCount } from '@tensorcat/core/internal';
import { constants, open, readFile, rename, rm, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import type { Identity } from './recipe.js';
import { rangeCount, type Receipt, type StagedOutput } from '../../stores/output.js';
import { ignoring, syncFolder, withFile } from '../../stores/file/files.js';

/** Version 1 is that of release 0.1, which encoded some outputs and recipes differently. */
const VERSION = 2;
const NEWLINE = 0x0a;

export interface Journal extends Identity {
  staged: StagedOutput;
  receipts: readonly Receipt[];
  isOfEarlierRelease?: boolean;
}

export function journalPath(folder: string): string {
  return join(folder, 'journal.jsonl');
}

function parse(line: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(line)) as Record<string, unknown>;
  } catch {
    return {};
  }
}

function isHead(value: unknown): value is Journal {
  const { staged, recipe } = value as Partial<Journal>;
  return (
    isCount(staged?.size) &&
    isCount(staged.rangeBytes) &&
    staged.rangeBytes > 0 &&
    typeof staged.id === 'string' &&
    Array.isArray(recipe?.inputs) &&
    recipe.inputs.every((input) => typeof input?.location === 'string') &&
    Object(recipe.options) === recipe.options
  );
}

/** Also cuts off a last line that a crash has torn, so that the next line can follow. */
export async function recoverJournal(folder: string): Promise<Journal | undefined> {
  const path = journalPath(folder);
  const flag = constants.O_RDONLY | constants.O_NOFOLLOW;
  const bytes = await readFile(path, { flag }).catch(ignoring('ENOENT'));
  if (!bytes) return undefined;
  const whole = bytes.lastIndexOf(NEWLINE) + 1;
  const [head = {}, ...lines] = bytes.toString('utf8', 0, whole).split('\n').map(parse);
  const { version } = head;
  if ((version !== 1 && version !== VERSION) || !isHead(head)) {
    const problem =
      Number(head.version) > VERSION
        ? `has version ${Number(head.version)}, which needs a newer tensorcat. Upgrade, or delete`
        : 'is damaged. Delete';
    const message = `The journal ${path} ${problem} ${folder} to start again.`;
    throw new TensorcatError('RESUME_MISMATCH', message, { location: path });
  }
  if (whole < bytes.length) await truncate(path, whole);
  const receipts: Receipt[] = [];
  for (const { range, receipt } of lines) {
    const next = range === receipts.length && range < rangeCount(head.staged);
    if (next && (typeof receipt === 'string' || typeof receipt === 'number'))
      receipts.push(receipt);
  }
  const { staged, recipe, header } = head;
  return { staged, recipe, header, receipts, isOfEarlierRelease: version !== VERSION };
}

function writeLines(path: string, flags: string | number, lines: object[]): Promise<void> {
  return withFile(open(path, flags, 0o600), async (file) => {
    await file.writeFile(lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
    await file.datasync();
  });
}

/** The journal appears whole, or not at all. */
export async function writeJournal(folder: string, journal: Journal): Promise<void> {
  const { staged, recipe, header, receipts } = journal;
  const draft = `${journalPath(folder)}.new`;
  await rm(draft, { force: true });
  await writeLines(draft, 'wx', [
    { version: VERSION, staged, recipe, header },
    ...receipts.map((receipt, range) => ({ range, receipt })),
  ]);
  await rename(draft, journalPath(folder));
  await syncFolder(folder);
}

export function addToJournal(folder: string, range: number, receipt: Receipt): Promise<void> {
  const flags = constants.O_WRONLY | constants.O_APPEND | constants.O_NOFOLLOW;
  return writeLines(journalPath(folder), flags, [{ range, receipt }]);
}

export async function removeJournal(folder: string): Promise<void> {
  await rm(`${journalPath(folder)}.new`, { force: true });
  await rm(journalPath(folder), { force: true });
}
