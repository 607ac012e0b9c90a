import { showStatus } from './print.js';
import { formatBytes, formatDuration } from './text.js';

const REDRAW_MILLISECONDS = 200;
/** The rate is taken over this many redraws, so that it follows a cache that fills or empties. */
const RATE_SAMPLES = 50;
const BAR_CELLS = { least: 8, most: 30 };

/** A new `label` starts a new phase, with its own rate. */
export type ReportProgress = (done: number, total?: number, label?: string) => void;

interface Phase {
  label: string;
  done: number;
  total?: number;
  samples: { seconds: number; done: number }[];
}

interface ProgressOptions {
  quiet?: boolean;
  /** For work that is not counted in bytes. */
  formatAmount?: (amount: number) => string;
}

function render(
  { label, done, total, samples }: Phase,
  columns: number,
  format: (amount: number) => string,
): string {
  const [first, last] = [samples[0]!, samples.at(-1)!];
  const rate = (last.done - first.done) / (last.seconds - first.seconds);
  const facts = [format(done) + (total ? ` of ${format(total)}` : '')];
  if (rate > 0) facts.push(`${format(Math.ceil(rate))}/s`);
  if (rate > 0 && total) facts.push(`${formatDuration((total - done) / rate)} left`);
  const lead = label && `${label} `;
  if (!total) return (lead + facts.join(', ')).slice(0, columns);
  const share = Math.min(1, done / total);
  const figures = `${String(Math.floor(share * 100)).padStart(3)}%  ${facts.join(', ')}`;
  // Sized for the longest figures, so that the bar keeps its width as they change.
  const cells = Math.min(BAR_CELLS.most, columns - lead.length - Math.max(58, figures.length + 3));
  const bar = cells < BAR_CELLS.least ? '' : `[${'#'.repeat(share * cells).padEnd(cells, '-')}] `;
  return (lead + bar + figures).slice(0, columns);
}

/** Shows a bar while `work` runs, if stderr is a terminal. A short job ends before the first draw. */
export async function withProgress<T>(
  { quiet, formatAmount = formatBytes }: ProgressOptions,
  work: (report: ReportProgress) => Promise<T>,
): Promise<T> {
  if (quiet || !process.stderr.isTTY || process.env.TERM === 'dumb') return work(() => undefined);
  let phase: Phase | undefined;
  const sample = ({ samples, done }: Phase): void => {
    if (samples.push({ seconds: performance.now() / 1000, done }) > RATE_SAMPLES) samples.shift();
  };
  const timer = setInterval(() => {
    if (!phase) return;
    sample(phase);
    showStatus(render(phase, (process.stderr.columns || 80) - 1, formatAmount));
  }, REDRAW_MILLISECONDS);
  try {
    return await work((done, total, label = '') => {
      if (phase?.label === label) Object.assign(phase, { done, total });
      else sample((phase = { label, done, total, samples: [] }));
    });
  } finally {
    clearInterval(timer);
    showStatus('');
  }
}
