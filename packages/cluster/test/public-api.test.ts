import * as cluster from '@tensorcat/cluster';
import { expect, test } from 'vitest';

test('exported names', () => {
  expect(Object.keys(cluster).sort()).toMatchInlineSnapshot(`
    [
      "connectCluster",
      "planJob",
      "startWorker",
    ]
  `);
});
