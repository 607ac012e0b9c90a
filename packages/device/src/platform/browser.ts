// What this package needs from a runtime that is not Node. See node.ts.
import { TensorcatError } from '@tensorcat/core';
import type { Trtexec } from '../dla/trtexec.js';

export const NO_ADAPTER_REMEDY =
  'Use a browser with WebGPU switched on, and serve the page over HTTPS or from localhost.';

export async function loadGpu(): Promise<GPU | undefined> {
  return (globalThis.navigator as Navigator | undefined)?.gpu;
}

export async function findTrtexec(_path?: string): Promise<Trtexec> {
  const message = 'trtexec is a program, so it cannot run in a browser. Use Node.';
  throw new TensorcatError('DEVICE_UNAVAILABLE', message);
}
