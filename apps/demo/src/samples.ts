import { allocate, tensor, type Tensor } from '@tensorcat/core';

export interface Sample {
  title: string;
  /** Left out where the default axis is the point. */
  axis?: number;
  /** The two dimensions that are best to look at. */
  view: [number, number];
  inputs(): Record<string, Tensor>;
}

const P = [
  [-3, -2, -1, 10, -25],
  [0, 1, 2, -2, -1],
];
const Q = P.map((row) => row.map(() => -4));

function image(channels: number, shade: (x: number, y: number, channel: number) => number): Tensor {
  const [height, width] = [48, 64];
  const result = allocate({ dtype: 'uint8', shape: [height, width, channels] });
  result.data.forEach((_, index) => {
    const pixel = Math.floor(index / channels);
    result.data[index] =
      255 * shade((pixel % width) / width, pixel / width / height, index % channels);
  });
  return result;
}

function embeddings(rows: number, topic: number): Tensor {
  const value = (row: number, column: number): number =>
    Math.sin(column * topic * 0.21 + row * 0.15) * Math.cos(row * column * 0.013);
  const values = Array.from({ length: rows }, (_, row) =>
    Array.from({ length: 64 }, (_, column) => value(row, column)),
  );
  return tensor(values, { dtype: 'float16' });
}

export const REFERENCE: Sample = {
  title: 'Reference example',
  view: [1, 3],
  inputs: () => ({ a: tensor([[P]]), b: tensor([[P, Q]]), c: tensor([[P]]) }),
};

export const FEATURE_MAPS: Sample = {
  title: 'Feature maps for a DLA',
  view: [1, 3],
  inputs() {
    const maps = (channels: number, pitch: number): Tensor =>
      tensor(
        Float32Array.from({ length: channels * 400 }, (_, index) =>
          Math.sin((index % 20) * pitch + index / 1500),
        ),
        { dtype: 'float16', shape: [1, channels, 20, 20] },
      );
    return { backbone: maps(64, 0.3), skip: maps(32, 0.7) };
  },
};

export const SAMPLES: Sample[] = [
  REFERENCE,
  {
    title: 'RGB plus alpha',
    axis: 2,
    view: [1, 2],
    inputs: () => ({
      rgb: image(3, (x, y, channel) => [x, y, 1 - x][channel]!),
      alpha: image(1, (x, y) => Math.max(0, 1 - 1.4 * Math.hypot(x - 0.5, y - 0.5))),
    }),
  },
  {
    title: 'Embedding shards',
    axis: 0,
    view: [0, 1],
    inputs: () => ({
      shard1: embeddings(16, 1),
      shard2: embeddings(24, 2),
      shard3: embeddings(10, 3),
    }),
  },
  FEATURE_MAPS,
];
