import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { TestContext } from 'vitest';

/**
 * Serves files by range on loopback, counting the bytes. A request for which `hold` is true gets no
 * answer, which stops a command at a known point for as long as a test needs.
 */
export async function serve(context: TestContext, files: Record<string, Buffer>) {
  const state = {
    url: '',
    bytesServed: 0,
    hold: (_name: string, _from: number, _to: number): boolean => false,
    held: false,
    delayMs: (): number => 0,
  };
  const server = createServer((request, response) => {
    const name = request.url!.slice(1);
    const bytes = files[name]!;
    const [, first = '0', last = ''] = /(\d+)-(\d*)/.exec(request.headers.range ?? '') ?? [];
    const [from, to] = [Number(first), Math.min(bytes.length, last ? Number(last) + 1 : Infinity)];
    if (state.hold(name, from, to)) return void (state.held = true);
    state.bytesServed += to - from;
    response.writeHead(206, {
      ETag: '"1"',
      'Content-Length': to - from,
      'Content-Range': `bytes ${from}-${to - 1}/${bytes.length}`,
    });
    setTimeout(() => response.end(bytes.subarray(from, to)), state.delayMs());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => server.close().closeAllConnections());
  state.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return state;
}
