import { toSource } from '@tensorcat/core';
import { REFERENCE, SAMPLES, type Sample } from '../samples.js';
import { codeFor } from './code.js';
import { showDla, showRanOn } from './device-panel.js';
import { showDiagram } from './diagram.js';
import { byId, element, fill, messageOf } from './dom.js';
import { offerDownload } from './download.js';
import { acceptFiles } from './files.js';
import { showInputs } from './inputs-panel.js';
import { join, type Joined } from './join.js';
import type { Settings, Update } from './settings.js';
import { showSlice } from './slice-panel.js';
import { setUpStreamPanel } from './stream-panel.js';

let settings: Settings = { inputs: [], device: 'cpu' };
/** Joins run one after another, so that each one's fallbacks are its own. */
let joining = Promise.resolve();

const update: Update = (change) => {
  const kept = new Set(change.inputs ?? settings.inputs);
  // A compressed file holds its decoded data in memory until it is closed.
  for (const input of settings.inputs) if (!kept.has(input)) void input.source.close?.();
  const current = (settings = { ...settings, ...change });
  fill('samples', ...SAMPLES.map(sampleButton));
  showInputs(current, update);
  showDla(current);
  fill('code', codeFor(current));
  offerDownload(undefined);
  joining = joining.then(() => showResult(current));
};

async function showResult(current: Settings): Promise<void> {
  if (current !== settings) return;
  let joined: Joined | undefined;
  let problem = '';
  try {
    joined = await join(current);
  } catch (error) {
    problem = messageOf(error);
  }
  if (current !== settings) return;
  fill('problem', problem);
  showDiagram(current, joined?.source);
  showRanOn(joined);
  offerDownload(joined);
  showSlice(current, joined);
}

function sampleButton(sample: Sample, index: number): HTMLElement {
  const pressed = String(settings.sample === sample.title);
  return element(
    'button',
    { id: `sample-${index}`, 'aria-pressed': pressed, onclick: () => showSample(sample) },
    sample.title,
  );
}

function showSample({ title, axis, view, inputs }: Sample): void {
  fill('file-problems');
  const named = Object.entries(inputs()).map(([name, input], id) => ({
    id,
    name,
    source: { ...toSource(input), name },
  }));
  update({ inputs: named, axis, view, sample: title });
}

acceptFiles((opened) => {
  // The first files take the place of the sample; later ones are added.
  const kept = settings.sample ? [] : settings.inputs;
  const firstId = Math.max(-1, ...kept.map(({ id }) => id)) + 1;
  const inputs = [...kept, ...opened.map((input, index) => ({ ...input, id: firstId + index }))];
  update({
    inputs,
    sample: undefined,
    view: undefined,
    axis: kept.length > 0 ? settings.axis : undefined,
  });
});
const axis = byId<HTMLSelectElement>('axis');
axis.onchange = () =>
  update({ axis: axis.selectedIndex === 0 ? undefined : axis.selectedIndex - 1 });
const backend = byId<HTMLSelectElement>('backend');
backend.value = settings.device;
backend.onchange = () => update({ device: backend.value as Settings['device'] });
setUpStreamPanel();
showSample(REFERENCE);
