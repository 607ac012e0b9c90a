import { map, type OperatorFunction } from 'rxjs';
import { forEachView } from '../pacing/intake.js';
import { stageOperator } from '../pacing/operator.js';
import { createOrderedWork } from '../pacing/ordered-work.js';
import type { Output, Run, Stage } from '../pacing/stage.js';
import { dataOf, isPlain } from '../pacing/weigh.js';
import type { DeclaredAxes } from './axes.js';
import type { BatchResult, BatchSlot } from './group.js';
import { checkBatchOptions, DEFAULT_DELAY_MS, type BatchOptions } from './options.js';
import { createPacker } from './packer.js';
import { createBatchRunner, type BatchRunner, type Model } from './runner.js';
import type { Answer, Batch, BatchRequest, RunBatch } from './types.js';

/**
 * `createBatcher` as an operator. It emits one result for each request, in order. A request that
 * fails gives a result with `ok: false`, and the stream goes on.
 *
 * @example
 * clips.pipe(batchRequests(model, { inputs: ['batch', 'time'], outputs: ['batch', '*'] }));
 */
export function batchRequests<
  const I extends DeclaredAxes,
  const O extends DeclaredAxes,
  R,
  M extends string = never,
  B extends Batch<I, M> = Batch<I, M>,
  T = BatchRequest<I, B>,
>(
  run: RunBatch<B, R>,
  options: BatchOptions<I, O, M, T> & {
    /** Picks the tensors out of a request that also holds other things, such as an id. It may run twice. */
    input?: (request: T) => NoInfer<BatchRequest<I, B>>;
  },
): OperatorFunction<T, BatchResult<T, Answer<O, R>>>;
export function batchRequests(
  run: Model,
  options = {} as BatchOptions & { input?: (request: unknown) => unknown },
): OperatorFunction<unknown, BatchResult<unknown>> {
  checkBatchOptions(run, options, ['input']);
  const packer = createPacker(options);
  const { concurrency = 1, maxDelayMs = DEFAULT_DELAY_MS, input = (request) => request } = options;
  const onDrop: typeof options.onDrop = (dropped) =>
    options.onDrop?.({ ...dropped, value: requestOf(dropped.value) });
  const operator = stageOperator('batchRequests', { ...options, maxDelayMs, onDrop }, (own) =>
    createBatchStage(createBatchRunner(run, options, packer), concurrency, input, own),
  );
  return (source) =>
    source.pipe(
      map((request) => withTensors(request, input)),
      operator,
    );
}

const PICKED = Symbol('picked');

/** An operator does not copy an instance of a class, so the tensors in one are held beside it. */
interface Picked {
  [PICKED]: true;
  request: unknown;
  tensors: unknown;
}

function withTensors(request: unknown, input: (request: unknown) => unknown): unknown {
  const uncopied = new Set<ArrayBufferView>();
  let tensors: object;
  try {
    const picked = input(request) as object;
    if (picked === request && isPlain(picked)) return request;
    tensors = dataOf(picked) ? picked : { ...picked };
  } catch {
    // It fails again in its turn, and gets that as its result.
    return request;
  }
  forEachView(tensors, (view) => uncopied.add(view));
  forEachView(request, (view) => uncopied.delete(view));
  return uncopied.size === 0 ? request : ({ [PICKED]: true, request, tensors } satisfies Picked);
}

function isPicked(value: unknown): value is Picked {
  return PICKED in Object(value);
}

function requestOf(value: unknown): unknown {
  return isPicked(value) ? value.request : value;
}

/** `next` starts only when `first` is used up. */
async function* chain<R>(first: Output<R>, next: () => Output<R>): AsyncGenerator<R> {
  yield* (await first) ?? [];
  yield* (await next()) ?? [];
}

function createBatchStage<T>(
  runner: BatchRunner<T>,
  concurrency: number,
  input: (request: T) => unknown,
  { signal, wake }: Run,
): Stage<T, BatchResult<T>> {
  const work = createOrderedWork<BatchResult<T>>(concurrency, wake);
  const running = new Set<BatchSlot<T>[]>();
  let group = runner.createGroup();
  signal.addEventListener('abort', () => runner.fail([...running].flat(), signal.reason));

  function flush(): Output<BatchResult<T>> {
    const { slots } = group;
    if (slots.length === 0 || signal.aborted) return undefined;
    group = runner.createGroup();
    running.add(slots);
    function results(): BatchResult<T>[] {
      running.delete(slots);
      return slots.map(({ result }) => result!);
    }
    return work.add(runner.run(slots)?.then(results) ?? results());
  }

  /** A failure waits only for the requests that came before it. */
  const isDue = (): boolean => group.isFull() || group.slots[0]!.result !== undefined;

  function push(value: T): Output<BatchResult<T>> {
    const slot = runner.admit(requestOf(value) as T, isPicked(value) ? () => value.tensors : input);
    if (group.add(slot)) return isDue() ? flush() : undefined;
    const earlier = flush();
    group.add(slot);
    return isDue() ? chain(earlier, flush) : earlier;
  }

  return {
    push,
    held: () =>
      [group.slots, ...running].flat().flatMap(({ request, item }) => [request, item?.tensors]),
    poll: work.poll,
    gathering: () => (group.slots.length > 0 ? group : undefined),
    flush,
    end: () => (concurrency === 1 ? flush() : chain(flush(), work.drain)),
  };
}
