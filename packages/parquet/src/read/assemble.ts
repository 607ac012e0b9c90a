// From the levels and values of a column's leaves to its Arrow arrays.
import { NO_BYTES, packBits, Type, type ArrayData } from '@tensorcat/arrow/internal';
import { invalidFile } from '@tensorcat/core/internal';
import { inMemory, integerBytes, offsetBytes, valueBuffers } from './buffers.js';
import type { ColumnNode, Leaf } from './columns.js';
import { INDEX_BYTES, type Entries } from './cursor.js';
import type { Dictionary } from './dictionaries.js';
import { MAX_PAGE_VALUES } from '../format/limits.js';
import { gather, joinValues, type Values } from './values.js';

type Buffers = ReturnType<typeof valueBuffers>;

/** The same rows of some leaves. */
export interface Decoded {
  name?: string;
  leaves: Map<Leaf, Entries & { dictionary?: Dictionary }>;
  /** Counts the bytes of the buffers that are made. */
  heldBytes: number;
}

/**
 * The entry at which each of the node's `length` items starts. A null list of a fixed size has
 * items in Arrow but none in Parquet: `isFiller` marks those, and they get -1.
 */
function startsOf(
  { depth, present }: ColumnNode,
  { repetitions, definitions }: Entries,
  length: number,
  isFiller?: Uint8Array,
): Int32Array | undefined {
  const starts = new Int32Array(length).fill(-1);
  let item = 0;
  for (let entry = 0; entry < definitions.length; entry++) {
    // A row may have thousands of entries, and the runtime finds the next far sooner.
    if (depth === 0 && repetitions[entry] !== 0 && (entry = repetitions.indexOf(0, entry)) < 0)
      break;
    if (repetitions[entry]! > depth || definitions[entry]! < present) continue;
    while (isFiller?.[item]) item++;
    starts[item++] = entry;
  }
  while (isFiller?.[item]) item++;
  return item === length ? starts : undefined;
}

function listOffsets(list: ColumnNode, entries: Entries, starts: Int32Array): Int32Array {
  const { repetitions, definitions } = entries;
  const { depth, present } = list.children[0]!;
  const offsets = new Int32Array(starts.length + 1);
  if (depth === list.leaf.depth && entries.isFull && !starts.includes(-1)) {
    // Each entry is an item.
    offsets.set(starts);
    offsets[starts.length] = definitions.length;
    return offsets;
  }
  let items = 0;
  starts.forEach((start, index) => {
    for (let entry = start, goesOn = start >= 0; goesOn; goesOn = repetitions[++entry]! >= depth) {
      if (repetitions[entry]! <= depth && definitions[entry]! >= present) items++;
    }
    offsets[index + 1] = items;
  });
  return offsets;
}

/** The array of a node's `length` items. */
export function assemble(
  decoded: Decoded,
  node: ColumnNode,
  length: number,
  isFiller?: Uint8Array,
): ArrayData {
  const { name } = decoded;
  const { field, leaf, defined } = node;
  const { type } = field;
  const entries = decoded.leaves.get(leaf)!;
  const damaged = (): Error => invalidFile(name, `the levels of ${leaf.label} do not fit its type`);
  const [child] = node.children;

  function arrayOf(nulls: number, buffers: Buffers, children: ArrayData[] = []): ArrayData {
    for (const buffer of buffers.flat()) decoded.heldBytes += buffer.length;
    const dictionary = child ? undefined : entries.dictionary;
    return { name, field, length, nulls, buffers: buffers.map(inMemory), children, dictionary };
  }

  function dataOf(values: Values[]): Buffers {
    if (!entries.dictionary) return valueBuffers(type, values);
    const { buffer, byteOffset } = joinValues(values) as Uint8Array;
    const bits = Number(field.dictionary!.indexType.parameters[0]);
    return [integerBytes(new Int32Array(buffer, byteOffset, length), bits / 8)];
  }

  if (type.id === Type.Null) return arrayOf(length, []);
  const isDense = !child && !isFiller && length === entries.definitions.length;
  if (isDense && entries.isFull) return arrayOf(0, [NO_BYTES, ...dataOf(entries.values)]);
  const starts = startsOf(node, entries, length, isFiller);
  if (!starts) throw damaged();

  const isValid = new Uint8Array(length);
  let missing = 0;
  for (let item = 0; item < length; item++) {
    const start = starts[item]!;
    if (start >= 0 && entries.definitions[start]! >= defined) isValid[item] = 1;
    else missing++;
  }
  // Below a null, a field that may not be null has zeros.
  const nulls = field.nullable ? missing : 0;
  const bitmap = nulls > 0 ? packBits(isValid) : NO_BYTES;
  if (!child) {
    const width = entries.dictionary ? INDEX_BYTES : leaf.valueWidth;
    const values = isDense ? entries.values : [gather(joinValues(entries.values), width, starts)];
    return arrayOf(nulls, [bitmap, ...dataOf(values)]);
  }
  if (type.id === Type.Struct_) {
    const members = node.children.map((member) => assemble(decoded, member, length, isFiller));
    return arrayOf(nulls, [bitmap], members);
  }
  const offsets = listOffsets(node, entries, starts);
  if (type.id !== Type.FixedSizeList) {
    const items = assemble(decoded, child, offsets[length]!);
    return arrayOf(nulls, [bitmap, offsetBytes(type, offsets)], [items]);
  }
  const size = Number(type.parameters[0]);
  const fits = isValid.every((valid, item) => offsets[item + 1]! - offsets[item]! === valid * size);
  if (!fits || missing * size > MAX_PAGE_VALUES) throw damaged();
  const fillers = missing > 0 ? new Uint8Array(length * size) : undefined;
  isValid.forEach((valid, item) => valid || fillers!.fill(1, item * size, (item + 1) * size));
  return arrayOf(nulls, [bitmap], [assemble(decoded, child, length * size, fillers)]);
}
