// What the other tensorcat packages share. It promises nothing to users, and may change in any release.
export { joinBytes, packBits, unpackBits } from './bytes.js';
export { CODECS, type Room } from './codecs/codecs.js';
export { decodeBlock as decodeLz4Block, SLACK_BYTES } from './codecs/lz4-block.js';
export { Type } from './ipc/generated.js';
export { createByteQueue, type ByteQueue } from './ipc/buffers/queue.js';
export { DTYPE_KEY, integerType, sameType, STORED_TYPES, type DataType } from './ipc/data-type.js';
export { encodeHead } from './ipc/encode.js';
export { readMessage } from './ipc/message.js';
export { viewOf } from './ipc/checked-buffer.js';
export { columnDataset, type PlacedColumn } from './ipc/read/column-dataset.js';
export {
  describeField,
  EXTENSION_METADATA,
  EXTENSION_NAME,
  metadataFrom,
  textMetadata,
  type Field,
  type Metadata,
  type Schema,
} from './ipc/schema.js';
export { MAX_ROW_SOURCES } from './limits.js';
export { jsonAt } from './metadata/json.js';
export { columnMetadata } from './metadata/fields.js';
export { indexColumnName, rangeIndexOf } from './metadata/pandas.js';
export { findDifference, typeLevels, type ColumnRows, type TypeLevel } from './table/difference.js';
export { unknownExtensions } from './tensor/extensions.js';
export { meaningOf } from './metadata/schema.js';
export { checkBatchOptions, type BatchOptions } from './table/batches.js';
export { planDictionaries } from './table/dictionaries.js';
export { encodeDatasetTable } from './table/encode.js';
export { asGrowingTable, extendStream, type StreamExtension } from './table/extend-stream.js';
export { viewBuffers } from './table/gather.js';
export { holdTable, type HeldArray, type HeldPiece } from './table/held.js';
export { joinTables } from './table/join.js';
export { flatLayout, indexTypeFor, NO_BYTES, offsetDType } from './table/layouts.js';
export {
  closingAfter,
  isTable,
  tensorColumns,
  tableOfDataset,
  type TableOfDatasetOptions,
} from './table/of-dataset.js';
export { bitReader, bytesIn, integerReader, validityOf } from './table/memory-array.js';
export { addConstantColumns, rangeIndexName } from './table/computed.js';
export { joinSideBySide } from './table/side-by-side.js';
export { renameColumn, selectColumns, setColumn } from './table/derive.js';
export { sliceTable } from './table/slice-table.js';
export { estimateTableBytes, storedSpans } from './table/spans.js';
export { createSpool, spilledBytes, type Spool, type Spooled } from './table/spool.js';
export type {
  ArrayBytes,
  ArrayData,
  RowBatch,
  Slice,
  Table,
  TableDataset,
  TableSpan,
} from './table/table.js';
export { bytesReader, rangeReader, readCells, type CellValue } from './table/values.js';
export { nullValues, raggedRows } from './tensor/descend.js';
export { planColumn, type Column } from './tensor/plan.js';
export { selectIndex } from './tensor/select.js';
export { logicalShape } from './tensor/source.js';
export { place, type Placement } from './tensor/walk.js';
export { decodeRows } from './rows/decode.js';
export { createRowWriter, type EncodeRowsOptions, type RowWriter } from './rows/encode.js';
export { createIpcEncoder, type BatchEncoder } from './rows/ipc-encoder.js';
export { readTableRows, type ReadRows, type RowsOptions } from './rows/read.js';
