// Each test is a process of its own, since what can go wrong here is a crash or a hang.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ADDON } from './harness.js';

/** Gives `join(entry)`, which joins 4 MiB on three threads, and `check()`. */
const PRELUDE = `
  const { parentPort } = require('node:worker_threads');
  const binding = require(${JSON.stringify(ADDON)});
  const rows = 2 ** 19;
  const words = (length) => new Int32Array(new SharedArrayBuffer(4 * length));
  const parts = [0, 1].map((column) => words(rows).map((_, row) => 2 * row + column))
    .map((values) => { const part = words(rows); part.set(values); return part; });
  const whole = words(2 * rows);
  const expected = Buffer.from(new Int32Array(2 * rows).map((_, at) => at).buffer);
  const join = (entry = 'concat') => binding[entry](whole.fill(-1), rows, 3, 2, true, 0, 1, ...parts);
  const check = () => { if (!expected.equals(Buffer.from(whole.buffer))) throw new Error('wrong bytes'); };
`;

async function run(script: string) {
  const main = `
    const { once } = require('node:events');
    const { setTimeout: sleep } = require('node:timers/promises');
    const worker = (body) =>
      new (require('node:worker_threads').Worker)(${JSON.stringify(PRELUDE)} + body, { eval: true });
    (async () => { ${script} })();`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', main], {
    timeout: 100_000,
  });
  return stdout.trim();
}

test('several workers and the main thread share the pool', async () => {
  const body = 'for (let round = 0; round < 30; round++) { join(); check(); }';
  const output = await run(`
    const workers = [1, 2, 3].map(() => worker(${JSON.stringify(`parentPort.postMessage(0); ${body}`)}));
    const exits = workers.map((one) => once(one, 'exit'));
    await Promise.all(workers.map((one) => once(one, 'message')));
    ${PRELUDE} ${body}
    console.log((await Promise.all(exits)).join());`);
  expect(output).toBe('0,0,0');
});

test.each(['concat', 'concatInBackground'])(
  'the pool outlives workers that are terminated during %s',
  async (entry) => {
    const body = `(async () => { for (;;) { const work = join('${entry}'); parentPort.postMessage(0); await work; } })()`;
    const output = await run(`
      for (let round = 0; round < 4; round++) {
        const one = worker(${JSON.stringify(body)});
        await once(one, 'message');
        await one.terminate();
      }
      ${PRELUDE} join(); check(); console.log('right');`);
    expect(output).toBe('right');
  },
);

test('the process can exit while copies are running', async () => {
  const output = await run(`
    await once(worker('for (;;) { join(); parentPort.postMessage(0); }'), 'message');
    ${PRELUDE} join('concatInBackground'); console.log('leaving'); process.exit(0);`);
  expect(output).toBe('leaving');
});

test('idle threads sleep', async () => {
  const output = await run(`
    ${PRELUDE} join(); await sleep(100);
    const before = process.cpuUsage();
    await sleep(600);
    const { user, system } = process.cpuUsage(before);
    console.log((user + system) / 1000);`);
  // Two spinning threads would burn 1,200 ms.
  expect(Number(output)).toBeLessThan(200);
});
