// Values whose lengths vary, such as text. An object for each would take ten times their bytes.
import { joinBytes } from '@tensorcat/arrow/internal';

/** From this length on, the runtime's own copy is quicker than a loop. */
const LONG_BYTES = 48;
export const SPAN_BYTES = 8;

export interface Strings {
  data: Uint8Array;
  /** Where each value starts in `data` and where it ends, in turn. */
  spans: Int32Array;
}

export function stringAt({ data, spans }: Strings, index: number): Uint8Array {
  return data.subarray(spans[2 * index], spans[2 * index + 1]);
}

export function stringsOf(values: readonly Uint8Array[]): Strings {
  const spans = new Int32Array(2 * values.length);
  let end = 0;
  values.forEach(({ length }, index) => spans.set([end, (end += length)], 2 * index));
  return { data: joinBytes(values), spans };
}

/** The same values, end to end in new memory. */
export function joinStrings(parts: readonly Strings[]): Strings {
  const spans = new Int32Array(parts.reduce((sum, part) => sum + part.spans.length, 0));
  let [at, end] = [0, 0];
  for (const { spans: own } of parts) {
    for (let next = 0; next < own.length; next += 2) {
      spans[at++] = end;
      spans[at++] = end += own[next + 1]! - own[next]!;
    }
  }
  const data = new Uint8Array(end);
  let to = 0;
  for (const { data: source, spans: own } of parts) {
    for (let next = 0; next < own.length; next += 2) {
      const from = own[next]!;
      const length = own[next + 1]! - from;
      if (length >= LONG_BYTES) data.set(source.subarray(from, from + length), to);
      else for (let done = 0; done < length; done++) data[to + done] = source[from + done]!;
      to += length;
    }
  }
  return { data, spans };
}
