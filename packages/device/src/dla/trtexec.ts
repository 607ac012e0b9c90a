// TensorRT by way of its trtexec program: one process, and one engine build, for each call.
import { findTrtexec } from '#platform';
import {
  byteSize,
  planConcat,
  TensorcatError,
  type Backend,
  type RanOn,
  type Tensor,
} from '@tensorcat/core';
import { checkCount, checkTensor } from '@tensorcat/core/internal';
import { createCpuBackend } from '../cpu.js';
import { refusal } from '../reasons.js';
import { packedSize } from './formats.js';
import { NODE_NAME } from './onnx.js';
import { pack, unpack } from './pack.js';
import {
  planTrtexec,
  targetReasons,
  trtexecReasons,
  type TrtexecJob,
  type TrtexecTarget,
} from './trtexec-job.js';

const DEFAULT_TIMEOUT_MS = 600_000;
const MOST_ERROR_LINES = 5;

export interface TrtexecOptions extends Partial<TrtexecTarget> {
  /** Default: TENSORCAT_TRTEXEC, else trtexec on the PATH, else where JetPack puts it. */
  path?: string;
  /** For each run. Default 10 minutes. */
  timeoutMs?: number;
}

export interface TrtexecBackend extends Backend {
  path: string;
  version: string;
}

export interface TrtexecRun {
  args: readonly string[];
  /** Written one at a time, so they may be made on demand. */
  files?: Iterable<[name: string, bytes: Uint8Array]>;
  outputFile?: string;
  timeoutMs: number;
  signal?: AbortSignal;
  onLine(line: string): void;
}

/** The program, as the platform offers it. Each run has a fresh folder, removed afterwards. */
export interface Trtexec {
  path: string;
  windowsOnArm: boolean;
  run(run: TrtexecRun): Promise<{ failure?: string; output?: Uint8Array }>;
}

async function askVersion(program: Trtexec, timeoutMs: number): Promise<string> {
  let digits: string | undefined;
  let lastLine = '';
  const { failure } = await program.run({
    args: ['--help'],
    timeoutMs,
    onLine(line) {
      digits ??= /TensorRT v(\d{4,6})\b/.exec(line)?.[1];
      lastLine = line.trim() || lastLine;
    },
  });
  // 8.6.11 is v8611, and 10.3.0 is v100300.
  const parts = /^(\d)(\d)(\d\d)$/.exec(digits ?? '') ?? /^(\d\d)(\d\d)(\d\d)$/.exec(digits ?? '');
  if (parts) return parts.slice(1).map(Number).join('.');
  const problem = failure
    ? `${failure}. ${lastLine}`.trim()
    : "did not print TensorRT's version. Check that it is trtexec, or pass version.";
  throw new TensorcatError('DEVICE_UNAVAILABLE', `${program.path} ${problem}`, {
    path: program.path,
  });
}

/** What matters in a verbose log, which is too long to keep. */
interface Log {
  errors: string[];
  lastLine: string;
  passed: boolean;
  /** Where any layers were placed, and where ours was. */
  places: Set<'dla' | 'gpu'>;
  ours?: 'dla' | 'gpu';
}

function readLine(log: Log, line: string): void {
  const error = /\[E\] (.*)/.exec(line)?.[1];
  if (error && log.errors.length < MOST_ERROR_LINES) log.errors.push(error.trim());
  log.passed ||= line.startsWith('&&&& PASSED');
  if (line.trim() && !line.startsWith('&&&&')) log.lastLine = line.trim();
  // The heading "Layers Running on DLA" is printed even when there are none.
  const place = /\[(Dla|Gpu)Layer\]/.exec(line)?.[1]?.toLowerCase() as Log['ours'];
  if (place) log.places.add(place);
  if (place && line.includes(NODE_NAME) && log.ours !== 'gpu') log.ours = place;
}

