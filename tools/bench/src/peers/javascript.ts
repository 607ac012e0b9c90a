// The JavaScript peers. Their inputs are made beforehand, in each library's own type, and only the
// join is timed. They are not dependencies, so the little that is used of each is declared here.
import type { Tensor } from '@tensorcat/core';
import { toOnnx } from '@tensorcat/device/dla';
import { assertSameTensor, bytesOfSample } from '@tensorcat/fixtures';
import type { Case } from '../kernels/cases.js';
import { THREADS, timeCalls, type Contestant } from '../kernels/contest.js';
import type { LoadPeer } from './install.js';

export interface Entrant extends Contestant {
  release(): void | Promise<void>;
}

interface Freeable {
  shape: number[];
  dispose(): void;
}

interface Tfjs {
  setBackend(name: string): Promise<boolean>;
  enableProdMode(): void;
  tensor(data: ArrayBufferView, shape: readonly number[]): Freeable;
  concat(inputs: Freeable[], axis: number): Freeable & { dataSync(): ArrayBufferView };
}

interface NumpyTs {
  zeros(shape: readonly number[], dtype: string): Freeable & { data: ArrayBufferView };
  concatenate(inputs: Freeable[], axis: number): Freeable & { data: ArrayBufferView };
}

interface OnnxRuntime {
  Tensor: new (type: string, data: ArrayBufferView, dims: readonly number[]) => unknown;
  InferenceSession: {
    create(
      model: Uint8Array,
      options: object,
    ): Promise<{
      inputNames: string[];
      run(feeds: object): Promise<Record<string, { dims: number[]; data: ArrayBufferView }>>;
      release(): Promise<void>;
    }>;
  };
}

function assertResult(shape: number[], data: ArrayBufferView, expected: Tensor): void {
  assertSameTensor({ dtype: expected.dtype, shape, data }, expected);
}

/** Nothing, for a dtype that tfjs lacks. */
export async function tfjs(
  load: LoadPeer,
  backend: 'cpu' | 'wasm',
  { inputs, axis, expected }: Case,
): Promise<Entrant | undefined> {
  if (expected.dtype !== 'float32') return undefined;
  const tf = load<Tfjs>('@tensorflow/tfjs-core');
  tf.enableProdMode();
  load(`@tensorflow/tfjs-backend-${backend}`);
  const select = async (): Promise<void> => {
    if (!(await tf.setBackend(backend))) throw new Error(`tfjs has no ${backend} backend here.`);
  };
  await select();
  const tensors = inputs.map(({ data, shape }) => tf.tensor(data, shape));
  return {
    async check() {
      await select();
      const result = tf.concat(tensors, axis);
      assertResult(result.shape, result.dataSync(), expected);
      result.dispose();
    },
    time: (calls) =>
      select().then(() => timeCalls(calls, () => tf.concat(tensors, axis).dispose())),
    release: () => tensors.forEach((tensor) => tensor.dispose()),
  };
}

export function numpyTs(load: LoadPeer, { inputs, axis, expected }: Case): Entrant {
  const np = load<NumpyTs>('numpy-ts');
  // Without Float16Array it would keep float16 in twice the bytes.
  const dtype = expected.dtype === 'float16' ? 'uint16' : expected.dtype;
  const arrays = inputs.map((input) => {
    const array = np.zeros(input.shape, dtype);
    bytesOfSample(array).set(bytesOfSample(input));
    return array;
  });
  return {
    check() {
      const result = np.concatenate(arrays, axis);
      assertResult(result.shape, result.data, expected);
      result.dispose();
    },
    time: (calls) => timeCalls(calls, () => np.concatenate(arrays, axis).dispose()),
    release: () => arrays.forEach((array) => array.dispose()),
  };
}

export async function onnxRuntime(load: LoadPeer, job: Case): Promise<Entrant> {
  const { inputs, axis, expected } = job;
  const ort = load<OnnxRuntime>('onnxruntime-node');
  const session = await ort.InferenceSession.create(toOnnx(inputs, { axis }), {
    intraOpNumThreads: THREADS,
    // Its idle threads would take a core from the next contestant.
    extra: { session: { intra_op: { allow_spinning: '0' } } },
  });
  const feeds = Object.fromEntries(
    inputs.map(({ dtype, data, shape }, at) => [
      session.inputNames[at],
      new ort.Tensor(dtype, data, shape),
    ]),
  );
  return {
    async check() {
      const [result] = Object.values(await session.run(feeds));
      assertResult(result!.dims, result!.data, expected);
    },
    async time(calls) {
      const start = performance.now();
      for (let call = 0; call < calls; call++) await session.run(feeds);
      return performance.now() - start;
    },
    release: () => session.release(),
  };
}
