import type { TensorSource } from '@tensorcat/core';
import type { DeviceKind } from '@tensorcat/device';

export type Colour = readonly [red: number, green: number, blue: number];

/** Told apart with the common kinds of colour blindness, and light enough for dark text. */
const COLOURS: readonly Colour[] = [
  [86, 170, 233],
  [235, 164, 30],
  [40, 184, 140],
  [208, 130, 178],
  [214, 204, 70],
  [160, 150, 240],
];

export interface Input {
  /** Stays with the input when the list is reordered, and so does its colour. */
  id: number;
  name: string;
  source: TensorSource;
  /** Set for a file, and not for a sample. */
  file?: { name: string; select?: string };
}

export interface Settings {
  inputs: Input[];
  axis?: number;
  device: DeviceKind;
  /** The title of the sample on show, and the dimensions to look at first. */
  sample?: string;
  view?: [number, number];
}

export type Update = (change: Partial<Settings>) => void;

export function colourOf({ id }: Input): Colour {
  return COLOURS[id % COLOURS.length]!;
}

export function colourStyle(input: Input): string {
  return `--colour: rgb(${colourOf(input).join()});`;
}

/** The devices to try, in order. */
export function preference(device: DeviceKind): DeviceKind[] {
  const order: DeviceKind[] = ['dla', 'gpu', 'cpu'];
  return order.slice(order.indexOf(device));
}

/** The axis in force, or undefined when the first input has no such axis. */
export function axisOf({ inputs, axis }: Settings): number | undefined {
  const rank = inputs[0]?.source.shape.length ?? 0;
  const chosen = axis ?? Math.max(0, rank - 3);
  return chosen < rank ? chosen : undefined;
}

/** How an input differs from the first one, where it may not. */
export function faultsOf(
  settings: Settings,
  { source }: Input,
): { dtype: boolean; dimensions: number[] } {
  const first = settings.inputs[0]!.source;
  const axis = axisOf(settings);
  const dimensions = [...source.shape.keys()].filter(
    (dim) =>
      source.shape.length !== first.shape.length ||
      (dim !== axis && source.shape[dim] !== first.shape[dim]),
  );
  return { dtype: source.dtype !== first.dtype, dimensions };
}
