import type { TensorSpec } from '@tensorcat/core';
import { byId, element, fill } from './dom.js';
import { entryPicker } from './entry-picker.js';
import { byName, labelOf, type Input } from './job.js';
import { axisOf, colourStyle, faultsOf, hasFault, type State, type Update } from './settings.js';

/** A dtype and one chip for each dimension, with the axis and any faults marked. */
export function shapeChips(
  spec: TensorSpec,
  axis?: number,
  faults = { dtype: false, dimensions: [] as number[] },
): HTMLElement {
  const chips = spec.shape.map((extent, dim) => {
    if (faults.dimensions.includes(dim)) {
      const title = `dimension ${dim}, which does not match the first input`;
      return element('span', { class: 'fault', title }, `≠${extent}`);
    }
    const [kind, role] = dim === axis ? ['axis', ', the axis'] : ['extent', ''];
    return element('span', { class: kind, title: `dimension ${dim}${role}` }, String(extent));
  });
  const dtype = faults.dtype
    ? element('span', { class: 'fault' }, `≠${spec.dtype}`)
    : element('span', {}, spec.dtype);
  return element('span', { class: 'shape' }, dtype, ...chips);
}

/** Two neighbours whose names differ only in their numbers, and go down. */
function orderHint(inputs: Input[], update: Update): HTMLElement[] {
  const stem = ({ name }: Input): string => name.replace(/\d+/g, '0');
  const at = inputs.findIndex((input, index) => {
    const next = inputs[index + 1];
    return next && stem(input) === stem(next) && byName(input, next) > 0;
  });
  if (at < 0) return [];
  function sort(): void {
    update({ inputs: inputs.toSorted(byName) });
    byId('remove-0').focus();
  }
  return [
    element('span', {}, `${inputs[at]!.name} comes before ${inputs[at + 1]!.name}.`),
    element('button', { onclick: sort }, 'Sort by name'),
  ];
}

export function showInputs(state: State, update: Update): void {
  const { inputs } = state;

  function row(input: Input, index: number): HTMLElement {
    const name = labelOf(input);
    const parts = state.parts.filter(({ id }) => id === input.id);
    const shown = parts.find((part) => hasFault(state, part)) ?? parts[0];
    const others = inputs.toSpliced(index, 1);
    const move = (step: number, way: string, sign: string): HTMLElement => {
      const possible = inputs[index + step] !== undefined;
      const onclick = (): void => {
        if (possible) update({ inputs: others.toSpliced(index + step, 0, input) });
      };
      // Not `disabled`, which would drop the keyboard focus when an input reaches the end.
      const aria = { 'aria-label': `Move ${name} ${way}`, 'aria-disabled': String(!possible) };
      return element('button', { id: `${way}-${input.id}`, ...aria, onclick }, sign);
    };
    const remove = element(
      'button',
      { id: `remove-${index}`, 'aria-label': `Remove ${name}` },
      '✕',
    );
    remove.onclick = () => {
      update({ inputs: others });
      byId(others.length > 0 ? `remove-${Math.min(index, others.length - 1)}` : 'files').focus();
    };
    return element(
      'li',
      { style: colourStyle(input) },
      element('span', { class: 'name' }, name),
      input.note && element('span', { class: 'muted' }, input.note),
      parts.length > 1 && element('span', { class: 'muted' }, `${parts.length} tensors, such as`),
      shown && shapeChips(shown, axisOf(state), faultsOf(state, shown)),
      element('span', { class: 'actions' }, move(-1, 'up', '↑'), move(1, 'down', '↓'), remove),
      input.entries.length > 1 && entryPicker(input, update),
    );
  }

  fill('inputs', ...inputs.map(row));
  fill('order', ...orderHint(inputs, update));
}
