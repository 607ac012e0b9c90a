import { Observable, type Observer } from 'rxjs';

/** Subscribes so that `signal` can stop even a source that emits while it is being subscribed. */
export function subscribeUntil<T>(
  source: Observable<T>,
  observer: Observer<T>,
  signal: AbortSignal,
): void {
  if (signal.aborted) return;
  new Observable<T>((inner) => {
    signal.addEventListener('abort', () => inner.unsubscribe());
    return source.subscribe(inner);
  }).subscribe(observer);
}
