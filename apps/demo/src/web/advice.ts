// The library's messages name options, as in "Pass `union: true`". Here they name this page's controls.
import { replaceOptions } from 'tensorcat/internal';
import { element, messageOf } from './dom.js';

export const LABELS = {
  axis: 'Axis',
  cast: 'Cast to',
  format: 'Format',
  as: 'Read bits as',
  keep: 'Keep',
  select: 'Entries',
  rows: 'Each row is an input',
  union: 'Fill missing columns with nulls',
  dropMetadata: 'Drop metadata that differs',
  asGiven: 'Take the inputs as given',
  unsafe: 'Let the cast overflow',
  limits: 'Lift the limits',
};

/** The options that a tick box sets, and the value that it gives them. */
export const TICKS = {
  rows: true,
  union: true,
  dropMetadata: 'all',
  asGiven: true,
  unsafe: true,
  limits: false,
};

function controlFor(span: string, option: string, value: unknown): string {
  if (!Object.hasOwn(LABELS, option)) return value === undefined ? span : `${span} in the code`;
  const label = `“${LABELS[option as keyof typeof LABELS]}”`;
  if (option in TICKS || value === undefined) return label;
  return `${[value].flat().join(', ')} under ${label}`;
}

export function adviceFor(error: unknown): string {
  const message = messageOf(error).replace(/([Pp])ass (?=`(\w+))/g, (pass, initial, option) => {
    if (!Object.hasOwn(LABELS, option)) return pass;
    const verb = option in TICKS ? 'Tick ' : 'Choose ';
    return initial === 'P' ? verb : verb.toLowerCase();
  });
  return replaceOptions(message, controlFor);
}

export function notes(warnings: readonly string[]): HTMLElement[] {
  return warnings.map((warning) => element('p', { class: 'muted' }, adviceFor(warning)));
}
