// Bundled for a page: joins a response body beside a paced source, while a timer must get its turn.
import { tensor } from '@tensorcat/core';
import { collect, concatAlong, fromPull, fromWebStream, zipConcat } from '@tensorcat/rxjs';
import { lastValueFrom, map, takeUntil, timer } from 'rxjs';

const counting = fromPull(function* () {
  for (let index = 0; ; index++) yield tensor([[index % 256]], { dtype: 'uint8' });
});

globalThis.run = async () => {
  const body = fromWebStream(new Response('abc').body).pipe(
    map((bytes) => tensor(bytes, { shape: [bytes.length, 1] })),
  );
  const pairs = zipConcat([counting, body], { axis: 1, onUneven: 'truncate' });
  const untilTimer = counting.pipe(takeUntil(timer(30)), concatAlong());
  const [joined, counted] = await Promise.all(
    [pairs, untilTimer].map((chunks) => lastValueFrom(chunks.pipe(collect()))),
  );
  return {
    joined: [...joined.data],
    counted: counted.data.every((value, at) => value === at % 256),
  };
};
