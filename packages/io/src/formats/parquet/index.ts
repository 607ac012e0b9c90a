import { loadOnce } from '@tensorcat/core/internal';
import type { EncodeParquetOptions } from '@tensorcat/parquet/write';
import type { FormatDriver } from '../driver.js';

// Kept, because `import` resolves the name again on every call.
const loadReader = loadOnce(() => import('@tensorcat/parquet/read'));

export const parquet: FormatDriver = {
  name: 'parquet',
  suffixes: ['parquet', 'pq'],
  magic: 'PAR1',
  table: true,
  options: ['column', 'batchRows', 'batchBytes', 'plainList', 'compression'],
  // PARE starts a file with an encrypted footer, which `open` names.
  detect: ({ text }) => /^PAR[1E]/.test(text),
  open: async ({ bytes }, options) => (await loadReader()).openParquetDataset(bytes, options),
  async encode(dataset, options) {
    const { encodeParquet } = await import('@tensorcat/parquet/write');
    // The encoder checks the name of the codec.
    return encodeParquet(dataset, { ...(options as EncodeParquetOptions), reuse: true });
  },
};
