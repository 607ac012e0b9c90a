// The controls that choose a 2-D slice. slice-view.ts draws it.
import { showRanOn } from './device-panel.js';
import { element, fill, messageOf, options } from './dom.js';
import type { Joined } from './join.js';
import { axisOf, type Input, type Settings } from './settings.js';
import { drawSlice, windowOf, type Slice, type Subject } from './slice-view.js';

const FEW_VALUES = 64;

/** Counts drawings, so that a slow one cannot replace a later one. */
let latest = 0;

function subjectsOf(settings: Settings, joined: Joined | undefined): Subject[] {
  const { inputs } = settings;
  const subjects = inputs.map((input): Subject => ({
    name: input.name,
    source: input.source,
    inputAt: () => input,
  }));
  if (!joined) return subjects;
  const axis = axisOf(settings)!;
  const inputAt = (index: readonly number[]): Input => {
    let rest = index[axis]!;
    return inputs.find(({ source }) => (rest -= source.shape[axis]!) < 0)!;
  };
  return [{ name: 'the output', source: joined.source, inputAt }, ...subjects];
}

/** Opens on the suggested dimensions, or else on the axis and the last other one. */
function firstSlice(subject: Subject, settings: Settings): Slice {
  const { shape } = subject.source;
  const last = shape.length - 1;
  const axis = Math.min(axisOf(settings) ?? 0, last);
  const [down, across] = settings.view ?? (axis === last ? [last - 1, last] : [axis, last]);
  const values = (shape[down] ?? 1) * (shape[across] ?? 1) <= FEW_VALUES;
  return { subject, down, across, start: shape.map(() => 0), values };
}

export function showSlice(settings: Settings, joined: Joined | undefined): void {
  const subjects = subjectsOf(settings, joined);

  function menu(
    id: string,
    label: string,
    labels: string[],
    selected: number,
    choose: (index: number) => Slice,
  ): HTMLElement {
    const onchange = (event: Event): void =>
      show(choose((event.target as HTMLSelectElement).selectedIndex));
    return element(
      'label',
      {},
      label,
      element('select', { id, onchange }, ...options(labels, selected)),
    );
  }

  function position(slice: Slice, dim: number): HTMLElement {
    const max = slice.subject.source.shape[dim]! - 1;
    const oninput = (event: Event): void => {
      slice.start[dim] = Math.max(
        0,
        Math.min(max, Math.trunc((event.target as HTMLInputElement).valueAsNumber || 0)),
      );
      void draw(slice);
    };
    const label = dim === slice.down || dim === slice.across ? `dim ${dim} from` : `dim ${dim} at`;
    return element(
      'label',
      {},
      label,
      element('input', {
        id: `start-${dim}`,
        type: 'number',
        min: 0,
        max,
        value: slice.start[dim],
        oninput,
      }),
    );
  }

  function show(slice: Slice): void {
    const { subject, down, across } = slice;
    const { shape } = subject.source;
    const dims = shape.map((_, dim) => `dim ${dim}`);
    const planar = shape.length > 1;
    // A new view starts at its top left corner, in the same plane.
    const reset = (change: Partial<Slice>): Slice => {
      const next = { ...slice, ...change };
      return {
        ...next,
        start: slice.start.map((at, dim) => (dim === next.down || dim === next.across ? 0 : at)),
      };
    };
    fill(
      'slice-controls',
      menu(
        'slice-of',
        'Of',
        subjects.map(({ name }) => name),
        subjects.indexOf(subject),
        (index) => firstSlice(subjects[index]!, settings),
      ),
      menu('slice-as', 'as', ['heat map', 'values'], Number(slice.values), (index) =>
        reset({ values: index === 1 }),
      ),
      planar &&
        menu('slice-down', 'Rows', dims, down, (dim) =>
          reset({ down: dim, across: dim === across ? down : across }),
        ),
      planar &&
        menu('slice-across', 'Columns', dims, across, (dim) =>
          reset({ across: dim, down: dim === down ? across : down }),
        ),
      ...[...shape.keys()]
        .filter((dim) => shape[dim]! > (dim === down || dim === across ? windowOf(slice) : 1))
        .map((dim) => position(slice, dim)),
    );
    void draw(slice);
  }

  async function draw(slice: Slice): Promise<void> {
    const turn = ++latest;
    const drawing = await drawSlice(slice).catch((error: unknown) => [
      element('p', { class: 'problem' }, messageOf(error)),
    ]);
    if (turn !== latest) return;
    fill('slice', ...drawing);
    if (joined?.lazy) showRanOn(joined);
  }

  if (subjects[0]) return show(firstSlice(subjects[0], settings));
  latest++;
  fill('slice-controls');
  fill('slice', element('p', { class: 'muted' }, 'Add an input to look inside it.'));
}
