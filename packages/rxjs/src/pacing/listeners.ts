// Which of our operators a subscriber's values will reach, through the stock operators in between.
import type { Subscription } from 'rxjs';
import type { Scope } from './scope.js';

/** One input of one of our operators. */
export interface Listener {
  /** Whether the values end in a recording. */
  recorded?: boolean;
  /** The operator's own scope, and the listener that it feeds in turn. */
  scope: Scope;
  next?: Listener;
  /** Called by an operator that makes its values, if no stock operator stands between the two. */
  onDirectInput(): void;
  /** The newest finite source that leads here. */
  newest?: FiniteSource;
}

interface FiniteSource {
  /** Its scope and those that it feeds. None of them may wait for its end. */
  path: Set<Scope>;
  /** Absent once it has ended. */
  ended?: Promise<void>;
}

export const listeners = new WeakMap<object, Listener>();

/**
 * Each RxJS 7 operator keeps the next subscriber in `destination`, and a subject breaks that chain.
 * The field is not public. Were it missing, every source would merely count as multicast.
 */
export function listenerOf(subscriber: object): Listener | undefined {
  let link: { destination?: object } | undefined = subscriber;
  while (link && !listeners.has(link)) link = link.destination;
  return link && listeners.get(link);
}

/** Tells the listeners from `first` on of a source that will end without further input. */
export function announceFinite(first: Listener | undefined, own: Scope, end: Subscription): void {
  const source: FiniteSource = { path: new Set([own]) };
  source.ended = new Promise((resolve) => end.add(() => resolve((source.ended = undefined))));
  for (let listener = first; listener; listener = listener.next) {
    listener.newest = source;
    source.path.add(listener.scope);
  }
}

/**
 * For the outer source of `concatMap((t) => fromSource(t))`, to call with each emission. Once its
 * values start finite sources, one that starts none is queued, so it waits for the one that runs.
 */
export function createQueueWatch(
  listener: Listener | undefined,
  own: Scope,
): (emit: () => void) => void {
  let startsSources = false;
  return (emit) => {
    const before = listener?.newest;
    emit();
    if (listener?.newest !== before) startsSources = true;
    else if (startsSources && before?.ended && !before.path.has(own)) own.holds.push(before.ended);
  };
}
