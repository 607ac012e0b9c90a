// Numeric order: shard-2 comes before shard-10. It is the same in every locale.

function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Text that sorts as the name should: each number follows its own length, and folders come first. */
function sortKey(name: string): string {
  return name.replace(/[/\\]/g, '\0').replace(/\d+/g, (digits) => {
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

/** Two neighbours in the order that a shell's `*` or `ls` gives them: 10 before 2. */
export function findAlphabeticalSlip(names: readonly string[]): [string, string] | undefined {
  const keys = names.map(sortKey);
  const falls = (at: number): boolean => keys[at]! > keys[at + 1]!;
  // Counting down is on purpose.
  if (names.length > 2 && names.slice(1).every((_, at) => falls(at))) return undefined;
  for (let at = 0; at + 1 < names.length; at++) {
    const [a, b] = [names[at]!.split(/(\d+)/), names[at + 1]!.split(/(\d+)/)];
    const part = a.findIndex((text, index) => text !== b[index]);
    // Odd parts are the numbers. A locale may also put 10 before 1, as it passes over the dot.
    if (part % 2 === 1 && falls(at) && a[part]!.length > (b[part]?.length ?? Infinity)) {
      if (a[part]! < b[part]! || a[part]!.startsWith(b[part]!)) return [names[at]!, names[at + 1]!];
    }
  }
  return undefined;
}
