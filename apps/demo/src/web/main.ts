import { REFERENCE, SAMPLES, type Sample } from '../samples.js';
import { adviceFor, notes } from './advice.js';
import { showCode } from './code.js';
import { showDla, showRanOn } from './device-panel.js';
import { showDiagram } from './diagram.js';
import { byId, element, fill, messageOf } from './dom.js';
import { offerDownload } from './download.js';
import { acceptFiles, withAdded } from './files.js';
import { showInputs } from './inputs-panel.js';
import type { Input, Outcome } from './job.js';
import { showOptions } from './options-panel.js';
import { type Settings, type State, type Update } from './settings.js';
import { showSlice } from './slice-panel.js';
import { offerStream } from './stream-panel.js';
import { startWorker } from './workers.js';

let settings: Settings = { inputs: [], options: {}, device: 'cpu' };
/** The user's own job, while a sample has its place. */
let setAside: Settings | undefined;
let outcome: Outcome = { parts: [], warnings: [] };
let worker = startWorker();
/** How many choices and drops of files are still being opened. */
let opening = 0;

const update: Update = (change) => {
  settings = { ...settings, ...(typeof change === 'function' ? change(settings) : change) };
  fill('samples', ...SAMPLES.map(sampleButton), setAside && undoButton(setAside));
  showControls({ ...settings, ...outcome }, true);
  offerDownload(undefined);
  void showResult(settings);
};

/** Begins another job. Only the backend stays as it was. */
function replace(job: Omit<Settings, 'device'>): void {
  settings = { ...job, device: settings.device };
  update({});
}

function showControls(state: State, busy: boolean): void {
  byId('page').ariaBusy = String(busy);
  fill('working', busy && 'Working…');
  showInputs(state, update);
  showOptions(state, update);
}

async function showResult(current: Settings): Promise<void> {
  // Nobody wants what it is working on, which may take long.
  if (worker.running > 0 || worker.failed) {
    worker.stop();
    worker = startWorker();
  }
  const found = await worker
    .run((tasks) => tasks.show(current))
    .catch((error: unknown): Outcome => ({ parts: [], warnings: [], problem: messageOf(error) }));
  if (current !== settings) return;
  const state = { ...current, ...(outcome = found) };
  showControls(state, false);
  fill('problem', state.problem && adviceFor(state.problem));
  fill('warnings', ...notes(state.warnings));
  showDiagram(state);
  showDla(state);
  showRanOn(undefined);
  showCode(state);
  if (opening === 0) offerDownload(state.result && state);
  showSlice(state, worker, (error) => {
    if (current !== settings) return;
    fill('problem', adviceFor(error));
    offerDownload(undefined);
  });
}

function sampleButton(sample: Sample, index: number): HTMLElement {
  const pressed = String(settings.sample === sample.title);
  return element(
    'button',
    { id: `sample-${index}`, 'aria-pressed': pressed, onclick: () => showSample(sample) },
    sample.title,
  );
}

function undoButton(own: Settings): HTMLElement {
  function onclick(): void {
    setAside = settings.sample ? undefined : settings;
    replace(own);
    byId('files').focus();
  }
  return element('button', { onclick }, 'Back to your files');
}

function showSample({ title, axis, view, inputs }: Sample): void {
  fill('file-problems');
  if (!settings.sample && settings.inputs.length > 0) setAside = settings;
  const named = Object.entries(inputs()).map(([name, data], id): Input => {
    return { id, name, path: `sample-${name}.npy`, data, format: 'npy', entries: [] };
  });
  replace({ inputs: named, options: { axis }, view, sample: title });
}

function awaitFiles(): void {
  opening++;
  offerDownload(undefined);
}

/** The first files take the place of the sample and its settings. Later ones are added. */
function addFiles(added: Input[]): void {
  opening--;
  if (added.length === 0) update({});
  else if (settings.sample) replace({ inputs: withAdded([], added), options: {} });
  else update({ inputs: withAdded(settings.inputs, added) });
}

acceptFiles(awaitFiles, addFiles);
offerStream();
showSample(REFERENCE);
