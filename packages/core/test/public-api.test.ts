import * as core from '@tensorcat/core';
import * as toolkit from '@tensorcat/core/toolkit';
import { expect, test } from 'vitest';

test('exported names', () => {
  expect({ '.': Object.keys(core), './toolkit': Object.keys(toolkit) }).toMatchSnapshot();
});
