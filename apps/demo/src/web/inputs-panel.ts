import type { TensorSpec } from '@tensorcat/core';
import { element, fill, options } from './dom.js';
import {
  axisOf,
  colourStyle,
  faultsOf,
  type Input,
  type Settings,
  type Update,
} from './settings.js';

/** A dtype and one chip for each dimension, with the axis and any faults marked. */
export function shapeChips(
  spec: TensorSpec,
  axis?: number,
  faults = { dtype: false, dimensions: [] as number[] },
): HTMLElement {
  const chips = spec.shape.map((extent, dim) => {
    const fault = faults.dimensions.includes(dim);
    const role = fault
      ? ', which does not match the first input'
      : dim === axis
        ? ', the axis'
        : '';
    const kind = fault ? 'fault' : dim === axis ? 'axis' : 'extent';
    return element(
      'span',
      { class: kind, title: `dimension ${dim}${role}` },
      `${fault ? '≠' : ''}${extent}`,
    );
  });
  const dtype = element(
    'span',
    { class: faults.dtype && 'fault' },
    `${faults.dtype ? '≠' : ''}${spec.dtype}`,
  );
  return element('span', { class: 'shape' }, dtype, ...chips);
}

export function showInputs(settings: Settings, update: Update): void {
  const { inputs, axis } = settings;

  function row(input: Input, index: number): HTMLElement {
    const others = inputs.toSpliced(index, 1);
    const move = (step: number, way: string, sign: string): HTMLElement => {
      const possible = inputs[index + step] !== undefined;
      const onclick = (): void => {
        if (possible) update({ inputs: others.toSpliced(index + step, 0, input) });
      };
      // Not `disabled`, which would drop the keyboard focus when an input reaches the end.
      const state = {
        'aria-label': `Move ${input.name} ${way}`,
        'aria-disabled': String(!possible),
      };
      return element('button', { id: `${way}-${input.id}`, ...state, onclick }, sign);
    };
    const remove = (): void => update({ inputs: others });
    return element(
      'li',
      { style: colourStyle(input) },
      element('span', { class: 'name' }, input.name),
      shapeChips(input.source, axisOf(settings), faultsOf(settings, input)),
      element(
        'span',
        { class: 'actions' },
        move(-1, 'up', '↑'),
        move(1, 'down', '↓'),
        element(
          'button',
          { id: `remove-${index}`, 'aria-label': `Remove ${input.name}`, onclick: remove },
          '✕',
        ),
      ),
    );
  }

  fill('inputs', ...inputs.map(row));
  const rank = Math.max(inputs[0]?.source.shape.length ?? 0, (axis ?? -1) + 1);
  const byDefault = `default (${axisOf({ ...settings, axis: undefined }) ?? 0})`;
  fill(
    'axis',
    ...options(
      [byDefault, ...Array.from({ length: rank }, (_, dim) => String(dim))],
      (axis ?? -1) + 1,
    ),
  );
}
