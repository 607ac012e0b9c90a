// Records the rows [n, n] until it is killed, and says when ten chunks have been written.
import { tensor } from '@tensorcat/core';
import { createTensorSink } from '@tensorcat/io';
import { concatAlong, writeTo } from '@tensorcat/rxjs';
import { interval, map, tap } from 'rxjs';

let chunks = 0;
interval(1)
  .pipe(
    map((tick) => tensor([[tick, tick]])),
    concatAlong({ maxDelayMs: 3 }),
    tap(() => chunks++ === 10 && console.log('recorded')),
    writeTo(createTensorSink(process.argv[2], { onAbort: 'keep' })),
  )
  .subscribe();
