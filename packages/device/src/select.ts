// Backends are opened once, and one of them is chosen for each plan.
import {
  planConcat,
  TensorcatError,
  type Backend,
  type BackendOptions,
  type Reason,
  type TensorSpec,
} from '@tensorcat/core';
import { invalidOption } from '@tensorcat/core/internal';
import { createCpuBackend } from './cpu.js';
import { createTrtexecBackend, type TrtexecOptions } from './dla/trtexec.js';
import { operatorReasons, refusal } from './reasons.js';
import { createWebGpuBackend, type WebGpuOptions } from './webgpu/backend.js';

const KINDS = ['dla', 'gpu', 'cpu'] as const;
export type DeviceKind = (typeof KINDS)[number];

const ABSENT = ['DEVICE_UNAVAILABLE', 'MISSING_DEPENDENCY'];
/** Failures that lie with the device, so that another one may succeed. */
const BROKEN = ['DEVICE_ERROR', 'DEVICE_LOST', 'DEVICE_OUT_OF_MEMORY', 'TRTEXEC_FAILED'];

export interface Fallback {
  from: DeviceKind;
  to: DeviceKind;
  reasons: Reason[];
}

export interface SelectOptions {
  prefer: readonly DeviceKind[];
  /** By default the CPU is the last resort, listed or not. `false` tries the first choice alone. */
  fallback?: boolean;
  onFallback?: (fallback: Fallback) => void;
  webgpu?: WebGpuOptions;
  /** `dlaCore` is 0 unless given. */
  trtexec?: TrtexecOptions;
}

/** Runs work for one plan. Once a backend has failed, later work goes straight to the next. */
export type Route = <T>(work: (backend: Backend) => Promise<T>) => Promise<T>;

export interface SelectedBackend extends Backend {
  /** Chooses for a plan that will be run in several calls. */
  route(inputs: readonly TensorSpec[], options?: BackendOptions): Route;
}

interface Candidate {
  kind: DeviceKind;
  backend?: Backend;
  /** Why there is no backend. */
  absence?: Reason;
}

function hasCode(error: unknown, codes: string[]): error is TensorcatError {
  return error instanceof TensorcatError && codes.includes(error.code);
}

function kindsToTry({ prefer, fallback }: SelectOptions): DeviceKind[] {
  if (!Array.isArray(prefer) || !prefer.length || prefer.some((kind) => !KINDS.includes(kind)))
    throw invalidOption('prefer', prefer, 'Give a list of "dla", "gpu" and "cpu".');
  if (fallback === false) return [prefer[0]];
  const kinds = [...new Set<DeviceKind>([...prefer, 'cpu'])];
  return kinds.slice(0, kinds.indexOf('cpu') + 1);
}

async function open(kind: DeviceKind, { webgpu, trtexec }: SelectOptions): Promise<Candidate> {
  try {
    if (kind === 'cpu') return { kind, backend: createCpuBackend() };
    if (kind === 'gpu') return { kind, backend: await createWebGpuBackend(webgpu) };
    const dlaCore = trtexec?.dlaCore ?? 0;
    return { kind, backend: await createTrtexecBackend({ ...trtexec, dlaCore }) };
  } catch (error) {
    if (!hasCode(error, ABSENT)) throw error;
    return { kind, absence: { rule: 'unavailable', message: error.message } };
  }
}

function reasonsAgainst(
  { backend, absence }: Candidate,
  inputs: readonly TensorSpec[],
  options?: BackendOptions,
): Reason[] {
  if (backend === undefined) return [absence!];
  if (options?.chunk && backend.wholePlansOnly) {
    const message = `${backend.name} builds an engine for each call, so it takes no stream chunks.`;
    return [{ rule: 'whole-plans', message }];
  }
  return backend.check(inputs, options);
}

function createRoute(
  candidates: readonly Candidate[],
  inputs: readonly TensorSpec[],
  options: BackendOptions | undefined,
  report: (fallback: Fallback) => void,
): Route {
  // Inputs that no backend could join are the caller's error, not grounds for a fallback.
  planConcat(inputs, options);
  let current = 0;
  const moveOn = (reasons: Reason[]): void => {
    const from = candidates[current]!.kind;
    const to = candidates[current + 1]?.kind;
    if (!to) throw refusal(from, reasons, 'Allow a fallback to run it elsewhere.');
    current++;
    report({ from, to, reasons });
  };
  const settle = (): void => {
    for (let reasons; (reasons = reasonsAgainst(candidates[current]!, inputs, options)).length;) {
      moveOn(reasons);
    }
  };
  settle();
  return async (work) => {
    for (;;) {
      const tried = current;
      try {
        return await work(candidates[tried]!.backend!);
      } catch (error) {
        if (!hasCode(error, BROKEN) || tried === candidates.length - 1) throw error;
        // Another call on this route may have met the same failure first.
        if (tried !== current) continue;
        moveOn([{ rule: 'failed', message: error.message }]);
        settle();
      }
    }
  };
}

/**
 * A missing device is one more reason to fall back: it is reported by each plan, not here.
 * @example
 * const backend = await selectBackend({ prefer: ['gpu', 'cpu'] });
 * const { ranOn } = await backend.concat(tensors, { axis: 1 });
 * await backend.dispose();
 */
export async function selectBackend(options: SelectOptions): Promise<SelectedBackend> {
  const kinds = kindsToTry({ ...options });
  const candidates: Candidate[] = [];
  const dispose = async (): Promise<void> => {
    for (const { backend } of candidates) await backend?.dispose();
  };
  try {
    for (const kind of kinds) candidates.push(await open(kind, options));
  } catch (error) {
    await dispose();
    throw error;
  }
  // A stream would otherwise repeat itself for every chunk.
  const toldOfChunks = new Set<string>();
  const route = (inputs: readonly TensorSpec[], routeOptions?: BackendOptions): Route =>
    createRoute(candidates, inputs, routeOptions, (fallback) => {
      const key = [fallback.from, ...fallback.reasons.map(({ rule }) => rule)].join();
      if (routeOptions?.chunk && toldOfChunks.has(key)) return;
      if (routeOptions?.chunk) toldOfChunks.add(key);
      options.onFallback?.(fallback);
    });
  return {
    name: kinds.join(' > '),
    wholePlansOnly: candidates.every(({ backend }) => backend?.wholePlansOnly),
    route,
    check(inputs, checkOptions) {
      const invalid = operatorReasons(inputs, checkOptions);
      // The last candidate is either the only one or the CPU, which takes anything valid.
      return invalid.length > 0
        ? invalid
        : reasonsAgainst(candidates.at(-1)!, inputs, checkOptions);
    },
    concat: async (inputs, concatOptions) =>
      route(inputs, concatOptions)((backend) => backend.concat(inputs, concatOptions)),
    dispose,
  };
}
