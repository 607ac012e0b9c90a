import {
  type Backend,
  type DType,
  type NewTensor,
  type RanOn,
  type ReadOptions,
  type Tensor,
  type TensorBufferOptions,
  type TensorSpec,
} from '@tensorcat/core';
import { checkCount, invalidOption } from '@tensorcat/core/internal';
import { roundDown } from '../align.js';
import { ranOnCpu } from '../cpu.js';
import { operatorReasons } from '../reasons.js';
import { createContext, requestDevice, type AdapterDescription } from './context.js';
import {
  concatOnDevice,
  download,
  upload,
  type DeviceConcatOptions,
  type DeviceTensor,
} from './device-tensor.js';
import { concatHostTensors } from './host-concat.js';
import { createDeviceTensorBuffer, type DeviceTensorBuffer } from './tensor-buffer.js';

const DEFAULT_TILE_BYTES = 2 ** 24;

export interface WebGpuOptions {
  /** A device to share with other code. It stays yours: `dispose` does not destroy it. */
  device?: GPUDevice;
  /** The most bytes in one trip between host and device. Default 16 MiB. */
  tileBytes?: number;
}

/** Each GPUBuffer that it returns is the caller's to destroy. */
export interface WebGpuBackend extends Backend {
  device: GPUDevice;
  adapter: AdapterDescription;
  upload<D extends DType>(tensor: Tensor<D>): Promise<DeviceTensor<D>>;
  /**
   * The work is on the device's queue when this returns, so later work sees the result. The
   * promise settles once the device has accepted it, which may be before it has run.
   */
  concatOnDevice<D extends DType>(
    inputs: readonly DeviceTensor<D>[],
    options?: DeviceConcatOptions,
  ): Promise<DeviceTensor<D> & { ranOn: RanOn }>;
  download<D extends DType>(tensor: DeviceTensor<D>, options?: ReadOptions): Promise<NewTensor<D>>;
  /**
   * A tensor that grows on the device, as core's `createTensorBuffer` does on the host.
   *
   * @example
   * const spec = { dtype: 'float16', shape: [1, 8, 0, 128] } as const;
   * const keys = gpu.createTensorBuffer(spec, { axis: 2, capacity: 4096 });
   * await keys.append(newKeys);
   * const { buffer, strides } = keys.view();
   */
  createTensorBuffer<D extends DType>(
    spec: TensorSpec<D>,
    options: TensorBufferOptions,
  ): DeviceTensorBuffer<D>;
}

/**
 * @example
 * const gpu = await createWebGpuBackend();
 * const joined = await gpu.concat(tensors, { axis: 1 });
 * await gpu.dispose();
 */
export async function createWebGpuBackend(options: WebGpuOptions = {}): Promise<WebGpuBackend> {
  const { device: shared, tileBytes = DEFAULT_TILE_BYTES } = options;
  checkCount('tileBytes', tileBytes, 16);
  if (shared !== undefined && typeof shared?.createBuffer !== 'function')
    throw invalidOption('device', shared, 'Give a GPUDevice, or none.');
  const device = shared ?? (await requestDevice());
  const context = createContext(device);
  const { adapter } = context;
  // A read-back is rounded outwards at both ends.
  const most = roundDown(Math.min(tileBytes, device.limits.maxBufferSize - 16), 16);
  const ranOn = (): RanOn => ({ backend: 'webgpu', device: 'gpu', software: adapter.software });
  return {
    name: 'webgpu',
    device,
    adapter,
    check: (inputs, checkOptions) => [
      ...operatorReasons(inputs, checkOptions),
      ...(context.ended ? [{ rule: 'unavailable', message: context.ended }] : []),
    ],
    concat: async (inputs, concatOptions) => {
      const result = await concatHostTensors(context, inputs, most, concatOptions);
      // An empty result has no tile, so the device never saw it.
      return { ...result, ranOn: result.data.length === 0 ? ranOnCpu() : ranOn() };
    },
    concatOnDevice: async (inputs, concatOptions) => ({
      ...(await concatOnDevice(context, inputs, concatOptions)),
      ranOn: ranOn(),
    }),
    upload: (tensor) => upload(context, tensor),
    download: (tensor, readOptions) => download(context, tensor, most, readOptions),
    createTensorBuffer: (first, bufferOptions) =>
      createDeviceTensorBuffer(context, first, bufferOptions),
    async dispose() {
      context.ended ??= 'The WebGPU backend has been disposed.';
      context.pipelines.clear();
      if (shared !== undefined) return;
      device.destroy();
      await device.lost;
    },
  };
}
