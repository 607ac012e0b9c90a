export * from './index.js';
export * from './read.js';
