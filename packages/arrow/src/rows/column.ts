// A field of rows that keeps its Arrow type, its metadata and its bytes.
import { TensorcatError, type Tensor, type TensorSpec } from '@tensorcat/core';
import {
  describeValue,
  indexAt,
  markOwn,
  offsetsOf,
  setOrigins,
  sumOf,
  type StoredColumn,
} from '@tensorcat/core/internal';
import { Type } from '../ipc/generated.js';
import { describeField, type Field, type Schema } from '../ipc/schema.js';
import { byteLengthOf } from '../table/arrays.js';
import { isComparable } from '../table/compare.js';
import { cellComparer } from '../table/difference.js';
import { plainField } from '../table/fields.js';
import { addRange } from '../table/gather.js';
import type { MemoryArray, MemoryRange } from '../table/memory-array.js';
import { lengthOf } from '../table/table.js';
import { takeRanges } from '../table/take.js';
import { cellReader, type CellValue } from '../table/values.js';
import { tensorOf } from './tensors.js';
import { valueReader } from './values.js';

/** A table or a stream that rows were read from. */
export interface SourceTable {
  name?: string;
  schema: Schema;
  /** For a stream, it is known once that has ended. */
  rows?: number;
}

/** Where a field's values came from. All the pieces of one column share the one object. */
export interface Origin {
  field: Field;
  /** Absent for values that a user made. */
  table?: SourceTable;
  /** The field in that table, if a cast or a join has made `field` another. */
  source?: Field;
  /** For a tensor: the dtype and shape of a row, as it was read. */
  row?: TensorSpec;
}

/** Consecutive rows of a column. The array is laid out as the origin's field. */
export interface Part extends MemoryRange {
  origin: Origin;
  /** Set if the array holds chosen rows, and is not as it was read. */
  isTaken?: boolean;
}

const PADDING: Origin = { field: plainField('', Type.Null) };

/** Marks a tensor as one of ours, read from these columns. */
export function withOrigins<T extends Tensor>(tensor: T, origins: readonly Origin[]): T {
  setOrigins(tensor.data, origins);
  return markOwn(tensor);
}

/** The units of the times in a field, at any level. Stored integers mean the same only if these do. */
function timeUnitsOf({ type, children }: Field): number[] {
  const isTime = [Type.Timestamp, Type.Time, Type.Duration].includes(type.id);
  return isTime ? [Number(type.parameters[0])] : children.flatMap(timeUnitsOf);
}

export class ArrowColumn implements StoredColumn {
  readonly length: number;
  readonly #starts: number[];
  readonly #readers: ((at: number) => unknown)[] = [];

  /** There is one part at least. `others` are columns of equal or joined values, whose metadata counts too. */
  constructor(
    readonly parts: readonly Part[],
    readonly others: readonly Origin[] = [],
  ) {
    this.#starts = offsetsOf(parts.map(lengthOf));
    this.length = sumOf(parts.map(lengthOf));
  }

  get origins(): Origin[] {
    return [...new Set([...this.parts.map(({ origin }) => origin), ...this.others])];
  }

  get byteLength(): number {
    return sumOf(
      this.parts.map((part) =>
        Math.ceil((byteLengthOf(part.array) * lengthOf(part)) / (part.array.length || 1)),
      ),
    );
  }

  at(index: number): unknown {
    const row = Math.trunc(index) + (index < 0 ? this.length : 0);
    if (!(row >= 0 && row < this.length)) return undefined;
    if (this.#readers.length === 0) this.#checkUnits();
    const number = indexAt(this.#starts, row);
    const { origin, array, from } = this.parts[number]!;
    return (this.#readers[number] ??= valueReader(origin.field, array))(
      from + row - this.#starts[number]!,
    );
  }

  toArray(): unknown[] {
    return [...this];
  }

  *[Symbol.iterator](): Generator<unknown> {
    for (let row = 0; row < this.length; row++) yield this.at(row);
  }

  [Symbol.for('nodejs.util.inspect.custom')](): unknown {
    return {
      column: describeField(this.parts[0]!.origin.field),
      length: this.length,
      first: this.slice(0, Math.min(5, this.length)).toArray(),
    };
  }

  slice(from: number, to: number): ArrowColumn {
    return this.#with(
      this.parts.map((part, at) => {
        const shift = part.from - this.#starts[at]!;
        return {
          ...part,
          from: Math.max(part.from, from + shift),
          to: Math.min(part.to, to + shift),
        };
      }),
    );
  }

  take(indices: ArrayLike<number>): ArrowColumn {
    const groups: { origin: Origin; ranges: MemoryRange[] }[] = [];
    for (let at = 0; at < indices.length; at++) {
      const number = indexAt(this.#starts, indices[at]!);
      const { origin, array, from: first } = this.parts[number]!;
      const from = first + indices[at]! - this.#starts[number]!;
      if (groups.at(-1)?.origin !== origin) groups.push({ origin, ranges: [] });
      addRange(groups.at(-1)!.ranges, array, { from, to: from + 1 });
    }
    if (groups.length === 0)
      groups.push({
        origin: this.parts[0]!.origin,
        ranges: [{ ...this.parts[0]!, to: this.parts[0]!.from }],
      });
    return this.#with(
      groups.map(({ origin, ranges }) => ({
        ...partOf(origin, takeRanges(origin.field, ranges)),
        isTaken: true,
      })),
    );
  }

  concat(others: readonly StoredColumn[]): ArrowColumn {
    const columns = [this, ...(others as ArrowColumn[])];
    return this.#with(
      columns.flatMap(({ parts }) => parts),
      [...new Set(columns.flatMap((column) => column.others))],
    );
  }

