// For Node only: reach it lazily, from files that a browser never loads.
export { listS3, openS3Bytes } from './read.js';
export { s3OutputStore } from './store.js';
