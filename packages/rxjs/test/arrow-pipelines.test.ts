import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { readArrowStream } from '@tensorcat/arrow/read';
import { cast, readTensor } from '@tensorcat/core';
import {
  assertSameTensor,
  naiveConcat,
  randomTensor,
  runPython,
  temporaryFolder,
} from '@tensorcat/fixtures';
import { createTensorSink, openTensor } from '@tensorcat/io';
import {
  castTo,
  collect,
  concatAlong,
  concatFrom,
  fromSource,
  fromWebStream,
  writeTo,
} from '@tensorcat/rxjs';
import { fromNodeStream } from '@tensorcat/rxjs/node';
import { concat, filter, firstValueFrom, from, lastValueFrom, throwError } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { counted, failure, MiB, sleep } from './support.js';

const program = (name) => join(import.meta.dirname, 'programs', name);
const arrowTo = (stream) => writeTo(createTensorSink(stream, { format: 'stream' }));
const broken = throwError(() => new Error('unplugged'));

async function listen(context, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => void (server.close(), server.closeAllConnections?.()));
  return server.address().port;
}

async function readBack(path) {
  const source = await openTensor(path);
  return readTensor(source).finally(() => source.close?.());
}

test('pyarrow writes into one pipe, and reads each answer from another before it goes on', async (context) => {
  const script = `
import subprocess, sys, numpy as np, pyarrow as pa
rows = np.arange(12 * 6, dtype=np.int16).reshape(12, 2, 3)
batch = lambda part: pa.record_batch([pa.FixedShapeTensorArray.from_numpy_ndarray(part)], ['frames'])
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
reader, got, sent = None, [], 0
with pa.ipc.new_stream(child.stdin, batch(rows).schema) as writer:
    for size in [2, 1, 5, 4]:
        writer.write_batch(batch(rows[sent:sent + size]))
        child.stdin.flush()
        sent += size
        reader = reader or pa.ipc.open_stream(child.stdout)
        while len(got) < 2 * (sent - 1):
            got.extend(reader.read_next_batch().column(0).to_numpy_ndarray())
child.stdin.close()
assert reader.read_all().num_rows == 0 and child.wait() == 0
expected = np.concatenate([rows[at:at + 2] for at in range(11)]).astype(np.float32)
print(np.array(got).dtype, np.array(got).shape, np.array_equal(got, expected))`;
  expect(await runPython(context, script, process.execPath, program('relay.js'))).toBe(
    'float32 (22, 2, 3) True\n',
  );
});

test('one socket carries a request and its answer', async (context) => {
  const input = randomTensor('int8', [300, 1000]);
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    fromNodeStream(socket, readArrowStream)
      .pipe(concatAlong(), castTo('int32'), arrowTo(socket))
      .subscribe();
  });
  const socket = connect({
    host: '127.0.0.1',
    port: await listen(context, server),
    allowHalfOpen: true,
  });
  const [answer] = await Promise.all([
    lastValueFrom(fromNodeStream(socket, readArrowStream).pipe(collect())),
    lastValueFrom(fromSource(input, { chunkBytes: 7000 }).pipe(arrowTo(socket))),
  ]);
  assertSameTensor(answer, cast(input, 'int32'));
});

test('a pipeline ends in an HTTP response, and its failure breaks the transfer', async (context) => {
  const inputs = [randomTensor('float32', [500, 3], 1), randomTensor('float32', [500, 1], 2)];
  const server = createHttpServer((request, response) => {
    const chunks = concatFrom(inputs, { axis: 1, chunkBytes: 1000 });
    (request.url === '/' ? chunks : concat(chunks, broken))
      .pipe(arrowTo(response))
      .subscribe({ error() {} });
  });
  const url = `http://127.0.0.1:${await listen(context, server)}/`;
  const get = (path) =>
    fromWebStream(
      async (signal) => (await fetch(url + path, { signal })).body,
      readArrowStream,
    ).pipe(collect());
  assertSameTensor(await lastValueFrom(get('')), naiveConcat(inputs, 1));
  expect(await failure(get('broken'))).toBeInstanceOf(Error);
});

test('a client that stops reading stops the source, and one that leaves ends it', async (context) => {
  const counter = counted(Infinity, () => ({
    dtype: 'uint8',
    shape: [1, MiB],
    data: new Uint8Array(MiB),
  }));
  const server = createHttpServer((_, response) =>
    counter.source.pipe(arrowTo(response)).subscribe({ error() {} }),
  );
  const response = await fetch(`http://127.0.0.1:${await listen(context, server)}/`);
  await sleep(300);
  expect(counter.pulled).toBeLessThan(64);
  expect((await firstValueFrom(fromWebStream(response.body, readArrowStream))).shape).toEqual([
    1,
    MiB,
  ]);
  await vi.waitUntil(() => counter.released, { timeout: 30_000 });
});

test('files are joined on any axis, and a hole or an error leaves no file', async (context) => {
  const folder = temporaryFolder(context);
  const inputs = [1, 2].map((seed) => randomTensor('int16', [9, 8, 7], seed));
  for (const axis of [0, 1, 2]) {
    const chunks = from(inputs).pipe(concatAlong({ axis, chunkBytes: 64 }));
    const path = join(folder, 'out.arrow');
    const into = writeTo(() => createTensorSink(path, { force: true }));
    await lastValueFrom(chunks.pipe(into));
    expect(
      (
        await failure(
          chunks.pipe(
            filter((_, at) => at !== 3),
            into,
          ),
        )
      ).code,
    ).toBe('INCOMPLETE_OUTPUT');
    expect((await failure(concat(chunks, broken).pipe(into))).message).toBe('unplugged');
    expect(readdirSync(folder)).toEqual(['out.arrow']);
    assertSameTensor(await readBack(path), naiveConcat(inputs, axis));
  }
});

test('a recording survives the death of its process', async (context) => {
  const path = join(temporaryFolder(context), 'take.arrows');
  const child = spawn(process.execPath, [program('record.js'), path], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  context.onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  child.kill('SIGKILL');
  await once(child, 'close');
  const { shape, data } = await readBack(path);
  expect(shape[0]).toBeGreaterThanOrEqual(10);
  expect([...data]).toEqual(Array.from(data, (_, at) => Math.floor(at / 2)));
});
