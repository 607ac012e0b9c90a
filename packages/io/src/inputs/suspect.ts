// Refuses inputs whose names show that they are not what the caller meant to join.
import { TensorcatError } from '@tensorcat/core';
import { listSome } from '@tensorcat/core/internal';
import { driverOfName } from '../formats/registry.js';
import type { Expansion } from './paths.js';
import { isHidden, isTable } from './hive.js';
import { findLakeTables, type ListerFor } from './lake.js';
import { groupBy, parseName, shownName, varyingNumbers, type FileName } from './names.js';
import { findAlphabeticalOrder, findUnclearOrder, HASH_MARK, inNumericOrder } from './order.js';

/** PyTorch's sharded safetensors, where a rank writes only the files for which it has tensors. */
const RANK_SHARD = /shard-\d+-model-\d+-of-\d+\.safetensors$/;
const SPLIT_NAME = /(?<![a-z])(train|test|val|valid|validation|dev|eval)(?![a-z])/i;
/** How browsers and file managers name a second copy. */
const COPY = /( ?\(\d+\)|[ _-]copy( \d+)?| \(copy\))\.\w+$/i;
/** Text next to a number that shows it to be part of a date, or a Hive partition's, and no count. */
const NO_COUNT_BEFORE =
  /(?<!\d)((19|20)\d\d([-_./T ][^-_./]{1,3})*[-_./T ]W?|\d{8}T|(\d\d[-:]){2})$|=[^/]*(\/[^/]*)?$/;
const NO_COUNT_AFTER = /^([-_.][^-_.]{1,3})?[-_.](19|20)\d\d(?!\d)/;
/** A series that starts here or later is one of years, dates, times or ids. */
const FIRST_YEAR = 1900;

type Names = readonly FileName[];

const pathsOf = (names: Names): string[] => names.map(({ path }) => path);
const listNames = (names: Names): string => listSome(pathsOf(names));
const byFolder = (names: Names): Names[] => groupBy(names, ({ folder }) => folder);
const byPattern = (names: Names): Names[] => groupBy(names, ({ pattern }) => pattern);

export async function checkInputs(
  expansions: readonly Expansion[],
  listerFor: ListerFor,
): Promise<void> {
  const parsed = expansions.map(({ locations }) =>
    locations.map(parseName).filter(({ base }) => !RANK_SHARD.test(base)),
  );
  const distinct = (names: Names): Names => [
    ...new Map(names.map((one) => [one.path, one])).values(),
  ];
  const all = distinct(parsed.flat());
  // A shell may have expanded these, or the caller may have chosen each.
  const named = distinct(parsed.filter((_, at) => !expansions[at]!.from).flat());
  const listed = parsed.filter((_, at) => expansions[at]!.from);
  const sources = expansions.filter(({ from }) => from !== 'glob').map(({ source }) => source);
  const areSorted = isSorted(pathsOf(named));
  refuse([
    ...expansions.flatMap(({ problems }) => problems),
    ...(await findLakeTables(expansions, listerFor)),
    ...findMissingShards(all),
    ...findGaps(all),
    ...byFolder(all).flatMap(byPattern).flatMap(findGapsInRanges),
    ...listed
      .flatMap(byFolder)
      .flatMap((files) => [...findSeveralSets(files, true), ...findExtraFiles(files)]),
    ...listed.map(pathsOf).flatMap(findSignedNumbers),
    ...byFolder(named).flatMap((files) => findSeveralSets(files, areSorted)),
    ...(areSorted ? findStrayFiles(named) : []),
    ...findShellOrder(sources.map(shownName)),
  ]);
}

/** Refuses sides whose files are paired by position, but numbered differently. */
export function checkPairs(
  sides: readonly (readonly { location: string }[])[],
  { asGiven }: { asGiven?: boolean } = {},
): void {
  if (asGiven) return;
  const numbered = sides
    .map((side) => side.map(({ location }) => parseName(location)))
    .map((names) => ({ names: pathsOf(names), numbers: varyingNumbers(names) }))
    .filter(({ numbers }) => numbers[0]?.length);
  const problems = numbered.slice(1).flatMap(({ names, numbers }) => {
    const first = numbered[0]!;
    if (names.length !== first.names.length || numbers[0]!.length !== first.numbers[0]!.length)
      return [];
    const pairs = names.flatMap((name, at) =>
      String(numbers[at]) === String(first.numbers[at]) ? [] : `${first.names[at]} with ${name}`,
    );
    if (pairs.length === 0) return [];
    return `Files with different numbers would be paired: ${listSome(pairs)}. Give the same shards on each side.`;
  });
  refuse(problems);
}

