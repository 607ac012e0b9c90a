// From Arrow's nested arrays to a leaf's levels and values. It goes by runs of items, so a tensor's
// values move as bytes. The loops are not closures, which V8 would compile again for each file.
import {
  integerReader,
  rangeReader,
  Type,
  validityOf,
  type HeldArray,
} from '@tensorcat/arrow/internal';
import type { DType } from '@tensorcat/core';
import { addLevels, type Page } from './page.js';
import type { Leaf, Step } from './schema.js';
import { Unrepresentable } from './values.js';

type IsValid = (at: number) => boolean;

/** An array on the way to the leaf, with its readers. */
interface Node extends Step {
  array: HeldArray;
  isValid?: IsValid;
  inner?: Node;
  /** For a list. */
  rangeAt?: ReturnType<typeof rangeReader>;
  /** For a dictionary. */
  indexAt?: (at: number) => number;
}

interface Output {
  page: Page;
  append(from: number, to: number): void;
  places?: Int32Array;
  values: number;
}

/** Undefined if no item is null. The null type has no buffers. */
export function validity({ field }: Step, array: HeldArray): IsValid | undefined {
  return array.buffers.length === 0 ? () => false : validityOf(field, array);
}

export function leafArray({ steps }: Leaf, columns: readonly HeldArray[]): HeldArray {
  const [top, ...inner] = steps;
  return inner.reduce((array, { child }) => array.children[child]!, columns[top!.child]!);
}

function nodeOf([step, ...below]: Step[], siblings: readonly HeldArray[]): Node {
  const { field, child, definition, repetition } = step!;
  const array = siblings[child]!;
  const inner = below.length > 0 ? nodeOf(below, array.children) : undefined;
  const rangeAt = inner && field.type.id !== Type.Struct_ ? rangeReader(field, array) : undefined;
  const bits = array.indexBits ?? field.dictionary?.indexType.parameters[0];
  const indexAt = array.dictionary && integerReader(array, 1, `uint${Number(bits)}` as DType);
  const hasItem = validity(step!, array);
  const hasValue = array.dictionary && validity(step!, array.dictionary);
  // An index is also null where it points at a null.
  const isValid = hasValue
    ? (at: number) => (hasItem?.(at) ?? true) && hasValue(indexAt!(at))
    : hasItem;
  return { field, child, definition, repetition, array, isValid, inner, rangeAt, indexAt };
}

/** Here and below, `first` is the repetition level of the first item. */
function addEntries(
  page: Page,
  node: Node,
  count: number,
  first: number,
  definition: number,
): void {
  addLevels(page.repetitions, first, 1);
  addLevels(page.repetitions, node.repetition, count - 1);
  addLevels(page.definitions, definition, count);
  page.items += count;
}

function addValues(output: Output, { array, indexAt }: Node, from: number, to: number): void {
  output.values += to - from;
  if (!indexAt) return output.append(from, to);
  for (let at = from; at < to; at++) {
    const index = indexAt(at);
    if (index < 0 || index >= array.dictionary!.length) throw new RangeError();
    if (output.places) output.page.values.appendInt32(output.places[index]!);
    else output.append(index, index + 1);
  }
}

function addValid(output: Output, node: Node, from: number, to: number, first: number): void {
  const { inner, rangeAt } = node;
  if (!inner) {
    addEntries(output.page, node, to - from, first, node.definition);
    return addValues(output, node, from, to);
  }
  if (!rangeAt) return addItems(output, inner, from, to, first);
  for (let at = from; at < to; at++) {
    const items = rangeAt(at);
    const repetition = at === from ? first : node.repetition;
    if (items.from === items.to) addEntries(output.page, node, 1, repetition, node.definition);
    else addItems(output, inner, items.from, items.to, repetition);
  }
}

function addItems(output: Output, node: Node, from: number, to: number, first: number): void {
  const { array, isValid, field } = node;
  if (from < 0 || to < from || to > array.length) throw new RangeError();
  if (!isValid) return addValid(output, node, from, to, first);
  for (let start = from, end = from; start < to; start = end) {
    const areValid = isValid(start);
    while (end < to && isValid(end) === areValid) end++;
    const repetition = start === from ? first : node.repetition;
    if (areValid) addValid(output, node, start, end, repetition);
    else if (field.nullable)
      addEntries(output.page, node, end - start, repetition, node.definition - 1);
    else throw new Unrepresentable('a null in a field that is not nullable');
  }
}

/**
 * Adds rows of `columns` to the page, and counts their nulls. A short buffer is a RangeError. With
 * `places`, a dictionary's values are written as those indices into the chunk's dictionary page.
 */
export function shred(
  leaf: Leaf,
  columns: readonly HeldArray[],
  rows: { from: number; to: number },
  page: Page,
  places?: Int32Array,
): number {
  const array = leafArray(leaf, columns);
  const append = leaf.storage.append(page.values, array.dictionary ?? array);
  const output = { page, append, places, values: 0 };
  const before = page.items;
  addItems(output, nodeOf(leaf.steps, columns), rows.from, rows.to, 0);
  page.rows += rows.to - rows.from;
  return page.items - before - output.values;
}
