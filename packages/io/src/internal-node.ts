// internal.ts, and what only makes sense with a file system.
export * from './internal.js';
export { withJob } from './job/run.js';
export { storedOutputOf } from './output/target.js';
export { checkDistinct, commitSet, stageSet, withFoldersOf } from './stores/output-set.js';
export { totalsOf } from './inspect/inspect.js';
