// An operator with one input: a stage, and in front of it the values that came while it was busy.
import type { OperatorFunction } from 'rxjs';
import type { BufferOptions } from './cap.js';
import type { DelayOptions } from './deadline.js';
import { Fifo, type FifoEntry } from './fifo.js';
import type { OutletOptions } from './outlet.js';
import { machineOperator } from './runner.js';
import type { Machine, Output, Run, Stage } from './stage.js';
import { weigh } from './weigh.js';

interface Waiting<T> extends FifoEntry<T> {
  /** When it came, by the operator's clock. */
  arrival: number;
  /** The measure of the values that were dropped just before it. */
  gap: number;
}

export function stageOperator<T, R>(
  name: string,
  options: BufferOptions<T> & DelayOptions & OutletOptions,
  createStage: (run: Run) => Stage<T, R>,
): OperatorFunction<T, R> {
  const operator = machineOperator(name, options, (run) =>
    withBacklog(createStage(run), options, run),
  );
  return (source) => operator({ '': source });
}

function withBacklog<T, R>(stage: Stage<T, R>, options: BufferOptions<T>, run: Run): Machine<T, R> {
  const { deadline, scope } = run;
  let backlog = new Fifo<Waiting<T>>();
  // A user's function may keep the signal, and through it this queue.
  run.signal.addEventListener('abort', () => (backlog = new Fifo()));
  const onDrop = run.guard(options.onDrop);
  const dropped = { count: 0, bytes: 0 };
  /** The measure of the values that were dropped after the last entry. */
  let lastGap = 0;
  let state: 'open' | 'ending' | 'ended' = 'open';
  /** The value that the stage is working on, and when the last such value came. */
  let inHand: T | undefined;
  let arrival = 0;

  function takeGap(): number {
    const gap = lastGap;
    lastGap = 0;
    return gap;
  }

  function give(value: T, gap: number, isHeld: boolean): Output<R> {
    if (gap > 0) stage.skip?.(gap);
    inHand = value;
    const output = stage.push(value, isHeld);
    if (!output) inHand = undefined;
    return output;
  }

  function next(afterWait: boolean): Output<R> {
    inHand = undefined;
    for (;;) {
      deadline?.track(stage.gathering?.(), arrival);
      const finished = stage.poll?.();
      if (finished) return finished;
      if (!backlog.first || scope.closed) break;
      const entry = backlog.remove(backlog.first);
      arrival = entry.arrival;
      const output = give(entry.value, entry.gap, true);
      if (output) return output;
    }
    if (state === 'ended' || run.failure || scope.closed) return undefined;
    if (state === 'open') return deadline?.passed(afterWait) ? (stage.flush?.() ?? []) : undefined;
    state = 'ended';
    return stage.end?.();
  }

  function drop(): boolean {
    const isOldest = options.overflow === 'drop-oldest';
    const { value, bytes, gap } = backlog.remove(isOldest ? backlog.first! : backlog.last!);
    const length = gap + (stage.measure?.(value) ?? 0);
    if (isOldest) backlog.first!.gap += length;
    else lastGap = length;
    dropped.count++;
    dropped.bytes += bytes;
    onDrop({ value, ...dropped });
    return isOldest;
  }

  return {
    push: (_, value) =>
      backlog.push({ value, bytes: weigh(value), arrival: deadline?.now() ?? 0, gap: takeGap() }),
    pushIdle(value) {
      if (deadline) arrival = deadline.now();
      return give(stage.copiesInput ? value : run.hold(value), takeGap(), !stage.copiesInput);
    },
    end: () => void (state = 'ending'),
    next,
    drop,
    flush() {
      if (state === 'ended') return undefined;
      state = 'ended';
      return stage.poll ? stage.end?.() : stage.gathering?.() && stage.flush?.();
    },
    held: () => [...backlog.values(), inHand, ...(stage.held?.() ?? [])],
    needs: () => true,
    queuedBytes: () => backlog.bytes,
    // An empty backlog takes any value, however large.
    surplus: () => (backlog.count > 1 ? backlog.count : 0),
    finished: () => state === 'ended',
    keeps: stage.keeps,
    abort: stage.abort,
  };
}
