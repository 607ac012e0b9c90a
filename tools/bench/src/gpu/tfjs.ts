// tfjs-backend-webgpu on Dawn. It opens the device, as it does in an app, and all contestants share it.
import type { Tensor } from '@tensorcat/core';
import type { DeviceTensor } from '@tensorcat/device/webgpu';
import { installPeers } from '../peers/install.js';

interface TfTensor {
  data(): Promise<Float32Array>;
  dispose(): void;
}

interface TfBackend {
  device: GPUDevice;
  commandEncoder: GPUCommandEncoder | null;
  endComputePassEncoder(): void;
  submitQueue(): void;
}

interface Tf {
  env(): { set(flag: string, value: boolean): void };
  setBackend(name: string): Promise<boolean>;
  backend(): TfBackend;
  removeBackend(name: string): void;
  tensor(
    values: { buffer: GPUBuffer; zeroCopy: true },
    shape: readonly number[],
    dtype: string,
  ): TfTensor;
  concat(inputs: TfTensor[], axis: number): TfTensor;
}

export interface TfjsEntrant {
  /** Submits one concat, and returns the result's buffer to tfjs's pool. */
  submit(): void;
  result(): Promise<Tensor['data']>;
  dispose(): void;
}

export interface Tfjs {
  device: GPUDevice;
  /** Nothing, for a dtype that tfjs lacks. */
  enter(inputs: DeviceTensor[], axis: number): TfjsEntrant | undefined;
  close(): void;
}

export async function openTfjs(): Promise<Tfjs> {
  const load = installPeers();
  const { create, globals } = await import('webgpu');
  // tfjs looks for a browser's globals. Dawn also needs its instance to stay reachable.
  Object.assign(globalThis, globals);
  Object.defineProperty(globalThis, 'navigator', {
    value: { gpu: create([]) },
    configurable: true,
  });
  const tf = load<Tf>('@tensorflow/tfjs-core');
  load('@tensorflow/tfjs-backend-webgpu');
  // Otherwise it would join small tensors on the CPU.
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  if (!(await tf.setBackend('webgpu'))) {
    throw new Error('This benchmark needs a GPU, or Chromium and libvulkan1 for a software one.');
  }
  const backend = tf.backend();
  return {
    device: backend.device,
    enter(inputs, axis) {
      if (inputs[0]!.dtype !== 'float32') return undefined;
      const tensors = inputs.map(({ buffer, shape, dtype }) =>
        tf.tensor({ buffer, zeroCopy: true }, shape, dtype),
      );
      return {
        submit() {
          const joined = tf.concat(tensors, axis);
          backend.endComputePassEncoder();
          if (backend.commandEncoder) backend.submitQueue();
          joined.dispose();
        },
        async result() {
          const joined = tf.concat(tensors, axis);
          return joined.data().finally(() => joined.dispose());
        },
        dispose: () => tensors.forEach((tensor) => tensor.dispose()),
      };
    },
    close() {
      tf.removeBackend('webgpu');
      backend.device.destroy();
    },
  };
}
