// Reads an Arrow stream on stdin, and writes pairs of its rows, as float32, to stdout.
import { readArrowStream } from '@tensorcat/arrow/read';
import { createTensorSink } from '@tensorcat/io';
import { castTo, concatAlong, windowAlong, writeTo } from '@tensorcat/rxjs';
import { fromNodeStream } from '@tensorcat/rxjs/node';
import { lastValueFrom } from 'rxjs';

await lastValueFrom(
  fromNodeStream(process.stdin, readArrowStream).pipe(
    windowAlong({ axis: 0, size: 2, hop: 1 }),
    castTo('float32'),
    concatAlong({ axis: 0, maxDelayMs: 1 }),
    writeTo(createTensorSink(process.stdout, { format: 'stream' })),
  ),
);
