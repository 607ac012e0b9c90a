import { concatSources, regionSource } from '@tensorcat/core';
import { expect, test } from 'vitest';
import { recipeOf } from '../src/output/node/recipe.js';

const DEPTH = 10_000;

function nest(depth) {
  return Array.from({ length: depth }, (_, index) => ({
    dtype: 'uint8',
    shape: [2, 2],
    origin: { location: `/data/${index}.npy`, version: '1' },
    read: async () => undefined,
  })).reduce((acc, next) => concatSources([acc, next], { axis: 1 }));
}

test('a nested join has the digest that version 1 journals hold for it', async () => {
  const { digest } = await recipeOf(regionSource(nest(5), [1, 1], [1, 7]));
  expect(digest).toBe('8b9f70972953f085b5f62337e7a4acaa7c36cdd2d4f2b3951c6131830439bbd2');
});

test('the recipe of a deeply nested join lists its inputs in order', async () => {
  const { inputs } = await recipeOf(nest(DEPTH));
  expect(inputs.map(({ location }) => location)).toEqual(
    Array.from({ length: DEPTH }, (_, index) => `/data/${index}.npy`),
  );
});
