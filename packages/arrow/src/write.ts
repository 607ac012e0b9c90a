export { arrowFraming, type ArrowFraming, type ArrowWriteOptions } from './write/framing.js';
export { arrowLayout, encodeArrow } from './write/layout.js';
export { scanArrowStream, type ArrowStreamScan } from './write/scan.js';
