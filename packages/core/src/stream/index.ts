export { copyBox, cutBox } from './box.js';
export { createCoverage, type Coverage } from './coverage.js';
