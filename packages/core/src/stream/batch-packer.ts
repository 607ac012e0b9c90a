// Packs requests of one kind into a batch, and cuts the answer into their parts.
import { concat } from '../concat.js';
import { tensor } from '../convert/tensor.js';
import { allocate } from '../memory.js';
import { resolveAxis } from '../shape.js';
import type { Tensor } from '../types.js';
import { LONE, mapFields, sizeOf, toFields, type Fields, type Tensors } from './batch-fields.js';
import { copyBox, cutBox, origin } from './box.js';
import { invalidOption } from './stage.js';

type Filler = number | bigint | boolean;

export interface PadOptions {
  /** The dimensions in which requests may differ. Default: the first that is not the batch axis. */
  axis?: number | readonly number[];
  /** What fills the end of a short request: one value, or one for each name. Default 0. */
  value?: Filler | Readonly<Record<string, Filler>>;
  /**
   * Cuts an answer back to its request's length where it is as long as the padded input. Default
   * true; or the names of the answers to cut.
   */
  trim?: boolean | readonly string[];
}

export interface Part {
  fields: Fields;
  /** Its extent on the batch axis. */
  size: number;
}

export interface Packed {
  batch: Tensors;
  lengths: number[] | Record<string, number[]>;
  /** Each request's part of the answer, in new memory. */
  unpack(this: void, answer: unknown): Tensors[];
}

export interface Packer {
  /** The dimensions in which requests may differ. */
  freeAxes(this: void, rank: number): number[];
  pack(parts: readonly Part[]): Packed;
}

export function checkPad(pad: boolean | PadOptions | undefined, axis: number): void {
  if (pad === undefined || typeof pad === 'boolean') return;
  if (typeof pad !== 'object' || pad === null) {
    throw invalidOption('pad', pad, 'Give true, or { axis, value, trim }.');
  }
  if ([pad.axis ?? []].flat().every((dim) => Number.isInteger(dim) && dim !== axis)) return;
  throw invalidOption('pad.axis', pad.axis, `Give integers other than the batch axis, ${axis}.`);
}

export function createPacker(axis: number, pad: boolean | PadOptions | undefined): Packer {
  const { axis: padAxis, value = 0, trim = true } = typeof pad === 'object' ? pad : {};
  /** Dimensions of the answers that have shown a length of their own, such as a class count. */
  const fixed = new Set<string>();

  /** A field of too low a rank, such as one label for each item, is not padded. */
  function lengthAxes(rank: number): number[] {
    const batchAxis = resolveAxis(axis, rank);
    return [padAxis ?? (batchAxis === 0 ? 1 : 0)]
      .flat()
      .map((dim) => (dim < 0 ? dim + rank : dim))
      .filter((dim) => dim >= 0 && dim < rank && dim !== batchAxis);
  }

  function join(pieces: Tensor[], name: string | typeof LONE): Tensor {
    const { dtype, shape: like } = pieces[0]!;
    const along = resolveAxis(axis, like.length);
    const differs = (piece: Tensor): boolean =>
      piece.shape.some((extent, dim) => dim !== along && extent !== like[dim]);
    if (!pieces.some(differs)) return concat(pieces, { axis });
    const shape = like.map((_, dim) =>
      pieces.reduce(
        (n, { shape }) => (dim === along ? n + shape[dim]! : Math.max(n, shape[dim]!)),
        0,
      ),
    );
    const whole = allocate({ dtype, shape });
    const filler = typeof value === 'object' ? (name !== LONE && value[name]) || 0 : value;
    if (filler !== 0) whole.data.fill(tensor([filler], { dtype }).data[0] as never);
    const offset = origin(shape);
    for (const piece of pieces) {
      copyBox(piece, origin(shape), whole, offset, piece.shape);
      offset[along]! += piece.shape[along]!;
    }
    return whole;
  }

  /** For each dimension of an answer, the requests' true extents, if it is to be cut back. */
  function trueExtents(
    answer: Tensor,
    name: string | typeof LONE,
    parts: readonly Part[],
    joined: Fields,
  ): (number[] | undefined)[] {
    if (!pad || !(typeof trim === 'boolean' ? trim : trim.includes(name as string))) return [];
    const inputs = [...joined].sort(([a], [b]) => Number(b === name) - Number(a === name));
    return answer.shape.map((extent, dim) => {
      const key = `${dim} ${String(name)}`;
      const matches = inputs
        .filter(([, { shape }]) => shape[dim] === extent && lengthAxes(shape.length).includes(dim))
        .map(([input]) => parts.map(({ fields }) => fields.get(input)!.shape[dim]!));
      if (matches.length === 0) fixed.add(key);
      return fixed.has(key) ? undefined : matches.find((all) => all.some((n) => n < extent));
    });
  }

  function unpack(answer: unknown, parts: readonly Part[], joined: Fields): Tensors[] {
    const fields = toFields(answer, 'The answer');
    const total = parts.reduce((sum, { size }) => sum + size, 0);
    sizeOf(fields, axis, 'The answer', total);
    const extents = new Map(
      [...fields].map(([name, field]) => [name, trueExtents(field, name, parts, joined)]),
    );
    let end = 0;
    return parts.map(({ size }, at) => {
      end += size;
      return mapFields(fields, (field, name) => {
        const along = resolveAxis(axis, field.shape.length);
        const shape = field.shape.map((extent, dim) => extents.get(name)![dim]?.[at] ?? extent);
        return cutBox(field, origin(shape).with(along, end - size), shape.with(along, size));
      });
    });
  }

  return {
    freeAxes: (rank) => [resolveAxis(axis, rank), ...(pad ? lengthAxes(rank) : [])],
    pack(parts) {
      const piecesOf = (name: string | typeof LONE): Tensor[] =>
        parts.map(({ fields }) => fields.get(name)!);
      const joined: Fields = new Map();
      for (const name of parts[0]!.fields.keys()) joined.set(name, join(piecesOf(name), name));
      return {
        batch: mapFields(joined, (field) => field),
        lengths: mapFields(joined, ({ shape }, name) => {
          const [dim = -1] = lengthAxes(shape.length);
          return piecesOf(name).map((piece) => piece.shape[dim] ?? 1);
        }),
        unpack: (answer) => unpack(answer, parts, joined),
      };
    },
  };
}
