export { stridedSource } from './strided.js';
export { swapBytes } from './swap.js';
