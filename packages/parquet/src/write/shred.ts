// From Arrow's nested arrays to a leaf's levels and values. It goes by runs of items, so a tensor's
// values move as bytes.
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

/** Adds an array's items. The first has the repetition level `first`. */
type Visit = (from: number, to: number, first: number) => void;

/** Undefined if no item is null. The null type has no buffers. */
export function validity({ field }: Step, array: HeldArray): ((at: number) => boolean) | undefined {
  return array.buffers.length === 0 ? () => false : validityOf(field, array);
}

export function leafArray({ steps }: Leaf, columns: readonly HeldArray[]): HeldArray {
  const [top, ...inner] = steps;
  return inner.reduce((array, { child }) => array.children[child]!, columns[top!.child]!);
}

function indexReader({ field }: Step, array: HeldArray): (at: number) => number {
  const bits = array.indexBits ?? Number(field.dictionary!.indexType.parameters[0]);
  return integerReader(array, 1, `uint${bits}` as DType);
}

/**
 * Adds rows of `columns` to the page, and counts their nulls. A short buffer is a RangeError. With
 * `places`, a dictionary's values are written as those indices into the chunk's dictionary page.
 */
export function shred(
  { steps, storage }: Leaf,
  columns: readonly HeldArray[],
  rows: { from: number; to: number },
  page: Page,
  places?: Int32Array,
): number {
  let nulls = 0;

  function addItems(count: number, first: number, step: Step, definition: number): void {
    addLevels(page.repetitions, first, 1);
    addLevels(page.repetitions, step.repetition, count - 1);
    addLevels(page.definitions, definition, count);
    page.items += count;
    if (definition < steps.at(-1)!.definition) nulls += count;
  }

  function values(step: Step, array: HeldArray): Visit {
    const append = storage.append(page.values, array.dictionary ?? array);
    const indexAt = array.dictionary && indexReader(step, array);
    return (from, to, first) => {
      addItems(to - from, first, step, step.definition);
      if (!indexAt) return append(from, to);
      for (let at = from; at < to; at++) {
        const index = indexAt(at);
        if (index < 0 || index >= array.dictionary!.length) throw new RangeError();
        if (places) page.values.appendInt32(places[index]!);
        else append(index, index + 1);
      }
    };
  }

  function lists(step: Step, array: HeldArray, visitItems: Visit): Visit {
    const rangeAt = rangeReader(step.field, array);
    return (from, to, first) => {
      for (let at = from; at < to; at++) {
        const { from: start, to: end } = rangeAt(at);
        const repetition = at === from ? first : step.repetition;
        if (start === end) addItems(1, repetition, step, step.definition);
        else visitItems(start, end, repetition);
      }
    };
  }

  /** An index is also null where it points at a null. */
  function validItems(step: Step, array: HeldArray): ReturnType<typeof validity> {
    const isValid = validity(step, array);
    const isValidValue = array.dictionary && validity(step, array.dictionary);
    if (!isValidValue) return isValid;
    const indexAt = indexReader(step, array);
    return (at) => (isValid?.(at) ?? true) && isValidValue(indexAt(at));
  }

  function visitor(depth: number, siblings: readonly HeldArray[]): Visit {
    const step = steps[depth]!;
    const array = siblings[step.child]!;
    const inner = depth + 1 < steps.length ? visitor(depth + 1, array.children) : undefined;
    let visitValid = inner ?? values(step, array);
    if (inner && step.field.type.id !== Type.Struct_) visitValid = lists(step, array, inner);
    const isValid = validItems(step, array);
    return (from, to, first) => {
      if (from < 0 || to < from || to > array.length) throw new RangeError();
      if (!isValid) return visitValid(from, to, first);
      for (let start = from, end = from; start < to; start = end) {
        const areValid = isValid(start);
        while (end < to && isValid(end) === areValid) end++;
        const repetition = start === from ? first : step.repetition;
        if (areValid) visitValid(start, end, repetition);
        else if (step.field.nullable) addItems(end - start, repetition, step, step.definition - 1);
        else throw new Unrepresentable('a null in a field that is not nullable');
      }
    };
  }

  visitor(0, columns)(rows.from, rows.to, 0);
  page.rows += rows.to - rows.from;
  return nulls;
}
