// The controls that choose a 2-D slice. slice-view.ts draws it.
import { indexAt, offsetsOf } from '@tensorcat/core/internal';
import { adviceFor } from './advice.js';
import { showRanOn } from './device-panel.js';
import { byId, element, fill, menu } from './dom.js';
import type { Part } from './job.js';
import { axisOf, FEW_PARTS, type State } from './settings.js';
import { drawSlice, isInPlane, windowOf, type Slice, type Subject } from './slice-view.js';
import type { TaskWorker } from './workers.js';

const FEW_VALUES = 64;
/** The rows of a column can be a million parts, which no menu holds. */
const MOST_PARTS_LISTED = 1000;

/** Takes what a read of the output has shown to be wrong with the job. */
type Refuse = (error: unknown) => void;

/** Counts drawings, so that a slow one cannot replace a later one. */
let latest = 0;

function subjectsOf(state: State, worker: TaskWorker, refuse: Refuse): Subject[] {
  const { parts } = state;
  const output = state.result?.tensor;
  const reader =
    (part?: number): Subject['read'] =>
    (offset, shape) =>
      worker.run((tasks) => tasks.read(offset, shape, part));
  const subjects = parts.slice(0, MOST_PARTS_LISTED).map((part, index): Subject => ({
    ...part,
    read: reader(index),
    partAt: () => part,
  }));
  if (!output) return subjects;
  const axis = axisOf(state) ?? 0;
  const starts = offsetsOf(parts.map(({ shape }) => shape[axis] ?? 0));
  const partAt = (index: readonly number[]): Part => parts[indexAt(starts, index[axis]!)]!;
  const oneHue = parts.length > FEW_PARTS;
  // Such a table keeps its column, even if that turns out to be no tensor.
  const keepsColumn = state.result?.rows !== undefined && axis === 0 && !state.options.cast;
  const read: Subject['read'] = (offset, shape) =>
    reader()(offset, shape).catch((error: unknown) => {
      if (keepsColumn) throw error;
      refuse(error);
      throw new Error('This part of the output cannot be made. The reason is under “Result”.');
    });
  return [{ ...output, name: 'the output', read, partAt, oneHue }, ...subjects];
}

/** Opens on the suggested dimensions, or else on the axis and the last other one. */
function firstSlice(subject: Subject, state: State): Slice {
  const { shape } = subject;
  const last = shape.length - 1;
  const axis = Math.min(axisOf(state) ?? 0, last);
  const [down, across] = state.view ?? (axis === last ? [last - 1, last] : [axis, last]);
  const values = (shape[down] ?? 1) * (shape[across] ?? 1) <= FEW_VALUES;
  return { subject, down, across, start: shape.map(() => 0), values };
}

export function showSlice(state: State, worker: TaskWorker, refuse: Refuse): void {
  const subjects = subjectsOf(state, worker, refuse);

  function position(slice: Slice, dim: number): HTMLElement {
    const max = slice.subject.shape[dim]! - 1;
    const input = element('input', { id: `start-${dim}`, type: 'number', min: 0, max });
    input.valueAsNumber = slice.start[dim]!;
    input.oninput = () => {
      slice.start[dim] = input.valueAsNumber;
      void draw(slice);
    };
    return element('label', {}, `dim ${dim} ${isInPlane(slice, dim) ? 'from' : 'at'}`, input);
  }

  function show(slice: Slice): void {
    const { subject, down, across, values } = slice;
    const { shape } = subject;
    const dims = shape.map((_, dim) => `dim ${dim}`);
    const names = subjects.map(({ name }) => name);
    /** A new view starts at its top left corner, in the same plane. */
    function change(changes: Partial<Slice>): void {
      const next = { ...slice, ...changes };
      show({ ...next, start: slice.start.map((at, dim) => (isInPlane(next, dim) ? 0 : at)) });
    }
    const setSubject = (index: number): void => show(firstSlice(subjects[index]!, state));
    const setValues = (index: number): void => change({ values: index === 1 });
    const setDown = (dim: number): void =>
      change({ down: dim, across: dim === across ? down : across });
    const setAcross = (dim: number): void =>
      change({ across: dim, down: dim === down ? across : down });
    fill(
      'slice-controls',
      menu('slice-of', 'Of', names, subjects.indexOf(subject), setSubject),
      menu('slice-as', 'as', ['heat map', 'values'], Number(values), setValues),
      dims.length > 1 && menu('slice-down', 'Rows', dims, down, setDown),
      dims.length > 1 && menu('slice-across', 'Columns', dims, across, setAcross),
      ...[...shape.keys()]
        .filter((dim) => shape[dim]! > (isInPlane(slice, dim) ? windowOf(slice) : 1))
        .map((dim) => position(slice, dim)),
    );
    void draw(slice);
  }

  async function draw(slice: Slice): Promise<void> {
    const turn = ++latest;
    byId('slice').ariaBusy = 'true';
    const drawing = await drawSlice(slice).catch((error: unknown) => [
      element('p', { class: 'problem' }, adviceFor(error)),
    ]);
    const places = await worker.run((tasks) => tasks.places()).catch(() => undefined);
    if (turn !== latest) return;
    byId('slice').ariaBusy = 'false';
    fill('slice', ...drawing);
    showRanOn(state.result && places);
  }

  fill('slice');
  if (subjects[0]) return show(firstSlice(subjects[0], state));
  latest++;
  byId('slice').ariaBusy = 'false';
  fill('slice-controls');
  fill('slice', element('p', { class: 'muted' }, 'Add or select a tensor to look inside it.'));
}
