import { formatSpec } from '../text.js';
import { preference, type Input, type Settings } from './settings.js';

/** A string literal, whatever the text holds. */
const literal = (text: string): string => JSON.stringify(text);

function opening({ name, source, file }: Input): string {
  if (!file) return `  ${name}, // ${formatSpec(source)}`;
  const select = file.select === undefined ? '' : `, { select: ${literal(file.select)} }`;
  return `  await openTensor(${literal(file.name)}${select}),`;
}

/** A Node program that does what the page shows. */
export function codeFor({ inputs, axis, device }: Settings): string {
  const options = axis === undefined ? '' : `, { axis: ${axis} }`;
  const fromIo = inputs.some((input) => input.file) ? 'openTensor, writeTensor' : 'writeTensor';
  const onCpu = device === 'cpu';
  const write = 'await writeTensor("joined.arrow", joined);';
  return [
    onCpu
      ? 'import { concatSources } from "@tensorcat/core";'
      : 'import { concatSourcesOn, selectBackend } from "@tensorcat/device";',
    `import { ${fromIo} } from "@tensorcat/io";`,
    '',
    'const inputs = [',
    ...inputs.map(opening),
    '];',
    ...(onCpu
      ? [`const joined = concatSources(inputs${options});`, write]
      : [
          `const backend = await selectBackend({ prefer: [${preference(device).map(literal).join(', ')}] });`,
          `const joined = concatSourcesOn(backend, inputs${options});`,
          write,
          'await backend.dispose();',
        ]),
  ].join('\n');
}