  padTo(length: number): ArrowColumn {
    const nulls = length - this.length;
    return this.#with([
      ...this.parts,
      partOf(PADDING, { length: nulls, nulls, buffers: [], children: [] }),
    ]);
  }

  withOriginsOf(other: StoredColumn): ArrowColumn {
    return this.#with(this.parts, [...this.others, ...(other as ArrowColumn).origins]);
  }

  firstDifference(other: StoredColumn): number {
    const columns = [this, other as ArrowColumn];
    const fields = columns.flatMap(({ parts }) => parts.map(({ origin }) => origin.field));
    const consequence =
      'so their values cannot be compared. Give them one type, or rename one with map';
    if (!isComparable([...new Set(fields)])) throw mixedTypes(fields, consequence);
    const [left, right] = columns.map(({ parts }) => cellsOf(parts));
    let last: { a: Field; b: Field; isSame: ReturnType<typeof cellComparer> } | undefined;
    for (let row = 0; row < this.length; row++) {
      const [[a, x], [b, y]] = [left!.next().value!, right!.next().value!];
      if (last?.a !== a || last.b !== b) last = { a, b, isSame: cellComparer(a, b) };
      if (!last.isSame(x, y)) return row;
    }
    return -1;
  }

  toTensor(): Tensor {
    const fields = this.parts.map(({ origin }) => origin.field);
    const consequence = 'so they make no one tensor. Convert each input before they are joined';
    if (new Set(fields.map(describeField)).size > 1) throw mixedTypes(fields, consequence);
    return withOrigins(tensorOf(fields[0]!, this.parts), this.origins);
  }

  /** Parts with no rows are left out, but for one that tells the type of a column with no rows. */
  #with(parts: readonly Part[], others = this.others): ArrowColumn {
    const filled = parts.filter(({ from, to }) => from < to);
    return new ArrowColumn(filled.length > 0 ? filled : [{ ...parts[0]!, from: 0, to: 0 }], others);
  }

  #checkUnits(): void {
    const fields = this.parts
      .map(({ origin }) => origin.field)
      .filter((field) => timeUnitsOf(field).length > 0);
    if (new Set(fields.map((field) => timeUnitsOf(field).join())).size <= 1) return;
    throw mixedTypes(
      fields,
      'so their numbers would be in different units. Give all the inputs to one readRows call, which widens them',
    );
  }
}

// `column[row]` would otherwise be undefined, which a sink writes as a null.
Object.setPrototypeOf(
  ArrowColumn.prototype,
  new Proxy(
    {},
    {
      get: (base, key, column: ArrowColumn): unknown =>
        typeof key === 'string' && /^\d+$/.test(key)
          ? column.at(Number(key))
          : Reflect.get(base, key, column),
    },
  ),
);

export function partOf(origin: Origin, array: MemoryArray): Part {
  return { origin, array, from: 0, to: array.length };
}

function* cellsOf(parts: readonly Part[]): Generator<[Field, CellValue], void> {
  for (const { origin, array, from, to } of parts) {
    const cellAt = cellReader(origin.field, array);
    for (let at = from; at < to; at++) yield [origin.field, cellAt(at)];
  }
}

function mixedTypes(fields: readonly Field[], consequence: string): TensorcatError {
  const { name } = fields[0]!;
  const types = [...new Set(fields.map(describeField))].join(' and ');
  const message = `The rows of ${describeValue(name)} have the types ${types}, ${consequence}.`;
  return new TensorcatError('SCHEMA_MISMATCH', message, { column: name });
}
