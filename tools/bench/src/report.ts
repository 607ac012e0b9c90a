export interface SuiteOptions {
  /** Small sizes and few rounds: shows that the suite works, and measures nothing worth keeping. */
  quick: boolean;
  /** Runs only the cases whose name contains this. */
  only?: string;
}

export interface Table {
  caption: string;
  columns: string[];
  rows: string[][];
}

export interface Target {
  measure: string;
  target: string;
  result: string;
  met: boolean;
}

export interface Report {
  title: string;
  /** What was run and how it was timed, in Markdown. */
  method: string;
  targets: Target[];
  tables: Table[];
  /** SVG drawings, saved beside the performance page. */
  charts?: { file: string; description: string; svg: string }[];
}

/** A file in `suites/` exports one of these as `run`. */
export type Suite = (options: SuiteOptions) => Promise<Report>;

function renderTable(columns: string[], rows: string[][]): string {
  const widths = columns.map((name, at) =>
    Math.max(3, name.length, ...rows.map((row) => row[at]?.length ?? 0)),
  );
  const line = (cells: string[]): string =>
    `| ${widths.map((width, at) => (cells[at] ?? '').padEnd(width)).join(' | ')} |`;
  return [line(columns), line(widths.map((width) => '-'.repeat(width))), ...rows.map(line)].join(
    '\n',
  );
}

export function renderReport(report: Report, suite: string, machine: string): string {
  const targets = report.targets.map(({ measure, target, result, met }) => [
    measure,
    target,
    result,
    met ? 'met' : '**missed**',
  ]);
  return [
    `## ${report.title}`,
    `\`npm run bench -- ${suite}\`, on ${machine}.`,
    report.method,
    ...(targets.length > 0
      ? [renderTable(['Measure', 'Target', 'Result', 'Verdict'], targets)]
      : []),
    ...(report.charts ?? []).map(({ file, description }) => `![${description}](images/${file})`),
    ...report.tables.flatMap(({ caption, columns, rows }) => [caption, renderTable(columns, rows)]),
  ].join('\n\n');
}
