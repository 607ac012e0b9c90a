// What an operator keeps of a value that it holds. A producer may refill its arrays as soon as it
// has emitted them, so by default they are copied. Very large ones are borrowed, and watched.
import { TensorcatError, type TypedArray } from '@tensorcat/core';
import { isColumn, isOwn, originsOf, setOrigins } from '@tensorcat/core/internal';
import { dataOf, DEPTH, isLazy, isPlain } from './weigh.js';

const MOST_COPIED_BYTES = 64 * 2 ** 20;

export interface IntakeOptions {
  /**
   * By default, a value that the operator holds is copied, unless one of our own sources made it.
   * An array above 64 MiB is borrowed, and it is an error if its memory arrives again while it is
   * held. `true` copies every value. `false` copies none, for a producer that never refills one.
   */
  copy?: boolean;
}

/** Gives the value to keep in place of the one that came. */
export interface Intake {
  /** `burstBytes` wait already from a synchronous burst, such as `from(array)`, if one is arriving. */
  <T>(value: T, burstBytes?: number): T;
  /** For each value that comes. It refuses borrowed memory that is still held. */
  check(value: unknown): void;
  /** Whether keeping this array would cost a copy. */
  wouldCopy(view: ArrayBufferView): boolean;
}

/** Not the view's own `slice`: that of a Buffer shares its memory. */
function copyOf(view: ArrayBufferView): ArrayBufferView {
  const { buffer, byteOffset, byteLength } = view;
  if (view instanceof DataView)
    return new DataView(buffer.slice(byteOffset, byteOffset + byteLength));
  const copy = Uint8Array.prototype.slice.call(view as TypedArray);
  const origins = originsOf(view);
  if (origins) setOrigins(copy, origins);
  return copy;
}

/**
 * The value with each typed array replaced. The records and arrays around those are copied, since
 * a producer may refill them too. An instance of a class is left alone, unless it is a tensor.
 */
function replaceViews(
  value: unknown,
  replace: (view: ArrayBufferView) => ArrayBufferView,
  depth = 0,
): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (ArrayBuffer.isView(value)) return replace(value);
  if (value instanceof ArrayBuffer) return replace(new DataView(value)).buffer;
  if (value instanceof Date) return new Date(value);
  if (depth > DEPTH || isLazy(value) || isColumn(value)) return value;
  if (Array.isArray(value)) return value.map((item) => replaceViews(item, replace, depth + 1));
  const plain = isPlain(value);
  if (!plain && !(dataOf(value) && Object.values(value).includes(dataOf(value)))) return value;
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) copy[key] = replaceViews(copy[key], replace, depth + 1);
  return plain ? copy : Object.setPrototypeOf(copy, Object.getPrototypeOf(value) as object);
}

export function forEachView(value: unknown, visit: (view: ArrayBufferView) => void): void {
  replaceViews(value, (view) => (visit(view), view));
}

function overlap(a: Span, b: Span): boolean {
  return a.byteOffset < b.byteOffset + b.byteLength && b.byteOffset < a.byteOffset + a.byteLength;
}

type Span = Pick<ArrayBufferView, 'byteOffset' | 'byteLength'>;

/** For each buffer, one span that covers all the views that were added. */
type Spans = WeakMap<object, Span>;

function addSpan(spans: Spans, view: ArrayBufferView): void {
  const known = spans.get(view.buffer) ?? view;
  const byteOffset = Math.min(known.byteOffset, view.byteOffset);
  const end = Math.max(known.byteOffset + known.byteLength, view.byteOffset + view.byteLength);
  spans.set(view.buffer, { byteOffset, byteLength: end - byteOffset });
}

function touches(spans: Spans, view: ArrayBufferView): boolean {
  return spans.has(view.buffer) && overlap(view, spans.get(view.buffer)!);
}

/** `heldValues` gives the values that the operator still refers to. */
export function createIntake(
  { copy }: IntakeOptions,
  operator: string,
  heldValues: () => Iterable<unknown>,
): Intake {
  const inBurst: Spans = new WeakMap();
  let borrowed: Spans | undefined;

  function checkNotHeld(view: ArrayBufferView): void {
    if (!touches(borrowed!, view)) return;
    for (const value of heldValues()) {
      forEachView(value, (held) => {
        if (held.buffer !== view.buffer || !overlap(held, view)) return;
        throw new TensorcatError(
          'INVALID_TENSOR',
          `The same memory came again while ${operator} still held ${held.byteLength} bytes ` +
            'of it, which it had borrowed and not copied. If the producer refills that memory, ' +
            'pass `copy: true`. If the values do not change, pass `copy: false`.',
        );
      });
    }
  }

  /** A long burst is as a rule an array in memory, which copies would double. A refilled buffer comes twice. */
  function isPartOfLargeBurst(view: ArrayBufferView, burstBytes?: number): boolean {
    if (burstBytes === undefined || touches(inBurst, view)) return false;
    addSpan(inBurst, view);
    return burstBytes > MOST_COPIED_BYTES;
  }

  function intake<T>(value: T, burstBytes?: number): T {
    if (copy !== undefined) return copy ? (replaceViews(value, copyOf) as T) : value;
    return replaceViews(value, (view) => {
      if (wouldCopy(view) && !isPartOfLargeBurst(view, burstBytes)) return copyOf(view);
      if (!isOwn(view)) addSpan((borrowed ??= new WeakMap()), view);
      return view;
    }) as T;
  }
  const check = (value: unknown): void => borrowed && forEachView(value, checkNotHeld);
  const wouldCopy = (view: ArrayBufferView): boolean =>
    copy ?? (view.byteLength <= MOST_COPIED_BYTES && !isOwn(view));
  return Object.assign(intake, { check, wouldCopy });
}
