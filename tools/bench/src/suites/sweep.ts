import {
  concatOn,
  contest,
  noneAbove,
  plainCopy,
  ratio,
  type Outcome,
} from '../kernels/contest.js';
import { caseMaker, formatBytes, sweepShapes } from '../kernels/sweep-cases.js';
import { formatRatio, formatSummary, geometricMean } from '../measure.js';
import type { Suite, Table } from '../report.js';

const KERNELS = ['native', 'portable'];
const SIZE_CLASSES = [10, 14, 17, 20, 24, 25, 27].map((power) => 2 ** power);
const SLOWEST_SHOWN = 8;

type Sized = Outcome & { bytes: number };

function bySize(outcomes: Sized[]): Table {
  const rows = SIZE_CLASSES.flatMap((least, at) => {
    const most = SIZE_CLASSES[at + 1] ?? Infinity;
    const members = outcomes.filter(({ bytes }) => bytes >= least && bytes < most);
    if (members.length === 0) return [];
    const cells = KERNELS.flatMap((kernel) => {
      const ratios = members.map(({ results }) => ratio(results, kernel));
      return [geometricMean(ratios), Math.max(...ratios)].map(formatRatio);
    });
    const sizes = `${formatBytes(least)} to ${formatBytes(Math.min(most, 2 ** 30))}`;
    return [[sizes, String(members.length), ...cells]];
  });
  return {
    caption:
      'Time over the copy: the geometric mean and the worst case. A small copy runs in cache, so ' +
      'there the ratio is mostly the cost of checking each input.',
    columns: ['Output', 'Cases', ...KERNELS.flatMap((kernel) => [kernel, `${kernel}, worst`])],
    rows,
  };
}

function slowest(outcomes: Outcome[], kernel: string): Table {
  return {
    caption: `The ${kernel} kernel's worst cases of 16 MiB or more, in milliseconds.`,
    columns: ['Case', 'copy', kernel, 'Over the copy'],
    rows: outcomes
      .toSorted((a, b) => ratio(b.results, kernel) - ratio(a.results, kernel))
      .slice(0, SLOWEST_SHOWN)
      .map(({ name, results }) => [
        name,
        formatSummary(results.copy!),
        formatSummary(results[kernel]!),
        formatRatio(ratio(results, kernel)),
      ]),
  };
}

export const run: Suite = async ({ quick, only = '' }) => {
  const shapes = sweepShapes(quick).filter(({ name }) => name.includes(only));
  const makeCase = caseMaker(shapes);
  const outcomes: Sized[] = [];
  for (const shape of shapes) {
    const job = makeCase(shape);
    const results = await contest(quick || shape.bytes > 2 ** 27 ? 3 : 9, {
      copy: plainCopy(job),
      native: concatOn('native', job, job.out),
      portable: concatOn('portable', job, job.out),
    });
    outcomes.push({ name: job.name, large: job.large, bytes: shape.bytes, results });
  }
  const large = outcomes.filter((outcome) => outcome.large);
  const measure = 'The native kernel over the copy, worst case of 16 MiB or more';
  return {
    title: 'Sweep',
    method:
      `${outcomes.length} seeded shapes, to find cliffs: 2 to 10,000 inputs of every element ` +
      'size, with equal and unequal widths from 1 byte to 1 MiB. Each is joined into `out`, ' +
      'checked, and timed in turn with a plain copy. The native kernel has two threads.',
    targets: noneAbove(measure, 2, large, 'native'),
    tables: [bySize(outcomes), ...KERNELS.map((kernel) => slowest(large, kernel))],
  };
};
