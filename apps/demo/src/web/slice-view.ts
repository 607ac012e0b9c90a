import { cast, tensor, toArray, type DType, type Tensor, type TensorSpec } from '@tensorcat/core';
import { element } from './dom.js';
import type { Part } from './job.js';
import { colourOf, colourStyle } from './settings.js';

export interface Subject extends TensorSpec {
  name: string;
  read(offset: number[], shape: number[]): Promise<Tensor>;
  /** The part from which the element at an index comes. */
  partAt(index: readonly number[]): Part;
  /** Its parts are too many to be told apart by colour. */
  oneHue?: boolean;
}

export interface Slice {
  subject: Subject;
  /** The dimensions that run down and across. Below rank 2, one that does not exist is -1. */
  down: number;
  across: number;
  /** The index of the top left element. */
  start: number[];
  values: boolean;
}

interface Cell {
  value: number | bigint | boolean;
  part: Part;
}

/** The most rows, and columns, that are drawn at once. */
export function windowOf({ values }: Slice): number {
  return values ? 32 : 256;
}

export function isInPlane({ down, across }: Slice, dim: number): boolean {
  return dim === down || dim === across;
}

async function readCells(slice: Slice): Promise<Cell[][]> {
  const { subject, down, across, start } = slice;
  const most = windowOf(slice);
  const offset = [...start];
  const shape = subject.shape.map((extent, dim) =>
    isInPlane(slice, dim) ? Math.min(most, extent - offset[dim]!) : 1,
  );
  const region = await subject.read(offset, shape);
  const flat = toArray({ ...region, shape: [region.data.length] }) as Cell['value'][];
  const [rows, columns] = [shape[down] ?? 1, shape[across] ?? 1];
  return Array.from({ length: rows }, (_, row) =>
    Array.from({ length: columns }, (_, column) => ({
      value: flat[down < across ? row * columns + column : column * rows + row]!,
      part: subject.partAt(
        offset.map((at, dim) => at + (dim === down ? row : dim === across ? column : 0)),
      ),
    })),
  );
}

/** The fewest digits that tell the value from every other of its dtype, as NumPy prints it. */
function formatValue(value: Cell['value'], dtype: DType): string {
  if (Object.is(value, -0)) return '-0';
  if (typeof value !== 'number' || Number.isSafeInteger(value)) return String(value);
  const tries = Float64Array.from({ length: 17 }, (_, at) => Number(value.toPrecision(at + 1)));
  const stored = toArray(
    cast(tensor(tries, { dtype: 'float64' }), dtype, { unsafe: true }),
  ) as number[];
  return String(tries[stored.indexOf(value)] ?? value);
}

function valueTable(cells: Cell[][], { subject, start, down, across }: Slice): HTMLElement {
  const heading = (scope: string, dim: number, step: number): HTMLElement =>
    element('th', { scope }, String((start[dim] ?? 0) + step));
  const cell = ({ value, part }: Cell): HTMLElement =>
    element(
      'td',
      { style: colourStyle(part), title: part.name },
      formatValue(value, subject.dtype),
    );
  const columns = cells[0]!.map((_, column) => heading('col', across, column));
  const rows = cells.map((line, at) =>
    element('tr', {}, heading('row', down, at), ...line.map(cell)),
  );
  return element('table', {}, element('tr', {}, element('th'), ...columns), ...rows);
}

function heatMap(cells: Cell[][], { dtype, oneHue }: Subject): HTMLElement[] {
  const [height, width] = [cells.length, cells[0]!.length];
  const all = cells.flat();
  const finite = all.map(({ value }) => Number(value)).filter(Number.isFinite);
  const least = finite.reduce((a, b) => Math.min(a, b), Infinity);
  const most = finite.reduce((a, b) => Math.max(a, b), -Infinity);
  const pixels = new ImageData(width, height);
  all.forEach(({ value, part }, index) => {
    const level = most > least ? (Number(value) - least) / (most - least) : 1;
    const opacity = Number.isFinite(Number(value)) ? 255 : 0;
    const colour = colourOf(oneHue ? { id: 0 } : part);
    pixels.data.set(
      [...colour.map((channel) => channel * (0.2 + 0.9 * level)), opacity],
      4 * index,
    );
  });
  const range =
    finite.length > 0
      ? `Dark is ${formatValue(least, dtype)} and bright is ${formatValue(most, dtype)}.`
      : '';
  const gaps = finite.length < all.length ? ' NaN and infinity are blank.' : '';
  const style = `height: ${Math.min(260, Math.max(48, height * 24))}px`;
  const label = `Heat map of ${height} by ${width} values`;
  const canvas = element('canvas', { width, height, style, role: 'img', 'aria-label': label });
  canvas.getContext('2d')!.putImageData(pixels, 0, 0);
  return [
    canvas,
    element('p', { class: 'muted' }, !oneHue && 'The hue is the input. ', range + gaps),
  ];
}

/** Reads only the window on show, however large the tensor is. */
export async function drawSlice(slice: Slice): Promise<HTMLElement[]> {
  const { shape } = slice.subject;
  if (shape.includes(0)) return [element('p', { class: 'muted' }, 'This tensor is empty.')];
  const wrong = slice.start.findIndex(
    (at, dim) => !Number.isInteger(at) || at < 0 || at >= shape[dim]!,
  );
  if (wrong >= 0) throw new Error(`Give dim ${wrong} an index from 0 to ${shape[wrong]! - 1}.`);
  const cells = await readCells(slice);
  const drawing = slice.values ? [valueTable(cells, slice)] : heatMap(cells, slice.subject);
  const shown = `${cells.length} × ${cells[0]!.length}`;
  const whole = `${shape[slice.down] ?? 1} × ${shape[slice.across] ?? 1}`;
  return shown === whole
    ? drawing
    : [...drawing, element('p', { class: 'muted' }, `Showing ${shown} of ${whole}.`)];
}
