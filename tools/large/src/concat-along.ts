// Joins files through the stream operator: concat-along.js AXIS OUTPUT INPUT...
import { createTensorSink, openTensor } from '@tensorcat/io';
import { concatAlong, fromPull, writeTo } from '@tensorcat/rxjs';
import { lastValueFrom } from 'rxjs';

const [axis, output, ...inputs] = process.argv.slice(2);
await lastValueFrom(
  fromPull(async function* () {
    for (const input of inputs) yield await openTensor(input);
  }).pipe(concatAlong({ axis: Number(axis) }), writeTo(createTensorSink(output!))),
);
