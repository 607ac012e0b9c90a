// What passes between the page and its workers. All of it can be cloned.
import type { RanOn, Tensor, TensorSpec } from '@tensorcat/core';
import type { DeviceKind } from '@tensorcat/device';
import type { Format, JoinFilesOptions } from '@tensorcat/io';
import { driverFor, listOutputFormats } from '@tensorcat/io/internal';
import type { TICKS } from './advice.js';

const NUMERIC = new Intl.Collator('en', { numeric: true });

export interface ListedEntry {
  name: string;
  storedType: string;
  spec?: TensorSpec;
}

export interface Listing {
  format: Format;
  entries: ListedEntry[];
  /** Its only or likeliest tensor, which is shown unless another is selected. */
  mainEntry?: string;
  isTable?: boolean;
}

export interface Input extends Listing {
  /** Stays with the input when the list is reordered, and so does its colour. */
  id: number;
  name: string;
  /** As the command names it. */
  path: string;
  /** A sample is a tensor. */
  data: File | Tensor;
  select?: string;
  /** The paths of all files of the folder that it came in. */
  folder?: string[];
  /** Tells it from an earlier file of the same name. */
  note?: string;
}

/** Those of `concatFiles` that the page has a control for. One that is undefined has its default. */
export interface Options extends Pick<JoinFilesOptions, 'cast' | 'as' | keyof typeof TICKS> {
  axis?: number;
  keep?: string[];
}

export interface Job {
  inputs: Input[];
  options: Options;
  device: DeviceKind;
  /** Default: that of the inputs. */
  format?: Format;
}

/** An input gives several parts if its rows are inputs, or if it holds objects end to end. */
export interface Part extends TensorSpec {
  /** The id of its input. */
  id: number;
  name: string;
}

export interface Result {
  axis?: number;
  /** Set for a table. */
  rows?: number;
  /** The names of the output's entries, and of those that are left out. */
  kept: string[];
  leftOut: string[];
  /** The entry that the parts are joined into. */
  tensor?: TensorSpec & { name: string };
}

export interface Outcome {
  /** As they are stored, so before the cast. */
  parts: Part[];
  result?: Result;
  problem?: string;
  warnings: string[];
}

/** Where the work so far has run, and why not elsewhere. */
export interface Places {
  ranOn: readonly RanOn[];
  reasons: string[];
}

/** In numeric order: shard-2 comes before shard-10. */
export function byName(a: { name: string }, b: { name: string }): number {
  return NUMERIC.compare(a.name, b.name);
}

export function labelOf({ name, select }: Input): string {
  return select === undefined ? name : `${name}#${select}`;
}

/** That of the first table, or else of the first input. PyTorch's files are only read. */
export function formatOfInputs(inputs: readonly Input[]): Format {
  const { format = 'npy' } = inputs.find(({ isTable }) => isTable) ?? inputs[0] ?? {};
  return listOutputFormats().some(({ name }) => name === format) ? format : 'safetensors';
}

export function outputName({ inputs, format = formatOfInputs(inputs) }: Job): string {
  return `joined.${driverFor(format).suffixes[0]}`;
}

/** The devices to try, in order. */
export function preference(device: DeviceKind): DeviceKind[] {
  const order: DeviceKind[] = ['dla', 'gpu', 'cpu'];
  return order.slice(order.indexOf(device));
}
