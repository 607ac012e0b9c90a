// What this package needs from Node. browser.ts is its twin, chosen by the `#platform` condition.
import { TensorcatError } from '@tensorcat/core';
import { mayHaveDriver } from './vulkan.js';

export { findTrtexec } from './trtexec-process.js';

/** Kept for the life of the process: Dawn aborts if this is collected while a device lives. */
let dawn: GPU | undefined;

export const NO_ADAPTER_REMEDY =
  "Install the GPU's driver (on Linux its Vulkan driver, and the loader libvulkan1). For a " +
  "software adapter, set VK_ADD_DRIVER_FILES to Chromium's vk_swiftshader_icd.json.";

export async function loadGpu(): Promise<GPU | undefined> {
  const builtIn = (globalThis.navigator as Navigator | undefined)?.gpu;
  if (builtIn) return builtIn;
  const { create } = await import('webgpu').catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'ERR_MODULE_NOT_FOUND') {
      const message = `The webgpu package did not load: ${cause.message}`;
      throw new TensorcatError('DEVICE_UNAVAILABLE', message, { cause });
    }
    const message = 'WebGPU in Node needs the webgpu package. Run: npm install webgpu@0.6.2';
    throw new TensorcatError('MISSING_DEPENDENCY', message, { dependency: 'webgpu', cause });
  });
  return mayHaveDriver() ? (dawn ??= create([])) : undefined;
}