function* filesOf(job: TrtexecJob, inputs: readonly Tensor[]): Generator<[string, Uint8Array]> {
  yield* Object.entries(job.files);
  for (const [index, input] of inputs.entries())
    yield [job.inputFiles[index]!, pack(input, job.format)];
}

async function runJob(
  program: Trtexec,
  job: TrtexecJob,
  inputs: readonly Tensor[],
  limits: Pick<TrtexecRun, 'timeoutMs' | 'signal'>,
): Promise<{ result: Tensor; placement: RanOn['device'] }> {
  const log: Log = { errors: [], lastLine: '', passed: false, places: new Set() };
  const { args, outputFile } = job;
  const onLine = (line: string): void => readLine(log, line);
  const files = filesOf(job, inputs);
  const { failure, output } = await program.run({ args, files, outputFile, onLine, ...limits });
  const size = packedSize(job.output, job.format);
  const problem =
    failure ??
    ((!log.passed && 'did not report that it passed') ||
      (!output && `passed but wrote no ${outputFile}`) ||
      (output!.length !== size && `wrote ${output!.length} bytes to ${outputFile}, not ${size}`));
  if (problem) {
    const own = log.errors.join(' | ') || (log.passed ? '' : log.lastLine);
    const message = `trtexec ${problem}${own ? `: ${own}` : '.'}`;
    throw new TensorcatError('TRTEXEC_FAILED', message, { args, errors: log.errors });
  }
  const placement = log.ours ?? (log.places.size === 1 ? [...log.places][0]! : 'unknown');
  return { result: unpack(output!, job.output, job.format), placement };
}

/** Runs on the DLA core given, and on the GPU without one, as trtexec itself does. */
export async function createTrtexecBackend(options: TrtexecOptions = {}): Promise<TrtexecBackend> {
  const { dlaCore, gpuFallback, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  checkCount('timeoutMs', timeoutMs);
  const program = await findTrtexec(options.path);
  const version = options.version ?? (await askVersion(program, timeoutMs));
  const windowsOnArm = options.windowsOnArm ?? program.windowsOnArm;
  const target = { version, dlaCore, gpuFallback, windowsOnArm };
  const [unfit] = targetReasons(target);
  if (unfit) throw new TensorcatError('DEVICE_UNAVAILABLE', unfit.message, { version });
  const disposal = new AbortController();
  const running = new Set<Promise<unknown>>();
  return {
    name: 'trtexec',
    wholePlansOnly: true,
    path: program.path,
    version,
    check: (inputs, checkOptions) => trtexecReasons(inputs, { ...checkOptions, ...target }),
    async concat(inputs, concatOptions = {}) {
      const plan = planConcat(inputs, concatOptions);
      inputs.forEach(checkTensor);
      const reasons = trtexecReasons(inputs, { ...concatOptions, ...target });
      if (reasons.length > 0) throw refusal(dlaCore === undefined ? 'trtexec' : 'dla', reasons);
      if (byteSize(plan) === 0) return createCpuBackend().concat(inputs, concatOptions);
      // An empty input adds nothing, and trtexec would still want a file and an address for it.
      const filled = inputs.filter((input) => byteSize(input) > 0);
      const scales = concatOptions.scales?.slice(0, filled.length);
      const job = planTrtexec(filled, { ...concatOptions, scales, ...target });
      const signal = AbortSignal.any([disposal.signal, concatOptions.signal ?? disposal.signal]);
      const run = runJob(program, job, filled, { timeoutMs, signal });
      running.add(run);
      const { result, placement } = await run.finally(() => running.delete(run));
      const device = dlaCore === undefined ? 'gpu' : placement;
      return { ...result, ranOn: { backend: 'trtexec', device } };
    },
    async dispose() {
      const message = 'The trtexec backend has been disposed. Create a new backend.';
      disposal.abort(new TensorcatError('DEVICE_LOST', message));
      await Promise.allSettled(running);
    },
  };
}
