// The job on show as a command and as a Node program, and the Python that loads its result.
import { toArray, type Tensor } from '@tensorcat/core';
import { flagText, shellWord } from 'tensorcat/internal';
import { fill } from './dom.js';
import { outputName, preference, type Input } from './job.js';
import { literal, pythonFor } from './python.js';
import type { State } from './settings.js';

const FEW_VALUES = 64;

function optionsOf({ options }: State): [string, unknown][] {
  return Object.entries(options).filter(([, value]) => value !== undefined);
}

function argumentOf({ path, select }: Input): string {
  // So that it cannot be taken for a flag, a list of inputs or a URL.
  const file = /^[-@~]|:/.test(path) ? `./${path}` : path;
  return select === undefined ? file : `${file}#${select}`;
}

function commandFor(state: State): string {
  const inputs = state.inputs.map(argumentOf).map(shellWord);
  const backend = state.device === 'cpu' ? [] : [`--backend ${state.device}`];
  const flags = optionsOf(state).map((option) => flagText(...option));
  return ['tensorcat concat', ...inputs, ...flags, ...backend, '-o', outputName(state)].join(' ');
}

function sampleWriting(input: Input): string {
  const sample = input.data as Tensor;
  const { dtype, shape, data } = sample;
  const small = data.length <= FEW_VALUES;
  const made = small
    ? `tensor(${JSON.stringify(toArray(sample))}, { dtype: "${dtype}" })`
    : `allocate({ dtype: "${dtype}", shape: [${shape.join(', ')}] })`;
  const call = `await writeTensor(${literal(input.path)}, ${made}, { force: true });`;
  return small ? call : `${call} // Zeros stand in.`;
}

function programFor(state: State): string {
  const { device, inputs } = state;
  const samples = inputs.filter(({ data }) => !(data instanceof File)).map(sampleWriting);
  const onDevice = device !== 'cpu';
  // Arguments get the command's checks and Hive keys, which records of a location do not.
  const records = inputs.map((input) => `  ${literal(argumentOf(input))},`);
  const options = optionsOf(state).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  if (onDevice) options.push('backend: (...job) => concatSourcesOn(device, ...job)');
  const last = options.length > 0 ? `, { ${options.join(', ')} }` : '';
  return [
    samples.length > 0 && 'import { allocate, tensor } from "@tensorcat/core";',
    onDevice && 'import { concatSourcesOn, selectBackend } from "@tensorcat/device";',
    `import { concatFiles${samples.length > 0 ? ', writeTensor' : ''} } from "@tensorcat/io";`,
    '',
    ...samples,
    'const inputs = [',
    ...records,
    '];',
    onDevice &&
      `const device = await selectBackend({ prefer: ${JSON.stringify(preference(device))} });`,
    `await concatFiles(inputs, ${literal(outputName(state))}${last});`,
    onDevice && 'await device.dispose();',
  ]
    .filter((line) => line !== false)
    .join('\n');
}

export function showCode(state: State): void {
  fill('command', commandFor(state));
  fill('code', programFor(state));
  fill('python', state.result && pythonFor(outputName(state), state.result));
  fill('code-note', state.sample && 'The TypeScript also writes the files of the sample.');
}
