// The plans that --dry-run prints.
import type { Forecast, JobResult, MergedName, MergeResult } from '@tensorcat/io';
import { formatBytes } from '@tensorcat/io/internal';
import { printResult } from '../terminal/print.js';
import { describeResult } from '../terminal/text.js';

/** The disk of `output` goes without a name. */
function printDisks({ scratchBytes, disks }: Forecast, output: string | undefined): void {
  if (scratchBytes > 0) printResult(`Temporary data: ${formatBytes(scratchBytes)}`);
  if (disks.length === 0) printResult('Disk: the free space cannot be known');
  for (const { location, neededBytes, freeBytes } of disks) {
    const room = `${neededBytes <= freeBytes ? '' : 'not '}enough room`;
    printResult(
      `Disk${location === output ? '' : ` of ${location}`}: ${formatBytes(freeBytes)} free, which is ${room}`,
    );
  }
}

/** Rows of three cells. `padFirst` aligns the first. */
function printColumns(rows: readonly string[][], padFirst: 'padStart' | 'padEnd'): void {
  const [first, second] = [0, 1].map((at) =>
    rows.reduce((most, row) => Math.max(most, row[at]!.length), 0),
  );
  for (const [key, spec, name] of rows)
    printResult(`${key![padFirst](first!)}  ${spec!.padEnd(second!)}  ${name}`);
}

export function printPlan(plan: JobResult, forecast: Forecast): void {
  const rows = [
    ['Offset', plan.rows === undefined ? 'Tensor' : 'Table', plan.parts ? 'Part' : 'Input'],
    ...(plan.parts ?? plan.inputs).map((item) => [
      String(item.offset),
      describeResult(item),
      item.name,
    ]),
  ];
  printColumns(rows, 'padStart');
  printDisks(forecast, plan.parts?.[0]?.name ?? plan.output);
  const size = `${forecast.atLeast ? 'at least ' : ''}${formatBytes(plan.bytes)} (${plan.bytes} bytes)`;
  const packing = forecast.compressed ? ' before compression' : '';
  printResult(
    `Would write ${plan.output}: ${describeResult(plan)}, axis ${plan.axis}, ${plan.format}, ${size}${packing}`,
  );
}

function formatRule(rule: MergedName['rule']): string {
  if (typeof rule === 'string') return rule;
  if (typeof rule === 'number') return `axis ${rule}`;
  const { axis, sections, replicas, length } = rule;
  const details = [
    sections && ` in ${sections.join(':')}`,
    replicas && `, replicas ${[replicas].flat().join(':')}`,
    length && `, length ${length}`,
  ];
  return `axis ${axis}${details.join('')}`;
}

export function printMergePlan({ entries, files }: MergeResult, forecast: Forecast): void {
  const rows = entries.map((entry) => [formatRule(entry.rule), describeResult(entry), entry.name]);
  printColumns([['Rule', 'Tensor', 'Name'], ...rows], 'padEnd');
  printDisks(forecast, forecast.disks[0]?.location);
  for (const { location, bytes } of files) {
    const size = `${formatBytes(bytes)} (${bytes} bytes)`;
    printResult(
      `Would write ${location}: ${forecast.atLeast ? 'a size not known beforehand' : size}`,
    );
  }
}
