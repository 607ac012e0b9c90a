export { encodeArrowTables, type ArrowTablesOptions, type EncodedTables } from './tables/encode.js';
export type { ArrowTableInput } from './tables/shard.js';
