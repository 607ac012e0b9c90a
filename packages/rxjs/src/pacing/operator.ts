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
  isHeld: boolean;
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
  const backlog = new Fifo<Waiting<T>>();
  const onDrop = run.guard(options.onDrop);
  const dropped = { count: 0, bytes: 0 };
  let lastGap = 0;
  let state: 'open' | 'ending' | 'ended' = 'open';
  /** The value that the stage is working on, and when the last such value came. */
  let inHand: Waiting<T> | undefined;
  let arrival = 0;

  function enqueue(value: T, bytes: number, isHeld: boolean): void {
    backlog.push({ value, bytes, isHeld, arrival: deadline?.now() ?? 0, gap: lastGap });
    lastGap = 0;
  }

  function next(afterWait: boolean): Output<R> {
    for (;;) {
      inHand = undefined;
      deadline?.track(stage.gathering?.(), arrival);
      const finished = stage.poll?.();
      if (finished) return finished;
      if (!backlog.first || scope.closed) break;
      inHand = backlog.remove(backlog.first);
      arrival = inHand.arrival;
      if (inHand.gap > 0) stage.skip?.(inHand.gap);
      const output = stage.push(inHand.value, inHand.isHeld);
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
    push: (_, value) => enqueue(value, weigh(value), true),
    pushIdle: (value) =>
      enqueue(stage.copiesInput ? value : run.hold(value), 0, !stage.copiesInput),
    end: () => void (state = 'ending'),
    next,
    drop,
    flush() {
      if (state === 'ended') return undefined;
      state = 'ended';
      return stage.poll ? stage.end?.() : stage.gathering?.() && stage.flush?.();
    },
    held: () => [...backlog.values(), inHand?.value, ...(stage.held?.() ?? [])],
    needs: () => true,
    queuedBytes: () => backlog.bytes,
    // An empty backlog takes any value, however large.
    surplus: () => (backlog.count > 1 ? backlog.count : 0),
    finished: () => state === 'ended',
    keeps: stage.keeps,
    abort: stage.abort,
  };
}