function refuse(found: readonly string[]): void {
  const problems = [...new Set(found)];
  if (problems.length === 0) return;
  const shown = problems.slice(0, 20).map((problem) => `\n- ${problem}`);
  if (problems.length > shown.length) shown.push(`\n- And ${problems.length - shown.length} more.`);
  const message = `The inputs look wrong:${shown.join('')}\nTo take them as they are, pass \`asGiven: true\`.`;
  throw new TensorcatError('SUSPECT_INPUTS', message, { problems });
}

/** Whether they are in an order that a shell or `ls` can give. */
function isSorted(names: readonly string[]): boolean {
  const letters = names.map((name) => name.toLowerCase().replace(/[^\p{L}\d]/gu, ''));
  const ascends = (texts: readonly string[]): boolean =>
    texts.every((text, at) => at === 0 || texts[at - 1]! <= text);
  return ascends(names) || ascends(letters) || String(inNumericOrder(names)) === String(names);
}

function formatOf(name: string): string | undefined {
  // The Arrow formats go by each other's suffixes.
  return driverOfName(shownName(name))?.name.split('-')[0] ?? 'torch';
}

export function findSeveralFormats(source: string, files: readonly string[]): string[] {
  const formats = groupBy(files, formatOf).sort((a, b) => b.length - a.length);
  if (formats.length < 2) return [];
  const [most, ...rest] = formats;
  const { folder, base, stem } = parseName(most![0]!);
  const glob = `${folder}/*${base.slice(stem.length)}`;
  return [
    `${source} has files of several formats: ${listSome(rest.flat())} beside ${most![0]}. Give a glob for those that you want, such as ${glob}.`,
  ];
}

/** What a shell's `*` brings in beside a folder's shards, and we would have skipped or refused. */
function findStrayFiles(names: Names): string[] {
  const hasShards = names.some(({ base }) => /^data-\d+-of-\d+\.arrow$/.test(base));
  const isStray = (name: string): boolean =>
    isHidden({ name, kind: 'file' }) || (hasShards && name.startsWith('cache-'));
  const stray = names.filter(({ base }) => isTable(base) && isStray(base));
  const problems = byFolder(names.filter(({ base }) => driverOfName(base))).flatMap((files) => {
    const series = byPattern(files);
    const hasSet = series.some((set) => set.length > 1 && set[0]!.pattern.includes(HASH_MARK));
    return hasSet && series.length > 1 ? findSeveralFormats(files[0]!.folder, pathsOf(files)) : [];
  });
  if (stray.length === 0 || stray.length === names.length) return problems;
  return [...problems, `These are hidden or cached files: ${listNames(stray)}. Name their folder.`];
}

function findMissingShards(names: Names): string[] {
  return groupBy(names, ({ shard }) => shard?.set).flatMap((alike) => {
    const { total } = alike[0]!.shard!;
    // One set may be spread over several folders, or each folder may have its own.
    return (alike.length > total ? byFolder(alike) : [alike]).flatMap((set) => {
      const indexes = new Set(set.map(({ shard }) => shard!.index));
      if (indexes.size - Number(indexes.has(0) && indexes.has(total)) >= total) return [];
      return `A set of ${total} files is incomplete. It has only ${listNames(set)}. Add the rest.`;
    });
  });
}

/** One number in a name, with the text on each side of it. */
interface Numbered {
  name: string;
  number: number;
  before: string;
  after: string;
}

function numbersIn({ path: name, parts, shard, hasHash }: FileName): Numbered[] {
  // Spark numbers its files by task, and writes none for a task with no rows.
  if (shard || hasHash) return [];
  return parts.flatMap((part, at) => {
    if (at % 2 === 0) return [];
    const [before, after] = [parts.slice(0, at).join(''), parts.slice(at + 1).join('')];
    if (NO_COUNT_AFTER.test(after)) return [];
    return { name, number: Number(part), before, after: after.replace(/\d+|\.\w+$/g, '') };
  });
}

/** Numbers that are missing from a count: ranks 0, 1 and 3, but not steps 100, 200 and 400. */
function findGaps(names: Names): string[] {
  const keyOf = ({ before, after }: Numbered): string =>
    `${before.slice(before.lastIndexOf('/') + 1)}/${after}`;
  return groupBy(names.flatMap(numbersIn), keyOf).flatMap((alike) => {
    const gaps = groupBy(alike, ({ before }) => before).flatMap(findGapsInSeries);
    // One series may be spread over several folders, or each folder may have its own.
    const isSpread =
      gaps.length > 0 && new Set(alike.map(({ number }) => number)).size === alike.length;
    return isSpread ? findGapsInSeries(alike) : gaps;
  });
}

