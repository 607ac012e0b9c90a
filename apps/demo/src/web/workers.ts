import { wrap, type Remote } from 'comlink';
import type { Tasks } from './worker/main.js';

export interface TaskWorker {
  /** How many tasks are under way. */
  running: number;
  /** It has thrown outside a task, or did not load, and runs no more. */
  failed: boolean;
  run<T>(task: (tasks: Remote<Tasks>) => Promise<T>): Promise<T>;
  /** Ends it at once. The tasks that are under way reject. */
  stop(): void;
}

export function startWorker(): TaskWorker {
  const thread = new Worker(new URL('./worker/main.ts', import.meta.url), { type: 'module' });
  const tasks = wrap<Tasks>(thread);
  let end: (reason: Error) => void;
  const ended = new Promise<never>((_, reject) => (end = reject));
  ended.catch(() => {});
  thread.onerror = (event) => {
    event.preventDefault();
    worker.failed = true;
    thread.terminate();
    end(new Error(`The worker failed. ${event.message ?? ''}`));
  };
  const worker: TaskWorker = {
    running: 0,
    failed: false,
    run(task) {
      worker.running++;
      return Promise.race([task(tasks), ended]).finally(() => worker.running--);
    },
    stop() {
      thread.terminate();
      end(new Error('Cancelled.'));
    },
  };
  return worker;
}
