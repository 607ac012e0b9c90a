// A queue that knows its bytes. It is a linked list, since shifting a long array is slow.

export interface FifoEntry<V> {
  value: V;
  bytes: number;
  previous?: this;
  next?: this;
}

export class Fifo<E extends FifoEntry<unknown>> {
  first: E | undefined;
  last: E | undefined;
  count = 0;
  bytes = 0;

  push(entry: E): void {
    entry.previous = this.last;
    if (this.last) this.last.next = entry;
    else this.first = entry;
    this.last = entry;
    this.count++;
    this.bytes += entry.bytes;
  }

  /** Does nothing to an entry that has left already. */
  remove(entry: E): E {
    const { previous, next } = entry;
    if (!previous && entry !== this.first) return entry;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    // A dead entry in the old generation would keep all its successors from a minor collection.
    entry.previous = entry.next = undefined;
    this.count--;
    this.bytes -= entry.bytes;
    return entry;
  }

  *values(): Generator<E['value']> {
    for (let entry = this.first; entry; entry = entry.next) yield entry.value;
  }
}
