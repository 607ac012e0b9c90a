import { checkDla } from '@tensorcat/device/dla';
import { formatRanOn } from '../text.js';
import { element, fill } from './dom.js';
import type { Joined } from './join.js';
import type { Settings } from './settings.js';

function bullets(lines: readonly string[]): HTMLElement | false {
  return (
    lines.length > 0 &&
    element('ul', { class: 'muted' }, ...[...new Set(lines)].map((line) => element('li', {}, line)))
  );
}

export function showRanOn(joined: Joined | undefined): void {
  if (!joined) return fill('ran-on', element('p', { class: 'muted' }, 'Nothing has run.'));
  const places = joined.ranOn.map(formatRanOn).join(' and ') || 'nothing yet';
  const reasons = joined.fallbacks.flatMap(({ from, reasons }) =>
    reasons.map(({ message }) => `Not on the ${from.toUpperCase()}: ${message}`),
  );
  fill(
    'ran-on',
    element(
      'p',
      {},
      'Ran on: ',
      element('strong', {}, places),
      joined.lazy && '. A result this large is joined part by part, as it is read.',
    ),
    bullets(reasons),
  );
}

export function showDla({ inputs, axis }: Settings): void {
  if (inputs.length === 0) return fill('dla');
  const { eligible, reasons, unchecked, format } = checkDla(
    inputs.map((input) => input.source),
    { axis },
  );
  const verdict = element(
    'strong',
    { class: eligible ? 'good' : 'problem' },
    eligible ? `eligible, as ${format}` : 'not eligible',
  );
  fill(
    'dla',
    element('p', {}, 'For an NVIDIA DLA: ', verdict),
    bullets(
      eligible
        ? unchecked.map((line) => `Not checked: ${line}`)
        : reasons.map(({ message }) => message),
    ),
  );
}
