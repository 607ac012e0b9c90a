// Reading starts quickly, since the rest is loaded when first needed.
import type { Store } from '../store.js';
import { openFile } from './read.js';

export const store: Store = {
  open: ({ key }, { context }) => openFile(key, context),
  createLister: (signal) => async (folder) =>
    (await import('./list.js')).listFolder(folder, signal),
  isUnfinishedAppend: async ({ key }, file, end) =>
    (await import('./intent.js')).isUnfinishedAppend(key, file, end),
  output: async ({ key }) => (await import('./output.js')).fileOutput(key),
};
