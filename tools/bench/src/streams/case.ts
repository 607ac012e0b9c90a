import { formatSummary, type Summary } from '../measure.js';
import type { Target } from '../report.js';

export interface Outcome {
  targets: Target[];
  /** Case, contestant, result. */
  rows: string[][];
}

export type Case = (quick: boolean) => Promise<Outcome>;

export function timeRows(name: string, times: Record<string, Summary>): string[][] {
  return Object.entries(times).map(([who, time]) => [name, who, `${formatSummary(time)} ms`]);
}
