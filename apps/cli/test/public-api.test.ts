import * as core from '@tensorcat/core';
import * as main from 'tensorcat';
import * as program from 'tensorcat/program';
import { expect, test } from 'vitest';

test('the main entry is core', () => {
  expect({ ...main }).toEqual({ ...core });
});

test('the exports of tensorcat/program', () => {
  expect(Object.keys(program)).toMatchInlineSnapshot(`
    [
      "createProgram",
    ]
  `);
});
