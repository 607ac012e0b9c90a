// A column as one tensor, or as a tensor for each row.
import {
  MAX_ROW_SOURCES,
  place,
  raggedRows,
  viewOf,
  type Column,
  type PlacedColumn,
  type Placement,
} from '@tensorcat/arrow/internal';
import type { ByteSource, ReadOptions } from '@tensorcat/core';
import {
  elementCount,
  formatShape,
  invalidFile,
  limitExceeded,
  readBlocks,
  sameShape,
} from '@tensorcat/core/internal';
import type { ColumnNode } from './columns.js';
import { chunksFor, type Groups } from './footer.js';
import { openLeaf, type LeafReader } from './leaf-reader.js';
import { checkRows, rowShapes, type Nest } from './row-shapes.js';

const SHAPES_AT_ONCE = 2 ** 14;

export interface TensorColumn {
  bytes: ByteSource;
  rows: number;
  column: Column;
  node: ColumnNode;
  groups: Groups;
}

function nestOf({ groups }: TensorColumn, outermost: ColumnNode): Nest {
  const lists: ColumnNode[] = [];
  for (let node = outermost; node.children.length > 0; node = node.children[0]!) lists.push(node);
  return { chunks: chunksFor(groups, outermost.leaf), lists };
}

function dataNode({ column, node }: TensorColumn): ColumnNode {
  return column.variable ? node.children[column.variable.dataChild]! : node;
}

/** Whether the footer agrees that every row is full, and has these extents. */
function agrees({ chunks }: Nest, extents: readonly number[]): boolean {
  const size = elementCount(extents);
  return chunks.every(({ count, rows, hasNulls }) => count === rows * size && !hasNulls);
}

/** The extents, where the schema and the counts of values leave no doubt. */
function extentsInFooter(nest: Nest, sizes: (number | undefined)[]): number[] | undefined {
  const [chunk] = nest.chunks;
  if (!chunk) return [];
  const known = sizes.filter((size) => size !== undefined);
  const rest = chunk.count / chunk.rows / elementCount(known);
  // An empty list takes an entry too, so one entry does not tell 0 from 1.
  const isClear = sizes.length === known.length + 1 && sizes.at(-1) === undefined && rest > 1;
  const extents = isClear ? [...known, rest] : known;
  const isWhole = extents.length === sizes.length && extents.every(Number.isInteger);
  return isWhole && agrees(nest, extents) ? extents : undefined;
}

async function extentsInPages(nest: Nest, options: ReadOptions): Promise<number[]> {
  for await (const { extents } of rowShapes(nest, options)) {
    if (agrees(nest, extents)) return extents;
    break;
  }
  // A fault, or lists with no values, which no read would ever check.
  return checkRows(nest, options);
}

/** Visits the shape of each row of a variable-shape column. */
async function forEachShape(
  tensor: TensorColumn,
  options: ReadOptions,
  visit: (shape: number[], row: number) => void,
): Promise<void> {
  const { shapeChild, shapeLevel, extentBytes: width } = tensor.column.variable!;
  const node = tensor.node.children[shapeChild]!;
  const nest = nestOf(tensor, node);
  const [rank] = extentsInFooter(nest, [shapeLevel.size]) ?? (await extentsInPages(nest, options));
  if (!rank) {
    for (let row = 0; row < tensor.rows; row++) visit([], row);
    return;
  }
  const values = openLeaf(tensor.bytes, node.leaf, nest, [rank]);
  const blocks = { blockBytes: SHAPES_AT_ONCE * width, depth: 1, signal: options.signal };
  let [shape, row]: [number[], number] = [[], 0];
  try {
    for await (const block of readBlocks(values, 0, values.size, blocks)) {
      const view = viewOf(block);
      for (let at = 0; at < block.length; at += width) {
        shape.push(width === 4 ? view.getInt32(at, true) : Number(view.getBigInt64(at, true)));
        if (shape.length < rank) continue;
        visit(shape, row++);
        shape = [];
      }
    }
  } finally {
    await values.close();
  }
}

function placed(tensor: TensorColumn, placements: Placement[], extents?: number[]): PlacedColumn {
  const { bytes, column } = tensor;
  const node = dataNode(tensor);
  const nest = nestOf(tensor, node);
  function openValues(): LeafReader {
    const values = openLeaf(bytes, node.leaf, nest, extents);
    if (column.packing !== 'nonzero') return values;
    return {
      ...values,
      async read(offset, into, options) {
        await values.read(offset, into, options);
        // Arrow's bool8 takes any byte but 0 for true.
        for (let at = 0; at < into.length; at++) if (into[at]! > 1) into[at] = 1;
      },
    };
  }
  return { column, placements, openValues };
}

function placeWhole(tensor: TensorColumn, extents: number[], rowShape?: number[]): PlacedColumn {
  const { bytes, column, rows } = tensor;
  const placement = place(bytes, column, 0, [rows], (depth) => extents[depth], rowShape);
  if (!Number.isSafeInteger(8 * elementCount(placement.shape))) {
    throw invalidFile(bytes, `${column.label} claims more than 2^53 bytes`);
  }
  return placed(tensor, [placement], extents);
}

/** The column as one tensor, if the footer is enough to tell its shape. */
export function placeByFooter(tensor: TensorColumn): PlacedColumn | undefined {
  const { column, node } = tensor;
  const sizes = column.levels.map(({ size }) => size);
  const extents = column.variable ? undefined : extentsInFooter(nestOf(tensor, node), sizes);
  return extents && placeWhole(tensor, extents);
}

/** The column as one tensor. A fault that the footer does not show is found by the read of it. */
export async function placeTensor(
  tensor: TensorColumn,
  options: ReadOptions,
): Promise<PlacedColumn> {
  const known = placeByFooter(tensor);
  if (known) return known;
  const nest = nestOf(tensor, dataNode(tensor));
  const extents = await extentsInPages(nest, options);
  let rowShape: number[] | undefined;
  if (tensor.column.variable) {
    await forEachShape(tensor, options, (shape, row) => {
      if (sameShape((rowShape ??= shape), shape)) return;
      throw raggedRows(
        tensor.bytes,
        tensor.column.label,
        formatShape(rowShape),
        formatShape(shape),
        row,
      );
    });
  }
  return placeWhole(tensor, extents, rowShape);
}

export async function placeRows(tensor: TensorColumn, options: ReadOptions): Promise<PlacedColumn> {
  const { bytes, column, rows } = tensor;
  if (rows > MAX_ROW_SOURCES) {
    const remedy = 'Split it, or pad the rows and read it as one tensor.';
    throw limitExceeded(bytes, 'too many rows to open one by one', MAX_ROW_SOURCES, remedy);
  }
  const nest = nestOf(tensor, dataNode(tensor));
  const shapes: number[][] = [];
  if (column.variable) await forEachShape(tensor, options, (shape) => shapes.push(shape));
  const placements: Placement[] = [];
  for await (const { row, first, extents } of rowShapes(nest, options)) {
    placements.push(place(bytes, column, first, [], (depth) => extents[depth], shapes[row]));
  }
  return placed(tensor, placements);
}
