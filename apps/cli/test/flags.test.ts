// The library's messages name options, and the command shows them as flags that can be pasted.
import { execFileSync } from 'node:child_process';
import { optionText } from '@tensorcat/core/internal';
import { createProgram } from 'tensorcat/program';
import { expect, test } from 'vitest';
import { parseNames } from '../src/options.js';
import { missingFlagsNote, withFlags } from '../src/terminal/flags.js';

test.for([
  ['Pass `union: true`.', 'Pass --union.'],
  ['`durable: false` or `limits: false`', '--no-durable or --no-limits'],
  ["`dropMetadata: ['a', 'b']`, `unsafe: true`", '--drop-metadata a,b, --unsafe-cast'],
  ["`raw: 'float32:-1,768'` and `axis: -1`", '--raw float32:-1,768 and --axis -1'],
  ['Raise `memory` or `batchBytes`.', 'Raise --memory or --batch-size.'],
  ['Give a `sample`, or `firstOnly: true`.', 'Give a `sample`, or `firstOnly: true`.'],
])('%s', ([message, shown]) => expect(withFlags(message!)).toBe(shown));

test.skipIf(process.platform === 'win32')('a shell passes any name on unchanged', () => {
  for (const name of ["it's", 'a b', '$HOME `id` "x"', 'true', 'é\\n']) {
    const flag = withFlags(optionText('select', name));
    const words = execFileSync('sh', ['-c', `printf '%s|' ${flag}`], { encoding: 'utf8' });
    expect(words).toBe(`--select|${name}|`);
  }
});

test.skipIf(process.platform === 'win32')('a list of any names comes back from a shell', () => {
  const lists = [
    [],
    [''],
    ['all'],
    [' all'],
    ['all', 'b'],
    ['a,b'],
    ['["a"]'],
    ['[]'],
    ['a\n\u202e'],
  ];
  const flags = lists.map((names) => withFlags(optionText('keep', names)));
  const words = execFileSync('bash', ['-c', `printf '%s\\0' ${flags.join(' ')}`]).toString();
  const values = words.split('\0').filter((_, at) => at % 2 === 1);
  expect(values.map((text) => parseNames(text))).toEqual(lists);
  expect(flags.join()).not.toMatch(/[\n\u202e]/);
});

test('all is refused beside names, which it would override', () => {
  expect(parseNames('all', 'all')).toBe('all');
  expect(() => parseNames('all', ['secret'])).toThrow(/either all, or the names/);
  expect(() => parseNames('secret', 'all')).toThrow(/either all, or the names/);
});

test('a remedy that names a flag which the command lacks says where to use it', () => {
  const { commands } = createProgram();
  function note(name: string, message: string) {
    const { options } = commands.find((command) => command.name() === name)!;
    return missingFlagsNote(
      message,
      name,
      options.map(({ long }) => long),
    );
  }
  expect(note('inspect', 'Raise `memory`. Or name the others in `keep`.')).toMatch(
    /^inspect has no --keep\. Use it with concat first/,
  );
  expect(note('diff', 'Pass `limits: false`.')).toMatch(/^diff has no --no-limits\./);
  expect(note('merge', "Pass `select: 'a'`.")).toMatch(/^merge has no --select\./);
  expect(note('stack', 'Pass `union: true`.')).toMatch(/^stack has no --union\./);
  expect(note('concat', "Pass `rows: true`, `limits: false` or `keep: ['a']`.")).toBeUndefined();
  expect(note('append', 'If that run had `resume`, continue it.')).toBeUndefined();
  expect(note('worker', 'Pass `rows: true`.')).toBeUndefined();
});
