// A device with its pipelines, and `submit`, through which all work must go: WebGPU reports a
// failure only to an error scope, and carries on with zeros.
import { loadGpu, NO_ADAPTER_REMEDY } from '#platform';
import { TensorcatError } from '@tensorcat/core';
import { INPUT_SLOTS, shaderCode, TABLE_BYTES, type Unit } from './shaders.js';

/** GPUBufferUsage and its kin are not globals in Node. */
export const USAGE = { mapRead: 1, copySource: 4, copyTarget: 8, uniform: 64, storage: 128 };
export const MAP_MODE_READ = 1;
const COMPUTE_STAGE = 4;

const ERROR_FILTERS = ['validation', 'internal', 'out-of-memory'] as const;
const SOFTWARE = /swiftshader|llvmpipe|lavapipe|basic render/i;

export interface AdapterDescription {
  name: string;
  /** Whether the "GPU" is a program on the CPU. */
  software: boolean;
}

export interface Context {
  device: GPUDevice;
  adapter: AdapterDescription;
  /** A copy of the device's, each read of which is a slow native call. */
  limits: GPUSupportedLimits;
  layout?: GPUBindGroupLayout;
  pipelines: Map<Unit, GPUComputePipeline>;
  /** Why no more work can be done, once that is so. */
  ended?: string;
}

export async function requestDevice(): Promise<GPUDevice> {
  const gpu = await loadGpu();
  const adapter = await gpu?.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) {
    const message = `There is no WebGPU adapter. ${NO_ADAPTER_REMEDY}`;
    throw new TensorcatError('DEVICE_UNAVAILABLE', message);
  }
  return adapter.requestDevice().catch((cause: Error) => {
    const message = `The WebGPU adapter gave no device: ${cause.message}`;
    throw new TensorcatError('DEVICE_UNAVAILABLE', message, { cause });
  });
}

function describeAdapter(device: GPUDevice): AdapterDescription {
  // Older browsers have no adapterInfo.
  const info: Partial<GPUAdapterInfo> = device.adapterInfo ?? {};
  const model = [info.vendor, info.architecture].filter(Boolean).join(' ');
  const name = [model, info.description].filter(Boolean).join(', ') || 'unnamed adapter';
  return { name, software: info.isFallbackAdapter === true || SOFTWARE.test(name) };
}

export function createContext(device: GPUDevice): Context {
  const limits = {} as GPUSupportedLimits;
  for (const name in device.limits) Reflect.set(limits, name, Reflect.get(device.limits, name));
  const context: Context = {
    device,
    adapter: describeAdapter(device),
    limits,
    pipelines: new Map(),
  };
  void device.lost.then(({ reason, message }) => {
    context.ended ??= `The GPU device was lost (${message || reason}).`;
  });
  return context;
}

export function bindGroupLayout(context: Context): GPUBindGroupLayout {
  const buffers: GPUBufferBindingLayout[] = [
    { type: 'uniform', minBindingSize: TABLE_BYTES },
    { type: 'storage' },
    ...Array.from({ length: INPUT_SLOTS }, () => ({ type: 'read-only-storage' as const })),
  ];
  return (context.layout ??= context.device.createBindGroupLayout({
    entries: buffers.map((buffer, binding) => ({ binding, visibility: COMPUTE_STAGE, buffer })),
  }));
}

export function pipelineFor(context: Context, unit: Unit): GPUComputePipeline {
  const { device, pipelines } = context;
  let pipeline = pipelines.get(unit);
  if (pipeline === undefined) {
    pipeline = device.createComputePipeline({
      label: `tensorcat concat, ${unit}-byte units`,
      layout: device.createPipelineLayout({ bindGroupLayouts: [bindGroupLayout(context)] }),
      compute: { module: device.createShaderModule({ code: shaderCode(unit) }) },
    });
    pipelines.set(unit, pipeline);
  }
  return pipeline;
}

export function checkAlive({ ended }: Context): void {
  if (ended) throw new TensorcatError('DEVICE_LOST', `${ended} Create a new backend.`);
}

/** Throws the loss of the device if that is what lies behind `cause`, and else `cause` in words. */
export function throwDeviceError(context: Context, cause: unknown, outOfMemory = false): never {
  checkAlive(context);
  if (cause instanceof TensorcatError) throw cause;
  const detail = (cause as GPUError).message.trim();
  throw outOfMemory
    ? new TensorcatError(
        'DEVICE_OUT_OF_MEMORY',
        `The GPU is out of memory. Destroy some buffers, or lower tileBytes. ${detail}`,
        { cause },
      )
    : new TensorcatError('DEVICE_ERROR', `The GPU device refused the work: ${detail}`, { cause });
}

/** The commands and buffers of one submission. */
export interface Batch {
  context: Context;
  encoder: GPUCommandEncoder;
  /** Destroyed once the work is submitted; the device keeps the memory until it has run. */
  temporary(this: void, descriptor: GPUBufferDescriptor): GPUBuffer;
  /** Destroyed only if the work fails. */
  result(this: void, descriptor: GPUBufferDescriptor): GPUBuffer;
}

/**
 * Submits what `work` records, and rejects if the device objects to any of it. `work` must not
 * await: the error scopes open and close in one turn, so that they catch neither another call's
 * errors nor the caller's own.
 */
export async function submit<T>(context: Context, work: (batch: Batch) => T): Promise<T> {
  checkAlive(context);
  const { device } = context;
  const temporaries: GPUBuffer[] = [];
  const results: GPUBuffer[] = [];
  const into = (list: GPUBuffer[]) => (descriptor: GPUBufferDescriptor) =>
    list[list.push(device.createBuffer(descriptor)) - 1]!;
  let value: T | undefined;
  let thrown: unknown;
  for (const filter of ERROR_FILTERS) device.pushErrorScope(filter);
  try {
    const encoder = device.createCommandEncoder();
    value = work({ context, encoder, temporary: into(temporaries), result: into(results) });
    device.queue.submit([encoder.finish()]);
  } catch (error) {
    thrown = error;
  }
  for (const buffer of temporaries) buffer.destroy();
  const [memory, internal, validation] = await Promise.all(
    ERROR_FILTERS.map(() => device.popErrorScope().catch((error: Error) => error)),
  );
  const failure = memory ?? thrown ?? internal ?? validation;
  if (!failure && !context.ended) return value as T;
  for (const buffer of results) buffer.destroy();
  // A pipeline that failed to build stays invalid.
  if (memory ?? internal) context.pipelines.clear();
  // A buffer that cannot be mapped for lack of memory throws a RangeError instead.
  return throwDeviceError(context, failure, Boolean(memory) || thrown instanceof RangeError);
}
