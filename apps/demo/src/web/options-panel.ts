import { DTYPES } from '@tensorcat/core';
import { listOutputFormats } from '@tensorcat/io/internal';
import { LABELS, TICKS } from './advice.js';
import { checkbox, element, fill, menu } from './dom.js';
import { formatOfInputs, type Options } from './job.js';
import { type State, type Update } from './settings.js';

const DEVICES = ['cpu', 'gpu', 'dla'] as const;
const DEVICE_LABELS = ['CPU', 'GPU, else CPU', 'DLA, else GPU, else CPU'];

/** A tick box for each column beside the tensor, which is always kept. */
function keepBoxes(
  { inputs, options: { keep }, result }: State,
  set: (change: Options) => void,
): HTMLElement[] {
  const tables = inputs.filter(({ isTable }) => isTable);
  if (tables.length === 0 && !keep) return [];
  const tensor = tables[0]?.select ?? tables[0]?.mainEntry;
  const names = new Set([
    ...tables.flatMap(({ entries }) => entries.map(({ name }) => name)),
    // The keys of Hive folders are in no file.
    ...(result?.rows === undefined ? [] : result.kept),
    ...(result?.leftOut ?? []),
    ...(keep ?? []),
  ]);
  const others = [...names].filter((name) => name !== tensor);
  const byDefault = inputs.some(({ select }) => select !== undefined) ? [] : others;
  const kept = keep ?? byDefault;
  return others.map((name, index) =>
    checkbox(`keep-${index}`, name, kept.includes(name), (ticked) => {
      const next = others.filter((other) => (other === name ? ticked : kept.includes(other)));
      if (next.length === byDefault.length) set({ keep: undefined });
      else set({ keep: next.length > 0 ? next : [tensor ?? name] });
    }),
  );
}

export function showOptions(state: State, update: Update): void {
  const { inputs, options, parts, format, device } = state;
  const set = (change: Options): void =>
    update((now) => ({ options: { ...now.options, ...change } }));

  function choice(
    key: 'axis' | 'cast' | 'as',
    none: string,
    given: readonly unknown[],
  ): HTMLElement {
    // The first choice leaves the option out.
    const values = [undefined, ...given];
    const choose = (index: number): void => set({ [key]: values[index] });
    return menu(
      key,
      LABELS[key],
      [none, ...given.map(String)],
      values.indexOf(options[key]),
      choose,
    );
  }

  const specs = [parts[0], ...(inputs[0]?.entries ?? []).map(({ spec }) => spec)];
  const rank = specs.reduce(
    (most, spec) => Math.max(most, spec?.shape.length ?? 0),
    (options.axis ?? 0) + 1,
  );
  const formats = [undefined, ...listOutputFormats().map(({ name }) => name)];
  const formatLabels = formats.map((name) => name ?? `as the inputs (${formatOfInputs(inputs)})`);
  fill(
    'options',
    choice('axis', 'default', [...Array(rank).keys()]),
    choice('cast', 'no cast', DTYPES),
    choice('as', 'stored', DTYPES),
    menu('format', LABELS.format, formatLabels, formats.indexOf(format), (index) =>
      update({ format: formats[index] }),
    ),
    menu('device', 'Backend', DEVICE_LABELS, DEVICES.indexOf(device), (index) =>
      update({ device: DEVICES[index] }),
    ),
  );

  const ticks = (Object.keys(TICKS) as (keyof typeof TICKS)[]).map((key) =>
    checkbox(key, LABELS[key], options[key] !== undefined, (ticked) =>
      set({ [key]: ticked ? TICKS[key] : undefined }),
    ),
  );
  fill('reading', ...ticks);
  const columns = keepBoxes(state, set);
  fill('keep', columns.length > 0 && element('span', {}, LABELS.keep), ...columns);
}
