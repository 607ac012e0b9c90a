// On Dawn and the FAKE trtexec.
import { selectBackend } from '@tensorcat/device';
import { assertSameTensor, naiveConcat, randomTensor, requireGpu } from '@tensorcat/fixtures';
import { collect, concatAlong, concatFrom, zipConcat } from '@tensorcat/rxjs';
import { from, lastValueFrom, of, tap } from 'rxjs';
import { expect, test } from 'vitest';
import { fakeTrtexec } from '../../device/test/fake-trtexec.js';

test('the stream operators join their chunks on the GPU, passing over trtexec once', async (context) => {
  const trtexec = fakeTrtexec(context, { version: '10.3.0' });
  requireGpu(context);
  const fallbacks: string[] = [];
  const backend = await selectBackend({
    prefer: ['dla', 'gpu'],
    trtexec,
    onFallback: ({ from, to, reasons }) => fallbacks.push(`${from}>${to}: ${reasons[0]!.rule}`),
  });
  context.onTestFinished(backend.dispose);
  const inputs = Array.from({ length: 12 }, (_, seed) =>
    randomTensor('float16', [6, 1 + (seed % 3), 3, 5], seed),
  );
  const options = { axis: 1, chunkBytes: 1500, backend };
  for (const chunks of [
    from(inputs).pipe(concatAlong(options)),
    concatFrom(inputs, options),
    zipConcat(
      inputs.map((input) => of(input)),
      { axis: 1, size: 2, backend },
    ),
  ]) {
    const devices: unknown[] = [];
    const result = await lastValueFrom(
      chunks.pipe(
        tap(({ ranOn }) => devices.push(ranOn?.device)),
        collect(),
      ),
    );
    assertSameTensor(result, naiveConcat(inputs, 1));
    expect(devices.filter((device) => device === 'gpu').length).toBeGreaterThan(1);
  }
  expect(fallbacks).toEqual(['dla>gpu: whole-plans']);
  expect(trtexec.runs()).toEqual([]);
});
