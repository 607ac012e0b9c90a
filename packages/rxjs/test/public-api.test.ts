import * as main from '@tensorcat/rxjs';
import * as node from '@tensorcat/rxjs/node';
import { expect, test } from 'vitest';

test('exported names', () => {
  expect({ '.': Object.keys(main), './node': Object.keys(node) }).toMatchSnapshot();
});