function findGapsInSeries(series: readonly Numbered[]): string[] {
  const { before } = series[0]!;
  const names = new Map(series.map(({ number, name }) => [number, name]));
  const sorted = [...names.keys()].sort((a, b) => a - b);
  const gaps = sorted.slice(1).flatMap((next, at) => {
    const last = sorted[at]!;
    return next - last > 1 ? `${names.get(last)} and ${names.get(next)}` : [];
  });
  if (gaps.length === 0 || sorted[0]! >= FIRST_YEAR || NO_COUNT_BEFORE.test(before)) return [];
  const countsByOne =
    gaps.length < sorted.length - 1 || /(shard|part|chunk|consolidated)[-_.]?$/i.test(before);
  const hasMost = 2 * sorted.length > sorted.at(-1)! - sorted[0]! + 1;
  const isGap = /rank[-_.]?$/i.test(before) || (countsByOne && hasMost);
  return isGap ? [`Numbers are missing between ${listSome(gaps)}. Add those files.`] : [];
}

/** Names that say which rows they hold: rows_0_100, rows_100_200, and then rows_300_400. */
function findGapsInRanges(series: Names): string[] {
  const hasTwoNumbers = series[0]!.parts.length >= 5;
  if (!hasTwoNumbers) return [];
  const names = inNumericOrder(pathsOf(series));
  const ranges = varyingNumbers(names.map(parseName)) as [from: number, to: number][];
  if (!ranges.every((range) => range.length === 2 && range[0] + 9 <= range[1])) return [];
  const steps = ranges.slice(1).map(([from], at) => from - ranges[at]![1]);
  const gaps = steps.flatMap((step, at) => (step > 1 ? `${names[at]} and ${names[at + 1]}` : []));
  const isChain = ranges[0]![0] <= 1 && steps.every((step) => step >= 0);
  const isGap = isChain && gaps.length > 0 && gaps.length < steps.length;
  return isGap ? [`Numbers are missing between ${listSome(gaps)}. Add those files.`] : [];
}

/** Files in one folder that are numbered apart. With `byWords`, a name need not say its total. */
function findSeveralSets(files: Names, byWords: boolean): string[] {
  const splitOf = ({ base }: FileName): unknown => SPLIT_NAME.exec(base)?.[1]!.toLowerCase();
  const groupings: Names[][] = [groupBy(files, ({ shard }) => shard?.set)];
  if (byWords) groupings.push(groupBy(files, splitOf), restartedSeries(files));
  const sets = groupings.find((groups) => groups.length > 1);
  if (!sets) return [];
  return [
    `Several sets of files are mixed, which start with ${listNames(sets.map((set) => set[0]!))}. Give a glob in quotes for each set that you want.`,
  ];
}

/** The series that each count from the same 0 or 1, such as emb_0, emb_1 beside ids_0. */
function restartedSeries(files: Names): Names[] {
  const startOf = (set: Names): number =>
    set.reduce((least, { last }) => Math.min(least, last), Infinity);
  const series = byPattern(files).filter((set) => startOf(set) <= 1);
  const alike = groupBy(series, startOf).filter((sets) => sets.some((set) => set.length > 1));
  return alike.find((sets) => sets.length > 1) ?? [];
}

/** Files that are no part of the shards in their folder: all.parquet, mean.npy, "emb_1 (1).npy". */
function findExtraFiles(files: Names): string[] {
  const [series = [], ...others] = byPattern(files).sort((a, b) => b.length - a.length);
  if (series.length < 2 || !series.some(({ last }) => last <= 1)) return [];
  // emb_1 beside emb_01. With a hash, equal numbers belong to different runs.
  const unpadded = ({ base, hasHash }: FileName): string | undefined =>
    hasHash ? undefined : base.replace(/(?<!\d)0+(?=\d)/g, '');
  const twins = groupBy(series, unpadded).flatMap((alike) => alike.slice(1));
  // Letters may go on where the numbers end, as in chr22 and chrX.
  const start = series[0]!.pattern.split(HASH_MARK)[0]!;
  const isLettered = (stem: string): boolean =>
    stem.startsWith(start) && /^[A-Z]{1,2}$/.test(stem.slice(start.length));
  const extra = others
    .flat()
    .filter(({ base, stem }) => COPY.test(base) || !(/\d/.test(stem) || isLettered(stem)));
  if (twins.length + extra.length === 0) return [];
  return [
    `These look like copies, or no part of the set that starts with ${series[0]!.path}: ${listNames([...twins, ...extra])}. Move them, or give a glob for the files that you want.`,
  ];
}

function findSignedNumbers(names: readonly string[]): string[] {
  const [first, second] = findUnclearOrder(names) ?? [];
  if (!first) return [];
  return [
    `${first} would come before ${second}, as fractions and minus signs are not read. Name the files in the order that you want.`,
  ];
}

function findShellOrder(names: readonly string[]): string[] {
  const [first, second] = findAlphabeticalOrder(names) ?? [];
  if (!first) return [];
  return [
    `${first} comes before ${second}, as a shell sorts them. For numeric order, name the folder or put the glob in quotes.`,
  ];
}
