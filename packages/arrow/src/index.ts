export { fromArrowVector } from './objects/from-vector.js';
export { toArrowTable } from './objects/to-table.js';
export * from './read.js';
export * from './tables.js';
export * from './write.js';
export type { ColumnOptions } from './write/column.js';
