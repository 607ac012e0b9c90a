// The one write loop. Every file is staged and filled in turn, and none is committed before all are
// filled, so a set of outputs appears whole or not at all. One output is a set of one.
import { isTensorcatError, TensorcatError } from '@tensorcat/core';
import { runLabel } from '../../stores/file/owner.js';
import {
  checkDistinct,
  commitSet,
  fillRanges,
  keyOf,
  stageSet,
  withFoldersOf,
} from '../../stores/output-set.js';
import type { FilledOutput, StagedOutput, StoredOutput } from '../../stores/output.js';
import { chunksOf, encodeFile, type Encoded, type OutputFile } from '../encode.js';
import type { WriteTask, WrittenFile } from '../options.js';
import { expectedSizeOf, trackProgress, type FileProgress } from '../progress.js';
import { locationOf, storedOutputOf } from '../target.js';
import { checkReplaceable, createInputCheck } from './replaced-inputs.js';
import { fillResumably, forgetResumable } from './resume.js';

/** A file of the set, with what is known of it so far. */
interface Member extends StoredOutput {
  file: OutputFile;
  /** Set for a ranged file that has been encoded once already. */
  size?: number;
  /** Kept until its turn for a lone file, or a first one that is sequential. */
  encoded?: Encoded;
  staged?: StagedOutput;
}

export function writeSet(files: readonly OutputFile[], task: WriteTask): Promise<WrittenFile[]> {
  const work = task.mode === 'resume' ? 'Resuming' : 'Writing in parts';
  const locations = files.flatMap(({ location }) => locationOf(location) ?? []);
  return withFoldersOf(task.createFolders ? locations : [], async () => {
    const members: Member[] = [];
    for (const file of files)
      members.push({ ...(await storedOutputOf(file.location, work)), file });
    const written = await writeMembers(members, task);
    for (const member of members) await forgetResumable(member);
    return written;
  });
}

/** A caller that holds a file's lock gives a `store` of its own for it. */
export async function writeMembers(
  members: readonly Member[],
  task: WriteTask,
  retries = members.length,
): Promise<WrittenFile[]> {
  await survey(members, task);
  try {
    return await fillAndCommit(members, task);
  } catch (error) {
    for (const { store, staged } of members)
      if (staged) await store.abort(staged).catch(() => undefined);
    // Only a commit finds out that a whole file, which its journal vouches for, is gone.
    const isLost = task.mode === 'resume' && retries > 0 && isTensorcatError(error, 'STAGING_LOST');
    const lost = isLost && members.find((member) => keyOf(member) === error.location);
    if (!lost) throw error;
    task.onWarning(`The partial output for ${lost.name} is gone, so it is written afresh.`);
    await forgetResumable(lost);
    return writeMembers(members, task, retries - 1);
  }
}

async function encodeMember({ file, name }: Member, task: WriteTask): Promise<Encoded> {
  task.signal?.throwIfAborted();
  const encoded = await encodeFile(file, task, task.context);
  if (task.force) checkReplaceable(encoded.sources, [name], task.entriesChosen);
  return encoded;
}

/**
 * Encodes the files once beforehand, for their sizes and for what their headers refuse. That stops
 * at the first sequential file: it has no size, and planning the others may have to read data.
 */
async function survey(members: readonly Member[], task: WriteTask): Promise<void> {
  const isLone = members.length === 1;
  for (const [at, member] of members.entries()) {
    const encoded = await encodeMember(member, task);
    member.size = encoded.size;
    if (isLone || (at === 0 && encoded.kind === 'sequential')) member.encoded = encoded;
    if (encoded.kind === 'ranged') continue;
    if (!isLone || task.mode !== 'resume') return;
    const message = `The size of this ${encoded.format} file is not known before it is written, so it cannot be resumed. Leave out \`resume\`.`;
    throw new TensorcatError('INVALID_OPTION', message, { option: 'resume' });
  }
}

async function fillAndCommit(members: readonly Member[], task: WriteTask): Promise<WrittenFile[]> {
  const resumes = task.mode === 'resume';
  checkDistinct(members);
  // A resumed run stages each file at its turn, since its journal may name an earlier staging.
  if (!resumes) await stage(members, task);
  const checkInputs = createInputCheck(members.flatMap(({ path }) => path ?? []));
  const replacedInputs = new Set<string | undefined>();
  const sizes: number[] = [];
  for (const { file, size } of members) sizes.push(await expectedSizeOf(file, size, task.context));
  const written: WrittenFile[] = [];
  const filled: (Member & FilledOutput)[] = [];
  for (const [at, progress] of trackProgress(task.context, sizes).entries()) {
    const member = members[at]!;
    const encoded = member.encoded ?? (await encodeMember(member, task));
    member.encoded = undefined;
    for (const path of checkInputs(encoded.sources)) replacedInputs.add(path);
    const output = await (resumes ? fillResumably : fill)(member, encoded, progress, task);
    if (output) filled.push({ ...member, ...output });
    const { format, unstoredMetadata } = encoded;
    written.push({ format, ...progress.finish(), unstoredMetadata });
    await member.file.release?.();
  }
  // An input is replaced late, so that a run that is killed among its commits can be repeated.
  const turnOf = ({ file, path }: Member): number =>
    file.isIndex ? 2 : Number(replacedInputs.has(path));
  await commitSet(filled.sort((a, b) => turnOf(a) - turnOf(b)));
  return written;
}

async function stage(members: readonly Member[], task: WriteTask): Promise<void> {
  const staged = await stageSet(members, { ...task, label: runLabel() });
  members.forEach((member, at) => (member.staged = staged[at]));
}

async function fill(
  member: Member,
  encoded: Encoded,
  progress: FileProgress,
  task: WriteTask,
): Promise<FilledOutput> {
  const { store } = member;
  const filling = { ...task, onBytes: progress.add };
  progress.add(0);
  if (encoded.kind === 'sequential')
    return store.writeChunks(member.staged!, chunksOf(encoded, filling), task);
  const { size, replaces } = member.staged!;
  if (size !== encoded.size) {
    // The file was claimed before its size was known.
    await store.abort(member.staged!);
    await stage([Object.assign(member, { size: encoded.size })], task);
    member.staged!.replaces = replaces;
  }
  return fillRanges(store, member.staged!, encoded, filling);
}
