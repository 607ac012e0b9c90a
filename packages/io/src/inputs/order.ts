// Numeric order: shard-2 comes before shard-10. It is the same in every locale.

function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** A UUID or a hash, whose digits count nothing. */
const HASH =
  /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![a-z\d])(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{8,}(?![a-z\d])/gi;
const HASH_OR_NUMBER = new RegExp(`${HASH.source}|\\d+`, 'gi');
/** Stands for a hash. No path has this character. */
export const HASH_MARK = '\0';

/** A name as text and numbers in turn, so the numbers have the odd indexes. */
export function splitAtNumbers(name: string): string[] {
  return name.replace(HASH, HASH_MARK).split(/(\d+)/);
}

/**
 * Text that sorts as the name should: each number follows its own length, and folders come first.
 * A hash counts as a number, since polars names its files 00000009, 0000000a and so on.
 */
function sortKey(name: string): string {
  return name.replace(/[/\\]/g, '\0').replace(HASH_OR_NUMBER, (digits) => {
    if (/^[a-f]/i.test(digits)) return digits;
    const number = digits.replace(/^0+/, '');
    return `0${String.fromCharCode(number.length)}${number}`;
  });
}

export function inNumericOrder(names: readonly string[]): string[] {
  return names
    .map((name) => ({ name, key: sortKey(name) }))
    .sort((a, b) => compareText(a.key, b.key) || compareText(a.name, b.name))
    .map(({ name }) => name);
}

/** Two neighbours in numeric order that change places if 0.5 is a fraction, or _-1 is negative. */
export function findUnclearOrder(sorted: readonly string[]): [string, string] | undefined {
  for (let at = 0; at + 1 < sorted.length; at++) {
    const mayBeUnclear = /\d\.\d|-\d/.test(sorted[at]!);
    if (!mayBeUnclear) continue;
    const [a, b] = [splitAtNumbers(sorted[at]!), splitAtNumbers(sorted[at + 1]!)];
    const part = a.findIndex((text, index) => text !== b[index]);
    const before = a.slice(0, part).join('');
    // The order of Hive partitions means nothing.
    if (part % 2 !== 1 || /=[^/]*$/.test(before)) continue;
    // 1.9 and 1.10 count on by one, as versions and shards do.
    const isFraction = part > 1 && a[part - 1] === '.' && Number(b[part]) - Number(a[part]) > 1;
    if ((isFraction && a[part]! > b[part]!) || /(^|[_/])-$/.test(before))
      return [sorted[at]!, sorted[at + 1]!];
  }
  return undefined;
}

/** Two neighbours in the order that a shell's `*` or `ls` gives them: 10 before 2. */
export function findAlphabeticalOrder(names: readonly string[]): [string, string] | undefined {
  const keys = names.map(sortKey);
  const falls = (at: number): boolean => keys[at]! > keys[at + 1]!;
  let hasFractions: boolean | undefined;
  // Counting down is on purpose.
  if (names.length > 2 && names.slice(1).every((_, at) => falls(at))) return undefined;
  for (let at = 0; at + 1 < names.length; at++) {
    const [a, b] = [splitAtNumbers(names[at]!), splitAtNumbers(names[at + 1]!)];
    const part = a.findIndex((text, index) => text !== b[index]);
    // Digits that start a random name, such as 12ab, are no number.
    if (/^[a-z]/i.test(a[part + 1] ?? '') && a[part + 1] !== b[part + 1]) continue;
    if (a[part - 1] === '.' && (hasFractions ??= !!findUnclearOrder(inNumericOrder(names))))
      continue;
    // A locale may also put 10 before 1, as it ignores the dot.
    if (part % 2 === 1 && falls(at) && a[part]!.length > (b[part]?.length ?? Infinity)) {
      if (a[part]! < b[part]! || a[part]!.startsWith(b[part]!)) return [names[at]!, names[at + 1]!];
    }
  }
  return undefined;
}
