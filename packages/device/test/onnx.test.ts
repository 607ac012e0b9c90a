import { planTrtexec, toOnnx } from '@tensorcat/device/dla';
import {
  ALL_DTYPES,
  assertSameTensor,
  naiveConcat,
  randomTensor,
  type Sample,
} from '@tensorcat/fixtures';
import { InferenceSession } from 'onnxruntime-node';
import { expect, test } from 'vitest';

async function runModel(model: Uint8Array, inputs: Sample[]) {
  const session = await InferenceSession.create(model, {
    intraOpNumThreads: 1,
    graphOptimizationLevel: 'disabled',
  });
  const feeds = inputs.map(({ dtype, data, shape }, at) => [
    `x${at}`,
    // Not its Tensor class: on Node 24 that makes a Float16Array, which its own addon cannot read.
    { type: dtype, data, dims: shape, location: 'cpu' },
  ]);
  const { y } = await session.run(Object.fromEntries(feeds));
  await session.release();
  return { dtype: y!.type, shape: y!.dims, data: y!.data as Uint8Array };
}

// onnxruntime-node has no bfloat16 tensors. trtexec.test.ts has Python's onnx check that model.
test.for(ALL_DTYPES.filter((dtype) => dtype !== 'bfloat16'))(
  'onnxruntime agrees on %s',
  async (dtype) => {
    for (const [given, axis] of [
      [undefined, 1],
      [0, 0],
      [-1, 3],
    ] as const) {
      const inputs = [1, 200, 0, 2].map((extent, seed) =>
        randomTensor(dtype, [2, 3, 2, 5].with(axis, extent), seed),
      );
      assertSameTensor(
        await runModel(toOnnx(inputs, { axis: given }), inputs),
        naiveConcat(inputs, axis),
      );
    }
  },
);

test('the quantized model for TensorRT 11 keeps every int8 value', async () => {
  const every = {
    dtype: 'int8' as const,
    shape: [1, 4, 8, 8],
    data: Int8Array.from({ length: 256 }, (_, at) => at),
  };
  const { files } = planTrtexec([every, every], {
    version: '11.4.1',
    dlaCore: 0,
    scales: [0.013, 0.013],
  });
  assertSameTensor(
    await runModel(files['model.onnx']!, [every, every]),
    naiveConcat([every, every], 1),
  );
});

test('an invalid concatenation gets no model', () => {
  expect(() => toOnnx([randomTensor('int8', [2, 3]), randomTensor('int8', [2, 4])])).toThrow(
    'Axis 1 would fit',
  );
});
