// What core needs from Node. browser.ts is its twin, chosen by the `#platform` import condition.
import { createRequire } from 'node:module';

export { openScratchFile } from './scratch-file.js';

export function setting(name: string): string | undefined {
  return process.env[name];
}

/** Throws, with the reason and the remedy, when there is no addon to load. */
export function loadAddon(): unknown {
  try {
    return createRequire(import.meta.url)('@tensorcat/native');
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    throw new Error(
      code === 'MODULE_NOT_FOUND'
        ? '@tensorcat/native is not installed. Run: npm install @tensorcat/native'
        : `@tensorcat/native did not load: ${message}`,
      { cause },
    );
  }
}
