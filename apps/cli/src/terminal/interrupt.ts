const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

let received: NodeJS.Signals | undefined;

export function interruptedBy(): NodeJS.Signals | undefined {
  return received;
}

/** The first signal aborts `work`, which can then clean up. A second one ends the process at once. */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const stopListening = (): void => SIGNALS.forEach((name) => process.off(name, interrupt));
  function interrupt(name: NodeJS.Signals): void {
    received = name;
    // npm and a closing terminal deliver one interruption twice.
    setTimeout(stopListening, 500).unref();
    controller.abort();
  }
  SIGNALS.forEach((name) => process.on(name, interrupt));
  try {
    return await work(controller.signal);
  } finally {
    stopListening();
  }
}
