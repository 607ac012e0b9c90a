import { MAX_ELEMENTS, type TensorChunk } from '@tensorcat/core';
import { blocksOf, bytesOf } from '@tensorcat/core/internal';
import { concatAlong } from '@tensorcat/rxjs';
import { from, lastValueFrom, tap } from 'rxjs';
import { patternByte, patternSource } from '../../pattern.js';

const INPUT_ELEMENTS = 3_000_017;
const CHECK_EVERY = 1009;
const REPORT_EVERY_MS = 80;

/** An element is a byte here, so the counts are both. */
export interface StreamReport {
  done: number;
  seconds: number;
  /** Read from the inputs, and not yet through the pipeline. */
  inFlight: number;
  peakInFlight: number;
}

function check({ data, offset }: TensorChunk): void {
  const bytes = bytesOf(data);
  for (let index = bytes.length - 1; index >= 0; index -= CHECK_EVERY) {
    const position = offset[0]! + index;
    if (bytes[index] !== patternByte(position)) throw new Error(`Element ${position} is wrong.`);
  }
}

/** Joins and checks the most elements that a tensor may have. Gives the number of inputs. */
export async function stream(onReport: (report: StreamReport) => unknown): Promise<number> {
  const began = performance.now();
  let [read, done, peakInFlight, reportedAt] = [0, 0, 0, 0];

  function report(): unknown {
    reportedAt = performance.now();
    return onReport({
      done,
      seconds: (reportedAt - began) / 1000,
      inFlight: read - done,
      peakInFlight,
    });
  }

  function count({ data }: TensorChunk): void {
    peakInFlight = Math.max(peakInFlight, read - done);
    if (performance.now() - reportedAt > REPORT_EVERY_MS) report();
    done += data.length;
  }

  const inputs = [...blocksOf(0, MAX_ELEMENTS, INPUT_ELEMENTS)].map(({ offset, length }) =>
    patternSource({ dtype: 'int8', shape: [length] }, offset, (bytes) => (read += bytes)),
  );
  await lastValueFrom(
    from(inputs).pipe(concatAlong({ axis: 0, limits: true }), tap(check), tap(count)),
  );
  await report();
  return inputs.length;
}
