import { test } from 'vitest';
import { expectJoins, expectRefusal, testTheVolumeLimit, writeInputs } from './joins.js';

testTheVolumeLimit('int8');

test('two of [32769,32768] on axis 1 are refused from the headers', (context) =>
  expectRefusal(context, { dtype: 'int8', shape: [32_769, 32_768] }, 1));

test('two of [32767,32768] on axis 1 are right to the last row', async (context) => {
  const inputs = { 'a.arrow': 32_768, 'b.arrow': 32_768 };
  const job = { dtype: 'int8', shape: [32_767, 65_536], axis: 1, inputs } as const;
  await expectJoins(context, await writeInputs(context, job), job, ['out.arrows', 'out.npy']);
});
