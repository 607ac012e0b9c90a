import { expect, test } from 'vitest';
import * as node from '@tensorcat/io';
import * as read from '@tensorcat/io/read';
import * as browser from '../dist/index.js';

test('the exported names', () => {
  const names = (entry: object) => Object.keys(entry).sort();
  expect({ node: names(node), browser: names(browser), read: names(read) }).toMatchSnapshot();
});
